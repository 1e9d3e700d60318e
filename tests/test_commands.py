"""read, verify, history, info, doctor and demo, and how they look on a terminal."""

import csv
import io
import json
import os
import pty
import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import judge
from support.feed import Feed, finish, result_of, run, start
from support.tables import many_rows, one_change_of_each_kind, three_rows


@pytest.fixture
def loaded(sqlite_feed):
    three_rows(sqlite_feed.db)
    sqlite_feed.first = sqlite_feed.load()["timestamp"]
    one_change_of_each_kind(sqlite_feed.db)
    sqlite_feed.second = sqlite_feed.load()["timestamp"]
    return sqlite_feed


def read(target, *flags):
    done = run("read", target, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def values(target, *flags):
    return sorted(row["v"] for row in read(target, *flags))


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    process = start(*arguments, stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    screen = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
    assert process.wait() == 0, screen
    return screen.decode()


def test_read_shows_the_history_the_present_and_the_past(loaded):
    assert len(read(loaded.target)) == 6
    assert read(loaded.target, "--current", "--limit", "1") == [{"id": 3, "v": "c", "n": 3}]
    assert values(loaded.target, "--current") == ["c", "d", "x"]
    assert values(loaded.target, "--as-of", loaded.first) == ["a", "b", "c"]
    assert values(loaded.target, "--as-of", loaded.second) == ["c", "d", "x"]
    assert values(loaded.target, "--as-of", "2000-01-01 12:00+02:00") == []
    assert values(loaded.target, "--current", "--version", "0") == ["a", "b", "c"]
    assert list(read(loaded.target, "--current", "--columns", "V,__timestamp")[0]) == [
        "v",
        "__timestamp",
    ]


def test_validity_gives_each_version_its_period(loaded):
    first, second = (read(loaded.target)[i]["__timestamp"] for i in [0, -1])
    periods = {
        r["v"]: (r["__valid_from"], r["__valid_to"]) for r in read(loaded.target, "--validity")
    }
    assert periods == {
        "a": (first, second),
        "b": (first, second),
        "c": (first, None),
        "d": (second, None),
        "x": (second, None),
    }
    assert values(loaded.target, "--validity", "--as-of", loaded.first) == ["a", "b", "c"]
    assert values(loaded.target, "--validity", "--current", "--columns", "v") == ["c", "d", "x"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--as-of", "last tuesday"], "is not a time"),
        (["--as-of", "2024-01-01", "--current"], "not both"),
        (["--version", "9"], "the latest is 1"),
        (["--columns", "w"], "the columns are id, v, n"),
        (["-o", "missing/rows.csv"], "folder does not exist"),
    ],
)
def test_read_refuses_what_it_cannot_do(loaded, flags, words):
    done = run("read", loaded.target, *flags)
    assert done.returncode == 2
    assert words in done.stderr


def test_read_writes_files_that_other_programs_read_back(sqlite_feed, tmp_path):
    texts = ['a,"b"\r\nc', "", None, " é "]
    sqlite_feed.db.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    sqlite_feed.db.main.executemany("INSERT INTO t VALUES (?, ?)", enumerate(texts))
    sqlite_feed.load()
    for name in ["rows.csv", "rows.jsonl", "rows.parquet"]:
        done = run("read", sqlite_feed.target, "--current", "-o", tmp_path / name, "--json")
        assert result_of(done)["rows"] == 4
    text = (tmp_path / "rows.csv").read_bytes().decode()
    assert [row["v"] for row in csv.DictReader(io.StringIO(text, newline=""))] == [
        t or "" for t in texts
    ]
    assert '1,""\n2,\n' in text
    assert [json.loads(line)["v"] for line in (tmp_path / "rows.jsonl").open()] == texts
    assert pq.read_table(tmp_path / "rows.parquet")["v"].to_pylist() == texts


def test_verify_needs_a_table(sqlite_feed):
    three_rows(sqlite_feed.db)
    assert "load it first" in sqlite_feed.verify("--repair", status=2)["error"]


def test_history_lists_the_loads(loaded):
    lines = [line.split() for line in run("history", loaded.target).stdout.splitlines()]
    assert lines[1:] == [
        ["1", loaded.second, "incremental", "load", "1", "1", "1"],
        ["0", loaded.first, "full", "load", "3", "0", "0"],
    ]
    [entry] = result_of(run("history", loaded.target, "--limit", "1", "--json"))
    assert (entry["version"], entry["operationMetrics"]["numDeletedRows"]) == (1, "1")


def test_info_describes_the_table(loaded):
    info = result_of(run("--json", "info", loaded.target))
    expected = {"version": 1, "rows": 6, "current_rows": 3, "files": 2, "key": ["id"]}
    assert info | expected | {"source": "shop.t", "last_change": loaded.second} == info
    assert re.search(r"current +3 rows", run("info", loaded.target).stdout)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_the_duckdb_view_gives_the_current_rows(sqlite, tmp_path, key):
    feed = Feed(sqlite, tmp_path / "it's")
    sqlite.run(f'CREATE TABLE t ("select" int {key}, "a""b" text, __rank int)')
    for change in [
        "INSERT INTO t VALUES (1, 'a', 5), (2, 'b', 5), (3, 'c', 5)",
        'DELETE FROM t WHERE "select" = 1',
        'UPDATE t SET __rank = 6 WHERE "select" = 2',
    ]:
        feed.load()
        sqlite.run(change)
    feed.load()
    views = result_of(run("info", feed.target, "--view-sql", "--json"))
    assert views["spark"] in run("info", feed.target, "--view-sql").stdout
    with judge.offline_duckdb() as connection:
        # DuckDB's delta extension is a download, so a macro stands in for its scan.
        connection.register("stored", pa.Table.from_pylist(feed.history()))
        connection.execute("CREATE MACRO delta_scan(path) AS TABLE FROM stored")
        connection.execute(views["duckdb"])
        rows = pa.table(connection.sql('FROM "it\'s_current"')).to_pylist()
    assert judge.bag(rows) == judge.bag(sqlite.rows("SELECT * FROM t"))


def test_doctor_finds_a_missing_right(pg):
    three_rows(pg)
    for grants in [(), ("SELECT (id) ON t",)]:
        done = run("doctor", pg.role(*grants)[1], "t")
        assert done.returncode == 2
        assert "grant this user SELECT" in done.stderr


def test_demo_shows_an_insert_an_update_and_a_delete(tmp_path):
    done = run("demo", env={"TMPDIR": str(tmp_path)})
    assert "1 inserted, 1 updated, 1 deleted" in done.stdout
    for row in [r"4 +tray +15.00", r"1 +kettle +34.90", r"3 +NULL +NULL +\S+ \S+ +true"]:
        assert re.search(row, done.stdout)
    assert list(tmp_path.iterdir()) == []
    loads = result_of(run("demo", tmp_path, "--json"))["loads"]
    assert [load["kind"] for load in loads] == ["full", "incremental", "none"]
    assert len(judge.history(tmp_path / "lake" / "products")) == 6


@pytest.mark.parametrize(
    "command",
    [
        "load",
        "verify",
        "read",
        "info",
        "history",
        "doctor",
        "demo",
        "write",
        "merge",
        "update",
        "delete",
        "alter",
        "optimize",
        "vacuum",
        "checkpoint",
        "restore",
    ],
)
def test_help_has_examples(command):
    done = run(command, "--help")
    assert done.returncode == 0
    assert f"Examples:\n  lakefeed {command}" in done.stdout
    assert "--json" in done.stdout


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(pg, target):
    many_rows(pg, 40_000)
    pg.run("CREATE VIEW slow AS SELECT * FROM t WHERE id <> 30000 OR pg_sleep(0.7) IS NOT NULL")
    assert finish(start("load", pg.url, "slow", target, "--key", "id")).stderr == ""
    screen = on_terminal("load", pg.url, "slow", target)
    assert re.search(r"\[#+-+\] \d+% .* rows/s .* left", screen)
    assert re.search(
        r"\x1b\[Kpublic.slow: no changes in 40,000 rows \(version 0, .* s\)\r\n$", screen
    )


@pytest.mark.parametrize("flags", [(), ("--format", "csv"), ("--json",)])
def test_stored_text_cannot_drive_the_terminal(sqlite_feed, flags):
    sqlite_feed.db.run(
        "CREATE TABLE t (v text)", "INSERT INTO t VALUES (char(27) || '[2J' || char(155))"
    )
    sqlite_feed.load()
    screen = on_terminal("read", sqlite_feed.target, "--current", *flags)
    assert "[2J" in screen
    assert "\x1b[2J" not in screen
    assert "\x9b" not in screen


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pa.array(["red"]).dictionary_encode(), "string", "red"),
        (pa.array(["12"], pa.large_string()), "long", 12),
        (pa.array([12], pa.uint32()), "long", 12),
        (pa.array([b"\xff"], pa.large_binary()), "string", "\\xff"),
        (pa.array([b"\xff" * 16], pa.uuid()), "string", "ffffffff-ffff-ffff-ffff-ffffffffffff"),
    ],
)
def test_a_type_for_each_layout_in_parquet(tmp_path, target, values, kind, expected):
    pq.write_table(pa.table({"v": values}), tmp_path / "a.parquet")
    result_of(run("write", tmp_path / "a.parquet", target, f"--type=v={kind}", "--json"))
    assert judge.query(target) == [{"v": expected}]


def test_a_stray_option_is_not_repeated(target):
    options = ["secret_access_key=h", "secret_access_key=hunter22"]
    done = run("info", target, "--storage-options", *options, "--json")
    assert "secret_access_key=***" in done.stderr
    assert "unter22" not in done.stdout + done.stderr


def test_where_rows_are_written(sqlite_feed, tmp_path):
    three_rows(sqlite_feed.db)
    sqlite_feed.load()
    read = ["read", sqlite_feed.target, "--columns=id", "-o"]
    assert run(*read, "-", cwd=tmp_path).stdout == "id\n1\n2\n3\n"
    private = tmp_path / "private.xlsx"
    private.touch(0o600)
    assert run(*read, private, env={"TMPDIR": ""}).returncode == 0
    assert private.stat().st_mode & 0o777 == 0o600
