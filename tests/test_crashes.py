"""Kills, full disks, races and damaged caches. None may lose or repeat a row."""

import json
import random
import shutil
import signal
import time

import pytest
from deltalake import DeltaTable

from support import judge
from support.faults import each_kill, from_the_same_start
from support.feed import Feed, counts, finish, result_of, run, wait_until_stopped
from support.servers import wait_until
from support.tables import many_rows, one_change_of_each_kind, three_rows


def first_load(feed):
    three_rows(feed.db)
    return (), 3


def later_load(feed):
    three_rows(feed.db)
    feed.load()
    one_change_of_each_kind(feed.db)
    return (), 6


def load_that_rewrites(feed):
    later_load(feed)
    return ("--type", "n=decimal(30,0)", "--accept-changes"), 6


def load_with_checkpoint_and_compaction(feed):
    three_rows(feed.db)
    feed.load()
    DeltaTable(feed.target).alter.set_table_properties({"delta.checkpointInterval": "32"})
    for number in range(10, 41):
        if number > 10:
            feed.load()
        feed.db.run(f"INSERT INTO t VALUES ({number}, 'more', 0)")
    return (), 34


SCENARIOS = [first_load, later_load, load_that_rewrites, load_with_checkpoint_and_compaction]


def each_failure(feed, flags, action, tmp_path):
    """A load that meets a failure may still succeed, so one without counts the operations."""
    log, turns = tmp_path / "operations", from_the_same_start(feed.target)
    next(turns)
    feed.load(*flags, env=feed.faults("", log=log))
    operations = log.read_text().splitlines()
    assert any(line.startswith("link") and line.endswith(".json") for line in operations)
    for number in range(1, len(operations) + 1):
        next(turns)
        before = judge.table_files(feed.target)
        yield before, finish(feed.start(*flags, env=feed.faults(action, at=number)))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_load_killed_at_every_storage_operation(feed, scenario):
    flags, history_rows = scenario(feed)
    expected = judge.bag(feed.db.rows("SELECT * FROM t"))
    commits, landed = len(judge.commits(feed.target)), set()
    for _ in each_kill(feed, ["load", feed.url, "t", feed.target, *flags]):
        landed.add(len(judge.commits(feed.target)) > commits)
        feed.load(*flags)
        history = feed.history()
        assert len(history) == history_rows
        assert judge.bag(judge.live_rows(history, ["id"])) == expected
        feed.assert_settled()
    assert landed == {False, True}


@pytest.mark.parametrize("action", ["full", "error"])
@pytest.mark.parametrize("scenario", [first_load, later_load])
def test_a_disk_that_fails_at_every_storage_operation(sqlite_feed, scenario, action, tmp_path):
    feed = sqlite_feed
    flags, history_rows = scenario(feed)
    statuses = set()
    for before, done in each_failure(feed, flags, action, tmp_path):
        statuses.add(done.returncode)
        if done.returncode == 1:
            assert ("free some space" if action == "full" else "Input/output error") in done.stderr
            assert judge.table_files(feed.target) == before
        else:
            assert len(feed.history()) == history_rows
        feed.load()
        assert len(feed.history()) == history_rows
        feed.assert_exact()
    # 75 is the commit that is in place but could not be synced.
    assert statuses == {0, 1, 75}


def test_data_is_on_disk_before_the_commit_that_names_it(sqlite_feed, tmp_path):
    three_rows(sqlite_feed.db)
    log = tmp_path / "operations"
    sqlite_feed.load(env=sqlite_feed.faults("", log=log))
    lines = log.read_text().splitlines()
    target = sqlite_feed.target
    commit = lines.index(f"link {target}/_delta_log/{0:020}.json")
    synced = lines.index(f"fsync {next(target.glob('*.parquet'))}")
    assert f"fsync {target}" in lines[synced:commit]
    assert lines[commit - 1].startswith(f"fsync {target}/_delta_log/.")
    assert f"fsync {target}/_delta_log" in lines[commit:]


def test_the_files_of_a_killed_load_are_removed_by_the_next(feed):
    later_load(feed)
    finish(feed.start(env=feed.faults("kill", match="link " + str(feed.target / "_delta_log"))))
    assert len(list(feed.target.glob("*.parquet"))) == 2
    feed.load()
    assert {str(path) for path in feed.target.glob("*.parquet")} == set(
        DeltaTable(feed.target).file_uris()
    )


def paused_before_commit(feed):
    load = feed.start(env=feed.faults("stop", match="link " + str(feed.target / "_delta_log")))
    wait_until_stopped(load)
    return load


def test_a_second_load_is_turned_away_before_it_reads(feed):
    later_load(feed)
    first = paused_before_commit(feed)
    unreadable = Feed(feed.db, feed.target, url="sqlite:///no-such-file")
    assert f"another load of {feed.target} is running" in unreadable.refused(75)
    first.send_signal(signal.SIGCONT)
    assert counts(result_of(finish(first))) == (1, 1, 1)


@pytest.mark.parametrize("scenario", [first_load, later_load])
def test_the_loser_of_a_race_starts_over_and_never_writes_its_older_snapshot(feed, scenario):
    _, history_rows = scenario(feed)
    loser = paused_before_commit(feed)
    (feed.target / "_lakefeed" / "lease").unlink()
    feed.db.run("UPDATE t SET v = 'newer' WHERE id = 1")
    feed.load()
    feed.db.run("INSERT INTO t VALUES (7, 'newest', 7)")
    loser.send_signal(signal.SIGCONT)
    result = result_of(finish(loser))
    assert counts(result) == (1, 0, 0)
    assert "another writer" in result["notices"][0]
    assert len(feed.history()) == history_rows + 1
    assert len(list(feed.target.glob("*.parquet"))) == len(DeltaTable(feed.target).file_uris())
    feed.assert_exact()


def test_loads_that_start_together_record_each_change_once(feed):
    many_rows(feed.db, 2000)
    for round_number in range(1, 6):
        loads = [feed.start() for _ in range(4)]
        statuses = [finish(load).returncode for load in loads]
        assert 0 in statuses
        assert set(statuses) <= {0, 75}
        assert len(feed.history()) == 2000 + 100 * (round_number - 1)
        feed.db.run("UPDATE t SET n = n + 1 WHERE id <= 100")


@pytest.mark.parametrize(("age_seconds", "status"), [(5, 75), (61, 0), (-3600, 0)])
def test_the_lease_of_another_host_expires(sqlite_feed, age_seconds, status):
    later_load(sqlite_feed)
    lease = {
        "id": "x",
        "machine": "elsewhere",
        "pid": 1,
        "renewed": int(time.time() - age_seconds) * 1000,
    }
    (sqlite_feed.target / "_lakefeed" / "lease").write_text(json.dumps(lease))
    assert finish(sqlite_feed.start()).returncode == status


def test_a_long_load_renews_its_lease(pg_feed):
    three_rows(pg_feed.db)
    load = pg_feed.start("--where", "pg_sleep(600) IS NULL")
    lease = pg_feed.target / "_lakefeed" / "lease"
    wait_until(lease.exists)
    first = lease.read_text()
    wait_until(lambda: lease.read_text() != first)
    load.terminate()
    assert finish(load).returncode == 130


def test_ctrl_c_before_the_commit_leaves_the_table_as_it_was(feed):
    later_load(feed)
    before = judge.table_files(feed.target)
    load = feed.start(env=feed.faults("stop", match="part-"))
    wait_until_stopped(load)
    load.send_signal(signal.SIGINT)
    load.send_signal(signal.SIGCONT)
    assert finish(load).returncode == 130
    assert judge.table_files(feed.target) == before


def flip_a_bit(path, generator):
    data = bytearray(path.read_bytes())
    data[generator.randrange(len(data))] ^= 1 << generator.randrange(8)
    path.write_bytes(data)


DAMAGE = [
    lambda path, _: path.unlink(),
    lambda path, _: path.write_bytes(b""),
    lambda path, generator: path.write_bytes(
        path.read_bytes()[: generator.randrange(path.stat().st_size)]
    ),
    lambda path, generator: path.write_bytes(generator.randbytes(path.stat().st_size)),
    *[flip_a_bit] * 8,
]


def test_any_damage_to_any_cache_file_is_noticed(feed):
    generator = random.Random(3)
    many_rows(feed.db, 300)
    feed.load()
    for step, damage in enumerate(DAMAGE * 2, start=1):
        feed.db.run(f"UPDATE t SET n = -{step} WHERE id = 1")
        feed.load()
        files = sorted(
            (feed.target / "_lakefeed" / "index").iterdir(), key=lambda p: p.stat().st_size
        )
        damage(generator.choice(files), generator)
        feed.db.run(
            f"UPDATE t SET n = -{step} WHERE id = 2", f"DELETE FROM t WHERE id = {step + 10}"
        )
        result = feed.load()
        assert counts(result) == (0, 1, 1)
        assert "key index" in result["notices"][0]
    feed.assert_exact()


@pytest.mark.parametrize("replacement", ["nothing", "a file", "an old copy", "another table's"])
def test_a_cache_that_is_gone_stale_or_foreign_is_rebuilt(feed, tmp_path, replacement):
    later_load(feed)
    cache = feed.target / "_lakefeed"
    shutil.copytree(cache, tmp_path / "an old copy")
    feed.load()
    feed.db.run("UPDATE t SET v = 'a', n = 1 WHERE id = 1")
    other = Feed(feed.db, tmp_path / "other")
    other.load()
    shutil.copytree(other.target / "_lakefeed", tmp_path / "another table's")
    shutil.rmtree(cache)
    if replacement == "a file":
        cache.write_text("in the way")
    elif replacement != "nothing":
        shutil.copytree(tmp_path / replacement, cache)
    assert counts(feed.load()) == (0, 1, 0)
    assert feed.load()["kind"] == "none"
    assert len(feed.history()) == 7


@pytest.mark.parametrize("mode", ["history", "simple_delta"])
def test_deleting_the_table_voids_its_cursor(pg_feed, mode):
    three_rows(pg_feed.db)
    pg_feed.load("--mode", mode)
    shutil.rmtree(pg_feed.target / "_delta_log")
    assert pg_feed.load("--mode", mode)["inserted"] == 3
    pg_feed.assert_exact("--mode", mode)


def test_an_append_that_may_have_landed_is_not_called_worth_retrying(sqlite_feed, tmp_path):
    rows, target = tmp_path / "rows.csv", sqlite_feed.target
    rows.write_text("id\n1\n")
    append = "write", rows, target, "--mode", "append"
    log = tmp_path / "calls"
    assert run(*append).returncode == 0
    assert run(*append, env=sqlite_feed.faults("none", log=log)).returncode == 0
    last_sync = log.read_text().splitlines().index(f"fsync {target}/_delta_log") + 1
    fault = sqlite_feed.faults("error", at=last_sync)
    done = run(*append, env=fault)
    assert (done.returncode, "whether version 2 " in done.stderr) == (1, True)
    assert run(*append, "--txn-app-id", "job", "--txn-version", "1", env=fault).returncode == 75
    assert len(judge.query(target)) == 4
