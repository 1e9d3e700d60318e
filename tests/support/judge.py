"""Reads what lakefeed wrote through `deltalake` and DuckDB, with no code of ours."""

import json
import math
from collections import Counter
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

SYSTEM = ["__timestamp", "__is_deleted", "__is_full_load"]
BESIDE = {"_lakefeed", "_lakefeed_runs"}
OURS = [*SYSTEM, "__load_month"]


def offline_duckdb():
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def query(target, sql="SELECT * FROM t", version=None):
    table = DeltaTable(str(target), version=version)
    result = QueryBuilder().register("t", table).execute(sql).read_all()
    return pa.table(result).to_pylist()


def history(target):
    return sorted(query(target), key=lambda row: row["__timestamp"])


def live_rows(rows, key, as_of=None):
    """The documented rule for current rows, in plain Python."""
    rows = [row for row in rows if as_of is None or row["__timestamp"] <= as_of]
    if full_loads := [row["__timestamp"] for row in rows if row["__is_full_load"]]:
        newest = max(full_loads)
        rows = [row for row in rows if row["__timestamp"] >= newest]
    if key:
        rows = {tuple(hashable(row[name]) for name in key): row for row in rows}.values()
    return [
        {name: value for name, value in row.items() if name not in OURS}
        for row in rows
        if not row["__is_deleted"]
    ]


def recorded_key(target):
    return json.loads(DeltaTable(str(target)).metadata().configuration["lakefeed.key"])


def current(target, as_of=None):
    return live_rows(history(target), recorded_key(target), as_of)


def types(target):
    fields = json.loads(DeltaTable(str(target)).schema().to_json())["fields"]
    return {field["name"]: field["type"] for field in fields if field["name"] not in OURS}


def hashable(value):
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    if isinstance(value, dict):
        return tuple(sorted((name, hashable(item)) for name, item in value.items()))
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


def bag(rows):
    """Rows as a multiset. NULLs are left out, so a dropped column makes no difference."""
    return Counter(
        hashable({name: value for name, value in row.items() if value is not None}) for row in rows
    )


def commits(target):
    files = sorted(Path(target, "_delta_log").glob("*.json"))
    return [[json.loads(line) for line in file.read_text().split("\n") if line] for file in files]


def actions(commit, name):
    return [action[name] for action in commit if name in action]


def table_files(target):
    """Every file but the caches and the record of runs, to show that a table is as it was."""
    files = (path for path in Path(target).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not BESIDE & set(path.parts)}
