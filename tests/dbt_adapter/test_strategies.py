"""Incremental strategies and their configs, judged by deltalake. Many models share a run."""

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

import lakefeed
from support import judge
from support.dbt_project import twice, values

OLD = [(1, "a", 10), (2, "b", 20), (3, "c", 30)]
NEW = [(2, "B", 5), (3, "C", 35), (4, "D", 40)]
A, B, C = OLD
UPSERTED = [A, *NEW]
KEY = {"unique_key": "id"}
DELETE_LOW = {"action": "delete", "condition": "source.n < 10"}

CASES = {
    "default_append": ({}, OLD + NEW),
    "default_merge": (KEY, UPSERTED),
    "delta": (KEY | {"materialized": "delta", "incremental": True}, UPSERTED),
    "delta_table": ({"materialized": "delta"}, NEW),
    "partitioned": (KEY | {"partition_by": "v", "sort_by": ["n desc"]}, UPSERTED),
    "rewritten": (KEY | {"deletion_vectors": False, "merge_max_spill_size": 2**26}, UPSERTED),
    "two_keys": ({"unique_key": ["ID", '"v"']}, OLD + NEW),
    "inserts": (KEY | {"incremental_strategy": "insert"}, [*OLD, NEW[2]]),
    "only_some": (KEY | {"merge_update_columns": ["V"]}, [A, (2, "B", 20), (3, "C", 30), NEW[2]]),
    "all_but": (KEY | {"merge_exclude_columns": ["v"]}, [A, (2, "b", 5), (3, "c", 35), NEW[2]]),
    "predicate": (KEY | {"incremental_predicates": ["target.n > 25"]}, [A, B, *NEW]),
    "conditions": (
        KEY
        | {
            "merge_update_condition": "DBT_INTERNAL_SOURCE.n > DBT_INTERNAL_DEST.n",
            "merge_insert_condition": "source.v = 'target.v'",
        },
        [A, B, NEW[1]],
    ),
    "expressions": (
        KEY | {"merge_update_set_expressions": {"n": "target.n + source.n // 2"}},
        [A, (2, "B", 22), (3, "C", 47), NEW[2]],
    ),
    "clauses": (
        KEY
        | {
            "merge_clauses": {
                "when_matched": [DELETE_LOW, {"action": "do_nothing"}],
                "when_not_matched": [
                    {
                        "action": "insert",
                        "mode": "explicit",
                        "insert": {"columns": ["id", "v"], "values": ["source.id", "'new'"]},
                    },
                    {"action": "update", "by": "source", "set_expressions": {"v": "'gone'"}},
                ],
            }
        },
        [(1, "gone", 10), C, (4, "new", None)],
    ),
    "mirrored": (
        KEY | {"merge_clauses": {"when_not_matched_by_source": [{"action": "delete"}]}},
        NEW,
    ),
    "by_expression": (
        {"unique_key": "upper(v)", "incremental_strategy": "delete+insert"},
        UPSERTED,
    ),
    "own_macro": (
        {"incremental_strategy": "halved"},
        [(1, "a", 5), (2, "b", 10), (3, "c", 15), NEW[0]],
    ),
}
HALVED = """{% macro get_incremental_halved_sql(given) %}
update {{ given.target_relation }} set n = n // 2;
insert into {{ given.target_relation }} from {{ given.temp_relation }} where n < 10
{% endmacro %}"""


def run_again(dbt):
    return dbt.run("--vars", "again: true")


def test_each_strategy_gives_its_rows_in_one_commit(dbt):
    dbt.write("macros/halved.sql", HALVED)
    for name, (config, _) in CASES.items():
        dbt.model(name, twice(values(*OLD), values(*NEW)), **config)
    assert dbt.run() == {}
    assert run_again(dbt) == {}
    found = {name: (dbt.rows(name, "id, v, n"), dbt.commits(name)) for name in CASES}
    assert found == {name: (sorted(rows, key=repr), 2) for name, (_, rows) in CASES.items()}
    assert DeltaTable(dbt.path("partitioned")).metadata().partition_columns == ["v"]
    assert "deletionVectors" in DeltaTable(dbt.path("default_merge")).protocol().reader_features
    assert DeltaTable(dbt.path("rewritten")).protocol().min_reader_version == 1


def test_repeated_and_null_keys(dbt):
    old = values((1, "a", 1), (1, "b", 2), (None, "c", 3))
    new = values((1, "x", 7), (1, "y", 8), (None, "z", 9))
    dbt.model("replaced", twice(old, new), incremental_strategy="delete+insert", **KEY)
    dbt.model("merged", twice(old, new), **KEY)
    dbt.model("with_null", twice(old, values((None, "y", 8), (None, "z", 9))), **KEY)
    dbt.model("rounded", twice(old, values((5, "y", 8.5))), **KEY)
    dbt.run()
    failures = run_again(dbt)
    assert sorted(failures) == ["merged", "rounded"]
    assert "(1) more than once" in failures["merged"]
    assert "8.5 does not fit the column 'n'" in failures["rounded"]
    assert dbt.rows("replaced", "v") == [("c",), ("x",), ("y",), ("z",)]
    assert len(dbt.rows("with_null")) == 5
    assert dbt.commits("merged") == dbt.commits("rounded") == 1


INVALID = {
    "merge_update_condition must be a string": {"merge_update_condition": 123},
    "merge_update_columns must be a list": {"merge_update_columns": "v"},
    "must be a dictionary, found: ['a']": {"merge_update_set_expressions": ["a"]},
    "will be ignored": {
        "merge_update_condition": "true",
        "merge_clauses": {"when_matched": [DELETE_LOW]},
    },
    "merge_clauses must be a dictionary": {"merge_clauses": "x"},
    "must contain at least one of": {"merge_clauses": {}},
    "when_matched must be a list": {"merge_clauses": {"when_matched": "x"}},
    "elements must be dictionaries": {"merge_clauses": {"when_matched": ["x"]}},
    "has no 'when_macthed'": {"merge_clauses": {"when_macthed": [DELETE_LOW]}},
    "not 'drop'": {"merge_clauses": {"when_matched": [{"action": "drop"}]}},
    "too low": {
        "merge_clauses": {"when_matched": [{"action": "error", "error_message": "too low"}]}
    },
    "no column 'w' to update": {"merge_update_columns": ["w"]},
    "no column nokey": {"unique_key": "nokey"},
    "not one SQL expression": {"merge_update_condition": "true; select 1"},
    "needs a unique_key": {"unique_key": None, "incremental_strategy": "insert"},
    "get_incremental_magic_sql": {"incremental_strategy": "magic"},
}


def test_a_config_that_cannot_work_fails_its_model_and_leaves_the_table(dbt):
    for number, config in enumerate(INVALID.values()):
        lakefeed.write(dbt.path(f"m{number}"), pa.table({"id": [2], "v": ["b"], "n": [20]}))
        dbt.model(f"m{number}", values(*NEW), **KEY | config)
    failures = dbt.run()
    for number, message in enumerate(INVALID):
        assert message in failures[f"m{number}"]
        assert dbt.commits(f"m{number}") == 1


def test_a_key_that_the_model_lacks_deletes_nothing(dbt):
    keys = {"named": "id", "computed": "id + 1", "paired": "id, v"}
    for name, key in keys.items():
        lakefeed.write(dbt.path(name), pa.table({"id": [1], "v": ["a"]}))
        dbt.model(name, "select 'a' as v", unique_key=key, incremental_strategy="delete+insert")
    assert sorted(dbt.run()) == sorted(keys)
    assert {dbt.commits(name) for name in keys} == {1}


def test_schema_changes_land_with_the_rows(dbt):
    sql = twice(values(*OLD[:2]), "select 2 as id, 1.5::double as n, true as extra")
    dbt.model("synced", sql, on_schema_change="sync_all_columns", **KEY)
    dbt.model("failing", sql, on_schema_change="fail", **KEY)
    sql = twice(values(*OLD[:2]), "select 2 as id, true as extra")
    dbt.model("ignored", sql, **KEY)
    dbt.model("added", sql, on_schema_change="append_new_columns", **KEY)
    dbt.model("added_by_sql", sql, merge_schema=True, merge_update_condition="true", **KEY)
    dbt.run()
    failures = run_again(dbt)
    assert list(failures) == ["failing"]
    assert "['extra']. Removed: ['v']. New types: ['n (INTEGER to DOUBLE)']" in failures["failing"]
    assert judge.types(dbt.path("synced")) == {"id": "integer", "n": "double", "extra": "boolean"}
    assert dbt.rows("synced") == [(1, 10.0, None), (2, 1.5, True)]
    assert dbt.rows("ignored") == OLD[:2]
    assert dbt.rows("added") == dbt.rows("added_by_sql") == [(*A, None), (*B, True)]
    assert {dbt.commits(name) for name in ["synced", "added", "added_by_sql"]} == {2}


def test_types_that_delta_lacks_are_no_change_in_the_next_run(dbt):
    sql = """select 1 as id, sum(1) as huge, 1::uinteger as unsigned, uuid() as u, '{}'::json as j,
        time '10:00' as t, [1, 2]::int[2] as pair, {'a b': 1::hugeint} as s, null as nothing,
        timestamp '2024-01-01' as naive, 'a'::enum('a') as e, 1 as "odd name\""""
    dbt.model("kept", sql, on_schema_change="fail", **KEY)
    dbt.model("in_utc", sql, on_schema_change="fail", timestamp_ntz=False, **KEY)
    assert dbt.run() == dbt.run() == {}
    types = judge.types(dbt.path("kept"))
    assert (types["huge"], types["t"], types["naive"]) == (
        "decimal(38,0)",
        "string",
        "timestamp_ntz",
    )
    assert judge.types(dbt.path("in_utc"))["naive"] == "timestamp"


def test_a_table_that_duckrun_left_keeps_its_protocol_and_its_times(dbt):
    at = pa.array([0], pa.timestamp("us", "UTC"))
    for name in ["merged", "rebuilt"]:
        write_deltalake(dbt.path(name), pa.table({"id": [1], "at": at}))
    sql = """select 1 as id, timestamp '2024-01-01 10:00' as "at\""""
    dbt.profile["settings"] = {"TimeZone": "Asia/Tokyo"}
    dbt.model("merged", sql, **KEY)
    dbt.model("rebuilt", sql, "table")
    assert dbt.run() == {}
    for name in ["merged", "rebuilt"]:
        (row,) = DeltaTable(dbt.path(name)).to_pyarrow_table().to_pylist()
        assert row["at"].isoformat() == "2024-01-01T10:00:00+00:00"


def test_each_microbatch_replaces_its_window_in_one_commit(dbt):
    days = "select * from (values {}) as t(id, day)"
    first = days.format("(1, date '2024-01-01'), (2, date '2024-01-02'), (3, date '2024-01-02')")
    dbt.model(
        "events", twice(first, days.format("(9, date '2024-01-02')")), "table", event_time="day"
    )
    config = {"event_time": "day", "batch_size": "day", "begin": "2024-01-01"}
    dbt.model("batched", "from {{ ref('events') }}", incremental_strategy="microbatch", **config)
    end = ["--event-time-end", "2024-01-03"]
    assert dbt.run("--event-time-start", "2024-01-01", *end) == {}
    assert (dbt.rows("batched", "id"), dbt.commits("batched")) == ([(1,), (2,), (3,)], 2)
    assert dbt.run("--event-time-start", "2024-01-02", *end, "--vars", "again: true") == {}
    assert (dbt.rows("batched", "id"), dbt.commits("batched")) == ([(1,), (9,)], 3)


INTRUDER = """
import pyarrow as pa
import lakefeed

def model(dbt, session):
    dbt.config(materialized="incremental", {config})
    top = session.sql(f"select max(id) from {{dbt.this}}").fetchall()[0][0] if {reads} else 1
    lakefeed.write({path!r}, pa.table({{"id": [7]}}))
    again = session.sql(f"select max(id) from {{dbt.this}}").fetchall()[0][0] if {reads} else 1
    assert again == top
    return pa.table({{"id": [top + 1]}})
"""


def test_a_model_that_read_its_table_does_not_commit_over_another_writer(dbt):
    cases = {"appends": ("", True), "merges": ("unique_key='id'", True), "blind": ("", False)}
    for name, (config, reads) in cases.items():
        lakefeed.write(dbt.path(name), pa.table({"id": [1]}))
        code = INTRUDER.format(config=config, reads=reads, path=str(dbt.path(name)))
        dbt.write(f"models/{name}.py", code)
    failures = dbt.run()
    assert sorted(failures) == ["appends", "merges"]
    assert all("another writer changed" in message for message in failures.values())
    assert dbt.rows("appends") == dbt.rows("merges") == [(1,), (7,)]
    assert dbt.rows("blind") == [(1,), (2,), (7,)]
