"""`--current-table`: a plain table that follows the history."""

import shutil

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lakefeed
from support import cluster, judge
from support.faults import each_kill
from support.feed import finish
from support.job_lake import JobLake
from support.story import Story
from support.tables import one_change_of_each_kind, three_rows


@pytest.fixture
def now(target):
    return target.with_name("now")


def assert_follows(now, db):
    assert judge.bag(judge.query(now)) == judge.bag(db.rows("SELECT * FROM t"))


def operations(table):
    return [entry["operation"] for entry in DeltaTable(table).history()][::-1]


def test_changes_are_merged_in(feed, now):
    three_rows(feed.db)
    feed.load("--current-table", now, "--dry-run")
    assert not now.exists()
    feed.load("--current-table", now)
    one_change_of_each_kind(feed.db)
    feed.load("--current-table", now)
    assert_follows(now, feed.db)
    assert list(judge.query(now)[0]) == ["id", "v", "n"]
    lakefeed.prune(feed.target, "0s")
    feed.assert_settled("--current-table", now)
    # The history remembers it, also when the two are moved together.
    moved = shutil.move(feed.target.parent, feed.target.parent.with_name("moved"))
    feed.target = moved / "t"
    feed.db.run("DELETE FROM t WHERE id = 4")
    feed.load()
    assert_follows(moved / "now", feed.db)
    assert operations(moved / "now") == ["WRITE", "MERGE", "MERGE"]
    shutil.rmtree(moved / "now")
    feed.load()
    assert not (moved / "now").exists()


class Followed(Story):
    def perform(self, **options):
        now = self.target.with_name("now")
        result = super().perform(current_table=now, **options)
        assert self.bag(judge.query(now)) == self.bag(judge.current(self.target))
        return result


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_random_history(db, target, seed):
    Followed(db, target, seed).tell(steps=12)


@pytest.mark.parametrize("first", [True, False])
def test_killed_at_every_storage_operation(sqlite_feed, now, first):
    feed = sqlite_feed
    three_rows(feed.db)
    feed.target.mkdir(parents=True)
    if not first:
        feed.load("--current-table", now)
        one_change_of_each_kind(feed.db)
    load = ["load", feed.url, "t", feed.target, "--current-table", now]
    for _ in each_kill(feed, load, feed.target.parent):
        lakefeed.load(feed.url, "t", feed.target, current_table=now)
        assert_follows(now, feed.db)
        assert len(feed.history()) == (3 if first else 6)


def test_it_catches_up_on_several_loads_and_says_when_it_could_not(sqlite_feed, now):
    feed = sqlite_feed
    three_rows(feed.db)
    feed.load("--current-table", now)
    broken = feed.faults("full", at=1) | {"FAULT_ROOT": str(now)}
    for change in ["INSERT INTO t VALUES (8, 'a', 1), (9, 'b', 2)", "DELETE FROM t WHERE id > 8"]:
        feed.db.run(change, "UPDATE t SET n = n + 1")
        done = finish(feed.start(env=broken))
        assert done.returncode == 1
        assert "the history is up to date, but the current table is not" in done.stderr
    assert feed.load()["kind"] == "none"
    assert_follows(now, feed.db)
    assert operations(now) == ["WRITE", "MERGE"]


@pytest.mark.parametrize("harm", ["edit", "restore it", "restore the history", "put back a copy"])
def test_it_is_written_anew_after_other_writers(sqlite_feed, now, harm):
    feed = sqlite_feed
    three_rows(feed.db)
    feed.load("--current-table", now)
    copy = shutil.copytree(feed.target, feed.target.with_name("copy"))
    for _ in range(2):
        feed.db.run("UPDATE t SET n = n + 1")
        feed.load()
    if harm == "edit":
        DeltaTable(now).delete("id = 1")
    elif harm == "put back a copy":
        shutil.rmtree(feed.target)
        copy.rename(feed.target)
        feed.db.run("UPDATE t SET n = 0")
    else:
        lakefeed.Table(now if harm == "restore it" else feed.target).restore(0)
    feed.load()
    assert_follows(now, feed.db)


def test_no_other_table_is_overwritten(sqlite_feed, now):
    feed = sqlite_feed
    three_rows(feed.db)
    feed.load()
    lakefeed.write(now, pa.table({"id": [1]}))
    assert "not the current table of" in feed.refused(2, "--current-table", now)
    for place in [feed.target, feed.target / "inside", feed.target.parent]:
        assert "a folder of its own" in feed.refused(2, "--current-table", place)
    assert judge.query(now) == [{"id": 1}]


def test_from_the_log_and_from_a_cluster(log_feed, now):
    feed = log_feed
    three_rows(feed.db)
    feed.load("--current-table", now)
    feed.db.run(
        "UPDATE t SET n = 5", "INSERT INTO t VALUES (7, 'x', 1)", "DELETE FROM t WHERE id > 2"
    )
    feed.catch_up()
    assert_follows(now, feed.db)
    feed.db.run("UPDATE t SET n = 6")
    cluster.load(feed.url, "t", feed.target)
    assert_follows(now, feed.db)


def test_on_a_store(store_feed):
    feed, now = store_feed, store_feed.target + "_now"
    three_rows(feed.db)
    feed.load("--current-table", now)
    one_change_of_each_kind(feed.db)
    feed.load()
    feed.place.prefix = "lake/t_now/"
    assert_follows(feed.place.download(), feed.db)


@pytest.mark.parametrize(
    ("source", "current", "place"),
    [("t", True, "lake/t_current"), ("t", "now", "now"), ("*", "now", "now/t")],
)
def test_in_a_job(sqlite, tmp_path, source, current, place):
    three_rows(sqlite)
    lake = JobLake(sqlite, tmp_path)
    for _ in range(2):
        lake.run({"t": {"source": source, "destination": "*", "current": current}})
        assert lake.result["vanished_tables"] == []
        assert_follows(tmp_path / place, sqlite)
        sqlite.run("UPDATE t SET n = 9")


def test_a_job_keeps_it_off_other_tables_and_looks_after_it(sqlite, tmp_path):
    three_rows(sqlite)
    sqlite.create("t_current", {"id": "int"}, ["id"])
    lake = JobLake(sqlite, tmp_path)
    refused = finish(lake.start({"t": {"current": True}, "t_current": {}}))
    assert (refused.returncode, lake.root.exists()) == (2, False)
    assert "give it another 'current'" in refused.stderr
    for _ in range(2):
        lake.run({"t": {"current": True, "vacuum": {"every": "0s", "retain": "0s"}}})
        sqlite.run("UPDATE t SET n = 9")
    kept = lake.root / "t_current"
    assert len(list(kept.glob("*.parquet"))) == len(lakefeed.Table(kept).files())
