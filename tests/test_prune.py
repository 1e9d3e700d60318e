"""`prune`, and histories that are partitioned by load month."""

import shutil
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lakefeed
from support import cluster, judge
from support.feed import counts, finish, run
from support.tables import many_rows, one_change_of_each_kind, three_rows

BY_MONTH = ("--partition-by", "load_month")


def two_loads(feed, *flags):
    three_rows(feed.db)
    first = feed.load(*flags)
    one_change_of_each_kind(feed.db)
    return first["timestamp"], feed.load()["timestamp"]


def test_only_what_was_superseded_goes(feed):
    first, second = two_loads(feed)
    then = feed.current()
    feed.db.run("UPDATE t SET n = 77 WHERE id = 4")
    feed.load()
    before = judge.table_files(feed.target)
    assert lakefeed.prune(feed.target, second, dry_run=True).rows_removed == 3
    assert judge.table_files(feed.target) == before

    assert "3 rows removed" in run("prune", feed.target, "--before", second).stdout
    assert len(feed.history()) == 4
    table = lakefeed.Table(feed.target)
    assert judge.bag(table.as_of(second).to_arrow().to_pylist()) == judge.bag(then)
    refused = run("read", feed.target, "--as-of", first)
    assert refused.returncode == 2
    assert f"before {second} was pruned" in refused.stderr
    assert not lakefeed.prune(feed.target, first).tables[0].committed
    # The key index still serves.
    assert feed.load()["notices"] == []
    feed.assert_exact()
    feed.load("--mode", "force_full")
    assert run("read", feed.target, "--as-of", first).returncode == 2
    feed.load("--mode", "overwrite")
    assert run("read", feed.target, "--as-of", first).returncode == 0


def test_ages_and_times_to_come(sqlite_feed):
    feed = sqlite_feed
    two_loads(feed)
    assert lakefeed.prune(feed.target, timedelta(days=90)).rows_removed == 0
    assert lakefeed.prune(feed.target, "30 minutes").rows_removed == 0
    assert lakefeed.prune(feed.target, "2999-01-01").rows_removed == 3
    feed.db.run("DELETE FROM t WHERE id = 4")
    later = feed.load()["timestamp"]
    assert lakefeed.Table(feed.target).as_of(later).to_arrow().num_rows == 2
    for mistake in [[], ["--before", "2024"], ["--before", "6M"], ["--before", "last year"]]:
        done = run("prune", feed.target, *mistake)
        assert done.returncode == 2
        assert "an age such as 90d" in done.stderr


def test_rows_that_a_deletion_vector_hides(sqlite_feed):
    feed = sqlite_feed
    two_loads(feed)
    lakefeed.Table(feed.target).optimize()
    lakefeed.Table(feed.target).delete("id = 4", deletion_vectors=True)
    current = feed.current()
    lakefeed.prune(feed.target, "0s")
    assert feed.current() == current
    assert len(feed.history()) == 2


def test_the_log_goes_on_after_it(log_feed):
    two_loads(log_feed)
    log_feed.db.run("UPDATE t SET n = 8 WHERE id = 4", "UPDATE t SET n = 9 WHERE id = 4")
    assert lakefeed.prune(log_feed.target, "0s").rows_removed == 3
    assert counts(log_feed.catch_up()) == (0, 2, 0)


def test_a_root_has_its_histories_pruned(sqlite_feed):
    feed, root = sqlite_feed, sqlite_feed.target.parent
    two_loads(feed)
    shutil.copytree(feed.target, root / "deep" / "er" / "u")
    (root / "circle").symlink_to(root)
    (root / "notes.txt").write_text("not a table")
    lakefeed.write(root / "plain", pa.table({"id": [1]}))
    lakefeed.load(feed.url, "t", root / "mirror", mode="mirror")
    assert [t.table for t in lakefeed.prune(root, "1d", select=["u"]).tables] == ['"deep.er".u']
    result = lakefeed.prune(root, "0s")
    assert result.rows_removed == 6
    assert [t.table for t in result.tables if t.skipped] == ["mirror", "plain"]
    with pytest.raises(lakefeed.UsageError, match="no history of rows"):
        lakefeed.prune(root / "mirror", "0s")
    with pytest.raises(lakefeed.UsageError, match="no Delta table"):
        lakefeed.prune(root / "missing", "0s")


def assert_by_month(target):
    assert DeltaTable(target).metadata().partition_columns == ["__load_month"]
    for row in judge.query(target):
        assert row["__load_month"] == row["__timestamp"].strftime("%Y-%m")


def test_loads_keep_the_partitioning(feed):
    two_loads(feed, *BY_MONTH)
    assert_by_month(feed.target)
    assert lakefeed.Table(feed.target).current().schema.names == ["id", "v", "n"]
    feed.db.add_column("t", "more", "int", 1)
    feed.load("--type", "n=string", "--accept-changes")
    assert_by_month(feed.target)
    feed.assert_settled(*BY_MONTH)
    assert feed.verify()["ok"]
    assert "lakefeed migrate" in feed.refused(2, "--partition-by", "none")
    feed.load("--partition-by", "none", "--mode", "overwrite")
    assert "__load_month" not in feed.history()[0]
    assert "mirror" in feed.refused(2, "--mode", "mirror", *BY_MONTH)


def test_the_log_and_spread_loads_keep_it(log_feed):
    feed = log_feed
    two_loads(feed, *BY_MONTH)
    for load in [cluster.load, cluster.prepare_and_append]:
        feed.db.run("UPDATE t SET n = n + 1", "DELETE FROM t WHERE id = (SELECT max(id) FROM t)")
        load(feed.url, "t", feed.target)
        assert feed.verify()["ok"]
    assert_by_month(feed.target)


def test_a_history_can_be_partitioned_later(sqlite_feed):
    feed = sqlite_feed
    first, _ = two_loads(feed)
    feed.load("--mode", "force_full")
    moved = "TIMESTAMP '2020-01-31 23:59:59.999999Z'"
    lakefeed.Table(feed.target).update({"__timestamp": moved}, f"__timestamp = TIMESTAMP '{first}'")
    history = judge.bag(feed.history())
    lakefeed.migrate(feed.target, partition_by="load_month")
    assert_by_month(feed.target)
    assert judge.bag(row | {"__load_month": None} for row in feed.history()) == history
    assert lakefeed.prune(feed.target, datetime.now(UTC)).rows_removed == 6
    assert all("2020-01" not in file.path for file in lakefeed.Table(feed.target).files())
    lakefeed.migrate(feed.target, partition_by="none")
    feed.assert_exact()


def test_a_partitioned_first_load_is_resumed_and_leaves_no_litter(sqlite_feed):
    feed = sqlite_feed
    many_rows(feed.db, 60_000)
    flags = (*BY_MONTH, "--target-file-size", "16KB", "--memory", "32MB", "--workers", "1")
    finish(feed.start(*flags, env=feed.faults("kill", match="_delta_log")))
    assert feed.load(*flags)["method"] == "resumed"
    assert feed.verify()["ok"]
    assert len(list(feed.target.glob("*/*.parquet"))) == len(lakefeed.Table(feed.target).files())
