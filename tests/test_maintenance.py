"""optimize, vacuum, log cleanup and restore."""

import os
import random
import time
from datetime import timedelta

import pyarrow as pa
import pytest

import lakefeed
from support import judge


def age(path, days):
    os.utime(path, (0, time.time() - days * 86400))


def appended(target, count, **options):
    for number in range(count):
        lakefeed.write(target, pa.table({"id": [number], "p": [number % 2]}), **options)
    return lakefeed.Table(target)


def test_compaction_stays_within_partitions_and_changes_no_data(target):
    table = appended(target, 6, partition_by=["p"])
    assert table.optimize(where="p = 0").files_removed == 3
    assert table.optimize().files_added == 1
    assert not table.optimize().committed
    last = judge.commits(target)[-1]
    assert not any(
        file["dataChange"] for file in judge.actions(last, "add") + judge.actions(last, "remove")
    )
    assert judge.query(target, "SELECT sum(id) AS n FROM t WHERE p = 1") == [{"n": 9}]


def test_sorting_more_rows_than_fit_in_memory(target):
    generator = random.Random(1)
    rows = [
        (generator.choice([None, "", "a", "a\0", "ab", "é"]), generator.uniform(-9, 9))
        for _ in range(200_000)
    ]
    lakefeed.write(target, pa.table(list(zip(*rows, strict=True)), names=["s", "x"]))
    table = lakefeed.Table(target)
    table.optimize(sort_by=["s", "x"], memory="16MB")
    expected = sorted(rows, key=lambda row: (row[0] is not None, row[0] or "", row[1]))
    assert list(zip(*table.to_arrow().to_pydict().values(), strict=True)) == expected


@pytest.mark.parametrize("clustered", [False, True])
def test_z_order_lets_filters_on_either_column_skip_files(target, clustered):
    generator = random.Random(2)
    data = pa.table(
        {
            "a": [generator.random() ** 8 for _ in range(300_000)],
            "b": [str(generator.randrange(10**6)) for _ in range(300_000)],
        }
    )
    lakefeed.write(target, data, cluster_by=["a", "b"] if clustered else None)
    table = lakefeed.Table(target)
    table.optimize(
        z_order_by=None if clustered else ["a", "b"], target_file_size="100KB", memory="16MB"
    )
    for where in ["a BETWEEN 0.8 AND 0.9", "b = '555555'"]:
        assert len(table.files(where)) <= len(table.files()) // 2
    assert table.to_arrow().sort_by("a").equals(data.sort_by("a"))


def test_vacuum_spares_what_is_live_recent_in_flight_or_not_its_own(target):
    table = appended(target, 2, deletion_vectors=True)
    lakefeed.write(target, pa.table({"id": [5, 6, 7], "p": [0, 0, 0]}))
    table.delete("id IN (0, 5)")
    table.delete("id = 6")
    lakefeed.write(target / "nested", pa.table({"id": [1]}))
    (target / "_lakefeed").mkdir()
    for name in ["abandoned.parquet", "_lakefeed/cache", ".hidden"]:
        (target / name).touch()
    for path in target.rglob("*"):
        age(path, 8)
    (target / "in-flight.parquet").touch()
    before = judge.table_files(target)
    with pytest.raises(lakefeed.UsageError, match="168 hours"):
        table.vacuum("1h")
    assert table.vacuum(dry_run=True).files == ["abandoned.parquet"]
    assert table.vacuum("30d").files == []
    assert judge.table_files(target) == before
    deleted = table.vacuum(timedelta(0), force=True).files
    assert sorted(name.split("-")[0][:8] for name in deleted) == ["abandone", "deletion", "part"]
    assert set(before) - set(judge.table_files(target)) == {target / name for name in deleted}
    assert table.vacuum("0", force=True).files == []
    assert sorted(row["id"] for row in judge.query(target)) == [1, 7]
    with pytest.raises(lakefeed.Error, match="has been vacuumed"):
        table.restore(1)


@pytest.mark.parametrize("kind", ["v1", "v2"])
def test_log_cleanup_keeps_a_checkpoint_at_or_before_the_oldest_retained_version(target, kind):
    table = appended(target, 9, checkpoint_interval=3, checkpoint_kind=kind)
    for path in (target / "_delta_log").rglob("*"):
        if not path.name.startswith(tuple(f"{version:020}" for version in range(5, 9))):
            age(path, 31)
    table.checkpoint()
    assert [commit["version"] for commit in table.history()] == [8, 7, 6, 5, 4, 3]
    for version in [3, 4, 8]:
        assert len(judge.query(target, version=version)) == version + 1
    with pytest.raises(lakefeed.Error, match="version 2 cannot be read"):
        lakefeed.Table(target, 2)


def test_a_table_opened_before_a_cleanup_commits_at_the_end_of_the_log(target):
    stale = appended(target, 1, properties={"delta.logRetentionDuration": "interval 0 seconds"})
    appended(target, 4).checkpoint()
    assert stale.delete("id = 0").version == 5
    assert len(judge.query(target)) == 3


def test_vacuum_spares_a_live_file_behind_a_link(target):
    table = appended(target, 1, partition_by=["p"])
    (target / "p=0").rename(target / "moved")
    (target / "p=0").symlink_to("moved")
    age(next((target / "moved").iterdir()), 9)
    assert table.vacuum().files == []


def test_the_log_stays_if_the_table_says_so(target):
    table = appended(target, 3, properties={"delta.enableExpiredLogCleanup": "false"})
    table.checkpoint()
    for path in (target / "_delta_log").iterdir():
        age(path, 40)
    table.vacuum()
    table.checkpoint()
    assert len(judge.query(target, version=0)) == 1


def test_compact_works_on_the_latest_version(target):
    first, second = appended(target, 1), lakefeed.Table(target)
    appended(target, 32)
    assert first.compact(commit_metadata={"by": "night"}).committed
    assert "night" in str(judge.commits(target)[-1])
    assert not second.compact().committed
