"""Seeded random histories. LAKEFEED_TEST_SEEDS=FIRST-LAST runs others than the usual ones."""

import os
import random
import shutil

import pytest

import lakefeed
from support import judge

FIRST, LAST = map(int, os.environ.get("LAKEFEED_TEST_SEEDS", "1-12").split("-"))
EXACT_MODES = ["history"] * 4 + ["force_full"]
CURSOR_MODES = ["append_inserts", "simple_delta", "simple_delta_check"]
KEYS = {
    "integer": ("k int PRIMARY KEY", "", lambda n: str(n)),
    "composite": (
        "k text, j int DEFAULT 1",
        ", PRIMARY KEY (j, k)",
        lambda n: f"'{' ' * (n % 3)}é{n // 3}'",
    ),
    "keyless": ("k int", "", lambda n: str(n // 2)),
}
VALUES = {"int": ["NULL", "0", "1", "-7"], "text": ["NULL", "''", "'a'", "'a '"]}


class Story:
    """Changes a table at random, and knows what it held at each load."""

    def __init__(self, database, target, seed):
        self.db, self.target = database, target
        self.random = random.Random(seed)
        self.shape = list(KEYS)[seed % len(KEYS)]
        declaration, constraint, self.literal = KEYS[self.shape]
        self.key = {"integer": ["k"], "composite": ["j", "k"], "keyless": []}[self.shape]
        self.columns = {"c0": "int", "c1": "text"}
        self.clock = 0
        self.open_transaction = None
        self.past = {}
        self.db.run(f"CREATE TABLE t ({declaration}, tick int, c0 int, c1 text{constraint})")

    def write(self, connection, keys):
        self.clock += 1
        key, other = (self.literal(self.random.choice(keys)) for _ in range(2))
        column = self.random.choice(sorted(self.columns))
        value = self.random.choice(VALUES[self.columns[column]])
        row = f"({key}, {self.clock}, {value})"
        insert = f"INSERT INTO t (k, tick, {column}) VALUES {row} ON CONFLICT DO NOTHING"
        statements = [
            insert,
            insert,
            f"UPDATE t SET {column} = {value}, tick = {self.clock} WHERE k = {key}",
            f"UPDATE t SET {column} = {column} WHERE k = {key}",
            f"DELETE FROM t WHERE k = {key}",
            f"UPDATE t SET k = {other}, tick = {self.clock} "
            f"WHERE k = {key} AND NOT EXISTS (SELECT 1 FROM t WHERE k = {other})",
        ]
        connection.execute(self.random.choice(statements))

    def end_transaction(self):
        if self.open_transaction:
            self.open_transaction.execute(self.random.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
            self.open_transaction = None

    def change_rows(self):
        if not self.open_transaction and self.random.random() < 0.3:
            self.open_transaction = self.db.connect()
            self.open_transaction.execute("BEGIN")
        for _ in range(self.random.randrange(15)):
            # The two writers keep to different keys, and SQLite has only one at a time.
            if self.open_transaction and (self.db.kind == "sqlite" or self.random.random() < 0.4):
                self.write(self.open_transaction, range(12, 18))
            else:
                self.write(self.db.main, range(12 if self.open_transaction else 18))
        if self.random.random() < 0.4:
            self.end_transaction()

    def change_schema(self):
        self.end_transaction()
        self.clock += 1
        column = self.random.choice(sorted(self.columns))
        choice = self.random.randrange(4)
        if choice == 0 and len(self.columns) > 1:
            del self.columns[column]
            self.db.run(f"ALTER TABLE t DROP {column}")
        elif choice == 1 and self.db.kind == "postgres" and self.columns[column] == "int":
            wider_or_narrower = self.random.choice(["smallint", "bigint", "numeric(30,3)"])
            self.db.run(f"ALTER TABLE t ALTER {column} TYPE {wider_or_narrower}")
        elif choice == 2:
            self.db.run("TRUNCATE t" if self.db.kind == "postgres" else "DELETE FROM t")
        else:
            kind = self.columns[f"n{self.clock}"] = self.random.choice(["int", "text"])
            self.db.run(
                f"ALTER TABLE t ADD n{self.clock} {kind} DEFAULT {self.random.choice(VALUES[kind])}"
            )

    def load(self, mode):
        options = {"mode": mode, "workers": self.random.choice([1, 3])}
        options["detect"] = self.random.choice(["auto", "auto", "compare"])
        if self.random.random() < 0.3 or (self.db.kind == "sqlite" and self.random.random() < 0.8):
            options["delta_column"] = "tick"
        if mode in CURSOR_MODES and self.db.kind == "sqlite":
            options["delta_column"] = "tick"
        options["accept_changes"] = not self.key
        result = lakefeed.load(self.db.url, "t", self.target, **options)
        if mode in ["history", *CURSOR_MODES]:
            assert lakefeed.load(self.db.url, "t", self.target, **options).kind == "none"
        if mode == "overwrite":
            self.past.clear()
        if mode not in CURSOR_MODES:
            source = judge.bag(self.db.rows("SELECT * FROM t"))
            assert judge.bag(judge.live_rows(judge.history(self.target), self.key)) == source
            assert result.rows == source.total()
            if result.timestamp:
                self.past[result.timestamp] = source

    def step(self):
        self.change_rows()
        if self.random.random() < 0.2:
            self.change_schema()
        if self.random.random() < 0.1:
            shutil.rmtree(self.target / "_lakefeed", ignore_errors=True)
        modes = EXACT_MODES + (CURSOR_MODES if self.key else CURSOR_MODES[:1])
        self.load("overwrite" if self.random.random() < 0.02 else self.random.choice(modes))


def assert_nothing_repeats(history, key):
    latest = {}
    for row in history:
        identity = tuple(row[name] for name in key)
        content = None if row["__is_deleted"] else judge.bag([row | dict.fromkeys(judge.SYSTEM)])
        before, written = latest.get(identity, (None, None))
        assert written != row["__timestamp"]
        assert row["__is_full_load"] or content != before
        latest[identity] = content, row["__timestamp"]


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_random_history(db, target, seed):
    story = Story(db, target, seed)
    for _ in range(25):
        story.step()
    story.end_transaction()
    story.load("history")
    assert lakefeed.verify(db.url, "t", target).ok

    history = judge.history(target)
    if story.key:
        assert_nothing_repeats(history, story.key)
    table = lakefeed.Table(target)
    periods = table.validity().to_arrow().to_pylist()
    for moment, source in story.past.items():
        assert judge.bag(judge.live_rows(history, story.key, moment)) == source
        assert judge.bag(table.as_of(moment).to_arrow().to_pylist()) == source
        valid = [
            row | {"__valid_from": None, "__valid_to": None}
            for row in periods
            if row["__valid_from"] <= moment
            and (not row["__valid_to"] or moment < row["__valid_to"])
        ]
        assert judge.bag(valid) == source
