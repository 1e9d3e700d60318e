"""Delta at either end of a job: watermarks, checks, column options, and tables as sources."""

import hashlib
import hmac
import json
import math
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support import feed, judge
from support.syncing import Syncer

COLUMNS = {"id": "int", "v": "text", "n": "int"}
ROWS = [(1, "a", 10), (2, "b", 20), (3, None, None)]
MODES = ["history", "mirror", "upsert"]


@pytest.fixture
def job(pg, tmp_path):
    pg.create("t", COLUMNS, ["id"], ROWS)
    return Syncer(tmp_path, pg.url, tmp_path / "lake")


@pytest.fixture
def table(tmp_path):
    return tmp_path / "lake" / "public" / "t"


def rows_of(table, order="id"):
    is_history = "__timestamp" in DeltaTable(str(table)).schema().to_json()
    return sorted(
        judge.current(table) if is_history else judge.query(table), key=lambda r: r[order]
    )


def ids_of(table):
    return [row["id"] for row in rows_of(table)]


@pytest.mark.parametrize("mode", ["append", "upsert", "soft_delete"])
def test_a_keyed_mode_commits_only_what_differs(pg, job, table, mode):
    pg.run("ALTER TABLE t ADD f float8 DEFAULT 'NaN', ADD z float8 DEFAULT 0, ADD l int[]")
    job.one(mode=mode)
    assert job.one(mode=mode)["version"] == 0
    pg.run("UPDATE t SET z = '-0' WHERE id = 1", "UPDATE t SET l = '{}' WHERE id = 2")
    assert job.one(mode=mode)["version"] == 1
    (info,) = judge.actions(judge.commits(table)[1], "commitInfo")
    assert int(info["operationMetrics"]["numUpdatedRows"]) == 2
    first, second, _ = rows_of(table)
    assert (math.copysign(1, first["z"]), second["l"]) == (-1, [])


def test_the_watermark_is_in_the_commit_and_goes_back_with_a_restore(pg, job, table, tmp_path):
    spec = {"mode": "insert_only", "incremental_column": "n"}
    assert job.one(**spec)["watermark_value"] == 20
    assert (job.one(**spec)["version"], ids_of(table)) == (0, [1, 2, 3])
    pg.run("INSERT INTO t VALUES (4, 'd', 30)")
    result = job.one(**spec)
    assert (result["rows_read"], result["watermark_value"], result["version"]) == (1, 30, 1)
    assert feed.run("restore", table, "--version", 0).returncode == 0
    assert job.one(**spec)["rows_read"] == 1
    assert ids_of(table) == [1, 2, 3, 4]
    assert not list(tmp_path.glob(".syncdb*"))


def test_rows_without_a_cursor_value_are_added_once(pg, job, table):
    pg.run("UPDATE t SET n = NULL")
    for _ in range(2):
        job.one(mode="insert_only", incremental_column="n")
    pg.run("INSERT INTO t VALUES (4, 'd', -5)")
    job.one(mode="insert_only", incremental_column="n")
    assert ids_of(table) == [1, 2, 3, 4]


def test_a_watermark_file_has_the_form_that_syncdb_reads(pg, job, table, tmp_path):
    pg.run("ALTER TABLE t ADD at timestamptz DEFAULT '2024-01-31 08:00:00.25+00'")
    store = tmp_path / "state" / "marks.json"
    spec = {"mode": "upsert", "destination": "public.t", "incremental_column": "at"}
    job.one(**spec, watermark_store=store)
    mark = json.loads(store.read_text())["t->public.t:at"]
    assert mark["__syncdb_wm__"] == "datetime"
    assert datetime.fromisoformat(mark["value"]) == datetime(2024, 1, 31, 8, 0, 0, 250_000, UTC)
    assert job.one(**spec, watermark_store=store)["rows_read"] == 0
    assert job.one(**spec, watermark_store=store, watermark_comparison=">=")["rows_read"] == 3

    store.rename(tmp_path / ".syncdb_watermarks.json")
    assert job.one(**spec)["rows_read"] == 0
    (tmp_path / ".syncdb_watermarks.json").rename(store)
    assert job.one(**spec)["rows_read"] == 0

    table.rename(tmp_path / "lost")
    assert job.one(**spec, watermark_store=store)["rows_read"] == 3
    store.write_text("{")
    assert "not a JSON object" in job.one(**spec, watermark_store=store, status=1)["error"]


@pytest.mark.parametrize("mode", [*MODES, "full_refresh"])
def test_failed_expectations_are_in_the_result_and_leave_the_table(pg, job, table, mode):
    expect = {"unique": ["v", ["v", "n"]], "range": {"n": {"min": 9.5, "max": 20}}, "min_rows": 3}
    pg.run("INSERT INTO t VALUES (4, NULL, NULL)")
    assert job.one(mode=mode, expect=expect)["expectations_failed"] == []
    before = judge.table_files(table)
    pg.run("UPDATE t SET v = 'a', n = 21 WHERE id = 2")
    result = job.one(mode=mode, expect=expect | {"not_null": ["N"], "min_rows": 5}, status=1)
    assert result["expectations_failed"] == [
        "min_rows: expected at least 5 rows, found 4",
        "not_null: 'N' is NULL in 2 rows",
        "unique: 'v' has 1 duplicate",
        "range: 'n' is below 9.5 or above 20 in 1 row",
    ]
    assert (result["rows_written"], judge.table_files(table)) == (0, before)


@pytest.mark.parametrize("mode", ["history", "soft_delete", "full_refresh"])
def test_deletes_past_the_cap_are_refused(pg, job, table, mode):
    job.one(mode=mode)
    pg.run("DELETE FROM t WHERE id > 1")
    before = judge.table_files(table)
    (failure,) = job.one(mode=mode, expect={"max_deletes": "50%"}, status=1)["expectations_failed"]
    assert "2 of 3 rows" in failure
    assert judge.table_files(table) == before
    job.one(mode=mode, expect={"max_deletes": "70%"})


def test_repeats_are_found_in_more_rows_than_memory_holds(pg, job, table):
    pg.run("CREATE VIEW many AS SELECT i % 300000 AS id, i FROM generate_series(1, 400000) i")
    spec = {"source": "many", "destination": "public.t", "order_by": "i", "primary_key": "id"}
    job.run({"t": spec | {"mode": "upsert", "expect": {"unique": ["id"]}}}, memory="16MB")
    assert judge.query(table, "SELECT count(*) AS n, min(i) AS first FROM t") == [
        {"n": 300_000, "first": 100_001}
    ]


@pytest.mark.parametrize("mode", MODES)
def test_columns_are_filtered_renamed_retyped_and_masked(pg, job, table, mode):
    pg.run("ALTER TABLE t ADD secret text DEFAULT 'hush', ADD phone text DEFAULT '555'")
    spec = {
        "filter": {"where": "v <> ? AND id < ?", "params": ["b' OR 'x'='x", 2]},
        "rename": {"n": "amount", "id": "key"},
        "type_overrides": {"amount": "NUMERIC(18, 4)", "key": "int8"},
        "exclude_columns": ["secret"],
        "mask": {"v": "hash", "phone": None},
    }
    job.one(mode=mode, **spec, env={"LAKEFEED_MASK_KEY": "pepper-pepper"})
    digest = hmac.new(b"pepper-pepper", b"a", hashlib.sha256).hexdigest()
    assert rows_of(table, "key") == [{"key": 1, "v": digest, "amount": Decimal(10), "phone": None}]
    assert (judge.types(table)["amount"], judge.types(table)["key"]) == ("decimal(18,4)", "long")
    assert "LAKEFEED_MASK_KEY" in job.run({"t": spec | {"mode": mode}}, status=2)["error"]


@pytest.mark.parametrize("spec", [{"mask": {"vv": None}}, {"exclude_columns": ["vv"]}])
@pytest.mark.parametrize("mode", ["history", "upsert"])
def test_a_misspelt_column_to_hide_lets_nothing_through(job, table, mode, spec):
    assert "'vv'" in job.one(mode=mode, **spec, status=1)["error"]
    assert not (table / "_delta_log").exists()


def test_a_copy_mode_and_a_history_keep_off_each_others_tables(job):
    job.one()
    assert "another mode would damage" in job.one(mode="append", status=1)["error"]
    job.one(mode="append", destination="plain")
    assert job.one(destination="plain", status=1)["error"]


def test_a_dropped_column_that_returns_does_not_bring_old_values(pg, job, table):
    job.one(mode="upsert")
    pg.run("ALTER TABLE t DROP v")
    assert job.one(mode="upsert", drop_extra_columns=True)["columns_dropped"] == ["v"]
    pg.run("ALTER TABLE t ADD v text", "DELETE FROM t WHERE id = 2")
    assert job.one(mode="upsert")["columns_added"] == ["v"]
    assert [row["v"] for row in rows_of(table)] == [None] * 3


def test_a_history_table_is_a_source_of_its_current_rows(pg, job, sqlite, tmp_path):
    onward = Syncer(tmp_path, job.target, sqlite.url)
    spec = {"source": "public.t", "destination": "t", "mode": "soft_delete"}
    job.one()
    onward.one(**spec)
    pg.run("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 'new' WHERE id = 2")
    job.one()
    assert onward.one(**spec)["rows_soft_deleted"] == 1
    assert sqlite.rows("SELECT id, v FROM t WHERE deleted_at IS NULL ORDER BY id") == [
        {"id": 2, "v": "new"},
        {"id": 3, "v": None},
    ]


@pytest.mark.parametrize("mode", ["history", "upsert", "full_refresh"])
def test_another_writers_table_is_a_source_with_nested_columns(tmp_path, mode):
    rows = [{"id": n, "s": {"a": [n, None]}, "m": [("k", n)]} for n in range(3)]
    schema = pa.schema(
        {
            "id": pa.int64(),
            "s": pa.struct({"a": pa.list_(pa.int64())}),
            "m": pa.map_(pa.string(), pa.int64()),
        }
    )
    job = Syncer(tmp_path, tmp_path / "in", tmp_path / "out")
    for change in [7, 8]:
        rows[1]["s"]["a"][1] = change
        write_deltalake(tmp_path / "in" / "t", pa.Table.from_pylist(rows, schema), mode="overwrite")
        job.one(mode=mode, primary_key="id", filter={"where": "id < ?", "params": [2]})
        assert rows_of(tmp_path / "out" / "t") == rows[:2]


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 2**53 + 1],
        [0.1, 0.2, 0.1 + 0.2],
        ["a", "b'\\", "c"],
        [Decimal("1.10"), Decimal("1.20"), Decimal("1.21")],
        [date(2024, 1, day) for day in [1, 2, 3]],
        [datetime(2024, 1, 1, microsecond=micros, tzinfo=UTC) for micros in [1, 2, 3]],
        [datetime(2024, 1, 1, microsecond=micros) for micros in [1, 2, 3]],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_a_delta_source_is_read_from_a_watermark(tmp_path, values):
    job = Syncer(tmp_path, tmp_path / "in", tmp_path / "out")
    rows = pa.table({"id": [1, 2, 3], "c `c": values})
    for part in [rows.slice(0, 2), rows.slice(2), rows.slice(0, 0)]:
        write_deltalake(tmp_path / "in" / "t", part, mode="append")
        result = job.one(mode="insert_only", incremental_column="c `c", order_by="id")
        assert result["rows_read"] == len(part)
    assert ids_of(tmp_path / "out" / "t") == [1, 2, 3]


@pytest.mark.parametrize("later", [{"u": [1.0, math.nan, math.inf]}, {"u": [math.nan] * 3}, {}])
def test_a_refresh_reads_every_row_whatever_became_of_the_watermark(tmp_path, later):
    job, source = Syncer(tmp_path, tmp_path / "in", tmp_path / "out"), tmp_path / "in" / "t"
    write_deltalake(source, pa.table({"id": [1], "u": [1.0]}))
    job.one(mode="insert_only", incremental_column="u")
    rows = pa.table({"id": [1, 2, 3], **later})
    write_deltalake(source, rows, mode="overwrite", schema_mode="overwrite")
    job.one(mode="full_refresh", incremental_column="u")
    assert ids_of(tmp_path / "out" / "t") == [1, 2, 3]


@pytest.mark.parametrize("seed", range(3))
def test_soft_deletes_under_a_watermark_follow_a_model(sqlite, tmp_path, seed):
    rng = random.Random(seed)
    sqlite.create("t", {"id": "int", "n": "int"}, ["id"])
    job = Syncer(tmp_path, sqlite.url, tmp_path / "lake")
    clock = 0
    for _ in range(8):
        for key in rng.sample(range(12), rng.randrange(5)):
            clock += 1
            sqlite.run(f"DELETE FROM t WHERE id = {key}")
            if rng.random() < 0.7:
                sqlite.run(f"INSERT INTO t VALUES ({key}, {clock})")
        job.one(mode="soft_delete", incremental_column="n", destination="t")
        live = "SELECT id, n FROM t WHERE deleted_at IS NULL ORDER BY id"
        assert judge.query(tmp_path / "lake" / "t", live) == sqlite.rows(
            "SELECT * FROM t ORDER BY id"
        )
