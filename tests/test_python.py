"""The Python package."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, timedelta, timezone

import pyarrow as pa
import pytest

import lakefeed
from support import judge
from support.feed import run
from support.servers import free_port, wait_until
from support.tables import one_change_of_each_kind, three_rows


def test_load_verify_and_read(db, target):
    three_rows(db)
    first = lakefeed.load(db.url, "t", target, key=["id"])
    assert (first.kind, first.version, first.inserted, first.timestamp.tzinfo) == (
        "full",
        0,
        3,
        UTC,
    )
    one_change_of_each_kind(db)
    report = lakefeed.verify(db.url, "t", target)
    assert not report
    assert lakefeed.Discrepancy("extra", "id=2", []) in report.examples
    second = lakefeed.load(db.url, "t", str(target), max_deletes=0.5, memory="64MB", workers=2)
    assert (second.inserted, second.updated, second.deleted) == (1, 1, 1)
    assert lakefeed.verify(db.url, "t", target)

    table = lakefeed.Table(target)
    assert judge.bag(pa.table(table.current()).to_pylist()) == judge.bag(db.rows("SELECT * FROM t"))
    assert judge.bag(table.to_arrow().to_pylist()) == judge.bag(judge.history(target))
    assert table.schema.names == ["id", "v", "n", *judge.SYSTEM]
    assert [commit["version"] for commit in table.history()] == [1, 0]
    assert table.info()["current_rows"] == 3
    assert pa.table(lakefeed.Table(target, version=0)).num_rows == 3
    in_tokyo = first.timestamp.astimezone(timezone(timedelta(hours=9)))
    for moment in [in_tokyo, first.timestamp.replace(tzinfo=None), first.timestamp.isoformat()]:
        assert table.as_of(moment, ["v"]).to_arrow().to_pydict() == {"v": ["a", "b", "c"]}
    assert table.as_of(first.timestamp - timedelta(microseconds=1)).to_arrow().num_rows == 0
    assert table.as_of(date(2000, 1, 1)).to_arrow().schema.names == ["id", "v", "n"]


def test_rows_can_be_read_again_and_outlive_their_table(sqlite, target):
    three_rows(sqlite)
    lakefeed.load(sqlite.path, target, query="SELECT * FROM t", key=("id",), types={"n": "short"})
    rows = lakefeed.Table(target).current()
    with judge.offline_duckdb() as connection:
        assert connection.sql("SELECT sum(a.n) FROM rows a JOIN rows b USING (id)").fetchall() == [
            (6,)
        ]
    assert rows.schema.field("n").type == pa.int16()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"mode": "sideways"}, lakefeed.UsageError, "one of history"),
        ({"colums": ["id"]}, lakefeed.UsageError, "no option 'colums'"),
        ({"key": [1]}, lakefeed.UsageError, "a list of names"),
        ({"where": object()}, lakefeed.UsageError, "type object"),
        ({"trim": "yes"}, lakefeed.UsageError, "true or false"),
        ({"type": {"v": "long"}, "accept_changes": True}, lakefeed.DataError, "column 'v'"),
        ({"max_deletes": 0}, lakefeed.CheckError, "1 of 3 rows"),
    ],
)
def test_errors_have_classes(sqlite, target, options, error, words):
    three_rows(sqlite)
    lakefeed.load(sqlite.url, "t", target)
    one_change_of_each_kind(sqlite)
    with pytest.raises(error, match=words) as raised:
        lakefeed.load(sqlite.url, "t", target, **options)
    assert isinstance(raised.value, lakefeed.Error)


def test_an_unreachable_server_is_retryable(target):
    with pytest.raises(lakefeed.RetryableError, match="cannot reach"):
        lakefeed.load(f"postgresql://127.0.0.1:{free_port()}/db", "t", target)


def test_a_file_that_vanishes_while_reading_is_an_error(sqlite, target):
    three_rows(sqlite)
    lakefeed.load(sqlite.url, "t", target)
    rows = lakefeed.Table(target).current()
    [path] = target.glob("*.parquet")
    path.unlink()
    with pytest.raises(lakefeed.Error, match=path.name):
        rows.to_arrow()


def test_a_load_releases_the_gil(pg, target):
    three_rows(pg)
    pg.run("BEGIN", "LOCK t")
    watcher = pg.connect()
    with ThreadPoolExecutor() as pool:
        load = pool.submit(lakefeed.load, pg.url, "t", target)
        waiting = "SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted"
        wait_until(lambda: watcher.execute(waiting).rowcount)
        with pytest.raises(lakefeed.RetryableError, match="another load"):
            lakefeed.load(pg.url, "t", target)
        pg.run("COMMIT")
        assert load.result().inserted == 3


def test_ctrl_c_raises_keyboard_interrupt(pg, target):
    three_rows(pg)
    program = (
        "import lakefeed, sys;"
        "lakefeed.load(sys.argv[1], 't', sys.argv[2], where='pg_sleep(600) IS NULL')"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", program, pg.url, target], stderr=subprocess.PIPE
    )
    wait_until(lambda: pg.loader_sessions("wait_event = 'PgSleep'"))
    process.send_signal(signal.SIGINT)
    assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
    assert not target.exists()


def test_package_and_command_have_one_version():
    assert run("--version").stdout == f"lakefeed {lakefeed.__version__}\n"
