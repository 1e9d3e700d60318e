"""Over random histories, `prune` and `migrate` change no answer that they should keep."""

import os
from contextlib import suppress

import pytest

import lakefeed
from support import judge
from support.faults import each_kill, each_pause
from support.feed import Feed
from support.story import Story

FIRST, LAST = map(int, os.environ.get("LAKEFEED_TEST_SEEDS", "1-3").split("-"))
SEEDS = range(FIRST, LAST + 1)


class CaredFor(Story):
    """The source keeps its columns' names, so rows are compared under those."""

    def __init__(self, database, target, seed):
        super().__init__(database, target, seed)
        self.feed = Feed(database, target)
        self.pruned = []

    def bag(self, rows):
        return judge.bag({name.rstrip("_"): value for name, value in row.items()} for row in rows)

    def load(self, mode="history"):
        self.end_transaction()
        result = self.perform(mode=mode, accept_changes=True)
        self.source = self.bag(self.db.rows("SELECT * FROM t"))
        if result.timestamp:
            self.past[result.timestamp] = self.source
        return result

    def live(self, steps):
        for _ in range(steps):
            self.change()
            self.load(self.random.choice(["history"] * 5 + ["force_full"]))

    def stored(self, name):
        return next(column for column in judge.types(self.target) if column.rstrip("_") == name)

    def pruning(self):
        horizon = self.random.choice([*self.past][len(self.past) // 3 :])
        self.pruned += [moment for moment in self.past if moment < horizon]
        self.past = {moment: rows for moment, rows in self.past.items() if moment >= horizon}
        return ["prune", self.target, "--before", horizon.isoformat()], {"before": horizon}

    def migration(self):
        old = self.stored(self.random.choice(["k", "tick", *self.columns]))
        new = old + "_"
        change = {
            "rename": {old: new},
            "types": {self.stored("tick"): self.random.choice(["long", "decimal(20,1)", "double"])},
            "partition_by": self.random.choice(["load_month", "none"]),
        }
        if self.key and self.random.random() < 0.5:
            more = ["tick"] if len(judge.recorded_key(self.target)) == len(self.key) else []
            change["key"] = [self.stored(name) for name in [*self.key, *more]]
        flags = ["--rename", f"{old}={new}", "--partition-by", change["partition_by"]]
        flags += [f"--type={name}={kind}" for name, kind in change["types"].items()]
        flags += ["--key", ",".join(change["key"])] if "key" in change else []
        return ["migrate", self.target, *flags], change

    def assert_answers_stand(self, by_outside_reader=True):
        table = lakefeed.Table(self.target)
        assert self.bag(table.current().to_arrow().to_pylist()) == self.source
        if by_outside_reader:
            assert self.bag(judge.current(self.target)) == self.source
        for moment, rows in self.past.items():
            assert self.bag(table.as_of(moment).to_arrow().to_pylist()) == rows

    def assert_nothing_to_load(self):
        result = self.perform()
        assert (result.inserted, result.updated, result.deleted) == (0, 0, 0)


def plan(story, command):
    return story.pruning() if command == "prune" else story.migration()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_histories(db, target, seed):
    story = CaredFor(db, target, seed)
    story.live(3)
    for _ in range(8):
        story.live(2)
        command = story.random.choice(["prune", "migrate"])
        getattr(lakefeed, command)(target, **plan(story, command)[1])
        story.assert_answers_stand()
        story.assert_nothing_to_load()
    for moment in story.pruned:
        with pytest.raises(lakefeed.UsageError, match="was pruned"):
            lakefeed.Table(target).as_of(moment).to_arrow()
    assert lakefeed.verify(db.url, "t", target).ok


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("command", ["prune", "migrate"])
def test_killed_at_every_storage_operation(sqlite, target, command, seed):
    story = CaredFor(sqlite, target, seed)
    story.live(7)
    arguments, options = plan(story, command)
    for _ in each_kill(story.feed, [*arguments, "--workers", 1]):
        story.assert_answers_stand()
        getattr(lakefeed, command)(target, **options)
        story.assert_answers_stand(by_outside_reader=False)
        story.assert_nothing_to_load()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("command", ["prune", "migrate"])
@pytest.mark.parametrize("held_up", ["the load", "the other"])
def test_racing_a_load_at_every_storage_operation(sqlite, target, command, held_up, seed):
    story = CaredFor(sqlite, target, seed)
    story.live(7)
    arguments, options = plan(story, command)
    sqlite.run("UPDATE t SET tick = tick + 1000", "INSERT INTO t (k, tick) VALUES (99, 99)")
    story.source = story.bag(sqlite.rows("SELECT * FROM t"))

    def overtake():
        # Without its lease, only the commit keeps the two apart.
        with suppress(FileNotFoundError):
            (target / "_lakefeed" / "lease").unlink()
        if held_up == "the load":
            getattr(lakefeed, command)(target, **options)
        else:
            story.perform()

    slow = ["load", sqlite.url, "t", target] if held_up == "the load" else arguments
    for done in each_pause(story.feed, [*slow, "--workers", 1], overtake):
        assert done.returncode == 0, done.stderr
        story.assert_answers_stand()
        story.assert_nothing_to_load()
        assert not getattr(lakefeed, command)(target, **options).tables[0].committed
