"""The table of runs, `status`, `--retry-failed`, and upkeep on a schedule."""

import json
import re
import shutil
import signal
from datetime import timedelta

import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge
from support.feed import Feed, finish, result_of, run
from support.job_lake import GATE, Gate, JobLake
from support.stores import flags
from support.syncing import Syncer
from support.tables import one_change_of_each_kind, three_rows
from support.traces import traces

BOTH = ["t", "u"]


@pytest.fixture
def lake(sqlite, tmp_path):
    three_rows(sqlite)
    return JobLake(sqlite, tmp_path)


def runs(root, columns="destination, outcome"):
    rows = judge.query(root / "_lakefeed_runs", f"SELECT {columns} FROM t ORDER BY finished_at")
    return [tuple(row.values()) for row in rows]


def status(*arguments, code=0):
    tables = result_of(run("status", *arguments, "--json"), code)["tables"]
    return {table["table"]: table for table in tables}


def age(root, destination):
    table = lakefeed.Table(root / "_lakefeed_runs")
    table.update(
        {"finished_at": "finished_at - INTERVAL 3 HOURS"}, f"destination = '{destination}'"
    )


def test_every_attempt_is_recorded(lake):
    lake.run(["t"], "--dry-run")
    assert not lake.root.exists()
    lake.run(["t"])
    lake.run(BOTH, status=1, max_workers=1)
    one_change_of_each_kind(lake.db)
    lake.run(["t"])
    columns = (
        "job, destination, outcome, inserted, updated, deleted, live_rows, version, error_kind"
    )
    assert runs(lake.root, columns) == [
        ("job", "t", "changed", 3, 0, 0, 3, 0, None),
        ("job", "t", "unchanged", 0, 0, 0, 3, 0, None),
        ("job", "u", "failed", None, None, None, None, None, "usage"),
        ("job", "t", "changed", 1, 1, 1, 3, 1, None),
    ]
    assert len(set(runs(lake.root, "run_id"))) == 3


def test_retries_interruptions_and_outages_are_recorded(pg, tmp_path):
    three_rows(pg)
    pg.create("u", {"id": "int"}, ["id"])
    lake, gate = JobLake(pg, tmp_path), Gate(pg)
    tables = {"t": {"filter": GATE, "mode": "append"}, "u": {}}
    job = lake.start(tables, max_workers=1, retry_count=1, retry_delay_seconds=0.01)
    gate.wait()
    (first,) = pg.loader_sessions("wait_event = 'advisory'")
    pg.run(f"SELECT pg_terminate_backend({first}, 10000)")
    gate.wait()
    job.send_signal(signal.SIGTERM)
    assert finish(job).returncode == 130
    gate.open()
    assert runs(lake.root, "destination, attempt, error_kind") == [
        ("t", 1, "retryable"),
        ("t", 2, "cancelled"),
        ("u", 0, "cancelled"),
    ]
    assert list(lake.run(tables, "--retry-failed")) == BOTH

    lake.url = pg.url_with_password("not-the-password")
    assert finish(lake.start(tables)).returncode in (2, 75)
    assert runs(lake.root)[-1] == (None, "failed")
    assert not traces(lake.root, "not-the-password")
    assert [table["failed"] for table in status(lake.root).values()] == [True, True]
    lake.url = pg.url
    assert list(lake.run(tables, "--retry-failed")) == BOTH
    assert [table["failed"] for table in status(lake.root).values()] == [False, False]


def test_no_value_of_a_row_is_recorded(lake):
    lake.db.run("UPDATE t SET v = 'private'")
    assert "private" in lake.run({"t": {"key": ["v"]}}, status=1)["t"]["error"]
    assert runs(lake.root) == [("t", "failed")]
    assert not traces(lake.root, "private")


def test_only_the_failures_are_run_again(lake):
    tables = {"t": {"mode": "insert_only"}, "u": {}}
    lake.run(tables, status=1)
    assert list(lake.run(tables, "--retry-failed", status=1)) == ["u"]
    lake.db.create("u", {"id": "int"}, ["id"], [(1,)])
    job = lake.folder / "job.json"
    job.write_text(json.dumps(json.loads(job.read_text()) | {"target": str(lake.root)}))
    assert [table.name for table in lakefeed.sync_job(job, retry_failed=True)] == ["u"]
    assert lake.run(tables, "--retry-failed") == {}
    assert "no table failed" in lake.errors
    assert len(judge.query(lake.root / "t")) == 3


def test_a_job_into_a_database_names_its_table_of_runs(lake, tmp_path):
    job = Syncer(tmp_path, lake.url, f"sqlite:///{tmp_path}/copy.db")
    assert "needs a table of runs" in job.run(BOTH, "--retry-failed", status=2)["error"]
    job.run(BOTH, status=1, runs="log")
    assert {name: t["failed"] for name, t in status(tmp_path / "log").items()} == {
        "t": False,
        "u": True,
    }
    assert len(job.run(BOTH, "--retry-failed", "--runs", "log", status=1)["tables"]) == 1


def test_a_run_that_cannot_be_recorded_still_succeeds(lake):
    lake.run(["t"], runs=False)
    assert not (lake.root / "_lakefeed_runs").exists()
    lake.run(["t"], runs="job.json")
    assert "the run was not recorded" in lake.errors


def test_status(lake):
    lake.db.create("u", {"id": "int"}, ["id"], [(1,)])
    tables = {"t": {}, "u": {"destination": "s.u"}}
    lake.run(tables)
    lake.run(tables)
    lake.db.run("DELETE FROM t WHERE id = 1")
    lake.run(tables)
    shown = run("status", lake.root, "--max-age", "1h")
    assert shown.returncode == 0
    assert re.search(r"\nt +ok +\d+ s ago +2 +\S+ s +█▁▆\n", shown.stdout), shown.stdout

    age(lake.root, "s.u")
    assert run("status", lake.root).returncode == 0
    assert re.search(r"s\.u +stale +3 h ago", run("status", lake.root, "--max-age", "1h").stdout)
    assert status(lake.root, "--max-age", "1h", code=3)["t"]["recent_changes"] == [3, 0, 1]
    assert list(status(lake.root, "--max-age", "1h", "--select", "t")) == ["t"]
    assert list(status(lake.root / "s" / "u", "--max-age", "1h", code=3)) == ["s.u"]
    assert list(status(lake.root / "t", "--max-age", "1h")) == ["t"]
    assert not lakefeed.status(lake.root, max_age=timedelta(hours=2))
    assert lakefeed.status(lake.root, max_age="4h").tables[0].rows == 1
    shutil.rmtree(lake.root / "s")
    assert list(status(lake.root, "--max-age", "1h")) == ["t"]


def test_status_of_what_never_succeeded_or_had_no_job(lake):
    assert run("status", lake.root).returncode == 2
    lake.run(["u"], status=1)
    Feed(lake.db, lake.root / "by_hand").load()
    tables = status(lake.root, "--max-age", "1h", code=3)
    assert (tables["u"]["stale"], tables["u"]["last_success"]) == (True, None)
    assert (tables["by_hand"]["stale"], tables["by_hand"]["rows"]) == (False, 3)
    lakefeed.erase(lake.root / "by_hand", "id = 1", yes=True)
    assert status(lake.root / "by_hand", "--max-age", "1h")["by_hand"]["last_success"]
    assert re.search(r"u +failed +never", run("status", lake.root).stdout)


def test_on_a_store(sqlite, place, store):
    three_rows(sqlite)
    options = flags(store.options)
    result_of(run("sync", sqlite.url, place.url, "--json", *options))
    for where in [place.url, f"{place.url}/main/t"]:
        assert status(where, "--max-age", "1h", *options)["main.t"]["job"] == "default"


def test_upkeep_runs_when_it_is_due(lake):
    lake.run({"t": {"partition_by": "load_month"}})
    lake.db.run("INSERT INTO t VALUES (9, 'kept', 9)")
    lake.run(["t"])
    one_change_of_each_kind(lake.db)
    upkeep = {"prune": "0s", "optimize": {"every": "1h"}, "vacuum": {"every": "0s", "retain": "0s"}}
    lake.run({"t": upkeep}, "--dry-run")
    lake.run({"t": upkeep})
    table = lake.root / "t"
    assert len(judge.history(table)) == 4
    assert len(list(table.glob("__load_month=*/*.parquet"))) == 1
    assert lake.run({"t": upkeep})["t"]["notices"] == []
    assert runs(lake.root, "step, outcome")[2:] == [
        *((step, "changed") for step in ["sync", "prune", "optimize", "vacuum"]),
        ("sync", "unchanged"),
        ("vacuum", "unchanged"),
    ]
    assert next(iter(DeltaTable(table).history()))["operation"] == "OPTIMIZE"


def test_failed_upkeep_shows_and_stays_due(lake):
    for _ in range(2):
        (notice,) = lake.run({"t": {"optimize": {"sort_by": "nope"}}})["t"]["notices"]
        assert notice.startswith("optimize failed")
    assert "optimize: there is no column" in run("status", lake.root).stdout


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"prune": 90}, "such as 90d"),
        ({"prune": "6M"}, "30 minutes"),
        ({"prune": True}, "prune"),
        ({"prune": {"every": "1d"}}, "before"),
        ({"vacuum": {"retian": "1d"}}, "retain"),
        ({"mode": "mirror", "prune": "90d"}, "keep a history"),
        ({"mode": "upsert", "current": True}, "keep a history"),
        ({"partition_by": "day"}, "load_month"),
    ],
)
def test_mistakes_in_the_job(lake, keys, words):
    assert words in result_of(finish(lake.start({"t": keys})), 2)["error"]


def test_defaults_pass_over_the_tables_that_they_do_not_suit(lake, tmp_path):
    tables = {
        "t": {"destination": "t"},
        "copy": {"source": "t", "destination": "copy", "mode": "mirror"},
    }
    defaults = {"prune": "90d", "current": True, "partition_by": "load_month"}
    Syncer(tmp_path, lake.url, "lake").run(tables, defaults=defaults)
    assert {path.name for path in lake.root.iterdir()} == {
        "t",
        "t_current",
        "copy",
        "_lakefeed_runs",
    }


@pytest.mark.parametrize("word", ["no", "Off"])
def test_a_word_for_false_is_no_folder(lake, word):
    lake.run({"t": {"current": word}}, runs=word)
    assert [log.parent for log in lake.folder.rglob("_delta_log")] == [lake.root / "t"]


def test_a_transform_shows_no_value_where_it_must_not(lake):
    lake.db.run("UPDATE t SET v = 'private'")

    def error(**spec):
        tables = {"t": {"source": "t", "transform": lambda rows: int(rows[0]["v"]), **spec}}
        return lakefeed.sync_tables(lake.url, lake.root, tables, raise_errors=False)[0].error

    assert "private" in str(error())
    assert not traces(lake.root, "private")
    assert "'v' has a value" in str(error(mask={"v": "null"}, types={"v": "long"}))
