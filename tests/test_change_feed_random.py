"""Seeded random histories by lakefeed and `deltalake`, beside a model, and copied by the sink."""

import math
import random

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable, write_deltalake

import lakefeed
from support import judge
from support.changes import assert_net, bag, difference, weights
from support.features import FEATURES, PARTS
from support.seeds import seeds

SEEDS = seeds("1-24")
SCHEMA = pa.schema(
    {"id": pa.int64(), "part": pa.string(), "f": pa.float64(), "tags": pa.list_(pa.string())}
)
FLOATS = [0.0, -0.0, 1.5, float("nan"), None]
TAGS = [None, [], [None], ["a", "b"]]


class History:
    """Few different values, so that equal rows are common."""

    def __init__(self, target, seed):
        self.target, self.random = target, random.Random(seed)
        self.shared = seed % 2 == 0
        self.rows = self.new_rows()
        self.versions = {-1: [], 0: self.rows}
        self.inexact = set()  # The change data of an update by `deltalake` lacks repeated rows.
        options = self.options(FEATURES[1:2] if self.shared else FEATURES)
        lakefeed.write(target, self.arrow(self.rows), **options)

    def options(self, features):
        properties = {"delta.checkpointInterval": 4}
        for feature in features:
            properties |= self.random.choice([feature, {}])
        return {"properties": properties, "partition_by": self.random.choice([[], ["part"]])}

    def new_rows(self):
        values = [range(10), PARTS[:2] + PARTS[-1:], FLOATS, TAGS]
        rows = [
            dict(zip(SCHEMA.names, map(self.random.choice, values), strict=True))
            for _ in range(self.random.randrange(1, 30))
        ]
        return rows + rows[:3]

    def arrow(self, rows):
        return pa.Table.from_pylist(rows, SCHEMA)

    def step(self):
        theirs = self.shared and self.random.random() < 0.6
        table = DeltaTable(self.target) if theirs else lakefeed.Table(self.target)
        write = write_deltalake if theirs else lakefeed.write
        key, fresh = self.random.randrange(10), self.new_rows()
        kind = self.random.choice(
            ["append", "append", "overwrite", "delete", "update", "update", "compact"]
            + ([] if theirs else ["restore", "sink"])
        )
        if kind in ("append", "overwrite"):
            write(self.target, self.arrow(fresh), mode=kind)
            self.rows = fresh + (self.rows if kind == "append" else [])
        elif kind == "delete":
            table.delete(f"id = {key}")
            self.rows = [row for row in self.rows if row["id"] != key]
        elif kind == "update":
            table.update({"id": "9 - id"}, **{"predicate" if theirs else "where": f"id >= {key}"})
            self.rows = [r | {"id": 9 - r["id"]} if r["id"] >= key else r for r in self.rows]
        elif kind == "compact":
            table.optimize.compact() if theirs else table.optimize()
        elif kind == "restore":
            version = self.random.randrange(table.version + 1)
            table.restore(version)
            self.rows = self.versions[version]
        else:
            gone = self.rows[::4]
            signs = [-1] * len(gone) + [1] * len(fresh)
            lakefeed.write_changes(
                self.target, self.arrow(gone + fresh).append_column("_weight", [signs])
            )
            self.rows = [row for i, row in enumerate(self.rows) if i % 4] + fresh
        latest = lakefeed.Table(self.target).version
        self.versions[latest] = self.rows
        actions = judge.commits(self.target)[-1]
        if theirs and kind == "update" and judge.actions(actions, "cdc"):
            self.inexact.add(latest)

    def needs_netting(self, first, last):
        return any(first <= version <= last for version in self.inexact)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_histories(target, tmp_path, seed):
    history = History(target, seed)
    copy, options = tmp_path / "copy", history.options(FEATURES)
    position = -1
    for _ in range(14):
        history.step()
        if history.random.random() < 0.5:
            table = lakefeed.Table(target)
            net = history.random.random() < 0.5 or history.needs_netting(
                position + 1, table.version
            )
            changes = table.changes(position + 1, net=net)
            position = changes.end
            lakefeed.write_changes(copy, changes, positions={"source": position}, **options)
            assert bag(judge.query(copy)) == bag(history.rows)
    bags = {version: bag(rows) for version, rows in history.versions.items()}
    for step in lakefeed.iter_changes(target, each_version=True):
        if not history.needs_netting(step.end, step.end):
            assert weights(step) == difference(bags[step.end - 1], bags[step.end]), step
    table = lakefeed.Table(target)
    for _ in range(8):
        first, last = sorted(history.random.choices(range(table.version + 1), k=2))
        if not history.needs_netting(first, last):
            assert weights(table.changes(first, last)) == difference(bags[first - 1], bags[last])
        assert_net(table.changes(first, last, net=True), bags[first - 1], bags[last])
        old, new = (
            bag([{"f": row["f"]} for row in history.versions[version] if row["id"] < 5])
            for version in (first - 1, last)
        )
        assert_net(table.changes(first, last, net=True, columns=["f"], where="id < 5"), old, new)


def tally(*parts):
    """How often each row is in the tables, each counted with its weights. Quick for many rows."""
    names = ["id", "part", "n"]
    rows = pa.concat_tables(rows.select(names).append_column("w", w) for rows, w in parts)
    sums = rows.group_by(names).aggregate([("w", "sum")])
    return sums.filter(pc.field("w_sum") != 0)


@pytest.mark.parametrize("seed", SEEDS[: math.ceil(len(SEEDS) / 4)])
def test_random_rewrites_that_note_their_copies(target, seed):
    chance = random.Random(seed)
    ids = pa.arange(0, 40_000)
    data = pa.table({"id": pc.divide(ids, 2), "part": pc.bit_wise_and(ids, 2), "n": ids})
    properties = {}
    for feature in FEATURES:
        if "delta.enableChangeDataFeed" not in feature:
            properties |= chance.choice([feature, {}])
    lakefeed.write(target, data, properties=properties, partition_by=chance.choice([[], ["part"]]))
    table = lakefeed.Table(target)
    for step in range(8):
        where = f"id % {chance.randrange(50, 999)} = {step + 1}"
        some = table.to_arrow(where=where)
        options = {"deletion_vectors": step > 0 and chance.random() < 0.3}
        kind = chance.choice(["delete", "update", "merge", "sink"] + ["restore"] * (step > 3))
        if kind == "delete":
            table.delete(where, **options)
        elif kind == "update":
            table.update({"n": "0", "part": "2 - part"}, where, **options)
        elif kind == "merge":
            keys = pa.table({"id": [-step, *some["id"].unique().to_pylist()]})
            table.merge(
                keys, on=["id"], when_matched="delete", when_not_matched="insert", **options
            )
        elif kind == "sink":
            signs = [chance.choice([-1, 1]) for _ in range(len(some))]
            lakefeed.write_changes(target, some.append_column("_weight", [signs]), **options)
        else:
            table.restore(chance.randrange(table.version))
        table.refresh()
    infos = [judge.actions(commit, "commitInfo")[0] for commit in judge.commits(target)]
    assert any("lakefeed.copiedRows" in info for info in infos)
    for _ in range(8):
        first, last = sorted(chance.sample(range(table.version + 1), 2))
        old, new = (lakefeed.Table(target, version).to_arrow() for version in (first, last))
        expected = [(old, pa.repeat(-1, len(old))), (new, pa.repeat(1, len(new)))]
        net = table.changes(first + 1, last, net=True).to_arrow()
        undone = pc.if_else(pc.equal(net["_change_type"], "insert"), -1, 1)
        assert len(tally(*expected, (net, undone))) == 0
        assert len(net) == sum(map(abs, tally(*expected)["w_sum"].to_pylist()))
