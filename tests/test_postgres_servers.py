"""Restores, wraparound, replicas and poolers, each on servers of its own."""

import shutil
import subprocess
import sys

import pytest

from support import judge
from support.databases import Postgres
from support.feed import Feed, counts, finish, result_of
from support.postgres import RUN_AS, Pooler, Server
from support.servers import wait_until
from support.tables import many_rows, one_change_of_each_kind, three_rows


@pytest.fixture
def feed(own_server, target):
    database = Postgres(own_server, "postgres")
    yield Feed(database, target)
    database.close()


@pytest.fixture
def replica(own_server):
    with Server(max_standby_streaming_delay=0) as server:
        database = Postgres(server.follow(own_server).start(), "postgres")
        yield database
        database.close()


def catch_up(replica, primary):
    position = primary.value("SELECT pg_current_wal_lsn()::text")
    wait_until(lambda: replica.value(f"SELECT pg_last_wal_replay_lsn() >= '{position}'"))


def test_a_restored_disk_that_reuses_xmin_is_reconciled(feed):
    db, server = feed.db, feed.db.server
    three_rows(db)
    server.stop()
    server.copy(server.data, server.folder / "backup")
    versions = []
    for value in ["lost", "kept"]:
        server.copy(server.folder / "backup", server.data)
        server.start()
        db.reconnect()
        db.run(f"UPDATE t SET v = '{value}' WHERE id = 1")
        versions.append(db.value("SELECT xmin::text FROM t WHERE id = 1"))
        # The log's position and the counter both pass the recorded ones.
        db.run(f"CREATE TABLE filler AS SELECT generate_series(1, {10 ** len(versions) * 100})")
        feed.load()
        feed.assert_exact()
        server.stop()
    assert versions[0] == versions[1]
    assert [row["v"] for row in feed.history() if row["id"] == 1] == ["lost", "kept"]


def test_an_encrypted_connection_with_a_checked_certificate(feed):
    server = feed.db.server
    three_rows(feed.db)
    certificate = server.data / "server.crt"
    request = ["req", "-x509", "-nodes", "-subj", "/CN=127.0.0.1", "-newkey", "rsa:2048"]
    files = ["-keyout", server.data / "server.key", "-out", certificate]
    subprocess.run(
        ["openssl", *request, *files], check=True, capture_output=True, cwd=server.data, **RUN_AS
    )
    server.stop()
    server.settings["ssl"] = "on"
    server.start()
    feed.url += f"?sslmode=verify-full&sslrootcert={certificate}"
    assert feed.load()["inserted"] == 3
    # In a new process, the engine is the first to load OpenSSL.
    program = (
        "import lakefeed, sys, ssl, hashlib; assert lakefeed.verify(sys.argv[1], 't', sys.argv[2])"
    )
    subprocess.run([sys.executable, "-c", program, feed.url, feed.target], check=True)


def set_next_xid(db, xid):
    """Moves the counter as billions of transactions would have, with every row frozen."""
    server = db.server
    db.run("VACUUM FREEZE")
    server.stop()
    low = xid % 2**32
    server.tool("pg_resetwal", "-e", xid >> 32, "-x", low, "-u", max(3, low - 1000), server.data)
    status_file = server.data / "pg_xact" / f"{low >> 20:04X}"
    status_file.write_bytes(bytes(2**18))
    if RUN_AS:
        shutil.chown(status_file, "postgres")
    server.start()
    db.reconnect()


def use_xids_up_to(db, xid):
    while db.value("SELECT pg_current_xact_id()::text::bigint") < xid - 1:
        pass


@pytest.mark.parametrize("mode", ["history", "simple_delta"])
def test_rows_are_loaded_once_across_a_wraparound(feed, mode):
    db = feed.db
    three_rows(db)
    set_next_xid(db, 2**32 - 20)
    db.run("INSERT INTO t VALUES (4, 'before', 4)")
    assert feed.load("--mode", mode)["inserted"] == 4
    db.run("INSERT INTO t VALUES (5, 'still before', 5)")
    use_xids_up_to(db, 2**32 + 10)
    db.run("INSERT INTO t VALUES (6, 'after', 6)")
    result = feed.load("--mode", mode)
    assert counts(result) == (2, 0, 0)
    assert result["method"] != "compare"
    feed.assert_exact("--mode", mode)


@pytest.mark.parametrize("digests", ["never", "always"])
@pytest.mark.parametrize("open_during_a_load", [False, True])
def test_a_frozen_row_updated_by_its_own_xmin_after_a_wrap(feed, open_during_a_load, digests):
    flags = ("--range-digests", digests)
    db = feed.db
    three_rows(db)
    xmin = db.value("SELECT xmin::text::bigint FROM t WHERE id = 1")
    set_next_xid(db, 2**32 + xmin - 10)
    feed.load()
    feed.load(*flags)
    use_xids_up_to(db, 2**32 + xmin)
    writer = db.connect()
    writer.execute("BEGIN; UPDATE t SET v = 'x' WHERE id = 1")
    if open_during_a_load:
        db.run("INSERT INTO t VALUES (4, 'd', 4)")
        assert counts(feed.load(*flags)) == (1, 0, 0)
    writer.execute("COMMIT")
    assert db.value("SELECT xmin::text::bigint FROM t WHERE id = 1") == xmin
    result = feed.load(*flags)
    assert (result["method"], counts(result)) == ("version", (0, 1, 0))


def test_a_replica_serves_loads_but_never_rolls_history_back(feed, replica):
    many_rows(feed.db, 5000)
    catch_up(replica, feed.db)
    from_replica = Feed(replica, feed.target)
    from_replica.load("--workers", "2")
    feed.db.run("UPDATE t SET v = 'x' WHERE id = 1")
    catch_up(replica, feed.db)
    assert from_replica.load("--workers", "2")["method"] == "version"
    replica.run("SELECT pg_wal_replay_pause()")
    feed.db.run("UPDATE t SET v = 'y' WHERE id = 1")
    feed.load()
    shutil.rmtree(feed.target / "_lakefeed")
    assert "replica is behind" in from_replica.refused(75)
    replica.run("SELECT pg_wal_replay_resume()")
    catch_up(replica, feed.db)
    from_replica.assert_exact()


def test_a_failover_to_a_replica_that_lacks_changes_is_reconciled(feed, replica):
    three_rows(feed.db)
    catch_up(replica, feed.db)
    replica.run("SELECT pg_promote()")
    feed.db.run("UPDATE t SET v = 'lost' WHERE id = 1", "INSERT INTO t VALUES (9, 'lost', 9)")
    feed.load()
    replica.run("UPDATE t SET v = 'kept' WHERE id = 1")
    promoted = Feed(replica, feed.target)
    assert counts(promoted.load()) == (0, 1, 1)
    promoted.assert_exact()


def test_a_conflict_on_a_replica_restarts_the_load(feed, replica):
    many_rows(feed.db, 5000)
    catch_up(replica, feed.db)
    from_replica = Feed(replica, feed.target)
    load = from_replica.start("--where", "id <> 1 OR pg_sleep(600) IS NULL")
    wait_until(lambda: replica.loader_sessions("wait_event = 'PgSleep'"))
    feed.db.run("DELETE FROM t WHERE id <= 4000", "VACUUM t")
    result = result_of(finish(load))
    assert "conflict with recovery" in result["notices"][0]
    assert len(judge.history(feed.target)) == 1000
    from_replica.assert_exact()


def test_a_pool_smaller_than_the_worker_count_does_not_hang(pg, target):
    three_rows(pg)
    pg.run("INSERT INTO t SELECT i, 'filler', i FROM generate_series(10, 5000) i")
    with Pooler(pg.server) as pooler:
        feed = Feed(pg, target, url=pooler.url(pg.name))
        feed.load("--workers", "4")
        one_change_of_each_kind(pg)
        result = feed.load("--workers", "4")
        assert (result["method"], counts(result)) == ("version", (1, 1, 1))
        feed.assert_exact()


def test_a_connection_limit_only_makes_the_load_slower(pg, target):
    many_rows(pg, 5000)
    role, url = pg.role("SELECT ON t")
    pg.run(f"ALTER ROLE {role} CONNECTION LIMIT 1")
    assert Feed(pg, target, url=url).load("--workers", "4")["inserted"] == 5000
