"""Seeded random operations beside an in-memory model, with `deltalake` reading every version."""

import math
import random

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import lakefeed
from support import judge
from support.features import FEATURES, PARTS
from support.seeds import seeds

SEEDS = seeds("1-24")
SCHEMA = pa.schema({"id": pa.int64(), "part": pa.string(), "n": pa.int32(), "s": pa.string()})


class Model:
    def __init__(self, target, seed, features):
        self.target, self.random = target, random.Random(seed)
        self.rows, self.next_id = [], 0
        properties = {"delta.checkpointInterval": 4}
        for feature in features:
            properties |= feature if self.random.random() < 0.5 else {}
        lakefeed.write(target, SCHEMA, partition_by=["part"] * (seed % 2), properties=properties)
        self.table = lakefeed.Table(target)
        self.versions = {0: []}

    def new_rows(self, some_existing=False):
        count = self.random.randrange(12)
        ids = list(range(self.next_id, self.next_id + count))
        self.next_id += count
        if some_existing:
            ids += self.random.sample([row["id"] for row in self.rows], min(5, len(self.rows)))
        pick = self.random.choice
        return [
            {
                "id": i,
                "part": pick(PARTS),
                "n": pick([None, 0, 1, 5, 9]),
                "s": pick([None, "", "x"]),
            }
            for i in ids
        ]

    def predicate(self):
        """SQL, and whether it is true for a row."""
        number, part = self.random.randrange(self.next_id + 1), self.random.choice(PARTS[:-1])
        return self.random.choice(
            [
                (f"id >= {number}", lambda row: row["id"] >= number),
                (f"id % 3 = {number % 3}", lambda row: row["id"] % 3 == number % 3),
                (f"part = '{part}'", lambda row: row["part"] == part),
                ("part IS NULL AND n > 0", lambda row: row["part"] is None and (row["n"] or 0) > 0),
                ("NOT n < 5 OR s = ''", lambda row: (row["n"] or 0) >= 5 or row["s"] == ""),
            ]
        )

    def data(self, rows):
        return pa.Table.from_pylist(rows, SCHEMA)

    def append(self, write=lakefeed.write):
        rows = self.new_rows()
        write(self.target, self.data(rows), mode="append")
        self.rows = self.rows + rows

    def overwrite(self):
        self.rows = self.new_rows()
        lakefeed.write(self.target, self.data(self.rows), "overwrite")

    def replace_where(self):
        sql, holds = self.predicate()
        rows = list(filter(holds, self.new_rows()))
        lakefeed.write(self.target, self.data(rows), replace_where=sql)
        self.rows = [row for row in self.rows if not holds(row)] + rows

    def upsert(self):
        rows = self.new_rows(some_existing=True)
        lakefeed.write(self.target, self.data(rows), "upsert", key=["id"])
        self.rows = list({row["id"]: row for row in self.rows + rows}.values())

    def delete(self):
        sql, holds = self.predicate()
        result = self.table.delete(sql, deletion_vectors=self.random.choice([None, None, False]))
        assert result.deleted == sum(map(holds, self.rows))
        self.rows = [row for row in self.rows if not holds(row)]

    def update(self):
        sql, holds = self.predicate()
        assert self.table.update({"n": "n + 1", "part": "'5%'"}, sql).updated == sum(
            map(holds, self.rows)
        )
        self.rows = [
            row | {"n": None if row["n"] is None else row["n"] + 1, "part": "5%"}
            if holds(row)
            else row
            for row in self.rows
        ]

    def merge(self):
        source = {row["id"]: row for row in self.new_rows(some_existing=True)}
        self.table.merge(
            self.data(list(source.values())),
            on=["id"],
            when_matched=["delete if s.n = 0", {"set": {"s": "t.s || s.s"}, "where": "s.n > 1"}],
            when_not_matched="insert if s.s IS NOT NULL",
            when_not_matched_by_source=[
                "delete if n = 9",
                {"set": {"n": "7"}, "where": "n IS NULL"},
            ],
        )
        rows = []
        for row in self.rows:
            other = source.pop(row["id"], None)
            if other is None and row["n"] != 9:
                rows.append(row | {"n": 7} if row["n"] is None else row)
            elif other and (other["n"] or 0) > 1:
                rows.append(
                    row | {"s": None if None in (row["s"], other["s"]) else row["s"] + other["s"]}
                )
            elif other and other["n"] != 0:
                rows.append(row)
        self.rows = rows + [row for row in source.values() if row["s"] is not None]

    def optimize(self):
        self.table.optimize(
            **self.random.choice([{}, {"sort_by": ["s"]}, {"z_order_by": ["id", "n"]}])
        )

    def restore(self):
        version = self.random.choice(list(self.versions))
        self.table.restore(version)
        self.rows = self.versions[version]

    def append_by_deltalake(self):
        self.append(write_deltalake)

    def delete_by_deltalake(self):
        sql, holds = self.predicate()
        DeltaTable(self.target).delete(sql)
        self.rows = [row for row in self.rows if not holds(row)]

    def checkpoint_by_deltalake(self):
        DeltaTable(self.target).optimize.compact()
        DeltaTable(self.target).create_checkpoint()

    def play(self, operations):
        for _ in range(25):
            self.random.choice(operations)(self)
            self.versions[self.table.refresh().version] = self.rows
            sql, holds = self.predicate()
            for where, expected in [("true", self.rows), (sql, filter(holds, self.rows))]:
                wanted = judge.bag(expected)
                assert judge.bag(self.table.to_arrow(where=where).to_pylist()) == wanted
                assert (
                    judge.bag(judge.query(self.target, f"SELECT * FROM t WHERE {where}")) == wanted
                )
        for version, rows in self.versions.items():
            assert judge.bag(
                lakefeed.Table(self.target, version).to_arrow().to_pylist()
            ) == judge.bag(rows)
        self.table.vacuum("0", force=True)
        assert judge.bag(judge.query(self.target)) == judge.bag(self.rows)


OURS = [
    Model.append, Model.append, Model.overwrite, Model.replace_where, Model.upsert, Model.upsert,
    Model.delete, Model.update, Model.merge, Model.merge, Model.optimize, Model.restore,
]  # fmt: skip
THEIRS = [Model.append_by_deltalake, Model.delete_by_deltalake, Model.checkpoint_by_deltalake]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_operations(target, seed):
    Model(target, seed, FEATURES).play(OURS)


@pytest.mark.parametrize("seed", SEEDS[: math.ceil(len(SEEDS) / 3)])
def test_taking_turns_with_deltalake(target, seed):
    Model(target, seed, FEATURES[:2]).play(OURS + THEIRS * 3)
