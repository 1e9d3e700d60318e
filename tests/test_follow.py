"""`--follow`, and log mode under kills and restarts."""

import itertools
import random
import signal
import threading
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

import psycopg
import pytest

import lakefeed
from support.databases import Postgres
from support.feed import counts, finish
from support.log_feed import LOGICAL, LogFeed, large_text
from support.postgres import Server
from support.seeds import seeds
from support.servers import wait_until

TABLE = "CREATE TABLE t(id int PRIMARY KEY, v text)"


@pytest.fixture
def own_feed(target):
    with Server(**LOGICAL, wal_sender_timeout="10min") as server:
        database = Postgres(server.create().start(), "postgres")
        yield LogFeed(database, target)
        database.close()


def test_following_commits_on_an_interval_through_schema_changes_and_a_restart(own_feed):
    feed, server = own_feed, own_feed.db.server
    feed.db.run(TABLE)
    with feed.following("--interval", "50ms") as follower:
        feed.db.run("INSERT INTO t VALUES (1, 'a')", "UPDATE t SET v = 'b'")
        follower.wait_for(2)
        assert "another load" in feed.refused(75)
        feed.db.run("UPDATE t SET v = 'c'; ALTER TABLE t ADD n int; UPDATE t SET n = 1")
        follower.wait_for(1)
        # Unacknowledged positions must not keep the server from shutting down.
        feed.db.run("CREATE TABLE other AS SELECT 1")
        server.stop()
        server.start()
        feed.db.reconnect()
        feed.db.run("UPDATE t SET n = 2", "UPDATE t SET n = 3")
        follower.wait_for(2)
    versions = [row for [row] in feed.versions("v", "n")]
    assert versions == [(1, "a", None), (1, "b", None), (1, "c", 1), (1, "c", 2), (1, "c", 3)]
    assert not (feed.target / "_lakefeed" / "lease").exists()


def test_following_commits_on_a_size_and_leaves_the_rest_to_the_next_run(log_feed):
    feed = log_feed
    feed.db.run(TABLE)
    with feed.following("--interval", "1h", "--commit-size", "1kB") as follower:
        feed.db.run("INSERT INTO t SELECT i, 'x' FROM generate_series(1, 500) i")
        [result] = follower.wait_for(500)
        assert result["method"] == "log"
        wait_until(lambda: feed.slots()[0]["confirmed"] == feed.committed_position())
        feed.db.run("DELETE FROM t WHERE id = 1")
    assert counts(feed.catch_up()) == (0, 0, 1)


def test_following_ends_at_an_error_that_will_not_pass(log_feed):
    log_feed.db.run("CREATE TABLE t(id int PRIMARY KEY, d date)")
    process = log_feed.start("--follow", "--interval", "20ms")
    process.stdout.readline()
    log_feed.db.run("INSERT INTO t VALUES (1, 'infinity')")
    done = finish(process)
    assert (done.returncode, "has infinity at id=1" in done.stderr) == (1, True)


def test_other_detections_poll(sqlite, target):
    feed = LogFeed(sqlite, target)
    sqlite.run(TABLE)
    with feed.following("--detect", "auto", "--interval", "20ms") as follower:
        for statement in ["INSERT INTO t VALUES (1, 'a')", "DELETE FROM t"]:
            sqlite.run(statement)
            assert follower.wait_for(1)[0]["method"] == "compare"
    assert len(feed.history()) == 2
    assert "needs PostgreSQL" in feed.refused(2)
    assert "--interval needs --follow" in feed.refused(2, "--interval", "1s")
    assert "--slot" in feed.refused(2, "--detect", "auto", "--slot", "s")


def test_python_follows_until_the_callback_says_stop(log_feed):
    feed = log_feed
    feed.db.run(TABLE)
    seen = []

    def on_load(result):
        seen.append(result.inserted)
        feed.db.run(f"INSERT INTO t VALUES ({len(seen)}, '')")
        return len(seen) < 3

    options = {"detect": "log", "follow": True, "interval": timedelta(milliseconds=20)}
    total = lakefeed.load(feed.url, "t", feed.target, on_load=on_load, **options)
    assert (seen, total.inserted) == ([0, 1, 1], 2)
    with pytest.raises(ZeroDivisionError):
        lakefeed.load(feed.url, "t", feed.target, on_load=lambda _: 1 / 0, **options)
    feed.assert_exact()


# The triggers' record is the judge. Row locks put each key's entries in the order of their commits.
AUDITED = """
    CREATE TABLE t(id int PRIMARY KEY, n int, big text);
    CREATE TABLE audit(seq serial, tx xid8 DEFAULT pg_current_xact_id(), id int, n int, big text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF TG_OP = 'TRUNCATE' THEN INSERT INTO audit(id) SELECT id FROM t; END IF;
      IF TG_OP IN ('UPDATE', 'DELETE') THEN INSERT INTO audit(id) VALUES (OLD.id); END IF;
      IF TG_OP IN ('UPDATE', 'INSERT') THEN
        INSERT INTO audit(id, n, big) VALUES (NEW.id, NEW.n, NEW.big);
      END IF;
      RETURN NULL;
    END $$;
    CREATE TRIGGER rows AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
    CREATE TRIGGER whole BEFORE TRUNCATE ON t EXECUTE FUNCTION note();
"""


def random_statement(rng):
    key, other, n = rng.randrange(40), rng.randrange(40), rng.randrange(3)
    big = large_text(rng.randrange(1000), rng.choice([16, 4000]))
    weights = {
        f"INSERT INTO t VALUES ({key}, {n}, '{big}') ON CONFLICT DO NOTHING": 300,
        f"UPDATE t SET n = {n} WHERE id = {key}": 400,
        f"UPDATE t SET big = '{big}' WHERE id = {key}": 100,
        f"UPDATE t SET id = {other} WHERE id = {key}": 100,
        f"DELETE FROM t WHERE id = {key}": 100,
        f"SAVEPOINT s; UPDATE t SET n = {n} WHERE id = {key}; RELEASE s": 50,
        f"SAVEPOINT s; DELETE FROM t WHERE id = {key}; ROLLBACK TO s": 50,
        "TRUNCATE t": 1,
    }
    return rng.choices(list(weights), list(weights.values()))[0]


class Workload:
    """Concurrent random transactions, as many as the test has allowed."""

    def __init__(self, url, seed):
        self.url = url
        self.allowed = threading.Semaphore(0)
        self.finished = threading.Semaphore(0)
        self.stopped = False
        self.threads = [
            threading.Thread(target=self.write, args=[random.Random(f"{seed} {writer}")])
            for writer in range(3)
        ]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stopped = True
        self.allowed.release(len(self.threads))
        for thread in self.threads:
            thread.join()

    def run(self, transactions, then):
        """Calls `then` in the middle of that many transactions."""
        self.allowed.release(2 * transactions)
        for number in range(2 * transactions):
            assert self.finished.acquire(timeout=60)
            if number == transactions:
                then()

    def write(self, rng):
        connection = None
        while self.allowed.acquire() and not self.stopped:
            # Deadlocks, repeated keys and restarts all end a transaction; the audit knows how.
            with suppress(psycopg.Error):
                if connection is None or connection.closed:
                    connection = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)
                with connection.transaction(force_rollback=rng.random() < 0.1):
                    for _ in range(rng.randint(1, 4)):
                        connection.execute(random_statement(rng))
            self.finished.release()
        if connection:
            connection.close()


def audited_versions(database):
    """For each key, what each transaction left of it, where that was a change."""
    versions = defaultdict(list)
    entries = database.rows("SELECT id, tx::text, n, big FROM audit ORDER BY id, seq")
    for (key, _), own in itertools.groupby(entries, lambda entry: (entry["id"], entry["tx"])):
        *_, last = own
        state = None if last["n"] is None else (last["n"], last["big"])
        if state != (versions[key] or [None])[-1]:
            versions[key].append(state)
    return {key: states for key, states in versions.items() if states}


@pytest.mark.parametrize("seed", seeds("1-2"))
def test_each_committed_change_is_recorded_once_through_kills_and_restarts(own_feed, seed):
    feed, server, rng = own_feed, own_feed.db.server, random.Random(seed)
    feed.db.run(AUDITED)
    feed.load()

    def restart():
        server.process.send_signal(rng.choice([signal.SIGINT, signal.SIGQUIT]))
        server.process.wait(60)
        server.start()

    with Workload(feed.url, seed) as workload:
        for turn in range(9):
            flags = ["--follow", "--interval", "10ms", "--commit-size", rng.choice(["2kB", "1MB"])]
            at_a_file = turn % 3 == 1
            env = feed.faults("kill", at=rng.randrange(1, 60)) if at_a_file else None
            loader = feed.start(*flags, env=env)
            if turn % 2 == 0:
                loader.stdout.readline()
            workload.run(rng.randrange(20, 80), restart if turn % 3 == 2 else lambda: None)
            workload.run(rng.randrange(5, 40), loader.kill)
            done = finish(loader)
            assert done.returncode in [-signal.SIGKILL, 75], done.stderr
    feed.db.reconnect()
    feed.load()
    recorded = defaultdict(list)
    for row in feed.history():
        recorded[row["id"]].append(None if row["__is_deleted"] else (row["n"], row["big"]))
    assert sum(map(len, recorded.values())) > 300
    assert recorded == audited_versions(feed.db)
    assert feed.verify()["ok"]
    feed.assert_exact()
