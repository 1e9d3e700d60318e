"""The slot and the publication behind `--detect log`: their care, their loss and their sharing."""

import shutil
import signal

import pytest

import lakefeed
from support import judge
from support.databases import Postgres
from support.feed import counts, finish, result_of, run, wait_until_stopped
from support.log_feed import LOGICAL, LogFeed
from support.postgres import Server
from support.servers import wait_until

TABLE = "CREATE TABLE t(id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"


@pytest.fixture
def feed(log_feed):
    log_feed.db.run(TABLE)
    log_feed.load()
    return log_feed


def write_elsewhere(server, segments):
    other = Postgres(server, "postgres")
    for _ in range(segments):
        other.run("CREATE TABLE noise(); DROP TABLE noise", "SELECT pg_switch_wal()")
    other.close()


def assert_untouched(feed):
    assert (feed.slots(), feed.db.rows("TABLE pg_publication")) == ([], [])


def assert_mended(feed, reason):
    """One comparison finds the one change, and then the log is followed again."""
    rows = len(feed.history())
    result = feed.load()
    assert (result["method"], len(feed.history())) == ("compare", rows + 1)
    assert reason in result["notices"][0]
    feed.db.run("UPDATE t SET v = 'after' WHERE id = 1")
    assert counts(feed.catch_up()) == (0, 1, 0)
    feed.assert_exact()


def test_a_position_is_acknowledged_only_after_its_commit(feed):
    before = feed.slot()["confirmed"]
    assert before == feed.committed_position()
    feed.db.run("UPDATE t SET v = 'x'")
    for step in ["link", "fsync"]:
        env = feed.faults("kill", match=f"{step} {feed.target}/_delta_log")
        assert finish(feed.start(env=env)).returncode == -9
        assert feed.slot()["confirmed"] == before
    feed.catch_up()
    assert feed.slot()["confirmed"] == feed.committed_position() > before
    assert feed.versions("v") == [[(1, "x"), (2, "x")]]


def test_a_commit_that_outlasts_the_servers_patience_is_no_failure(feed):
    feed.db.run(f"ALTER DATABASE {feed.db.name} SET wal_sender_timeout = '3s'")
    feed.db.run("UPDATE t SET v = 'x'", "UPDATE t SET v = 'y'")
    load = feed.start("--commit-size", "1", env=feed.faults("stop", match=".parquet"))
    wait_until_stopped(load)
    feed.wait_for_idle_slots()
    load.send_signal(signal.SIGCONT)
    result = result_of(finish(load))
    assert (counts(result), result["notices"]) == ((0, 4, 0), [])
    assert feed.slot()["confirmed"] == feed.committed_position()


def test_a_slot_is_not_read_twice_at_once_and_a_left_one_is_pointed_out(feed):
    name = feed.slot()["name"]
    assert name in feed.load("--slot", feed.db.name)["notices"][0]
    other = LogFeed(feed.db, feed.target.with_name("other"))
    with feed.following():
        wait_until(lambda: any(slot["active"] for slot in feed.slots()))
        assert "is being read" in other.refused(75, "--slot", feed.db.name)


def test_a_quiet_slot_advances_through_a_rare_commit_of_its_position(feed):
    before = feed.slot()["confirmed"]
    write_elsewhere(feed.db.server, 1)
    feed.assert_settled()
    assert feed.slot()["confirmed"] == before
    write_elsewhere(feed.db.server, 4)
    feed.db.run("CHECKPOINT")
    assert feed.catch_up()["kind"] == "none"
    assert feed.slot()["confirmed"] == feed.committed_position() >= before + 64 * 2**20
    kinds = {name for action in judge.commits(feed.target)[-1] for name in action}
    assert kinds == {"commitInfo", "txn"}
    feed.assert_settled()
    assert result_of(run("doctor", feed.url, "--json"))["slots"][0]["retained_bytes"] < 2**20


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("SELECT pg_drop_replication_slot('{0}')", "", "dropped or invalidated"),
        (
            "SELECT pg_drop_replication_slot('{0}')",
            "SELECT pg_create_logical_replication_slot('{0}', 'pgoutput')",
            "gap",
        ),
        ("", "SELECT pg_replication_slot_advance('{0}', pg_current_wal_lsn())", "gap"),
        ("DROP PUBLICATION {0}", "", "gap"),
        ("ALTER PUBLICATION {0} DROP TABLE t", "ALTER PUBLICATION {0} ADD TABLE t", "gap"),
        (
            "ALTER PUBLICATION {0} SET (publish = 'update')",
            "ALTER PUBLICATION {0} SET (publish = 'insert, update, delete, truncate')",
            "gap",
        ),
    ],
    ids=["dropped", "recreated", "advanced", "unpublished", "republished", "narrowed"],
)
def test_a_gap_is_mended_by_one_comparison(feed, before, after, reason):
    name = feed.slot()["name"]
    statements = [before.format(name), "INSERT INTO t VALUES (3, 'missed')", after.format(name)]
    feed.db.run(*filter(None, statements))
    assert_mended(feed, reason)
    assert feed.slot()["name"] == name


def test_an_invalidated_slot_and_a_restored_disk_are_mended(target):
    with Server(**LOGICAL, max_slot_wal_keep_size="32MB") as server:
        feed = LogFeed(Postgres(server.create().start()), target)
        feed.db.run(TABLE)
        feed.load()
        feed.db.run("INSERT INTO t VALUES (3, 'missed')")
        write_elsewhere(server, 4)
        feed.db.run("CHECKPOINT")
        assert feed.slot()["wal_status"] == "lost"
        assert result_of(run("doctor", feed.url, "--json"))["slots"][0]["state"] == "lost"
        assert_mended(feed, "dropped or invalidated")

        server.stop()
        server.copy(server.data, server.folder / "backup")
        server.start()
        feed.db.reconnect()
        feed.db.run("UPDATE t SET v = 'lost with the disk' WHERE id = 2")
        feed.load()
        server.stop()
        server.copy(server.folder / "backup", server.data)
        server.start()
        feed.db.reconnect()
        write_elsewhere(server, 1)
        assert feed.load()["method"] == "compare"
        feed.assert_exact()
        feed.db.close()


@pytest.mark.parametrize(
    ("definition", "flags", "words"),
    [
        ("CREATE TABLE t(id int)", [], "would make updates and deletes of t fail"),
        ("CREATE TABLE t(id int NOT NULL UNIQUE)", [], "would make updates and deletes"),
        ("CREATE TABLE t(id int PRIMARY KEY DEFERRABLE)", [], "would make updates and deletes"),
        (
            "CREATE TABLE t(id int PRIMARY KEY) PARTITION BY HASH (id);"
            "CREATE TABLE p PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
            "ALTER TABLE p REPLICA IDENTITY NOTHING",
            [],
            "deletes of p fail",
        ),
        ("CREATE TABLE t(id int); ALTER TABLE t REPLICA IDENTITY FULL", [], "needs a key"),
        (
            "CREATE TABLE t(id int); ALTER TABLE t REPLICA IDENTITY FULL",
            ["--key", "id"],
            "needs a unique index on (id)",
        ),
        (
            "CREATE TABLE t(id int PRIMARY KEY, k int UNIQUE)",
            ["--key", "k"],
            "not in the replica identity",
        ),
        ("CREATE TABLE t(id int UNIQUE) PARTITION BY HASH (id)", [], "fail in new partitions"),
        ("CREATE UNLOGGED TABLE t(id int PRIMARY KEY)", [], "unlogged"),
        ("CREATE TABLE t(id int PRIMARY KEY); CREATE TABLE c() INHERITS (t)", [], "inherit"),
        ("CREATE VIEW t AS SELECT 1 AS id", [], "cannot follow a view"),
        ("CREATE TABLE t(id date PRIMARY KEY)", ["--where", "id > now()"], "not on now"),
        ("CREATE TABLE t(id int PRIMARY KEY)", ["--where", "id IN (SELECT 1)"], "not on select"),
        ("CREATE TABLE t(id int PRIMARY KEY)", ["--mode", "force_full"], "history or mirror"),
        ("CREATE TABLE t(id int PRIMARY KEY)", ["--slot", "a'b"], "lower-case letters"),
    ],
)
def test_what_cannot_be_followed_is_refused_before_anything_is_made(
    log_feed, definition, flags, words
):
    log_feed.db.run(definition)
    assert words in log_feed.refused(2, *flags)
    assert_untouched(log_feed)


def test_a_failed_first_copy_leaves_nothing_on_the_server(log_feed):
    log_feed.db.run("CREATE TABLE t(id int PRIMARY KEY, d date)")
    log_feed.db.run("INSERT INTO t VALUES (1, 'infinity')")
    assert "infinity" in log_feed.refused(1)
    assert_untouched(log_feed)


def test_a_deleted_target_takes_over_its_slot_and_a_moved_one_keeps_it(feed, tmp_path):
    name = feed.slot()["name"]
    shutil.rmtree(feed.target)
    assert feed.load()["kind"] == "full"
    feed.target = feed.target.rename(tmp_path / "moved")
    feed.db.run("UPDATE t SET v = 'x'")
    assert counts(feed.catch_up()) == (0, 2, 0)
    assert feed.slot()["name"] == name


def test_a_missing_setting_is_named(pg, target):
    pg.run(TABLE)
    assert "wal_level = logical" in LogFeed(pg, target).refused(2)
    assert "wal_level = logical" in result_of(run("doctor", pg.url, "--json"))["log"]


def test_missing_rights_are_named_and_an_owners_publication_is_used(log_feed):
    feed = log_feed
    feed.db.run(TABLE)
    role, feed.url = feed.db.role("SELECT ON t")
    report = result_of(run("doctor", feed.url, "t", "--json"))
    assert "REPLICATION" in report["log"]
    assert "CREATE on the database" in report["log"]
    assert "owner" in report["table"]["log"]
    message = feed.refused(2, "--slot", role)
    feed.db.run(message.split("have the owner run: ")[1])
    assert "ALTER ROLE ... REPLICATION" in feed.refused(2, "--slot", role)
    feed.db.run(f"ALTER ROLE {role} REPLICATION")
    feed.db.run(f"ALTER ROLE {role} SET default_transaction_read_only = on")
    feed.load("--slot", role)
    feed.db.run("SET synchronous_commit = off", "UPDATE t SET v = 'x'")
    assert counts(feed.catch_up()) == (0, 2, 0)
    feed.db.run(f"ALTER PUBLICATION {role} SET (publish = 'insert')")
    assert "leaves changes out" in feed.refused(2)


def test_doctor_shows_the_lag_and_one_command_removes_it_all(feed):
    name = feed.slot()["name"]
    write_elsewhere(feed.db.server, 2)
    report = result_of(run("doctor", feed.url, "t", "--json"))
    [slot] = report["slots"]
    assert (report["log"], report["table"]["log"]) == ("ready for --detect log", "can be followed")
    assert (slot["name"], slot["state"]) == (name, "idle")
    assert 16 * 2**20 < slot["lag_bytes"] <= slot["retained_bytes"]
    assert f"{name}: idle, " in run("doctor", feed.url).stdout
    dropped = result_of(run("drop-slot", feed.url, feed.target, "--json"))
    assert dropped == {"slot": name, "dropped": True}
    assert_untouched(feed)
    assert lakefeed.drop_slot(feed.url, feed.target) is False


@pytest.fixture
def shared(log_feed, tmp_path):
    """Tables `t` and `u` in one slot, and a call that loads both."""
    database = log_feed.db
    database.run(TABLE, "CREATE TABLE u(id int PRIMARY KEY, d date)")
    t, u = log_feed, LogFeed(database, tmp_path / "u", "u")

    def load(**options):
        targets = {"t": t.target, "u": u.target}
        return lakefeed.load_tables(t.url, targets, detect="log", slot=database.name, **options)

    assert [result.kind for result in load().values()] == ["full", "full"]
    return t, u, load


def test_one_slot_serves_many_tables_and_waits_for_the_slowest(shared):
    t, u, load = shared
    t.db.run("UPDATE t SET v = 'x'; INSERT INTO u VALUES (1, NULL)")
    assert [(r.method, r.inserted, r.updated) for r in load().values()] == [
        ("log", 0, 2),
        ("log", 1, 0),
    ]
    assert t.history()[-1]["__timestamp"] == u.history()[-1]["__timestamp"]
    held = t.slot()["confirmed"]
    t.db.run("UPDATE u SET d = 'infinity'", "UPDATE u SET d = '2024-01-01'", "DELETE FROM t")
    with pytest.raises(lakefeed.DataError, match=r"public\.u: column 'd'"):
        load()
    assert t.current() == []
    assert t.slot()["confirmed"] == held == u.committed_position() < t.committed_position()
    assert load(on_misfit="null")["u"].misfits == 1
    assert t.slot()["confirmed"] == min(t.committed_position(), u.committed_position()) > held
    assert (len(t.history()), u.verify()["ok"]) == (6, True)


def test_a_shared_slot_is_not_advanced_or_dropped_for_one_table(shared):
    t, u, load = shared
    assert "also serves public.u" in t.refused(2)
    assert "add --table" in run("drop-slot", t.url, t.target).stderr
    assert lakefeed.drop_slot(t.url, slot=t.db.name, table="u")
    t.db.run("UPDATE t SET v = 'x'; INSERT INTO u VALUES (1, NULL)")
    t.catch_up()
    t.db.run("UPDATE t SET v = 'y'", "UPDATE t SET v = 'z'")
    assert [(r.method, r.inserted + r.updated) for r in load().values()] == [
        ("log", 4),
        ("compare", 1),
    ]
    assert u.verify()["ok"]


def test_a_partition_is_followed_although_the_shared_slot_began_before_it_was_attached(shared):
    t, u, _ = shared
    p = LogFeed(t.db, u.target.with_name("p"), "p")
    t.db.run("CREATE TABLE p(id int PRIMARY KEY) PARTITION BY RANGE (id)")
    targets = {feed.table: feed.target for feed in (t, u, p)}
    for statement in [
        "CREATE TABLE part(LIKE p); INSERT INTO part VALUES (1)",
        "ALTER TABLE p ATTACH PARTITION part DEFAULT",
        "INSERT INTO p VALUES (2)",
    ]:
        t.db.run(statement)
        results = lakefeed.load_tables(t.url, targets, detect="log", slot=t.db.name)
    assert (results["p"].method, p.column("id")) == ("log", [1, 2])
