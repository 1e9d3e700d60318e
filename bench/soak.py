"""Loads a table a thousand times while it changes, through kills, lost connections and a full disk.

`optimize` and `vacuum` run beside the loads. Prints the figures as Markdown, and exits 1 unless the
table ends exact and clean, and a load costs what it did at the start.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import report
from measure import measure

import lakefeed
from support import judge
from support.databases import Postgres
from support.feed import COMMAND, Feed, finish, run
from support.postgres import Server
from support.story import assert_nothing_repeats
from support.tables import many_rows

ROWS = 20_000
MOST_OPERATIONS = 45
# A load that outlives a fault says so.
STRUCK = ["started over", "No space left"]
DAY_SECONDS = 86_400
# Later loads may cost this much more than early ones.
MOST_GROWTH = {"Peak MB": 1.25, "Processor ms": 1.5}


class Soak:
    def __init__(self, feed: Feed, seed: int) -> None:
        self.feed = feed
        self.random = random.Random(seed)
        self.ended = threading.Event()
        self.events: Counter[str] = Counter()
        self.costs: list[dict[str, float]] = []

    def write(self, seed: int) -> None:
        """Keeps the table near its size, with some updates that change nothing."""
        chance, connection = random.Random(seed), self.feed.db.connect()
        while not self.ended.wait(0.02):
            first, second, third, fourth = chance.sample(range(1, ROWS), 4)
            with connection.transaction():
                connection.execute(f"UPDATE t SET n = n + 1 WHERE id = {first}")
                connection.execute(f"UPDATE t SET n = n WHERE id = {second}")
                connection.execute(f"DELETE FROM t WHERE id = {third}")
                connection.execute(
                    f"INSERT INTO t VALUES ({fourth}, 'back', 0), ({third}, 'again', 1) "
                    "ON CONFLICT DO NOTHING"
                    if chance.random() < 0.9
                    else "SELECT 1"
                )
            self.events["source transactions"] += 1

    def maintain(self) -> None:
        while not self.ended.wait(3):
            for name, *flags in [["optimize"], ["vacuum", "--retain", "30s", "--force"]]:
                done = run(name, self.feed.target, *flags)
                assert done.returncode == 0, done.stderr
                self.events[name] += 1

    def plain_load(self) -> None:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        cost = measure([COMMAND, "load", self.feed.url, "t", self.feed.target])
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        self.costs.append(
            {"Peak MB": cost.peak_mb, "Processor ms": seconds * 1e3, "Wall ms": cost.seconds * 1e3}
        )

    def faulty_load(self, name: str, process: subprocess.Popen[str], statuses: set[int]) -> None:
        done = finish(process)
        assert done.returncode in {0, *statuses}, done.stderr
        self.events[name] += done.returncode != 0 or any(word in done.stderr for word in STRUCK)

    def fault_at_a_storage_operation(self, action: str) -> subprocess.Popen[str]:
        at = self.random.randint(1, MOST_OPERATIONS)
        return self.feed.start(env=self.feed.faults(action, at=at))

    def kill_in_storage(self) -> None:
        process = self.fault_at_a_storage_operation("kill")
        self.faulty_load("kills at a storage operation", process, {-9})

    def fill_the_disk(self) -> None:
        self.faulty_load("full disks", self.fault_at_a_storage_operation("full"), {1, 75})

    def kill_at_any_time(self) -> None:
        process = self.feed.start()
        time.sleep(self.random.random() * self.costs[-1]["Wall ms"] / 1e3)
        process.kill()
        self.faulty_load("kills at a random time", process, {-9})

    def drop_the_connection(self) -> None:
        process, database = self.feed.start(), self.feed.db
        while process.poll() is None and not (sessions := database.loader_sessions()):
            time.sleep(0.001)
        if process.poll() is None:
            time.sleep(self.random.random() * 0.02)
            database.run(f"SELECT pg_terminate_backend({sessions[0]})")
        self.faulty_load("dropped connections", process, {75})

    def run(self, loads: int) -> None:
        faults: list[Callable[[], None]] = [
            self.kill_in_storage,
            self.kill_at_any_time,
            self.fill_the_disk,
            self.drop_the_connection,
        ]
        self.plain_load()
        with ThreadPoolExecutor(2) as pool:
            others = [
                pool.submit(self.write, self.random.randrange(2**32)),
                pool.submit(self.maintain),
            ]
            try:
                for number in range(1, loads):
                    (
                        self.random.choice(faults)
                        if self.random.random() < 0.25
                        else self.plain_load
                    )()
                    if number % 100 == 0:
                        report.progress(f"{number} loads")
            finally:
                self.ended.set()
            for other in others:
                other.result()
        self.plain_load()


def unused_files(target: Path) -> int:
    """Kills can leave data files, which vacuum spares for a day. So the day is made to pass."""
    for path in target.glob("*.parquet"):
        os.utime(path, (time.time() - 2 * DAY_SECONDS,) * 2)
    table = lakefeed.Table(target)
    table.vacuum(retain="0s", force=True)
    return len(list(target.glob("*.parquet"))) - len(table.files())


def judge_the_end(soak: Soak, scratch: Path) -> bool:
    feed = soak.feed
    temporary = [*feed.target.rglob("*.tmp"), *feed.target.rglob("lease"), *scratch.iterdir()]
    history = feed.history()
    assert_nothing_repeats(history, ["id"])
    source = judge.bag(feed.db.rows("SELECT * FROM t"))
    assert judge.bag(judge.live_rows(history, ["id"])) == source
    assert feed.verify()["ok"]
    counts = soak.events | Counter({"rows of history, none repeated": len(history)})
    report.table(["Event", "Count"], [[name, str(count)] for name, count in counts.items()])

    tenth = len(soak.costs) // 10
    verdicts = [
        report.target("Temporary files", len(temporary), "at most", 0),
        report.target("Data files that vacuum leaves", unused_files(feed.target), "at most", 0),
    ]
    medians = []
    for name in soak.costs[0]:
        parts = soak.costs[:tenth], soak.costs[-tenth:]
        first, last = (statistics.median(cost[name] for cost in part) for part in parts)
        medians.append([name, f"{first:.0f}", f"{last:.0f}"])
        if name in MOST_GROWTH:
            verdicts.append(
                report.target(f"Growth of {name}", last / first, "at most", MOST_GROWTH[name], "x")
            )
    report.table(["Median of a load", "First tenth", "Last tenth"], medians)
    report.targets(verdicts)
    return all(verdict[-1] == "met" for verdict in verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loads", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    report.heading(f"{options.loads} loads, seed {options.seed}")
    with Server(autovacuum="on") as server, tempfile.TemporaryDirectory() as folder:
        database = Postgres(server.create().start())
        many_rows(database, ROWS)
        scratch = Path(folder, "scratch")
        scratch.mkdir()
        os.environ["TMPDIR"] = str(scratch)
        soak = Soak(Feed(database, Path(folder, "t")), options.seed)
        soak.run(options.loads)
        passed = judge_the_end(soak, scratch)
        database.close()
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
