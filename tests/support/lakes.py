"""Small tables that change at random, with a model of their rows to compute queries from."""

import math
import random
import shutil
from datetime import date
from decimal import Decimal

import pyarrow as pa

import lakefeed
from support import judge

SCHEMAS = {
    "orders": pa.schema(
        {
            "id": pa.int64(),
            "customer": pa.int32(),
            "item": pa.string(),
            "amount": pa.decimal128(10, 2),
            "weight": pa.float64(),
            "day": pa.date32(),
        }
    ),
    "customers": pa.schema({"customer": pa.int64(), "name": pa.string(), "region": pa.string()}),
    "regions": pa.schema({"region": pa.string(), "tax": pa.int32()}),
}
# Few values, so that keys repeat and whole rows do. The weights' sum depends on their order.
VALUES = {
    "id": range(25),
    "customer": [None, *range(7)],
    "item": [None, "", "tea", "Tea", "it's", "a\\b"],
    "amount": [None, *map(Decimal, ["0", "1.50", "-1.50", "20.25", "7"])],
    "weight": [None, 0.1, 0.2, 0.3, 1e16, -1e16, 1.0],
    "day": [None, *(date(2024, 1, day) for day in range(1, 5))],
    "name": [None, "ann", "bo", "cy"],
    "region": [None, "north", "south", "east", "west"],
    "tax": [None, 0, 5, 20],
}
OPTIONS = {
    "orders": {"deletion_vectors": True},
    "customers": {"change_feed": True},
    "regions": {"partition_by": ["region"]},
}


def table_of(name, rows):
    return pa.Table.from_pylist(rows, SCHEMAS[name])


class RandomLake:
    def __init__(self, root, seed):
        self.root = root
        self.random = random.Random(seed)
        self.rows = {}
        for name, count in [("orders", 30), ("customers", 7), ("regions", 4)]:
            self.rows[name] = self._new_rows(name, count)
            lakefeed.write(root / name, table_of(name, self.rows[name]), **OPTIONS[name])

    def change(self):
        for name in self.random.sample(list(SCHEMAS), self.random.randint(1, 3)):
            for _ in range(self.random.randint(1, 2)):
                kinds = [self._append, self._delete, self._update, self._compact, self._overwrite]
                self.random.choices(kinds, [4, 3, 5, 1, 1])[0](name)

    def model(self):
        """A DuckDB with the same rows under `lake`, that has never seen a Delta table."""
        connection = judge.offline_duckdb()
        connection.execute("CREATE SCHEMA lake")
        for name, rows in self.rows.items():
            connection.register("given", table_of(name, rows))
            connection.execute(f"CREATE TABLE lake.{name} AS FROM given")
        return connection

    def _new_rows(self, name, count):
        rows = [
            {column: self.random.choice(VALUES[column]) for column in SCHEMAS[name].names}
            for _ in range(count)
        ]
        return rows + rows[:1]

    def _some(self, name):
        """A condition, in SQL and in Python."""
        column = self.random.choice([c for c in SCHEMAS[name].names if c in _SIMPLE])
        value = self.random.choice(VALUES[column])
        return f"{column} <=> {_literal(value)}", lambda row: row[column] == value

    def _append(self, name):
        rows = self._new_rows(name, self.random.randint(1, 3))
        lakefeed.write(self.root / name, table_of(name, rows))
        self.rows[name] = self.rows[name] + rows

    def _delete(self, name):
        where, holds = self._some(name)
        lakefeed.Table(self.root / name).delete(where)
        self.rows[name] = [row for row in self.rows[name] if not holds(row)]

    def _update(self, name):
        where, holds = self._some(name)
        column = self.random.choice([c for c in SCHEMAS[name].names if c != "item"])
        value = self.random.choice(VALUES[column])
        lakefeed.Table(self.root / name).update({column: _literal(value)}, where)
        self.rows[name] = [row | {column: value} if holds(row) else row for row in self.rows[name]]

    def _compact(self, name):
        lakefeed.Table(self.root / name).optimize()

    def _overwrite(self, name):
        self.rows[name] = self.rows[name][::2] + self._new_rows(name, 2)
        lakefeed.write(self.root / name, table_of(name, self.rows[name]), "overwrite")


_SIMPLE = ("id", "customer", "name", "region", "tax", "day")


def _literal(value):
    if isinstance(value, date):
        return f"DATE '{value}'"
    if isinstance(value, float):
        return f"{value!r}D"
    return "NULL" if value is None else repr(value) if isinstance(value, str) else str(value)


def story(folder, seed, steps):
    """For each step, a copy of the lake and its model."""
    lake = RandomLake(folder / "lake", seed)
    stages = []
    for step in range(steps + 1):
        if step:
            lake.change()
        stages.append((shutil.copytree(lake.root, folder / str(step)), lake.model()))
    return stages


def point(link, folder):
    link.unlink(missing_ok=True)
    link.symlink_to(folder)


def as_bag(rows):
    """By position. Floats are compared as text, which tells 0.0 from -0.0."""

    def exact(value):
        return repr(value) if isinstance(value, float) and not math.isnan(value) else value

    return judge.bag(dict(enumerate(map(exact, row))) for row in rows)


def stored(target):
    return as_bag(row.values() for row in judge.query(target))


def computed(model, query):
    return as_bag(model.execute(query).fetchall())


def in_database(database, table="t"):
    return as_bag(row.values() for row in database.rows(f"SELECT * FROM {table}"))
