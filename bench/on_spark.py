"""Measures loads on two Spark executors beside Spark's JDBC reader, and prints Markdown.

Both contenders take turns in one session, with the same slices, and each result is checked against
the source. Exits 1 if a result was wrong; a missed target is only reported.
"""

import argparse
import re
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import report
from measure import Run, summarise

import lakefeed.spark
from support import spark as sparks

OURS = "lakefeed"
JDBC = "org.postgresql:postgresql:42.7.15"
SLICES = 2
PEER_SETTINGS = {"Spark's JDBC reader": "", "The same, in binary": "?prepareThreshold=-1"}


def session(folder: Path) -> AbstractContextManager[Any]:
    settings = {
        "spark.executor.memory": "3g",
        "spark.cores.max": "2",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.databricks.delta.snapshotPartitions": "2",
    }
    return sparks.started(folder, "local-cluster[2,1,3072]", settings, [JDBC])


def ours(spark: Any, url: str, table: str, target: Path) -> None:
    lakefeed.spark.load(spark, url, table, target, slices=SLICES, partition_column="order_id")


def theirs(spark: Any, url: str, rows: int, suffix: str, target: Path) -> None:
    parts = urlsplit(url)
    login = {"user": parts.username, "password": parts.password, "fetchsize": "10000"}
    address = f"jdbc:postgresql://{parts.hostname}:{parts.port}{parts.path}{suffix}"
    login["driver"] = "org.postgresql.Driver"
    frame = spark.read.jdbc(address, "orders", "order_id", 1, rows, SLICES, properties=login)
    frame.write.format("delta").save(str(target))


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def drive_alone(url: str, table: str, folder: Path) -> list[float]:
    """In a new process: the peak MB of it and of the driver's JVM, over two loads."""
    with session(folder) as spark:
        for _ in range(2):
            ours(spark, url, table, folder / "target")
        pids = ["self", spark.sparkContext._gateway.proc.pid]
        texts = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
    return [int(re.findall(r"VmHWM:\s*(\d+)", text)[0]) * 1024 / 1e6 for text in texts]


def main() -> None:
    # Not in the processes whose memory is measured.
    import changes
    import cluster
    import shapes
    from checks import Totals, size_mb
    from setting import scratch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="(%(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each (%(default)s)")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    rows = arguments.rows
    runs: dict[str, list[Run]] = defaultdict(list)
    sizes, peaks = {}, {}
    with cluster.started(None, "bench") as database:
        url, orders = database.url, shapes.orders(database, rows)
        with shapes.changing_orders(database, rows, first=rows // 10) as tenth:
            for table in [tenth, orders]:
                with scratch() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    peaks[table.rows] = pool.submit(drive_alone, url, table.name, folder).result()
        totals = Totals(database, orders)
        with scratch() as home, session(home) as spark:
            contenders = {OURS: partial(ours, spark, url, "orders")}
            for name, suffix in PEER_SETTINGS.items():
                contenders[name] = partial(theirs, spark, url, rows, suffix)
            for turn in range(arguments.rounds + 1):
                report.progress(f"round {turn}" if turn else "warming the JVMs")
                for name, load in contenders.items():
                    with scratch() as folder:
                        seconds = seconds_of(partial(load, folder))
                        totals.check_table(name, folder)
                        sizes[name] = size_mb(folder)
                    runs[name] += [Run(seconds, 0)] if turn else []
            load = partial(lakefeed.spark.load, spark, url, "orders", home / "target")
            load()
            for _ in range(arguments.rounds):
                changes.spread_evenly(database, orders)
                runs[f"{OURS}, after 0.1% changed"].append(Run(seconds_of(load), 0))
                runs[f"{OURS}, unchanged"].append(Run(seconds_of(load), 0))
            Totals(database, orders).check_table(OURS, home / "target")
            index = sum(file.stat().st_size for file in (home / "target").rglob("*.keys")) / 1e6
    report.heading(f"`orders` on two executors: {rows:,} rows")
    lines = [
        [name, f"{summarise(own).seconds:.2f}", report.spread(own), f"{sizes.get(name, 0):.0f}"]
        for name, own in runs.items()
    ]
    report.table(["Work", "Seconds", "Range", "Data files, MB"], lines)
    print(f"The key index has {index:.0f} MB.\n")
    lines = [[f"{count:,}", *(f"{peak:.0f}" for peak in own)] for count, own in peaks.items()]
    report.table(["Rows", "The driver's Python, peak MB", "Its JVM"], lines)
    lead = min(report.ratio(runs, name, OURS) for name in PEER_SETTINGS)
    growth = sum(peaks[rows]) / sum(peaks[rows // 10])
    report.targets(
        [
            report.target("Times as fast as the peer at its best", lead, "at least", 2),
            report.target("Driver's memory at ten times the rows", growth, "at most", 1.1),
        ]
    )


if __name__ == "__main__":
    main()
