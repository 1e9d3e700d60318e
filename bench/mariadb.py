"""Measures a first load from MariaDB beside ConnectorX, and prints the figures as Markdown.

Starts Debian's server, takes turns between the contenders, and checks each result against the
source. Exits 1 if a result was wrong; a missed target is only reported.
"""

import argparse
import json
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import report
from checks import data_files, expect, size_mb
from environments import PEERS
from measure import Run, measure, summarise
from setting import OURS, scratch

from support.feed import COMMAND
from support.judge import offline_duckdb
from support.mysql import Mysql, MysqlServer

(PEER,) = (peer for peer in PEERS if peer.script == "with_connectorx")
SHARING = f"{OURS}, `lock_tables`"
VARIANTS = [
    "one connection",
    "two connections",
    "two connections, in memory",
    "two connections, uncompressed",
]
# Aggregates that both engines spell alike, or MariaDB's and DuckDB's.
AGGREGATES = [
    "count(*)",
    *(f"sum({name})" for name in ["order_id", "customer_id", "quantity"]),
    ("sum(amount)", "sum(amount::decimal(12, 2))"),
    ("sum(cast(floor(weight_kg * 1e9) AS signed))", "sum(floor(weight_kg * 1e9)::bigint)"),
    ("sum(is_gift)", "sum(is_gift::int)"),
    ("sum(datediff(order_date, '2000-01-01'))", "sum(order_date::date - date '2000-01-01')"),
    ("sum(timestampdiff(MICROSECOND, '1970-01-01', created_at))", "sum(epoch_us(created_at))"),
    *(
        f"{function}({name}{')' if '(' in function else ''})"
        for name in ["status", "tracking_id", "email", "note"]
        for function in ["count", "sum(length", "min", "max"]
    ),
]


def aggregates(engine: int) -> str:
    return ", ".join(entry if isinstance(entry, str) else entry[engine] for entry in AGGREGATES)


def check(who: str, target: Path, expected: tuple[object, ...]) -> None:
    with offline_duckdb() as engine:
        engine.execute("SET enable_progress_bar = false")
        files = engine.read_parquet([str(file) for file in data_files(target)])
        expect(who, files.aggregate(aggregates(1)).fetchall()[0], expected)


def contenders(url: str, rows: int) -> dict[str, Callable[[Path], Run]]:
    def ours(options: str) -> Callable[[Path], Run]:
        def load(target: Path) -> Run:
            run = measure([COMMAND, "load", url + options, "orders", target, "--json"])
            expect("lakefeed's count", json.loads(run.output)["inserted"], rows)
            return run

        return load

    def theirs(variant: str) -> Callable[[Path], Run]:
        halves = [f" WHERE order_id {sign} {rows // 2}" for sign in ["<=", ">"]]
        parts = halves if "two connections" in variant else [""]
        queries = [f"SELECT * FROM orders{part}" for part in parts]
        return lambda target: PEER.load(
            url=url, halves=queries, target=str(target), variant=variant
        )

    return {
        OURS: ours(""),
        SHARING: ours("?lock_tables=true"),
        **{f"{PEER.name}, {variant}": theirs(variant) for variant in VARIANTS},
    }


def take_turns(database: Mysql, rows: int, rounds: int) -> tuple[report.Timings, dict[str, float]]:
    """Every run, and the megabytes of each contender's data files."""
    expected = database.main.execute(f"SELECT {aggregates(0)} FROM orders").fetchone()
    runs: dict[str, list[Run]] = defaultdict(list)
    sizes = {}
    for turn in range(rounds):
        report.progress(f"round {turn + 1}")
        for name, load in contenders(database.url, rows).items():
            with scratch() as folder:
                runs[name].append(load(folder / "target"))
                check(name, folder / "target", expected)
                sizes[name] = size_mb(folder / "target")
    return runs, sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="(%(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each (%(default)s)")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped.
    PEER.install()
    flags = ["--innodb-buffer-pool-size=2G", "--innodb-log-file-size=2G"]
    with MysqlServer(*flags) as server, closing(Mysql(server.create().start())) as database:
        report.progress("building the table")
        script = Path(__file__).with_name("orders_mariadb.sql").read_text()
        database.run(script.format(rows=arguments.rows), "ANALYZE TABLE orders")
        version = database.value("SELECT version()").split("-")[0]
        runs, sizes = take_turns(database, arguments.rows, arguments.rounds)
    report.heading(f"Full load of `orders` from MariaDB {version}: {arguments.rows:,} rows")
    print(f"Server and client share {len(os.sched_getaffinity(0))} cores. {PEER.versions()}.\n")
    lines = []
    for name, own in runs.items():
        typical = summarise(own)
        figures = [f"{typical.seconds:.2f}", report.spread(own), f"{typical.peak_mb:.0f}"]
        lines.append([name, *figures, f"{sizes[name]:.0f}"])
    report.table(["Work", "Seconds", "Range", "Peak MB", "Data files, MB"], lines)
    lead = min(report.ratio(runs, name, OURS) for name in runs if name.startswith(PEER.name))
    report.targets([report.target("Times as fast as the peer at its best", lead, "over", 1)])


if __name__ == "__main__":
    main()
