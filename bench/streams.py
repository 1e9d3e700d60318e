"""Times a stream's catching up with a 0.1% change, beside recomputing and overwriting.

Of two ways to recompute, the faster counts: `INSERT OVERWRITE` over the Delta tables, and DuckDB
over plain Parquet files with the same rows. Those files also give the expected result, which is
compared with what `deltalake` reads. A wrong result raises; a missed target is only reported.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import report
from checks import expect
from deltalake import DeltaTable, QueryBuilder
from setting import scratch

import lakefeed
from lakefeed.sql import Session, Stream
from support.feed import COMMAND
from support.judge import offline_duckdb

CUSTOMERS = 200_000
GOAL = 10
QUERIES = {
    "join": "SELECT o.*, c.name, c.region FROM orders o JOIN customers c USING (customer)",
    "day_totals": "SELECT day, status, count(*) AS orders, sum(amount) AS amount"
    " FROM orders GROUP BY day, status",
    "day_buyers": "SELECT day, status, count(DISTINCT customer) AS buyers, avg(amount) AS mean"
    " FROM orders GROUP BY day, status",
    # These keys are not recent: the change touches one group in twenty, all over the output.
    "customer_totals": "SELECT customer, count(*) AS orders, sum(amount) AS amount"
    " FROM orders GROUP BY customer",
    # The worst case: the groups that lose their maximum have rows in every file.
    "customer_latest": "SELECT customer, max(created) AS latest FROM orders GROUP BY customer",
}
ORDERS = f"""
    SELECT id, (hash(id) % {CUSTOMERS})::INTEGER AS customer,
      ['new', 'paid', 'shipped', 'returned'][1 + (hash(id, 1) % 4)::INTEGER] AS status,
      ((hash(id, 2) % 100000) / 100)::DECIMAL(12, 2) AS amount,
      make_timestamptz((1600000000 + id * 10) * 1000000) AS created,
      DATE '2020-09-13' + (id // 8640)::INTEGER AS day
    FROM range({{}}, {{}}) r(id)"""
PEOPLE = f"""
    SELECT n::INTEGER AS customer, 'customer ' || n AS name, 'region ' || n % 40 AS region
    FROM range({CUSTOMERS}) r(n)"""


class Shop:
    """The same rows as Delta tables, and for a DuckDB of its own."""

    def __init__(self, folder: Path, rows: int, vectors: bool) -> None:
        self.lake = folder / "lake"
        self.plain = offline_duckdb()
        self._end, self._tenth = rows, rows // 10_000
        settled = rows - 10 * self._tenth
        self.plain.execute(f"""
            SET enable_progress_bar = false;
            COPY ({ORDERS.format(0, settled)}) TO '{folder}/orders.parquet';
            COPY ({PEOPLE}) TO '{folder}/customers.parquet';
            CREATE TABLE recent AS {ORDERS.format(settled, rows)};
            CREATE VIEW orders AS FROM '{folder}/orders.parquet' UNION ALL FROM recent;
            CREATE VIEW customers AS FROM '{folder}/customers.parquet'""")
        for name in ["orders", "customers"]:
            lakefeed.write(self.lake / name, self.rows(f"FROM {name}"), deletion_vectors=vectors)

    def rows(self, query: str) -> Any:
        return self.plain.sql(query).to_arrow_reader(65_536)

    def change(self) -> None:
        """0.1% of the rows, among the newest: a tenth deleted, eight updated, and one added."""
        end, tenth = self._end, self._tenth
        gone = f"id >= {end - 9 * tenth} AND id < {end - 8 * tenth}"
        amended, added = f"id >= {end - 8 * tenth}", ORDERS.format(end, end + tenth)
        table = lakefeed.Table(self.lake / "orders")
        table.delete(gone)
        table.update({"amount": "amount + 1"}, amended)
        lakefeed.write(self.lake / "orders", self.rows(added))
        self.plain.execute(
            f"DELETE FROM recent WHERE {gone}; UPDATE recent SET amount = amount + 1"
            f" WHERE {amended}; INSERT INTO recent {added}"
        )
        self._end += tenth

    def check(self, name: str, query: str) -> None:
        digest = "SELECT count(*), sum(hash(t)) FROM ({}) t"
        found = QueryBuilder().register("t", DeltaTable(self.lake / name))
        self.plain.register("found", found.execute("SELECT * FROM t").read_all())
        wanted = self.plain.sql(query)
        alike = ", ".join(map("{}::{} AS {}".format, wanted.columns, wanted.types, wanted.columns))
        ours, theirs = (
            self.plain.execute(digest.format(sql)).fetchall()
            for sql in [f"SELECT {alike} FROM found", query]
        )
        self.plain.unregister("found")
        expect(f"the rows of {name}", ours, theirs)


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def compare(shop: Shop, name: str, rounds: int) -> dict[str, tuple[float, float]]:
    """The median seconds and CPU seconds of each way."""
    query, catalogs = QUERIES[name], {"lake": shop.lake}
    follow, overwrite = f"INSERT INTO {name} {query}", f"INSERT OVERWRITE {name}_again {query}"
    runs = defaultdict(list)

    def timed(way: str, work: Callable[..., Any], *arguments: object) -> Any:
        started, cpu = time.perf_counter(), cpu_seconds()
        result = work(*arguments)
        runs[way].append((time.perf_counter() - started, cpu_seconds() - cpu))
        return result

    def command(*arguments: str) -> Any:
        line = [COMMAND, *arguments, "--catalog", f"lake={shop.lake}", "--json"]
        return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)

    def from_parquet() -> None:
        lakefeed.write(shop.lake / f"{name}_again", shop.rows(query), "overwrite")

    with Stream(follow, catalogs) as stream, Session(catalogs) as session:
        stream.step()
        for _ in range(rounds):
            shop.change()
            step = timed("step", stream.step)
            expect("the step", (step.kind, step.committed), ("incremental", True))
            timed("overwrite", session.sql, overwrite)
            timed("parquet", from_parquet)
            shop.change()
            once = timed("once", command, "stream", follow, "--once")
            expect("the command", (once["kind"], once["committed"]), ("incremental", True))
            timed("command", command, "sql", overwrite)
    for table in [name, f"{name}_again"]:
        shop.check(table, query)
    return {way: tuple(map(statistics.median, zip(*own, strict=True))) for way, own in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=QUERIES, default=list(QUERIES))
    parser.add_argument("--no-vectors", action="store_true", help="changes rewrite input files")
    arguments = parser.parse_args()
    ways = {
        "step": "A running stream",
        "overwrite": "INSERT OVERWRITE",
        "parquet": "From Parquet",
        "once": "`stream --once`",
        "command": "`lakefeed sql`",
    }
    lines, targets = [], []
    with scratch() as folder:
        shop = Shop(folder, arguments.rows, not arguments.no_vectors)
        for name in arguments.only:
            report.progress(name)
            times = compare(shop, name, arguments.rounds)
            lines.append([name, *("{:.2f} ({:.2f})".format(*times[way]) for way in ways)])
            ratio = min(times["overwrite"][0], times["parquet"][0]) / times["step"][0]
            targets.append(report.target(f"{name}: times as fast", ratio, "at least", GOAL))
    report.heading(f"Catching up with 0.1% of {arguments.rows:,} rows, in seconds (of CPU)")
    report.table(["Query", *ways.values()], lines)
    report.targets(targets)


if __name__ == "__main__":
    main()
