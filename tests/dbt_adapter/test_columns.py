"""Columns keep their types, values and comments from run to run."""

import pyarrow as pa

import lakefeed
from support import judge
from support.dbt_project import twice

FAILING = {"unique_key": "id", "on_schema_change": "fail"}


def test_a_type_that_reads_back_as_another_is_no_change(dbt):
    at = "'2024-01-01 10:00:00.000001'"
    sql = f"""select 1 as id, {at}::timestamp_ns as ns, {at}::timestamptz_ns as zoned,
        [{{'a b': [{at}::timestamp_ns]}}] as deep, map {{1: {at}::timestamp_ns}} as mapped,
        {{'a': 1}}::variant as v, [{{'a': 1}}::variant] as vs, 'POINT(1 2)'::geometry as g"""
    dbt.model("kept", sql, **FAILING)
    dbt.model("in_utc", sql, timestamp_ntz=False, **FAILING)
    nulls = twice("select 1 as id, '007' as code", "select 2 as id, null as code")
    dbt.model("nulls", nulls, unique_key="id", on_schema_change="sync_all_columns")
    assert dbt.run() == dbt.run("--vars", "again: true") == {}
    assert dbt.rows("kept", "CAST(ns AS VARCHAR), v, vs") == [
        ("2024-01-01T10:00:00.000001", '{"a":1}', ['{"a":1}'])
    ]
    assert judge.types(dbt.path("in_utc"))["ns"] == "timestamp"
    assert dbt.rows("nulls") == [(1, "007"), (2, None)]


def test_times_that_delta_cannot_hold_are_refused_on_every_way_in(dbt):
    fine = "'2024-01-01 10:00:00.000000001'::timestamp_ns"
    values = [fine, f"[{{'a': {fine}}}]", fine.replace("timestamp", "timestamptz")]
    values += ["'infinity'::timestamp_s", "[['infinity'::date]]", "map {'-infinity'::date: 1}"]
    for number, value in enumerate(values):
        dbt.model(f"m{number}", f"select {value} as x", "table")
    hooks = {
        "added": "insert into added select 'infinity'",
        "set_": "update set_ set x = 'infinity'",
    }
    for name, hook in hooks.items():
        dbt.model(name, "select date '2024-01-01' as x", "table", post_hook=hook)
    failures = dbt.run()
    assert len(failures) == len(values) + len(hooks)
    assert all("the column 'x' has" in message for message in failures.values())
    assert dbt.commits("added") == dbt.commits("set_") == 1


def test_a_rewrite_keeps_comments_and_not_null(dbt):
    names = ["emptied", "altered", "synced"]
    schema = pa.schema([pa.field("id", pa.int32(), False, {"comment": "c"}), ("v", pa.int32())])
    for name in names:
        lakefeed.write(dbt.path(name), pa.table({"id": [1], "v": [1]}, schema))
    hooks = ["truncate emptied", "alter table altered drop column v"]
    dbt.model("synced", "select 2 as id", on_schema_change="sync_all_columns", post_hook=hooks)
    assert dbt.run() == {}
    for table in map(lakefeed.Table, map(dbt.path, names)):
        assert (table.version, table.schema[0].nullable) == (1, False)
        assert table.info()["columns"][0]["comment"] == "c"
