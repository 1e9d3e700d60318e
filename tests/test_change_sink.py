"""`write_changes`, judged by `deltalake`."""

import os
import signal
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge
from support.changes import assert_net, bag, listed
from support.faults import from_the_same_start
from support.feed import faults_under
from support.store_fixtures import on


def weighted(weights):
    ids = list(weights)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "part": pa.array([f"p{i % 2}" for i in ids], pa.string()),
            "_weight": pa.array(weights.values(), pa.int64()),
        }
    )


def content(*ids):
    return weighted(dict.fromkeys(ids, 1)).drop_columns("_weight")


def apply(target, weights, **options):
    return lakefeed.write_changes(target, weighted(weights), **options)


def stored(target):
    return Counter(row["id"] for row in judge.query(target))


def test_weights_are_netted_and_rows_may_repeat(target):
    data = pa.concat_tables(
        [weighted({1: 3, 2: -1, 3: 10**15, 4: 0}), weighted({2: 1, 3: -(10**15)})]
    )
    result = lakefeed.write_changes(target, data)
    assert (result.version, result.committed, result.inserted, result.deleted) == (0, True, 3, 0)
    result = apply(target, {1: -2, 5: 40_000})
    assert (result.inserted, result.deleted) == (40_000, 2)
    assert stored(target) == {1: 1, 5: 40_000}


def test_no_change_is_no_commit_but_a_new_table_is_made(target):
    assert apply(target, {}).committed
    assert DeltaTable(target).metadata().configuration == {"delta.enableDeletionVectors": "true"}
    apply(target, {1: 1})
    before = judge.table_files(target)
    cancelled = pa.concat_tables([weighted({1: -1}), weighted({1: 1})])
    assert not lakefeed.write_changes(target, cancelled, positions={"a": 1}).committed
    assert not lakefeed.write_changes(target, content(1), replace=True).committed
    assert judge.table_files(target) == before
    assert apply(target, {}, positions={"a": 1}, commit_positions=True).committed
    assert DeltaTable(target).transaction_version("a") == 1


def test_vector_or_rewrite(target, tmp_path):
    apply(target, dict.fromkeys(range(8), 1))
    for gone, marked in [(0, 1), (1, 2), (2, 0)]:
        apply(target, {gone: -1})
        assert [file.deleted_rows for file in lakefeed.Table(target).files()] == [marked]
    assert stored(target) == Counter(range(3, 8))
    plain = tmp_path / "plain"
    apply(plain, dict.fromkeys(range(8), 1), deletion_vectors=False)
    apply(plain, {0: -1})
    assert DeltaTable(plain).protocol().min_reader_version == 1
    assert stored(plain) == Counter(range(1, 8))


@pytest.mark.parametrize("vectors", [True, False])
def test_deltalake_reads_the_change_feed(target, vectors):
    options = {"change_feed": True, "partition_by": ["part"], "deletion_vectors": vectors}
    apply(target, {0: 9, 1: 1}, **options)
    apply(target, {0: -2, 1: -1, 2: 1})
    apply(target, {3: 1})
    assert [bool(judge.actions(c, "cdc")) for c in judge.commits(target)] == [False, True, False]
    assert listed(DeltaTable(target).load_cdf(1).read_all(), "id", "part") == [
        (1, "delete", 0, "p0"),
        (1, "delete", 0, "p0"),
        (1, "delete", 1, "p1"),
        (1, "insert", 2, "p0"),
        (2, "insert", 3, "p1"),
    ]


def test_a_retraction_that_matches_nothing(target):
    apply(target, {1: 1, 2: 1}, change_feed=True)
    before = judge.table_files(target)
    with pytest.raises(
        lakefeed.DataError, match=r"3 retractions matched no row .* id=1, part='p1'"
    ):
        apply(target, {1: -3, 3: 1, 9: -1}, positions={"a": 1})
    assert judge.table_files(target) == before
    result = apply(target, {1: -3, 3: 1, 9: -1}, on_unmatched="ignore")
    assert (result.inserted, result.deleted, result.unmatched) == (1, 1, 3)
    assert "id=1, part='p1'" in result.notices[0]
    assert stored(target) == {2: 1, 3: 1}
    assert not apply(target, {9: -1}, on_unmatched="ignore").committed


def test_only_files_that_can_have_the_rows_are_opened(target):
    for first in range(0, 400, 100):
        apply(target, dict.fromkeys(range(first, first + 100), 1), partition_by=["part"])
    for file in lakefeed.Table(target).files():
        if file.stats["minValues"]["id"] not in (0, 300):
            Path(file.location).unlink()
    assert apply(target, {2: -1, 398: -1, 399: 1}).deleted == 2


def test_a_change_to_recent_rows_reads_no_older_part_of_their_file(target):
    def numbers(ids):
        return pa.table({"id": ids, "v": pc.multiply(ids, 7919).cast(pa.string())})

    count = 600_000
    lakefeed.write_changes(target, numbers(pa.arange(0, count)), replace=True, memory="16MB")
    (file,) = lakefeed.Table(target).files()
    with Path(file.location).open("r+b") as damaged:
        damaged.seek(4)
        damaged.write(bytes(file.size // 2))
    gone = numbers(pa.arange(count - 6000, count, 10))
    assert (
        lakefeed.write_changes(target, gone.append_column("_weight", [[-1] * 600])).deleted == 600
    )
    table = lakefeed.Table(target)
    assert table.changes(1, net=True).to_arrow().select(["id", "v"]) == gone
    with pytest.raises(lakefeed.Error, match="damaged"):
        table.to_arrow()


NAN = float("nan")
VALUES = {
    "double": (pa.float64(), [0.0, -0.0, NAN, float("inf"), -float("inf"), 5e-324, 0.1]),
    "float": (pa.float32(), [0.0, -0.0, NAN, 0.1, 3e38]),
    "long": (pa.int64(), [-(2**63), 0, 2**63 - 1]),
    "byte": (pa.int8(), [-128, 0, 127]),
    "boolean": (pa.bool_(), [False, True]),
    "string": (pa.string(), ["a'b\\", "\0", "é\n", "z" * 2000, "z" * 70 + "😀", "`", "%", "${a}"]),
    "binary": (pa.binary(), [b"\0", b"a"]),
    "decimal": (pa.decimal128(38, 2), [Decimal("9" * 36 + ".99"), Decimal("-0.01"), Decimal(0)]),
    "small decimal": (pa.decimal128(5, 2), [Decimal("999.99"), Decimal("-0.01"), Decimal(0)]),
    "date": (pa.date32(), [date.min, date(1970, 1, 1), date.max]),
    "timestamp": (
        pa.timestamp("us", "UTC"),
        [t.replace(tzinfo=UTC) for t in (datetime.min, datetime.max)],
    ),
    "ntz": (
        pa.timestamp("us"),
        [datetime(1969, 12, 31, 23, 59, 59, 999_999), datetime(1970, 1, 1)],
    ),
    "list": (pa.list_(pa.float64()), [[], [None], [0.0], [-0.0], [NAN, 1.0], [1.0, NAN]]),
    "lists": (
        pa.list_(pa.list_(pa.string())),
        [[[]], [[], []], [None], [[""]], [["a"], []], [[], ["a"]]],
    ),
    "struct": (pa.struct({"a": pa.string(), "b": pa.string()}), [{}, {"a": ""}, {"b": ""}]),
    "map": (
        pa.map_(pa.string(), pa.int32()),
        [{}, {"a": None}, {"a": 1, "b": 2}, {"a": 2, "b": 1}],
    ),
}


@pytest.mark.parametrize("name", VALUES)
def test_values_match_only_themselves(tmp_path, name):
    kind, values = VALUES[name]
    values = [*values, None]
    data = pa.table({"a `b`.c": pa.array(values, kind), "same": [1] * len(values)})
    can_partition = not pa.types.is_nested(kind)
    for number, partition_by in enumerate([[], ["a `b`.c"]][: 1 + can_partition]):
        target = tmp_path / str(number)
        lakefeed.write_changes(target, data, replace=True, partition_by=partition_by)
        for row in range(len(values)):
            retraction = data.slice(row, 1).append_column("_weight", [[-2]])
            result = lakefeed.write_changes(target, retraction, on_unmatched="ignore")
            assert (result.deleted, result.unmatched) == (1, 1)
            table = lakefeed.Table(target)
            left = bag(data.slice(row + 1))
            assert bag(table) == left
            assert_net(table.changes(1, net=True), bag(data), left)


def test_the_bits_of_a_nan_and_the_order_of_a_map_do_not_count(target):
    def row(bits, entries, weight):
        nan = pa.array([bits], pa.uint64()).view(pa.float64())
        mapped = pa.array([entries], pa.map_(pa.string(), pa.int32()))
        return pa.table({"f": nan, "m": mapped, "_weight": [weight]})

    lakefeed.write_changes(target, row(0x7FF8 << 48, [("a", 1), ("b", 2)], 1))
    assert lakefeed.write_changes(target, row((0xFFF8 << 48) + 1, [("b", 2), ("a", 1)], -1)).deleted


def test_replace_writes_only_the_difference(target):
    lakefeed.write_changes(target, content(*range(100)), replace=True)
    result = lakefeed.write_changes(target, content(100, *range(99, 0, -1)), replace=True)
    assert (result.inserted, result.deleted) == (1, 1)
    assert listed(lakefeed.Table(target).changes(1), "id") == [(1, "delete", 0), (1, "insert", 100)]


@pytest.mark.parametrize("ids", [[], [7, 8]])
def test_a_replacement_that_keeps_no_row(target, ids):
    apply(target, {1: 4, 2: 1}, change_feed=True)
    apply(target, {1: -1})
    result = lakefeed.write_changes(target, content(*ids), replace=True)
    assert (result.inserted, result.deleted, stored(target)) == (len(ids), 4, Counter(ids))
    expected = [(2, "delete", 1)] * 3 + [(2, "delete", 2)] + [(2, "insert", i) for i in ids]
    assert listed(lakefeed.Table(target).changes(2), "id") == expected
    assert listed(DeltaTable(target).load_cdf(2).read_all(), "id") == expected


def test_new_columns_need_a_schema_mode(target):
    apply(target, {1: 1, 2: 1}, properties={"delta.columnMapping.mode": "name"})
    wider = weighted({1: -1, 3: 1}).append_column("n", [[None, 7]])
    with pytest.raises(lakefeed.DataError, match="no column 'n'"):
        lakefeed.write_changes(target, wider)
    lakefeed.write_changes(target, wider, schema_mode="merge")
    assert {row["id"]: row["n"] for row in judge.query(target)} == {2: None, 3: 7}
    other = pa.table({"id": ["a"]})
    options = {"replace": True, "schema_mode": "overwrite"}
    result = lakefeed.write_changes(target, other, **options)
    assert (result.inserted, result.deleted, judge.query(target)) == (1, 2, [{"id": "a"}])
    assert not lakefeed.write_changes(target, other, **options).committed


def test_more_retractions_than_memory_holds(target):
    def numbers(values, weight):
        text = [f"{i % 100_000:050}" for i in values]
        return pa.table({"v": text, "_weight": [weight] * len(text)})

    lakefeed.write_changes(target, numbers(range(200_000), 1))
    data = pa.concat_tables([numbers(range(180_000), -1), numbers(range(60_000), 1)])
    result = lakefeed.write_changes(target, data, memory="16MB")
    assert (result.inserted, result.deleted) == (0, 120_000)
    left = Counter(int(row["v"]) for row in judge.query(target))
    assert left == Counter([*range(60_000), *range(80_000, 100_000)])


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({}, {}, "needs a column _change_type or _weight"),
        ({"_weight": [1], "_change_type": ["insert"]}, {}, "choose one with change_column"),
        ({"_weight": [0.5]}, {}, "change types or integers"),
        ({"_weight": pa.array([None], pa.int8())}, {}, "has a NULL"),
        ({"_weight": [-(2**63)]}, {}, "64 bits"),
        ({"_change_type": ["upsert"]}, {}, "'upsert', not insert"),
        ({"_weight": [1]}, {"change_column": "id"}, "none of the table"),
        ({"_weight": [1]}, {"positions": {"a": 1.5}}, "not an integer"),
        ({"_weight": [1]}, {"on_unmatched": "shrug"}, "on_unmatched"),
        ({"_weight": [1]}, {"schema_mode": "overwrite"}, "only with replace"),
        ({"_weight": [1]}, {"partition_by": ["part"]}, "partitioned by"),
        ({"_weight": [-1]}, {}, "appendOnly"),
    ],
)
def test_mistakes_leave_the_table_as_it_was(target, columns, options, words):
    apply(target, {1: 1}, properties={"delta.appendOnly": True})
    before = judge.table_files(target)
    with pytest.raises(lakefeed.Error, match=words):
        lakefeed.write_changes(target, pa.table({"id": [1], "part": ["p1"], **columns}), **options)
    assert judge.table_files(target) == before


def test_small_files_are_compacted(target):
    for i in range(33):
        apply(target, {i: 1}, base_version=i - 1 if i < 32 else 31)
    assert len(lakefeed.Table(target).files()) == 2
    assert stored(target) == Counter(range(33))
    assert len(listed(lakefeed.Table(target).changes())) == 33


def test_positions(target):
    apply(target, {1: 1}, positions={"a": 5, "b": 5})
    for old in [{"a": 5, "b": 5}, {"a": 4}]:
        result = apply(target, {1: 1}, positions=old)
        assert (result.committed, result.replayed) == (False, True)
    with pytest.raises(lakefeed.RetryableError, match="ahead of these changes in the position 'a'"):
        apply(target, {1: 1}, positions={"a": 4, "b": 6})
    apply(target, {2: 1}, positions={"a": 5, "b": 6})
    for base in [-1, 0, 7]:
        with pytest.raises(lakefeed.RetryableError, match="again"):
            apply(target, {3: 1}, positions={"a": 9}, base_version=base)
    apply(target, {3: 1}, positions={"a": 0}, base_version=1)
    assert [DeltaTable(target).transaction_version(name) for name in "ab"] == [0, 6]
    assert lakefeed.Table(target).info()["transactions"] == {"a": 0, "b": 6}
    assert stored(target) == {1: 1, 2: 1, 3: 1}


def while_read(data, rival):
    """`data` as a stream, during which `rival` commits."""

    def batches():
        rival()
        yield from data.to_batches()

    return pa.RecordBatchReader.from_batches(data.schema, batches())


@pytest.mark.parametrize("exists", [True, False])
def test_two_racing_writers_apply_a_batch_once(target, exists):
    if exists:
        apply(target, {})
    data = while_read(weighted({1: 1}), lambda: apply(target, {1: 1}, positions={"a": 1}))
    assert lakefeed.write_changes(target, data, positions={"a": 1}).replayed
    data = while_read(weighted({2: 1}), lambda: apply(target, {3: 1}))
    with pytest.raises(lakefeed.RetryableError, match="after the base version"):
        lakefeed.write_changes(target, data, base_version=lakefeed.Table(target).version)
    assert stored(target) == {1: 1, 3: 1}


def test_the_loser_of_a_race_finds_its_rows_again(target):
    apply(target, dict.fromkeys(range(20), 1))
    lakefeed.write_changes(target, while_read(weighted({0: -1}), lambda: apply(target, {1: -1})))
    assert stored(target) == Counter(range(2, 20))
    with pytest.raises(lakefeed.DataError, match="id=2"):
        lakefeed.write_changes(
            target, while_read(weighted({2: -1}), lambda: apply(target, {2: -1}))
        )
    data = while_read(content(3, 4, 30, 31), lambda: apply(target, {3: -1, 5: -1, 30: 1, 40: 1}))
    lakefeed.write_changes(target, data, replace=True)
    assert stored(target) == Counter([3, 4, 30, 31])


# The forks inherit the preloaded library, and each counts its own operations from 1.
KILLER = """
import os, sys, pyarrow as pa, lakefeed
target, changes = sys.argv[1:]
for line in sys.stdin:
    os.environ["FAULT_AT"] = line.strip()
    if os.fork() == 0:
        lakefeed.write_changes(
            target, pa.ipc.open_stream(changes), positions={"a": 1}, change_feed=True,
            partition_by=["part"], properties={"delta.checkpointInterval": 1}, workers=1)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.parametrize("exists", [True, False])
def test_killed_at_every_storage_operation(target, tmp_path, exists):
    old = {0: 9, 1: 1, 3: 1} if exists else {}
    changes = {0: -1, 1: -1, 4: 2} if exists else {0: 1, 1: 2}
    new = Counter(old)
    new.update(changes)
    options = {"partition_by": ["part"], "change_feed": True}
    if exists:
        apply(target, old, **options)
    with pa.ipc.new_stream(tmp_path / "changes", weighted(changes).schema) as file:
        file.write(weighted(changes))
    command = [sys.executable, "-c", KILLER, target, tmp_path / "changes"]
    env = os.environ | faults_under(target, "kill")
    landed = set()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as killer:
        for number in from_the_same_start(target):
            print(number, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            if status == 0:
                break
            assert status == -signal.SIGKILL
            done = len(judge.commits(target)) > exists
            landed.add(done)
            if exists or done:
                assert stored(target) == (+new if done else old)
            assert apply(target, changes, positions={"a": 1}, **options).replayed == done
            assert stored(target) == +new
            feed = pa.table(DeltaTable(target).load_cdf(int(exists)).read_all())
            assert len(feed) == sum(map(abs, changes.values()))
    assert landed == {False, True}


@on("s3")
def test_in_a_store(place, store):
    options = {"storage_options": store.options}
    apply(place.url, dict.fromkeys(range(20), 1), partition_by=["part"], **options)
    steps = lakefeed.iter_changes(place.url, 1, follow=True, interval=0.01, net=True, **options)
    for _ in range(2):
        apply(place.url, {0: -1, 1: -1, 20: 1}, positions={"a": 1}, **options)
    assert listed(next(steps), "id") == [(1, "delete", 0), (1, "delete", 1), (1, "insert", 20)]
    assert stored(place.download()) == Counter(range(2, 21))


@on("s3")
@pytest.mark.parametrize("lands", [False, True])
def test_an_outage_at_the_commit(place, gateway, lands):
    def fail_from_the_commit_on(request):
        if not request.commits:
            return gateway.pass_on(request)
        gateway.rule = lambda _: None
        if lands:
            gateway.pass_on(request)
        return None

    options = {"storage_options": gateway.options}
    apply(place.url, dict.fromkeys(range(20), 1), **options)
    gateway.rule = fail_from_the_commit_on
    with pytest.raises(lakefeed.RetryableError, match="not known whether"):
        apply(place.url, {0: -1, 20: 1}, positions={"a": 1}, **options)
    gateway.rule = gateway.pass_on
    assert apply(place.url, {0: -1, 20: 1}, positions={"a": 1}, **options).replayed == lands
    assert stored(place.download()) == Counter(range(1, 21))
    gateway.rule = fail_from_the_commit_on
    with pytest.raises(lakefeed.Error, match="could apply the changes twice") as unsafe:
        apply(place.url, {21: 1}, **options)
    assert not isinstance(unsafe.value, lakefeed.RetryableError)
