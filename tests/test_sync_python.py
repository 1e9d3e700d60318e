"""Jobs from Python, and the functions that they call."""

import dataclasses
import json
import pickle
import signal
import subprocess
import sys
import threading
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lakefeed
from support import feed, judge
from support.postgres import PASSWORD
from support.servers import wait_until
from support.store_fixtures import on

ROWS = [(1, "ash"), (2, "elm"), (3, "oak")]


@pytest.fixture
def trees(pg):
    for name in ("t", "u"):
        pg.create(name, {"id": "int", "name": "text"}, ["id"], ROWS)
    return pg


@pytest.fixture
def sync(trees, tmp_path):
    """Table `t` into the Delta table `tmp_path / "t"`."""

    def run(settings=None, **spec):
        spec = {"source": "t", "destination": "t", "mode": "upsert"} | spec
        return lakefeed.sync_tables(trees.url, tmp_path, {"t": spec}, **settings or {})[0]

    return run


def stored(tmp_path, column="name"):
    return [row[column] for row in judge.query(tmp_path / "t", "SELECT * FROM t ORDER BY id")]


def test_a_schema_becomes_histories_and_a_rerun_commits_nothing(trees, tmp_path, capfd):
    first = lakefeed.sync_schema(trees.url, tmp_path, "public")
    assert (first.ok, first.new_tables) == (True, ["public.t", "public.u"])
    assert [(r.mode, r.version, r.load.inserted) for r in first] == [("history", 0, 3)] * 2
    assert judge.bag(judge.current(tmp_path / "public/t")) == judge.bag(trees.rows("TABLE t"))
    trees.run("DROP TABLE u")
    second = lakefeed.sync_schema(trees.url, tmp_path, "public")
    assert [(r.version, r.load.kind) for r in second] == [(0, "none")]
    assert second.vanished_tables == ["public.u"]
    assert capfd.readouterr() == ("", "")


def test_a_schema_takes_settings_and_keys_for_every_table(pg, sqlite):
    pg.run('CREATE SCHEMA "a.b""*"')
    for name in ("kept", "tmp_1"):
        pg.run(f'CREATE TABLE "a.b""*".{name} AS SELECT generate_series(1, 3) AS id')
    options = {"exclude": ["tmp_*"], "table_prefix": "x_", "table_suffix": "_y", "max_workers": 1}
    lakefeed.sync_schema(pg.url, sqlite.url, 'a.b"*', filter="id > 1", **options)
    assert sqlite.rows("SELECT * FROM x_kept_y") == [{"id": 2}, {"id": 3}]
    assert sqlite.value("SELECT count(*) FROM sqlite_master WHERE name LIKE '%tmp%'") == 0


def test_tables_may_be_names_and_select_picks_among_them(trees, tmp_path):
    defaults = {"mode": "full_refresh"}
    results = lakefeed.sync_tables(trees.url, tmp_path, ["t", "u"], defaults=defaults, select=["u"])
    assert [(r.name, r.mode, r.rows_written) for r in results] == [("u", "full_refresh", 3)]


@on("s3")
def test_storage_options_reach_the_end_that_is_delta(trees, sqlite, place):
    options = {"storage_options": place.store.options}
    lakefeed.sync_schema(trees.url, place.url, "public", **options)
    lakefeed.sync_tables(place.url, sqlite.url, ["public.t"], **options)
    assert sqlite.rows("SELECT * FROM t ORDER BY id") == trees.rows("TABLE t")


def test_every_field_of_a_result(trees):
    spec = {"source": "public.t", "destination": "copy.t", "mode": "soft_delete", "batch_size": 2}
    spec |= {"incremental_column": "id", "drop_extra_columns": True}

    def fields():
        (result,) = lakefeed.sync_tables(trees.url, trees.url, {"trees": spec})
        assert result.duration_seconds > 0
        return dataclasses.asdict(result) | {"duration_seconds": None}

    first = fields()
    assert first == {
        "name": "trees",
        "source": "public.t",
        "destination": "copy.t",
        "mode": "soft_delete",
        "rows_read": 3,
        "rows_written": 3,
        "rows_soft_deleted": 0,
        "batches": 2,
        "schema_created": True,
        "table_created": True,
        "columns_added": [],
        "columns_dropped": [],
        "expectations_failed": [],
        "watermark_value": 3,
        "dry_run": False,
        "duration_seconds": None,
        "attempts": 1,
        "version": None,
        "load": None,
        "notices": [],
        "error": None,
        "error_kind": None,
    }
    trees.run("ALTER TABLE t DROP name, ADD age int", "UPDATE t SET id = 4 WHERE id = 1")
    assert fields() == first | {
        "rows_read": 1,
        "rows_written": 1,
        "rows_soft_deleted": 1,
        "batches": 1,
        "schema_created": False,
        "table_created": False,
        "columns_added": ["age"],
        "columns_dropped": ["name"],
        "watermark_value": 4,
    }


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("date", date(2024, 2, 29)),
        ("timestamp", datetime(2024, 2, 29, 1, 2, 3, 456789)),
        ("timestamptz", datetime(2024, 2, 29, 1, 2, 3, tzinfo=UTC)),
        ("numeric(30,2)", Decimal("1234567890123456789012345678.90")),
        ("text", "it's ?"),
    ],
)
def test_parameters_and_watermarks_keep_their_python_types(trees, sync, kind, value):
    trees.run(f"ALTER TABLE t ADD at {kind}")
    trees.main.execute("UPDATE t SET at = %s WHERE id = 2", [value])
    result = sync(filter={"where": "at = ?", "params": (value,)}, incremental_column="at")
    assert (result.rows_written, result.watermark_value) == (1, value)


def test_a_query_takes_parameters(trees, tmp_path):
    spec = {"query": "SELECT * FROM t WHERE id > ?", "params": [Decimal("2.5")], "destination": "t"}
    lakefeed.sync_tables(trees.url, tmp_path, [spec])
    assert stored(tmp_path) == ["oak"]


def test_a_failed_table_is_raised_after_the_others_have_run(trees, tmp_path):
    tables = {"t": {"filter": "1 / (id - 2) = 0"}, "u": None}
    with pytest.raises(lakefeed.SyncError, match=r"1 of 2 tables.*\n  t: .*by zero") as caught:
        lakefeed.sync_tables(trees.url, tmp_path, tables)
    error = pickle.loads(pickle.dumps(caught.value))
    assert [(r.ok, r.rows_written) for r in error.results] == [(False, 0), (True, 3)]
    assert not lakefeed.sync_tables(trees.url, tmp_path, tables, raise_errors=False).ok


def test_a_failed_expectation_warns_at_the_call_and_is_in_the_result(sync, tmp_path):
    with pytest.warns(lakefeed.ExpectationWarning, match="range") as caught:
        result = sync(expect={"range": {"id": {"max": Decimal(2)}}, "min_rows": 4})
    assert (len(result.expectations_failed), caught[0].filename) == (2, __file__)
    assert not list(tmp_path.glob("t/_delta_log/*.json"))


async def never_awaited(_):
    pass


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"on_batch": never_awaited}, "it is async"),
        ({"settings": {"select": []}}, "names no table"),
        ({"primry_key": ["id"]}, "primary_key"),
        ({"filter": {"where": "id = ?", "params": "1"}}, "must be a list"),
        ({"filter": {"where": "id = ?", "params": [object()]}}, "object"),
        ({"transform": "no_such_module:f"}, "No module named"),
        ({"on_batch": "json:no_such"}, "has no function 'no_such'"),
        ({"settings": {"max_wokers": 2}}, "max_workers"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(sync, tmp_path, spec, words):
    with pytest.raises(lakefeed.UsageError, match=words):
        sync(**spec)
    assert not list(tmp_path.iterdir())


def in_place(rows):
    for row in rows:
        row["name"] = row["name"].upper()


def generated(rows):
    yield from (row | {"name": row["name"].upper()} for row in rows)


@pytest.mark.parametrize(
    "spec",
    [
        {"transform": in_place},
        {"transform": generated},
        {"transform": f"{__file__}:in_place"},
        {"arrow_transform": lambda batch: batch.set_column(1, "name", pc.utf8_upper(batch[1]))},
        {"arrow_transform": lambda b: pa.table({"id": b[0], "name": pc.utf8_upper(b[1])})},
        {
            "arrow_transform": lambda b: pl.from_arrow(b).with_columns(
                pl.col.name.str.to_uppercase()
            )
        },
        {"arrow_transform": lambda b: b.to_pandas().assign(name=lambda f: f.name.str.upper())},
    ],
)
def test_each_form_of_a_transform(sync, tmp_path, spec):
    sync(batch_size=2, **spec)
    assert stored(tmp_path) == ["ASH", "ELM", "OAK"]
    assert judge.types(tmp_path / "t") == {"id": "integer", "name": "string"}


def test_a_transform_that_changes_nothing_keeps_types_and_values(trees):
    trees.run(
        """CREATE TABLE v AS SELECT 1::smallint a, 0.1::real b, 'NaN'::float8 c, true d,
        12345678901234567890.120::numeric(25,3) e, '0001-01-01'::date f, '\\x00ff'::bytea g,
        '9999-12-31 23:59:59.999999'::timestamp h, '2024-01-01 01:02:03+05'::timestamptz i,
        gen_random_uuid() j, '{"a": [1]}'::jsonb k, ARRAY[1, NULL] l, '{}'::text[] m,
        '1 day 02:00'::interval n, '01:02:03'::time o, NULL::int p, 'é😀'::varchar(5) q"""
    )
    spec = {"source": "v", "destination": "w", "transform": lambda rows: rows}
    lakefeed.sync_tables(trees.url, trees.url, [spec])
    types = (
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum > 0 AND attrelid"
    )
    assert trees.rows(f"{types} = 'w'::regclass") == trees.rows(f"{types} = 'v'::regclass")
    assert trees.value("SELECT w::text FROM w") == trees.value("SELECT v::text FROM v")


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (2**70, "decimal(38,0)", Decimal(2**70)),
        (UUID(int=1), "string", "00000000-0000-0000-0000-000000000001"),
        ({"é": [date(2024, 1, 2)]}, "string", '{"é": ["2024-01-02"]}'),
        (
            datetime.fromisoformat("2024-01-01T05:00+05:00"),
            "timestamp",
            datetime(2024, 1, 1, tzinfo=UTC),
        ),
        (bytearray(b"\0"), "binary", b"\0"),
    ],
)
def test_what_a_new_value_is_stored_as(sync, tmp_path, value, kind, expected):
    sync(transform=lambda rows: [row | {"x": value} for row in rows])
    assert (judge.types(tmp_path / "t")["x"], stored(tmp_path, "x")) == (kind, [expected] * 3)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"transform": lambda rows: rows[0]}, "gave a dict"),
        ({"transform": lambda rows: [(1, "a")]}, "row that is a tuple"),
        ({"transform": lambda rows: [{"id": 1, 2: 3}]}, "the key 2"),
        ({"transform": lambda rows: [{"id": 1, "x": {1}}]}, "column 'x'.*set"),
        ({"transform": lambda rows: [{"id": 1, "x": "\ud800"}]}, "column 'x'"),
        ({"transform": lambda rows: [{"id": 1, "x": Decimal("NaN")}]}, "column 'x'"),
        ({"transform": lambda rows: [{"name": "no key"}]}, "'id'"),
        ({"arrow_transform": lambda batch: None}, "return an Arrow batch"),
    ],
)
def test_what_a_transform_cannot_give(sync, spec, words):
    with pytest.raises(lakefeed.SyncError, match=words):
        sync(**spec)


@pytest.mark.parametrize("key", ["transform", "arrow_transform", "on_batch"])
@pytest.mark.parametrize("workers", [1, 2])
def test_an_exception_fails_the_table_and_is_the_cause(sync, tmp_path, key, workers):
    def broken(_):
        raise KeyError(PASSWORD)

    line = broken.__code__.co_firstlineno + 1
    with pytest.raises(lakefeed.SyncError, match=f"broken raised KeyError.*line {line}") as caught:
        sync({"max_workers": workers}, **{key: broken})
    assert isinstance(caught.value.__cause__, KeyError)
    assert PASSWORD not in str(caught.value)
    assert not list(tmp_path.glob("t/_delta_log/*.json"))


def test_on_batch_gets_the_result_so_far_on_the_callers_thread(sync):
    seen = []

    def note(result):
        seen.append((result.batches, result.rows_written, threading.current_thread()))

    sync({"max_workers": 1}, on_batch=note, batch_size=2)
    assert seen == [(1, 2, threading.current_thread()), (2, 3, threading.current_thread())]


def test_tables_run_their_functions_at_the_same_time(trees, tmp_path):
    both = threading.Barrier(2, timeout=60)

    def meet(batch):
        both.wait()
        return batch

    defaults = {"arrow_transform": meet}
    assert lakefeed.sync_tables(trees.url, tmp_path, ["t", "u"], defaults=defaults).ok


@pytest.mark.parametrize("workers", [1, 2])
def test_an_exit_in_a_function_ends_the_job(sync, tmp_path, workers):
    with pytest.raises(SystemExit, match="7"):
        sync({"max_workers": workers}, on_batch=lambda _: sys.exit(7))
    assert not list(tmp_path.glob("t/_delta_log/*.json"))


@pytest.mark.parametrize("options", ["", "max_workers=1, on_batch=print"])
def test_ctrl_c_raises_keyboard_interrupt(trees, target, options):
    program = (
        "import lakefeed, sys;"
        f"lakefeed.sync_schema(*sys.argv[1:], filter='pg_sleep(600) IS NULL', {options})"
    )
    command = [sys.executable, "-c", program, trees.url, target]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: trees.loader_sessions("wait_event = 'PgSleep'"))
    process.send_signal(signal.SIGINT)
    assert feed.finish(process).stderr.endswith("KeyboardInterrupt\n")
    committed = {path.parts[-3] for path in target.glob("**/_delta_log/*.json")}
    assert committed <= {"_lakefeed_runs"}


STEPS = """
import signal
from helper import shout

def upper(rows):
    print("not part of the result")
    return [row | {"name": shout(row["name"])} for row in rows]

def broken(rows):
    return rows[99]

def interrupt(rows):
    signal.raise_signal(signal.SIGINT)
"""


@pytest.fixture
def job_file(trees, tmp_path):
    def write(transform):
        folder = tmp_path / "jobs"
        folder.mkdir()
        (folder / "steps.py").write_text(STEPS)
        (folder / "helper.py").write_text("shout = str.upper")
        spec = {"source": "t", "destination": "t", "mode": "upsert", "transform": transform}
        job = {"source": trees.url, "target": str(tmp_path), "tables": {"t": spec}}
        (folder / "job.json").write_text(json.dumps(job))
        return folder / "job.json"

    return write


@pytest.mark.parametrize("name", ["steps:upper", "steps.py:upper"])
def test_the_command_finds_functions_beside_the_job(job_file, tmp_path, name):
    done = feed.run("sync", job_file(name), "--json", cwd=tmp_path)
    assert feed.result_of(done)["tables"][0]["rows_written"] == 3
    assert "not part of the result" in done.stderr
    assert stored(tmp_path) == ["ASH", "ELM", "OAK"]


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("steps:broken", 1, "IndexError: list index out of range (steps.py, line 10)"),
        ("steps:absent", 2, "steps has no function 'absent'"),
        ("steps:interrupt", 130, "lakefeed: "),
    ],
)
def test_the_commands_status_when_a_function_fails(job_file, tmp_path, name, status, words):
    done = feed.run("sync", job_file(name))
    assert done.returncode == status
    assert words in done.stdout + done.stderr
    assert not list(tmp_path.glob("t/_delta_log/*.json"))


def test_a_job_file_runs_from_python(job_file, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = job_file("steps.py:upper")
    assert lakefeed.sync_job(path, dry_run=True)[0].table_created
    assert not list(tmp_path.glob("t/_delta_log/*.json"))
    assert "upsert" not in capsys.readouterr().out
    lakefeed.sync_job(path, verbose=True)
    assert "upsert" in capsys.readouterr().out
    assert stored(tmp_path) == ["ASH", "ELM", "OAK"]
