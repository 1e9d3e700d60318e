"""The conformance cases, and how their rows compare."""

import json
from collections import Counter

import pyarrow as pa
import pytest

from support import judge
from support.outside_data import DATA, has

FOLDER = DATA / "conformance" / "cases"
CASES = sorted(FOLDER.glob("*/case.json")) if has(FOLDER) else []


def plain(scalar):
    """A value that compares as the cases ask: times as numbers, maps and fields in any order."""
    if not scalar.is_valid:
        return None
    if pa.types.is_timestamp(scalar.type):
        return scalar.cast(pa.timestamp("us", scalar.type.tz)).value
    if pa.types.is_map(scalar.type):
        return frozenset((plain(entry[0]), plain(entry[1])) for entry in scalar.values)
    if pa.types.is_struct(scalar.type):
        return frozenset((name, plain(value)) for name, value in scalar.items())
    if pa.types.is_nested(scalar.type):
        return tuple(map(plain, scalar.values))
    return judge.hashable(scalar.as_py())


def plain_column(values):
    """Some cases have a million rows of numbers, which need no scalar each."""
    exact = pa.types.is_integer(values.type) or pa.types.is_decimal(values.type)
    return values.to_pylist() if exact else map(plain, values)


def rows(table):
    names = tuple(sorted(table.column_names))
    columns = [plain_column(table[name]) for name in names]
    return Counter((names, row) for row in zip(*columns, strict=True))


def cases(refused, but=()):
    found = [path.parent for path in CASES if ("error" in json.loads(path.read_text())) == refused]
    found = [folder for folder in found if folder.name not in but]
    return pytest.mark.parametrize("case", found, ids=[folder.name for folder in found])
