"""Resuming an interrupted first load, comparing in little memory, and sparing the server."""

import signal
from pathlib import Path

import pytest
from deltalake import DeltaTable

from support import judge
from support.feed import counts, finish, result_of, wait_until_stopped
from support.servers import wait_until
from support.tables import many_rows, three_rows

ROWS = 7000
# Each batch of rows fills a file.
SMALL_FILES = ("--target-file-size", "1KB", "--workers", "1", "--memory", "16MB")


def data_files(feed):
    return set(feed.target.glob("*.parquet"))


def kill_at_third_file(feed, *flags):
    killed = feed.start(*SMALL_FILES, *flags, env=feed.faults("kill", match="part-00002"))
    assert finish(killed).returncode == -signal.SIGKILL
    assert len(data_files(feed)) == 2
    return data_files(feed)


def assert_tidy_and_exact(feed, *flags, expected=None):
    assert data_files(feed) == set(map(Path, DeltaTable(feed.target).file_uris()))
    assert not list(feed.target.glob("_lakefeed/resume/*"))
    feed.assert_exact(*flags, expected=expected)


def test_finished_files_are_kept_and_corrected_in_one_commit(feed):
    many_rows(feed.db, ROWS)
    kept = kill_at_third_file(feed)
    feed.db.run("UPDATE t SET v = 'new' WHERE id = 1", "DELETE FROM t WHERE id = 2")
    result = feed.load()
    assert (result["kind"], result["method"], result["version"]) == ("full", "resumed", 0)
    assert result["inserted"] == result["rows"] == ROWS - 1
    assert kept < data_files(feed)
    history = feed.history()
    assert len(history) == ROWS + 2
    flags = [(row["v"], row["__is_full_load"], row["__is_deleted"]) for row in history]
    assert [flag for flag, row in zip(flags, history, strict=True) if row["id"] == 1] == [
        ("value 1", True, False),
        ("new", False, False),
    ]
    assert flags.count((None, False, True)) == 1
    assert len({(row["__timestamp"], row["__is_full_load"]) for row in history}) == 2
    assert feed.verify()["ok"]
    assert_tidy_and_exact(feed)


def test_a_lost_connection_resumes_in_the_same_run(pg_feed):
    many_rows(pg_feed.db, ROWS)
    load = pg_feed.start(*SMALL_FILES, env=pg_feed.faults("stop", match="part-00002"))
    wait_until_stopped(load)
    [session] = pg_feed.db.loader_sessions()
    pg_feed.db.terminate(session)
    pg_feed.db.run("UPDATE t SET n = 0 WHERE id = 1")
    load.send_signal(signal.SIGCONT)
    assert result_of(finish(load))["method"] == "resumed"
    assert_tidy_and_exact(pg_feed)


def test_a_source_that_was_emptied_meanwhile(sqlite_feed):
    many_rows(sqlite_feed.db, ROWS)
    kill_at_third_file(sqlite_feed)
    sqlite_feed.db.run("DELETE FROM t")
    assert sqlite_feed.load()["rows"] == 0
    assert_tidy_and_exact(sqlite_feed)


@pytest.mark.parametrize(
    ("harm", "method"),
    [
        (lambda file, _: file.unlink(), "resumed"),
        (lambda file, _: file.write_bytes(b"PAR1"), "resumed"),
        (lambda _, note: note.write_text(note.read_text().replace("1", "2")), "resumed"),
        (lambda file, _: file.write_bytes(bytes(file.stat().st_size)), "full"),
    ],
)
def test_a_file_or_note_that_is_gone_or_damaged_is_not_kept(sqlite_feed, harm, method):
    many_rows(sqlite_feed.db, ROWS)
    file = min(kill_at_third_file(sqlite_feed))
    harm(file, sqlite_feed.target / "_lakefeed" / "resume" / file.name)
    assert sqlite_feed.load()["method"] == method
    assert len(sqlite_feed.history()) == ROWS
    assert_tidy_and_exact(sqlite_feed)


@pytest.mark.parametrize(
    ("change", "flags", "expected"),
    [
        ("SELECT 1", ("--exclude", "v"), "SELECT id, n FROM t"),
        ("SELECT 1", ("--key", ""), None),
        ("ALTER TABLE t ADD COLUMN more int", (), None),
    ],
)
def test_files_of_another_shape_are_discarded(sqlite_feed, change, flags, expected):
    many_rows(sqlite_feed.db, ROWS)
    kept = kill_at_third_file(sqlite_feed)
    sqlite_feed.db.run(change)
    assert sqlite_feed.load(*flags)["method"] == "full"
    assert not kept & data_files(sqlite_feed)
    assert_tidy_and_exact(sqlite_feed, expected=expected)


def test_files_with_a_repeated_key_are_discarded(sqlite_feed):
    many_rows(sqlite_feed.db, ROWS)
    sqlite_feed.db.run("UPDATE t SET n = 1 WHERE id = 2")
    left = []
    for _ in range(3):
        assert finish(sqlite_feed.start(*SMALL_FILES, "--key", "n")).returncode == 1
        left.append(data_files(sqlite_feed))
    assert left[0] < left[1] == left[2]
    sqlite_feed.db.run("UPDATE t SET n = 2 WHERE id = 2")
    result = sqlite_feed.load("--key", "n")
    assert result["method"] == "full"
    assert "could not be resumed" in result["notices"][0]
    assert_tidy_and_exact(sqlite_feed)


def test_a_stalled_load_leaves_alone_the_files_that_another_took_over(sqlite_feed):
    many_rows(sqlite_feed.db, ROWS)
    stalled = sqlite_feed.start(*SMALL_FILES, env=sqlite_feed.faults("stop", match="part-00002"))
    wait_until_stopped(stalled)
    (sqlite_feed.target / "_lakefeed" / "lease").unlink()
    assert sqlite_feed.load()["method"] == "resumed"
    stalled.send_signal(signal.SIGCONT)
    assert result_of(finish(stalled))["kind"] == "none"
    assert_tidy_and_exact(sqlite_feed)


def test_ctrl_c_keeps_the_files_of_a_load_that_is_held_to_a_rate(feed):
    many_rows(feed.db, 1000)
    slow = feed.start("--target-file-size", "1", "--max-rows-per-second", "1")
    wait_until(lambda: list(feed.target.glob("_lakefeed/resume/part-*")))
    slow.send_signal(signal.SIGINT)
    assert finish(slow).returncode == 130
    assert feed.load("--max-rows-per-second", "1000000")["method"] == "resumed"
    copied = judge.query(feed.target, "SELECT count(*) AS n FROM t WHERE __is_full_load")
    assert 0 < copied[0]["n"] < 1000
    assert_tidy_and_exact(feed)


def test_a_comparison_whose_index_outgrows_memory(pg_feed):
    many_rows(pg_feed.db, 400_000)
    pg_feed.load()
    for changed in 10, 30_000:
        pg_feed.db.run(
            f"UPDATE t SET n = -{changed} WHERE id BETWEEN 1 AND {changed}",
            f"DELETE FROM t WHERE id = {changed} + 100000",
            f"INSERT INTO t VALUES (-{changed}, 'new', 0)",
        )
        result = pg_feed.load("--detect", "compare", "--memory", "16MB")
        assert counts(result) == (1, changed, 1)
        assert pg_feed.verify()["ok"]


@pytest.mark.parametrize("flag", ["--max-rows-per-second", "--target-file-size"])
def test_zero_is_refused(sqlite_feed, flag):
    three_rows(sqlite_feed.db)
    assert flag in sqlite_feed.refused(2, flag, "0")
