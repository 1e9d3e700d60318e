"""A random history that is loaded twice: on one machine, and spread over a cluster."""

import shutil

import lakefeed
from support import judge
from support.story import Story

OUTCOME = ["kind", "inserted", "updated", "deleted", "rows", "misfits", "schema_changes"]


def loads_of(target):
    """The rows of each load in turn, less their time."""
    loads = {}
    for row in judge.history(target):
        loads.setdefault(row.pop("__timestamp"), []).append(row)
    return [judge.bag(rows) for rows in loads.values()]


def assert_no_litter(target):
    """Every data file was committed at some time."""
    adds = [add for commit in judge.commits(target) for add in judge.actions(commit, "add")]
    names = {path.name for path in target.iterdir() if path.is_file() and path.suffix != ".bin"}
    assert {name for name in names if not name.endswith(".crc")} <= {add["path"] for add in adds}


def assert_exact(db, target):
    source = db.content(db.rows("SELECT * FROM t"))
    assert judge.bag(db.content(judge.current(target))) == judge.bag(source)
    assert_no_litter(target)


class Twins(Story):
    """`spread` is called like `lakefeed.load`. It fills `target`, and one machine fills `twin`."""

    def __init__(self, database, target, seed, spread, moves=0.15):
        super().__init__(database, target, seed)
        self.spread, self.twin, self.moves = spread, target.with_name("twin"), moves

    def lose_index(self):
        super().lose_index()
        shutil.rmtree(self.twin / "_lakefeed", ignore_errors=True)

    def perform(self, workers, **options):
        expected = lakefeed.load(self.db.url, "t", self.twin, workers=workers, **options)
        if self.random.random() < self.moves:
            result = super().perform(**options)
        else:
            slices = self.random.choice([1, 2, 3, 5])
            column = self.random.choice([None, None, "tick"])
            result = self.spread(
                self.db.url, "t", self.target, slices=slices, partition_column=column, **options
            )
        assert not [notice for notice in result.notices if "not saved" in notice]
        assert_no_litter(self.target)
        assert judge.types(self.target) == judge.types(self.twin)
        if options["mode"] != "mirror":
            assert [getattr(result, name) for name in OUTCOME] == [
                getattr(expected, name) for name in OUTCOME
            ]
            assert loads_of(self.target) == loads_of(self.twin)
        return result

    def tell_of_mirror(self, steps):
        for _ in range(steps):
            self.change()
            result = self.perform(1, mode="mirror", accept_changes=not self.key)
            source = self.bag(self.db.rows("SELECT * FROM t"))
            assert self.bag(judge.query(self.target)) == source
            assert self.bag(judge.query(self.twin)) == source
            assert result.rows == source.total()
