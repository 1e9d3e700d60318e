"""What `--detect log` records."""

import json
import shutil
import signal
from datetime import timedelta

import pytest
from deltalake import DeltaTable

from support import judge
from support.feed import counts, finish, result_of, run, wait_until_stopped
from support.log_feed import DELETED, large_text
from support.servers import wait_until

ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"


@pytest.fixture
def feed(log_feed):
    log_feed.db.run("CREATE TABLE t(id int PRIMARY KEY, v text)", ROWS)
    assert log_feed.load()["kind"] == "full"
    return log_feed


def test_each_transaction_adds_one_version_of_each_row_that_it_changed(feed):
    feed.db.run(
        "UPDATE t SET v = 'x' WHERE id = 1",
        "UPDATE t SET v = 'p' WHERE id = 1; UPDATE t SET v = 'y' WHERE id < 3",
        "DELETE FROM t WHERE id = 2",
        "INSERT INTO t VALUES (2, 'y')",
        "UPDATE t SET id = 9 WHERE id = 3",
    )
    result = feed.catch_up()
    assert (counts(result), result["rows"]) == ((2, 3, 2), 3)
    assert feed.versions("v") == [
        [(1, "x")],
        [(1, "y"), (2, "y")],
        [(2, DELETED)],
        [(2, "y")],
        [(3, DELETED), (9, "c")],
    ]
    assert [row["v"] for row in feed.history() if row["__is_deleted"]] == [None, None]
    first = feed.history()[3]["__timestamp"].isoformat()
    then = run("read", feed.target, "--as-of", first, "--json").stdout.splitlines()
    assert sorted(json.loads(line)["v"] for line in then) == ["b", "c", "x"]
    feed.assert_exact()


def test_a_transaction_that_leaves_a_row_as_it_was_adds_nothing(feed):
    feed.db.run(
        "UPDATE t SET v = v",
        "UPDATE t SET v = 'z' WHERE id = 1; UPDATE t SET v = 'a' WHERE id = 1",
        "INSERT INTO t VALUES (7, 'g'); DELETE FROM t WHERE id = 7",
        f"DELETE FROM t; {ROWS}",
        "BEGIN; UPDATE t SET v = 'no'; ROLLBACK",
        "BEGIN; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT",
    )
    feed.assert_settled()


def test_rows_are_stamped_with_the_commit_time_and_ordered_by_commit(feed):
    early, late = feed.db.connect(), feed.db.connect()
    early.execute("BEGIN; INSERT INTO t VALUES (4, 'began first')")
    late.execute("INSERT INTO t VALUES (5, 'committed first')")
    assert counts(feed.catch_up()) == (1, 0, 0)
    before = feed.db.value("SELECT clock_timestamp()")
    early.execute("COMMIT")
    after = feed.db.value("SELECT clock_timestamp()")
    assert counts(feed.catch_up()) == (1, 0, 0)
    assert feed.versions() == [[(5,)], [(4,)]]
    assert before < feed.history()[-1]["__timestamp"] < after


def test_commit_times_that_tie_or_run_backwards_still_give_rising_timestamps(feed):
    feed.db.run("SELECT pg_replication_origin_create(current_database())")
    feed.db.run("SELECT pg_replication_origin_session_setup(current_database())")
    for value, time in [("x", "2001-01-01"), ("y", "2001-01-01"), ("z", "1999-01-01")]:
        feed.db.run(
            f"SELECT pg_replication_origin_xact_setup('0/1', '{time}');"
            f"UPDATE t SET v = '{value}' WHERE id = 1"
        )
    feed.catch_up()
    copied, *times = [row["__timestamp"] for row in feed.history() if row["id"] == 1]
    assert times == [copied + timedelta(microseconds=n) for n in [1, 2, 3]]
    assert feed.versions("v") == [[(1, "x")], [(1, "y")], [(1, "z")]]


def test_an_asynchronous_commit_is_caught_up_with(feed):
    feed.db.run("SET synchronous_commit = off", "UPDATE t SET v = 'x'")
    assert counts(feed.catch_up()) == (0, 3, 0)


def test_changes_around_the_first_copy_arrive_once(log_feed):
    feed = log_feed
    feed.db.run("CREATE TABLE t(id int PRIMARY KEY, v text)", ROWS)
    writer = feed.db.connect()
    writer.execute("BEGIN; INSERT INTO t VALUES (4, 'open when the slot is made')")
    load = feed.start(env=feed.faults("stop", match=".parquet"))
    wait_until(lambda: feed.db.loader_sessions("wait_event = 'transactionid'"))
    writer.execute("COMMIT")
    wait_until_stopped(load)
    feed.db.run("INSERT INTO t VALUES (5, 'during the copy')")
    load.send_signal(signal.SIGCONT)
    assert result_of(finish(load))["inserted"] == 4
    assert counts(feed.catch_up()) == (1, 0, 0)
    assert sorted(row["id"] for row in feed.history()) == [1, 2, 3, 4, 5]


def test_truncate_deletes_what_its_transaction_does_not_put_back(feed):
    feed.db.run(
        "INSERT INTO t VALUES (4, 'd')",
        "TRUNCATE t; INSERT INTO t VALUES (1, 'a'), (2, 'new')",
        "INSERT INTO t VALUES (5, 'e'); TRUNCATE t",
        "TRUNCATE t; INSERT INTO t VALUES (1, 'a')",
    )
    assert feed.load()["rows"] == 1
    assert feed.versions("v") == [
        [(4, "d")],
        [(2, "new"), (3, DELETED), (4, DELETED)],
        [(1, DELETED), (2, DELETED)],
        [(1, "a")],
    ]
    feed.assert_exact()


def test_an_added_column_reaches_old_rows_and_no_version_is_lost(feed):
    feed.db.run(
        "UPDATE t SET v = 'x' WHERE id = 1",
        "ALTER TABLE t ADD n int DEFAULT 7",
        "UPDATE t SET n = 8 WHERE id = 2",
        "UPDATE t SET n = 9 WHERE id = 2",
    )
    assert feed.load()["schema_changes"] == ["column 'n' was added"]
    assert feed.versions("v", "n") == [
        [(1, "x", None)],
        [(2, "b", 8)],
        [(2, "b", 9)],
        [(1, "x", 7), (3, "c", 7)],
    ]
    feed.assert_exact()


def test_versions_from_before_a_drop_a_rename_or_a_widening_keep_their_values(feed):
    feed.db.run("ALTER TABLE t ADD gone date, ADD n int")
    feed.load()
    feed.db.run(
        "UPDATE t SET gone = '2024-02-29', n = 1 WHERE id = 1",
        "ALTER TABLE t DROP gone, ALTER n TYPE bigint",
        "UPDATE t SET n = 5000000000 WHERE id = 1",
    )
    feed.load()
    feed.db.run("UPDATE t SET v = 'x' WHERE id = 2", "ALTER TABLE t RENAME v TO w")
    feed.db.run("UPDATE t SET w = 'y' WHERE id = 2")
    feed.load("--rename", "w=v")
    assert [str(row) for [row] in feed.versions("v", "gone", "n")] == [
        "(1, 'a', datetime.date(2024, 2, 29), 1)",
        "(1, 'a', None, 5000000000)",
        "(2, 'x', None, None)",
        "(2, 'y', None, None)",
    ]
    assert feed.verify()["ok"]


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE t ALTER v TYPE text USING upper(v)",
        "ALTER TABLE t DROP v, ADD v text DEFAULT 'again'",
        "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (8, 'h');"
        "ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t",
    ],
)
def test_rows_that_change_without_a_log_entry_are_found(feed, statement):
    feed.db.run(statement)
    assert feed.load()["method"] == "compare"
    feed.db.run("UPDATE t SET v = 'next'")
    feed.catch_up()
    feed.assert_exact()


def test_a_partitioned_table_is_followed_through_moves_and_changes_of_partitions(log_feed):
    feed = log_feed
    feed.db.run(
        "CREATE TABLE t(id int PRIMARY KEY, v text, big text) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE high(big text, v text, id int NOT NULL)",
        "CREATE TABLE top(LIKE t); INSERT INTO top VALUES (21, 'u', '')",
        "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
        f"INSERT INTO t VALUES (1, 'a', '{large_text(1)}'), (2, 'b', ''), (11, 'k', '')",
    )
    feed.load()
    feed.db.run("UPDATE t SET id = 12 WHERE id = 1", "UPDATE high SET v = 'x'")
    feed.catch_up()
    assert feed.versions("v") == [[(1, DELETED), (12, "a")], [(11, "x"), (12, "x")]]
    feed.assert_exact()
    feed.db.run(
        "ALTER TABLE t ATTACH PARTITION top FOR VALUES FROM (20) TO (30)",
        "UPDATE t SET v = 'y' WHERE id IN (2, 21)",
        "ALTER TABLE t DETACH PARTITION low",
        "TRUNCATE high",
    )
    feed.load()
    assert feed.versions("v")[2:] == [
        [(2, "y"), (21, "y")],
        [(2, DELETED), (11, DELETED), (12, DELETED)],
    ]
    feed.assert_exact()


def test_a_target_moves_between_version_and_log_without_repeating_history(log_feed):
    feed = log_feed
    feed.db.run("CREATE TABLE t(id int PRIMARY KEY, v text)", ROWS)
    feed.load("--detect", "version")
    methods = []
    for turn, detect in enumerate(["log", "log", "version", "version", "log", "log"]):
        feed.db.run(f"UPDATE t SET v = '{turn}' WHERE id = 1")
        result = feed.load("--detect", detect)
        assert counts(result) == (0, 1, 0)
        assert any("drop-slot" in notice for notice in result["notices"]) == (turn == 2)
        methods.append(result["method"])
    assert methods == ["compare", "log", "version", "version", "compare", "log"]
    assert len(feed.history()) == 9


@pytest.mark.parametrize("writer", ["restore", "delete"])
def test_another_writers_change_voids_the_position(feed, writer):
    feed.db.run("UPDATE t SET v = 'x' WHERE id = 1")
    feed.catch_up()
    table = DeltaTable(str(feed.target))
    table.restore(0) if writer == "restore" else table.delete("v = 'x'")
    result = feed.load()
    assert (result["method"], counts(result)) == ("compare", (0, 1, 0))
    feed.assert_exact()


def test_compaction_and_a_lost_cache_keep_the_position(feed):
    feed.db.run("UPDATE t SET v = 'x' WHERE id = 1")
    feed.catch_up()
    DeltaTable(str(feed.target)).optimize.compact()
    shutil.rmtree(feed.target / "_lakefeed")
    feed.db.run("UPDATE t SET v = 'x' WHERE id < 3", "UPDATE t SET v = 'y' WHERE id = 2")
    feed.catch_up()
    assert feed.versions("v") == [[(1, "x")], [(2, "x")], [(2, "y")]]


def test_commits_are_cut_by_size_but_never_inside_a_transaction(feed):
    for first in [100, 200, 300]:
        feed.db.run(f"INSERT INTO t SELECT i, 'x' FROM generate_series({first}, {first + 49}) i")
    assert counts(feed.catch_up("--commit-size", "100")) == (150, 0, 0)
    added = [judge.actions(commit, "add") for commit in judge.commits(feed.target)[1:]]
    assert [[json.loads(file["stats"])["numRecords"] for file in files] for files in added] == [
        [50]
    ] * 3


def test_a_dry_run_counts_and_leaves_the_table_and_the_server_alone(log_feed):
    feed = log_feed
    feed.db.run("CREATE TABLE t(id int PRIMARY KEY, v text)", ROWS)
    assert feed.load("--dry-run")["inserted"] == 3
    assert (feed.slots(), feed.db.rows("TABLE pg_publication")) == ([], [])
    feed.load()
    feed.db.run("UPDATE t SET v = 'x'", "DELETE FROM t")
    before = judge.table_files(feed.target), feed.slot()
    assert counts(feed.catch_up("--dry-run")) == (0, 3, 3)
    assert "--max-deletes" in feed.refused(3, "--max-deletes", "2")
    assert (judge.table_files(feed.target), feed.slot()) == before
    assert counts(feed.catch_up()) == (0, 3, 3)


def test_a_mirror_gets_the_last_state(log_feed):
    feed, big = log_feed, large_text(1)
    feed.db.run("CREATE TABLE t(id int PRIMARY KEY, v text, big text)", ROWS)
    feed.db.run(f"UPDATE t SET big = '{big}' WHERE id = 1")
    feed.load("--mode", "mirror")
    feed.db.run("UPDATE t SET v = 'x'", "UPDATE t SET id = 4 WHERE id = 1")
    feed.db.run("DELETE FROM t WHERE id = 2")
    assert counts(feed.catch_up("--mode", "mirror")) == (1, 1, 2)
    assert judge.bag(judge.query(feed.target)) == judge.bag(feed.db.rows("TABLE t"))


def test_a_large_index_is_looked_up_and_not_read(log_feed):
    feed = log_feed
    feed.db.run("CREATE TABLE t AS SELECT i AS id, 0 AS n FROM generate_series(1, 70000) i")
    feed.db.run("ALTER TABLE t ADD PRIMARY KEY (id)")
    feed.load()
    [segment] = (feed.target / "_lakefeed" / "index").glob("*.keys")
    [lookup] = (feed.target / "_lakefeed" / "lookup").iterdir()

    def change_and_catch_up(turn):
        feed.db.run(
            f"UPDATE t SET n = CASE WHEN id % 100 = 0 THEN {turn} ELSE n END WHERE id % 50 = 0",
            f"DELETE FROM t WHERE id = {turn}; INSERT INTO t VALUES (-{turn}, 0)",
        )
        result = feed.catch_up()
        assert (counts(result), result["rows"]) == ((1, 700, 1), 70000)
        return result["notices"]

    def damage(path):
        with path.open("r+b") as file:
            file.write(b"\xff" * (path.stat().st_size // 2))

    damage(segment)
    assert change_and_catch_up(1) == change_and_catch_up(2) == []
    damage(lookup)
    assert "damaged" in change_and_catch_up(3)[0]
    assert change_and_catch_up(4) == []
    assert feed.verify()["ok"]
