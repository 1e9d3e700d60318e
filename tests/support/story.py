"""A random history of one table, checked at every load."""

import random
import shutil

import lakefeed
from support import judge

EXACT_MODES = ["history"] * 4 + ["force_full"]
CURSOR_MODES = ["append_inserts", "simple_delta", "simple_delta_check"]
# The columns that identify a row, the key, and the value of `k` for a number.
SHAPES = [
    ({"k": "int"}, ["k"], lambda n: n),
    ({"k": "key_text", "j": "int DEFAULT 1"}, ["j", "k"], lambda n: f"{' ' * (n % 3)}é{n // 3}"),
    ({"k": "int"}, [], lambda n: n // 2),
]
VALUES = {"int": [None, 0, 1, -7], "text": [None, "", "a", "a "]}


class Story:
    """Changes a table at random, and knows what it held at each load."""

    def __init__(self, database, target, seed):
        self.db, self.target = database, target
        self.random = random.Random(seed)
        identity, self.key, self.key_value = SHAPES[seed % len(SHAPES)]
        self.columns = {"c0": "int", "c1": "text"}
        self.clock = 0
        self.open_transaction = None
        self.past = {}
        self.db.create("t", identity | {"tick": "int"} | self.columns, self.key)

    def write(self, connection, keys):
        self.clock += 1
        key, other = (self.db.literal(self.key_value(self.random.choice(keys))) for _ in range(2))
        column = self.random.choice(sorted(self.columns))
        value = self.db.literal(self.random.choice(VALUES[self.columns[column]]))
        insert = f"INSERT INTO t (k, tick, {column}) VALUES ({key}, {self.clock}, {value})"
        # Each with the key that must be free for it.
        statements = [
            (insert, key),
            (insert, key),
            (f"UPDATE t SET {column} = {value}, tick = {self.clock} WHERE k = {key}", None),
            (f"UPDATE t SET {column} = {column} WHERE k = {key}", None),
            (f"DELETE FROM t WHERE k = {key}", None),
            (f"UPDATE t SET k = {other}, tick = {self.clock} WHERE k = {key}", other),
        ]
        statement, new_key = self.random.choice(statements)
        holders = f"SELECT k FROM t WHERE k = {new_key}"
        if not (self.key and new_key and connection.execute(holders).fetchall()):
            connection.execute(statement)

    def end_transaction(self):
        if self.open_transaction:
            self.open_transaction.execute(self.random.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
            self.open_transaction = None

    def change_rows(self):
        if not self.open_transaction and self.random.random() < 0.3:
            self.open_transaction = self.db.connect()
            self.open_transaction.execute(self.db.begin)
        for _ in range(self.random.randrange(15)):
            # The two writers keep to different keys.
            if self.open_transaction and (
                not self.db.has_two_writers or self.random.random() < 0.4
            ):
                self.write(self.open_transaction, range(12, 18))
            else:
                self.write(self.db.main, range(12 if self.open_transaction else 18))
        if self.random.random() < 0.4 or not self.db.reads_past_writers:
            self.end_transaction()

    def change_schema(self):
        self.end_transaction()
        self.clock += 1
        column = self.random.choice(sorted(self.columns))
        choice = self.random.randrange(4)
        if choice == 0 and len(self.columns) > 1:
            del self.columns[column]
            self.db.drop_column("t", column)
        elif choice == 1 and self.db.retype and self.columns[column] == "int":
            wider_or_narrower = self.random.choice(["smallint", "bigint", "numeric(30,3)"])
            self.db.run(self.db.retype.format(table="t", column=column, type=wider_or_narrower))
        elif choice == 2:
            self.db.truncate("t")
        else:
            kind = self.columns[f"n{self.clock}"] = self.random.choice(["int", "text"])
            self.db.add_column("t", f"n{self.clock}", kind, self.random.choice(VALUES[kind]))

    def bag(self, rows):
        return judge.bag(self.db.content(rows))

    def perform(self, **options):
        return lakefeed.load(self.db.url, "t", self.target, **options)

    def lose_index(self):
        shutil.rmtree(self.target / "_lakefeed", ignore_errors=True)

    def load(self, mode):
        options = {"mode": mode, "workers": self.random.choice([1, 3])}
        options["detect"] = self.random.choice(["auto", "auto", "compare"])
        chance_of_cursor = 0.3 if self.db.has_row_version else 1 if mode in CURSOR_MODES else 0.8
        if self.random.random() < chance_of_cursor:
            options["delta_column"] = "tick"
        options["accept_changes"] = not self.key
        result = self.perform(**options)
        if mode in ["history", *CURSOR_MODES]:
            assert self.perform(**options).kind == "none"
        if mode == "overwrite":
            self.past.clear()
        if mode not in CURSOR_MODES:
            source = self.bag(self.db.rows("SELECT * FROM t"))
            assert self.bag(judge.live_rows(judge.history(self.target), self.key)) == source
            assert result.rows == source.total()
            if result.timestamp:
                self.past[result.timestamp] = source

    def change(self):
        self.change_rows()
        if self.random.random() < 0.2:
            self.change_schema()
        if self.random.random() < 0.1:
            self.lose_index()

    def step(self):
        self.change()
        modes = EXACT_MODES + (CURSOR_MODES if self.key else CURSOR_MODES[:1])
        self.load("overwrite" if self.random.random() < 0.02 else self.random.choice(modes))

    def tell(self, steps):
        for _ in range(steps):
            self.step()
        self.end_transaction()
        self.load("history")
        assert lakefeed.verify(self.db.url, "t", self.target).ok
        self.assert_past_is_readable()

    def assert_past_is_readable(self):
        history = self.db.content(judge.history(self.target))
        if self.key:
            assert_nothing_repeats(history, self.key)
        table = lakefeed.Table(self.target)
        periods = table.validity().to_arrow().to_pylist()
        for moment, source in self.past.items():
            assert self.bag(judge.live_rows(history, self.key, moment)) == source
            assert self.bag(table.as_of(moment).to_arrow().to_pylist()) == source
            valid = [
                row | {"__valid_from": None, "__valid_to": None}
                for row in periods
                if row["__valid_from"] <= moment
                and (not row["__valid_to"] or moment < row["__valid_to"])
            ]
            assert self.bag(valid) == source


def assert_nothing_repeats(history, key):
    latest = {}
    for row in history:
        identity = tuple(row[name] for name in key)
        content = None if row["__is_deleted"] else judge.bag([row | dict.fromkeys(judge.SYSTEM)])
        before, written = latest.get(identity, (None, None))
        assert written != row["__timestamp"]
        assert row["__is_full_load"] or content != before
        latest[identity] = content, row["__timestamp"]
