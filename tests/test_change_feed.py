"""`lakefeed changes`, `Table.changes` and `iter_changes`."""

import json
import os
import random
import shutil
import signal
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import lakefeed
from support import judge
from support.changes import FEED, assert_net, bag, listed
from support.feed import finish, result_of, run, start


def rows(*ids):
    return pa.table({"id": pa.array(ids, pa.int32()), "v": [f"v{i}" for i in ids]})


def made(target, data, **options):
    lakefeed.write(target, data, **options)
    return lakefeed.Table(target)


def commit_file(target, version):
    return target / "_delta_log" / f"{version:020}.json"


def write_commit(target, version, actions):
    commit_file(target, version).write_text("".join(json.dumps(a) + "\n" for a in actions))


def test_a_rewrite_gives_its_copied_rows_unless_netted(target):
    table = made(target, rows(1, 2))
    table.update({"v": "'x'"}, "id = 2")
    assert table.changes().schema.names == ["id", "v", *FEED]
    assert listed(table.changes(1), "id", "v") == [
        (1, "delete", 1, "v1"),
        (1, "delete", 2, "v2"),
        (1, "insert", 1, "v1"),
        (1, "insert", 2, "x"),
    ]
    assert listed(table.changes(1, net=True), "v") == [(1, "delete", "v2"), (1, "insert", "x")]
    assert listed(table.changes(1, net=True, columns=["id"])) == []
    table.delete("id = 1")
    assert listed(table.changes(1, net=True, columns=["_change_type"])) == [(2, "delete")]


def test_change_data_is_used_where_a_commit_has_it(target):
    table = made(target, rows(1, 2), change_feed=True)
    table.update({"v": "'x'"}, "id = 2")
    assert listed(table.changes(1), "v") == [
        (1, "update_postimage", "x"),
        (1, "update_preimage", "v2"),
    ]
    assert listed(table.changes(net=True), "v") == [(1, "insert", "v1"), (1, "insert", "x")]


def test_netting_does_not_rely_on_the_change_data_of_deltalake(target):
    write_deltalake(target, rows(1, 1, 2), configuration={"delta.enableChangeDataFeed": "true"})
    DeltaTable(target).update({"v": "'x'"}, predicate="id = 1")
    table = lakefeed.Table(target)
    assert listed(table.changes(1), "v") == listed(DeltaTable(target).load_cdf(1).read_all(), "v")
    assert_net(table.changes(1, net=True), bag(rows(1, 1, 2)), bag(table))


def test_vacuum_keeps_change_data_for_as_long_as_it_is_told(target):
    table = made(target, rows(1, 2, 3), change_feed=True)
    table.delete("id = 1")
    table.delete("id = 2")
    two_hours_ago = datetime.now(UTC).timestamp() - 7200
    os.utime(commit_file(target, 1), (0, two_hours_ago))
    uncommitted = target / "_change_data" / "running.parquet"
    uncommitted.touch()
    os.utime(uncommitted, (0, two_hours_ago))
    table.vacuum("1h", force=True)
    assert uncommitted.exists()
    assert listed(table.changes(2), "id") == [(2, "delete", 2)]
    with pytest.raises(lakefeed.Error, match="vacuumed"):
        table.changes(1).to_arrow()


def test_vectors_give_deleted_and_restored_rows_and_compaction_nothing(target):
    table = made(target, rows(1, 2, 3), deletion_vectors=True)
    table.delete("id = 1")
    table.delete("id = 2")
    table.restore(1)
    assert table.optimize().committed
    assert listed(table.changes(1), "id") == [(1, "delete", 1), (2, "delete", 2), (3, "insert", 2)]
    assert listed(table.changes(2, net=True)) == []
    assert [step.end for step in lakefeed.iter_changes(target, each_version=True)] == [0, 1, 2, 3]


def test_a_bare_remove_has_its_partition_and_a_repeated_add_is_no_change(target):
    made(target, rows(1, 2), partition_by=["v"])
    one, other = judge.actions(judge.commits(target)[0], "add")
    write_commit(target, 1, [{"remove": {"path": one["path"], "dataChange": True}}, {"add": other}])
    value = one["partitionValues"]["v"]
    assert listed(lakefeed.Table(target).changes(1), "id", "v") == [
        (1, "delete", int(value[1]), value)
    ]


@pytest.mark.parametrize("feed", [False, True])
def test_all_rows_have_the_columns_of_the_last_version(target, feed):
    data = rows(1, 2).append_column("part", [["a", "b"]]).append_column("s", [[{"x": 1}, None]])
    widening = {"delta.enableTypeWidening": True}
    table = made(target, data, partition_by=["part"], properties=widening, change_feed=feed)
    table.delete("id = 2")
    table.alter(rename={"part": "p", "s.x": "y"}, drop=["v"], widen={"id": "long"})
    table.alter(add={"v": "string"})
    lakefeed.write(target, pa.table({"id": [2**40], "v": ["new"]}))
    assert listed(table.refresh().changes(), "id", "p", "s", "v") == [
        (0, "insert", 1, "a", {"y": 1}, None),
        (0, "insert", 2, "b", None, None),
        (1, "delete", 2, "b", None, None),
        (4, "insert", 2**40, None, None, "new"),
    ]
    assert table.changes(0, 1).schema.names == [*data.column_names, *FEED]
    assert listed(table.changes(where="p = 'a'"), "id") == [(0, "insert", 1)]


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_replaced_columns_go_on_by_name_if_their_type_holds_the_old_values(target, mapping):
    properties = {"delta.columnMapping.mode": mapping}
    made(target, rows(1).append_column("n", [["text"]]), partition_by=["v"], properties=properties)
    new = pa.table({"id": [7], "v": ["w"], "n": [5], "extra": [True]})
    table = made(target, new, mode="overwrite", schema_mode="overwrite", partition_by=["n"])
    table.alter(rename={"v": "u"})
    changes = table.changes()
    assert listed(changes, "id", "u", "n", "extra") == [
        (0, "insert", 1, "v1", None, None),
        (1, "delete", 1, "v1", None, None),
        (1, "insert", 7, "w", 5, True),
    ]
    assert "column 'n' was string before version 1 and is now long" in changes.notices[0]
    assert listed(table.changes(where="u = 'v1'")) == [(0, "insert"), (1, "delete")]


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_netting_tells_of_a_column_that_came_back(target, mapping):
    made(target, rows(1), properties={"delta.columnMapping.mode": mapping})
    table = made(target, rows(2).select(["id"]), mode="overwrite", schema_mode="overwrite")
    assert table.changes(1, net=True).notices == []
    table.restore(0)
    notice = table.changes(1, net=True).notices[-1]
    assert "column 'v' was dropped or changed and then came back" in notice
    assert table.changes(2, net=True).notices == table.changes(net=True).notices == []


def test_starts_and_ends(target):
    for i in range(3):
        table = made(target, rows(i))
        os.utime(commit_file(target, i), (0, 1_700_000_000 + 60 * i))
    second = datetime.fromtimestamp(1_700_000_060, UTC)
    assert listed(table.changes(second, 1), "_commit_timestamp") == [(1, "insert", second)]
    assert listed(table.changes(second.replace(microsecond=1)), "id") == [(2, "insert", 2)]
    assert [table.changes(time).start for time in ["2001-01-01", "2999-01-01"]] == [0, 3]
    assert listed(table.changes("snapshot", 1), "id") == [(1, "insert", 0), (1, "insert", 1)]
    assert listed(table.changes(3)) == listed(table.changes(3, net=True)) == []
    assert listed(lakefeed.Table(target, 0).changes(1, 2)) == [(1, "insert"), (2, "insert")]
    assert listed(table.changes(where="_commit_version = 1 AND id > 0"), "id") == [(1, "insert", 1)]
    assert table.changes(columns=["_change_type"]).to_arrow().shape == (3, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"start": 5}, "no version 5 .* made anew"),
        ({"start": -1}, "give a version, a time"),
        ({"start": "yesterday"}, "give a version, a time"),
        ({"end": 1}, "no version 1"),
        ({"start": 3, "end": 0}, "before the start"),
        ({"columns": ["nope"]}, "no column 'nope'"),
        ({"where": "nope = 1"}, "nope"),
        ({"where": "_change_type = 'insert'", "net": True}, "only the table's own columns"),
        ({"nett": True}, "nett"),
    ],
)
def test_mistakes(target, arguments, words):
    with pytest.raises(lakefeed.UsageError, match=words):
        made(target, rows(1)).changes(**arguments)


def test_a_column_named_like_one_of_the_feed(target, tmp_path):
    table = made(target, rows(1).append_column("_change_type", [["mine"]]))
    with pytest.raises(lakefeed.UsageError, match=r"named '_change_type'.*--columns.*--prefix"):
        table.changes()
    assert listed(table.changes(columns=["id"], where="_change_type = 'mine'")) == [(0, "insert")]
    renamed = table.changes(prefix="feed")
    lakefeed.write_changes(tmp_path / "copy", renamed, change_column="feed_change_type")
    assert judge.query(tmp_path / "copy") == [{"id": 1, "v": "v1", "_change_type": "mine"}]


@pytest.mark.parametrize("options", [{}, {"deletion_vectors": True}, {"change_feed": True}])
@pytest.mark.parametrize("net", [False, True])
def test_a_vacuumed_version(target, options, net):
    table = made(target, rows(1, 2, 3), **options)
    table.delete("id = 1")
    table.delete("id = 2")
    table.vacuum("0", force=True)
    with pytest.raises(lakefeed.Error, match=r"version 1 .* vacuumed; start again from a snapshot"):
        table.changes(1, 1, net=net).to_arrow()
    assert listed(table.changes("snapshot"), "id") == [(2, "insert", 3)]


def test_a_cleaned_log(target):
    table = made(target, rows(1, 2, 3), partition_by=["v"])
    table.delete("id = 1")
    table.delete("id = 2")
    table.checkpoint()
    for version in range(2):
        commit_file(target, version).unlink()
    assert listed(table.changes(2), "v") == [(2, "delete", "v2")]
    for first in [0, 1, "2001-01-01"]:
        with pytest.raises(lakefeed.Error, match="cleaned up; start again from a snapshot"):
            table.changes(first)
        with pytest.raises(lakefeed.Error, match="cleaned up; start again from a snapshot"):
            next(lakefeed.iter_changes(target, first, each_version=True))


@pytest.mark.parametrize("versions", [1, 2, 3])
def test_a_table_made_anew(target, versions):
    made(target, rows(1))
    stale = made(target, rows(2))
    steps = lakefeed.iter_changes(target, follow=True, interval=0.01)
    first = next(steps)
    shutil.rmtree(target)
    for i in range(versions):
        table = made(target, rows(i))
    for read in [lambda: next(steps), lambda: table.changes(2, table_id=first.table_id)]:
        with pytest.raises(lakefeed.Error, match=r"made anew.*from a snapshot"):
            read()
    with pytest.raises(lakefeed.Error, match="from a snapshot"):
        stale.changes(0)


def test_a_table_made_anew_during_a_replay(target):
    def make():
        for i in range(3):
            made(target, rows(i))

    make()
    steps = lakefeed.iter_changes(target, each_version=True)
    next(steps)
    shutil.rmtree(target)
    make()
    with pytest.raises(lakefeed.Error, match=r"made anew.*from a snapshot"):
        next(steps)


def test_following_from_a_snapshot_up_to_an_end(target):
    made(target, rows(1))
    table = made(target, rows(2))
    steps = lakefeed.iter_changes(target, "snapshot", 4, follow=True, interval="10ms", net=True)
    assert listed(next(steps), "id") == [(1, "insert", 1), (1, "insert", 2)]
    table.update({"id": "3"}, "id = 2")
    table.update({"id": "4"}, "id = 3")
    step = next(steps)
    assert (step.start, step.end) == (2, 3)
    assert listed(step, "id") == [(3, "delete", 2), (3, "insert", 4)]
    table.delete("id = 1")
    table.delete("id = 4")
    assert [listed(step, "id") for step in steps] == [[(4, "delete", 1)]]


def test_following_from_a_time_that_lies_ahead(target):
    made(target, rows(0))
    steps = lakefeed.iter_changes(target, "2100-01-01", follow=True, interval=timedelta(0, 0.01))
    made(target, rows(1))
    made(target, rows(2))
    os.utime(commit_file(target, 2), (0, datetime(2100, 1, 2, tzinfo=UTC).timestamp()))
    assert listed(next(steps), "id") == [(2, "insert", 2)]


def test_a_restore_that_narrows_a_column_and_keeps_a_file(target):
    table = made(target, rows(1), properties={"delta.enableTypeWidening": True})
    table.alter(widen={"id": "long"})
    table = made(target, pa.table({"id": [2, 2**40], "v": ["fits", "wide"]}))
    table.restore(0)
    assert listed(table.changes(3, columns=["v"]), "v") == [
        (3, "delete", "fits"),
        (3, "delete", "wide"),
    ]
    assert listed(table.changes(net=True), "id") == [(3, "insert", 1)]
    with pytest.raises(lakefeed.Error, match=r"version 3 .* narrowed a column.*from a snapshot"):
        table.changes(3).to_arrow()


def test_the_command(target, tmp_path):
    made(target, rows(1, 2)).delete("id = 1")
    done = run("changes", target, "--from", 1, "--net", "--columns", "v")
    assert [line.rsplit(",", 1)[0] for line in done.stdout.splitlines()] == [
        "v,_change_type,_commit_version",
        "v1,delete,1",
    ]
    printed = result_of(run("changes", target, "--to", 0, "--where", "id = 2", "--json"))
    assert (printed["v"], printed["_change_type"]) == ("v2", "insert")
    file = tmp_path / "out.parquet"
    summary = result_of(run("changes", target, "--from", "snapshot", "-o", file, "--json"))
    assert summary == {"rows": 1, "output": str(file), "from": 1, "to": 1}
    assert listed(pq.read_table(file), "id") == [(1, "insert", 2)]
    assert run("changes", target, "--each-version", "--net").stdout.count("\n") == 4
    for flags in [["--follow", "-o", file], ["--follow", "--from", 2, "--columns", "nope"]]:
        assert run("changes", target, *flags).returncode == 2


def test_the_command_follows_until_stopped(target):
    table = made(target, rows(1))
    follower = start("changes", target, "--follow", "--interval", "10ms")
    try:
        assert follower.stdout.readline().startswith("id,v,_change_type")
        assert follower.stdout.readline().startswith("1,v1,insert,0,")
        table.delete("id = 1")
        assert follower.stdout.readline().startswith("1,v1,delete,1,")
        made(target, pa.table({"id": [2], "n": [5]}), schema_mode="merge")
        assert follower.stdout.readline().startswith("id,v,n,_change_type")
        assert follower.stdout.readline().startswith("2,,5,insert,2,")
    finally:
        follower.send_signal(signal.SIGTERM)
    done = finish(follower)
    assert (done.returncode, done.stderr) == (0, "note: stopped; go on with --from 3\n")


def wide_rows(count):
    return pa.table(
        {
            "id": range(count),
            "text": [None if i % 7 == 0 else f"row {i}" for i in range(count)],
            "kind": [f"kind {i % 5}" for i in range(count)],
            "flag": [i % 3 == 0 for i in range(count)],
            "price": pa.array([Decimal(-i).scaleb(-2) for i in range(count)], pa.decimal128(12, 2)),
            "list": [[i] * (i % 3) for i in range(count)],
        }
    )


@pytest.mark.parametrize("writer", ["lakefeed", "deltalake"])
def test_deleted_rows_are_found_at_any_place_among_the_pages(target, writer):
    data = wide_rows(140_000)
    (lakefeed.write if writer == "lakefeed" else write_deltalake)(target, data)
    table = lakefeed.Table(target)
    for ids in [[0], [139_999], [1], [65_535], [65_536, 131_072], [20_000], [16_320, 99_999]]:
        table.delete(f"id IN ({', '.join(map(str, ids))})", deletion_vectors=True)
        feed = table.changes(table.version).to_arrow().drop_columns(FEED)
        assert feed.to_pylist() == data.take(ids).to_pylist()


def test_a_rewrite_of_ours_is_netted_without_reading_the_copies(target):
    table = made(target, wide_rows(30_000), partition_by=["kind"])
    table.delete("id < 5", deletion_vectors=True)
    table.update({"text": "'x'"}, "id % 1000 = 11 OR id = 12", deletion_vectors=False)
    table.delete("id = 1011 OR id = 16", deletion_vectors=False)
    old, new = (bag(lakefeed.Table(target, version)) for version in (1, 2))
    assert_net(table.changes(2, net=True), old, bag(table))
    (info,) = judge.actions(judge.commits(target)[2], "commitInfo")
    for file in lakefeed.Table(target, 2).files():
        if quote(file.path, safe="/=") in info["lakefeed.copiedRows"]["to"]:
            Path(file.location).unlink()
    assert_net(table.changes(2, 2, net=True), old, new)
    with pytest.raises(lakefeed.Error, match="vacuumed"):
        table.changes(2, 2).to_arrow()
    assert "lakefeed.copiedRows" not in table.history()[1]
    assert list(DeltaTable(target).history())[1]["operation"] == "UPDATE"


@pytest.mark.parametrize("order", ["kept", "shuffled"])
def test_netting_more_than_memory_holds(target, order):
    count, chance = 150_000, random.Random(1)
    old = [(i // 2, f"{i // 2:040}") for i in range(count)]
    new = [(i, "new") if chance.random() < 0.02 else (i, v) for i, v in old]
    new = new[:30_000] + new[70_000:] + new[:500]
    if order == "shuffled":
        chance.shuffle(new)
    for content in old, new:
        ids, values = zip(*content, strict=True)
        table = made(target, pa.table({"id": ids, "v": values}), mode="overwrite")
    net = table.changes(1, net=True, memory="16MB").to_arrow()
    found = Counter(zip(*(net[n].to_pylist() for n in ["_change_type", "id", "v"]), strict=True))
    expected = {("delete", *row): n for row, n in (Counter(old) - Counter(new)).items()}
    expected |= {("insert", *row): n for row, n in (Counter(new) - Counter(old)).items()}
    assert found == expected
