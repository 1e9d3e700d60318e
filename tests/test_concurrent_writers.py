"""Writers that race for one table."""

import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakefeed
from support import judge
from support.feed import faults_under, finish, result_of, start, wait_until_stopped

WORKER = """
import sys, lakefeed, pyarrow as pa
target, worker, vectors = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True"
patient = {"max_retries": 500, "retry_max_delay": 0.2}
for step in range(6):
    row = pa.table({"id": [100 * worker + step], "count": [0]})
    lakefeed.write(target, row, deletion_vectors=vectors, **patient)
    table = lakefeed.Table(target)
    counter = pa.table({"id": [-1], "count": [1]})
    add = {"set": {"count": "t.count + s.count"}}
    table.merge(counter, ["id"], when_matched=add, when_not_matched="insert", **patient)
    once = pa.table({"id": [-10 - step], "count": [0]})
    lakefeed.write(target, once, txn_app_id=f"step {step}", txn_version=1, **patient)
    if step % 2 == worker % 2:
        table.optimize(**patient)
"""


@pytest.mark.parametrize("vectors", [False, True])
def test_eight_processes_lose_and_repeat_nothing(target, vectors):
    commands = [[sys.executable, "-c", WORKER, target, str(n), str(vectors)] for n in range(8)]
    workers = [subprocess.Popen(command) for command in commands]
    assert [worker.wait(300) for worker in workers] == [0] * 8
    ids = [100 * worker + step for worker in range(8) for step in range(6)] + list(range(-15, -9))
    expected = [{"id": i, "count": 0} for i in ids] + [{"id": -1, "count": 48}]
    assert judge.bag(judge.query(target)) == judge.bag(expected)


def rows(*pairs):
    return pa.table({"part": [part for part, _ in pairs], "n": [n for _, n in pairs]})


def race(target, arguments, rival):
    """Lets `rival` commit just before the command does."""
    faults = faults_under(target, "stop", match=f"link {target}/_delta_log")
    process = start(*arguments, "--json", env=faults)
    wait_until_stopped(process)
    rival()
    process.send_signal(signal.SIGCONT)
    return finish(process)


@pytest.mark.parametrize(
    ("rival", "conflicts"),
    [
        (lambda table: lakefeed.write(table.info()["location"], rows(("b", 9))), False),
        (lambda table: table.delete("part = 'b'"), False),
        (lambda table: lakefeed.write(table.info()["location"], rows(("a", 9))), True),
        (lambda table: table.update({"n": "n + 1"}, "part = 'a'"), True),
        (lambda table: table.optimize(sort_by=["n"]), True),
        (lambda table: table.alter(add={"extra": "long"}), True),
    ],
)
def test_only_a_change_to_what_was_read_is_a_conflict(target, rival, conflicts):
    lakefeed.write(target, rows(("a", 1), ("b", 2)), partition_by=["part"])
    arguments = ["delete", target, "--where", "part = 'a'", "--max-retries", "0"]
    done = race(target, arguments, lambda: rival(lakefeed.Table(target)))
    assert done.returncode == (75 if conflicts else 0)
    assert bool(judge.query(target, "SELECT * FROM t WHERE part = 'a'")) == conflicts


def test_an_overwrite_also_replaces_what_landed_meanwhile(target, tmp_path):
    lakefeed.write(target, rows(("a", 1)))
    pq.write_table(rows(("new", 3)), tmp_path / "new.parquet")
    arguments = ["write", tmp_path / "new.parquet", target, "--mode", "overwrite"]
    result_of(race(target, arguments, lambda: lakefeed.write(target, rows(("b", 2)))))
    assert judge.query(target) == [{"part": "new", "n": 3}]


def test_an_append_obeys_a_constraint_that_landed_meanwhile(target, tmp_path):
    lakefeed.write(target, rows(("a", 1)))
    pq.write_table(rows(("new", -3)), tmp_path / "new.parquet")
    done = race(
        target,
        ["write", tmp_path / "new.parquet", target],
        lambda: lakefeed.Table(target).alter(add_constraints={"positive": "n > 0"}),
    )
    assert "positive" in result_of(done, 1)["error"]
    assert len(list(target.glob("*.parquet"))) == 1
