"""A version of a table as a source that DuckDB scans, with columns and filters pushed down."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

# Unlike a pyarrow dataset, this tells DuckDB the number of rows, by which it orders joins, and
# does not import pandas. It is not public, so the `sql` extra pins DuckDB's minor version.
from duckdb._sources import ArrowScanSource, nodes

from lakefeed.rows import Rows

Read = Callable[[Sequence[str] | None, str | None], Rows]

MAX_FILTER_DEPTH = 50
_EPOCH = datetime(1970, 1, 1)


class NotPushable(Exception):
    """The engine might not judge a condition as DuckDB does."""


def engine_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def engine_literal(value: object, type_name: str) -> str:
    """`type_name` is DuckDB's. An instant is given in microseconds."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, int) and type_name == "TIMESTAMP WITH TIME ZONE":
        try:
            moment = _EPOCH + timedelta(microseconds=value)
        except OverflowError:
            raise NotPushable from None
        return f"TIMESTAMP '{moment.isoformat(' ')}Z'"
    if isinstance(value, int) and abs(value) < 2**63:
        return str(value)
    if isinstance(value, Decimal):
        return f"{value:f}BD"
    if isinstance(value, str) and type_name == "VARCHAR" and "\0" not in value:
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    # DuckDB's infinities arrive as the ends of Python's calendar.
    if isinstance(value, datetime) and 1 < value.year < 9999:
        return f"TIMESTAMP_NTZ '{value.isoformat(' ')}'"
    if isinstance(value, date) and 1 < value.year < 9999:
        return f"DATE '{value.isoformat()}'"
    raise NotPushable


def _condition(node: Any, depth: int = 0) -> str:
    if depth > MAX_FILTER_DEPTH:
        raise NotPushable
    match node:
        case nodes.Col():
            return ".".join(map(engine_name, node.parts))
        case nodes.Lit() if nodes.exact_value(node):
            return engine_literal(node.value, node.type)
        case nodes.Binary():
            left, right = _condition(node.left, depth + 1), _condition(node.right, depth + 1)
            return f"({left} {node.op} {right})"
        case nodes.Unary():
            return f"({node.op} {_condition(node.operand, depth + 1)})"
        case nodes.Postfix():
            return f"({_condition(node.operand)} {node.op})"
        case nodes.In():
            return f"({_condition(node.operand)} IN ({', '.join(map(_condition, node.values))}))"
    raise NotPushable


class Scan(ArrowScanSource):  # type: ignore[misc]
    """The rows of `read` that pass `where`, which is in the engine's SQL."""

    schema_is_stable = True

    def __init__(
        self, read: Read, schema: pa.Schema, estimate: int | None, where: str | None = None
    ) -> None:
        super().__init__(None)
        self._read = read
        self._schema = schema
        self._estimate = estimate
        self._where = where

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.stream(None, [])[0]

    def rows(self) -> int | None:
        return self._estimate

    def accepts(self, predicate: Any) -> bool:
        try:
            _condition(predicate)
        except NotPushable:
            return False
        return True

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Any]) -> tuple[object, bool]:
        names = self._schema.names
        chosen = [names[at] for at in columns] if columns else names
        conditions = [*map(_condition, filters), *([f"({self._where})"] if self._where else [])]
        rows = self._read(chosen, " AND ".join(conditions) or None)
        return rows.__arrow_c_stream__(), bool(columns)
