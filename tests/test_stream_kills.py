"""A step that is killed at any storage operation lands whole or not at all, and exactly once."""

import signal
from contextlib import closing

import pytest

from support import judge, lakes
from support.databases import Sqlite
from support.faults import from_the_same_start
from support.feed import FAULT_LIBRARY, faults_under
from support.forked_steps import ForkedSteps, open_stream
from support.seeds import seeds

JOIN = "SELECT id, item, name FROM lake.orders LEFT JOIN lake.customers USING (customer)"
TOTALS = "SELECT coalesce(item, '-') AS item, count(*) AS n, max(id) FROM lake.orders GROUP BY 1"
RANKS = "SELECT id, rank() OVER (ORDER BY amount) AS place FROM lake.orders"


@pytest.fixture(scope="module")
def forks():
    with closing(ForkedSteps(FAULT_LIBRARY)) as started:
        yield started


@pytest.fixture(scope="module", params=seeds("2"), ids="seed {}".format)
def stages(request, tmp_path_factory):
    return lakes.story(tmp_path_factory.mktemp("story"), request.param, steps=2)


def killed_in_turn(forks, folder, stream):
    """Yields after a kill at each operation under `folder`, each time from the same start."""
    for number in from_the_same_start(folder):
        faults = faults_under(folder, "kill", at=number)
        # With one worker, every run has the same operations.
        status = forks.step(faults | {"TMPDIR": str(folder.parent)}, workers=1, **stream)
        if status == 0:
            return
        assert status == -signal.SIGKILL
        yield


def step(stream):
    with open_stream(**stream) as opened:
        return opened.step()


@pytest.mark.parametrize(
    ("query", "options", "killed_stages"),
    [
        (JOIN, {"change_feed": True}, [0, 2]),
        (TOTALS, {"deletion_vectors": False}, [2]),
        (RANKS, {}, [2]),
    ],
    ids=["join", "totals", "recomputed"],
)
def test_an_output_in_delta(query, options, killed_stages, forks, stages, tmp_path):
    out, before = tmp_path / "out", None
    out.mkdir()
    catalogs = {"lake": tmp_path / "lake", "out": out}
    stream = {"sql": f"INSERT INTO out.t {query}", "catalogs": catalogs, **options}
    for number, (folder, model) in enumerate(stages):
        lakes.point(tmp_path / "lake", folder)
        after, commits, landed = lakes.computed(model, query), len(judge.commits(out / "t")), set()
        for _ in killed_in_turn(forks, out, stream) if number in killed_stages else ():
            made = len(judge.commits(out / "t"))
            landed.add(made > commits)
            if made:
                assert lakes.stored(out / "t") == (after if made > commits else before)
            again = step(stream)
            assert again.committed == (made == commits)
            assert again.kind != "recompute" or number == 0 or query == RANKS
            assert lakes.stored(out / "t") == after
            assert len(judge.commits(out / "t")) == commits + 1
        if number in killed_stages and after != before:
            assert landed == {False, True}
        step(stream)
        assert lakes.stored(out / "t") == after
        before = after


def test_an_output_in_a_database(forks, stages, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    stream = {"sql": f"INSERT INTO db.t {TOTALS}", "catalogs": {"lake": tmp_path / "lake"}}
    stream |= {"database": f"sqlite:///{out}/out.db", "key": ["item"]}
    kills = 0
    for folder, model in stages:
        lakes.point(tmp_path / "lake", folder)
        for _ in killed_in_turn(forks, out, stream):
            kills += 1
            step(stream)
            with closing(Sqlite(out / "out.db")) as database:
                assert lakes.in_database(database) == lakes.computed(model, TOTALS)
    assert kills >= 2
