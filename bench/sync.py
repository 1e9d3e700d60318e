"""Measures `lakefeed sync`, and prints the figures as Markdown.

`copy` takes turns with a psql pipe and SyncDB between two PostgreSQL databases. `unchanged` runs a
job of many small tables again, on Azurite behind a delay. Exits 1 if a result was wrong; a missed
target is only reported.
"""

import argparse
import json
import os
import shlex
import signal
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import cluster
import report
from checks import expect
from environments import Peer
from latency import Distance
from measure import Run, measure, summarise
from setting import OURS, scratch

from support.databases import Postgres
from support.feed import COMMAND
from support.postgres import bin_folder
from support.stores import Azurite, flags, isolate_from_clouds

SYNCDB = Peer(
    "SyncDB", "with_syncdb", ("qubdi-syncdb>=1,<3", "psycopg2-binary"), variants=("5000", "50000")
)
PIPE = "psql pipe"
DIGEST = "SELECT count(*), sum(hashtextextended(o::text, 0)::numeric) FROM orders o"
COLUMNS = """
    SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', '
                      ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0"""
ADD_KEY = "ALTER TABLE orders ADD PRIMARY KEY (order_id)"
ROUND_TRIP_SECONDS = 0.030


def psql(database: Postgres, *statements: str) -> str:
    program = [str(bin_folder() / "psql"), "-qX1", "-vON_ERROR_STOP=1", database.url]
    return shlex.join([*program, *(f"--command={statement}" for statement in statements)])


def copiers(source: Postgres, target: Postgres, is_new: bool) -> dict[str, Callable[[], Run]]:
    """The pipe does the least that gives the same table: it freezes rows, and adds a key last."""
    create = f"CREATE TABLE orders ({source.value(COLUMNS)})"
    before, after = ([create], [ADD_KEY]) if is_new else (["TRUNCATE orders"], [])

    def pipe(form: str) -> Run:
        read = psql(source, f"COPY orders TO STDOUT (FORMAT {form})")
        write = psql(target, *before, f"COPY orders FROM STDIN (FORMAT {form}, FREEZE)", *after)
        return measure(["bash", "-o", "pipefail", "-c", f"{read} | {write}"])

    ours = [COMMAND, "sync", source.url, target.url, "--mode", "full_refresh", "--json", "--quiet"]
    return {
        OURS: lambda: measure(ours),
        f"{PIPE}, text": lambda: pipe("text"),
        f"{PIPE}, binary": lambda: pipe("binary"),
    }


def copy(source: Postgres, rows: int, rounds: int) -> None:
    SYNCDB.install()
    report.progress("building the table")
    script = Path(__file__).with_name("orders.sql")
    measure([bin_folder() / "psql", "-qX", f"-vrows={rows}", f"--file={script}", source.url])
    expected = source.rows(DIGEST)
    goals = []
    with closing(Postgres(source.server)) as target:
        for is_new, title in [(True, "a new table"), (False, "a table with its key")]:
            runs: dict[str, list[Run]] = defaultdict(list)
            contenders = list(copiers(source, target, is_new).items()) * rounds
            contenders += [
                (
                    f"SyncDB, batches of {size}",
                    lambda size=size: SYNCDB.load(url=source.url, target=target.url, variant=size),
                )
                for size in (SYNCDB.variants if is_new else ())
            ]
            for name, run in contenders:
                report.progress(f"{title}: {name}")
                target.run("DROP TABLE IF EXISTS orders")
                if not is_new:
                    target.run(f"CREATE TABLE orders ({source.value(COLUMNS)})", ADD_KEY)
                target.run("CHECKPOINT")
                runs[name].append(run())
                expect(name, target.rows(DIGEST), expected)
            report.heading(f"PostgreSQL to PostgreSQL, {rows:,} rows of `orders` into {title}")
            report.runs_table(runs)
            slowdown = max(report.ratio(runs, OURS, name) for name in runs if PIPE in name)
            goals.append(report.target(f"Times the faster pipe, {title}", slowdown, "at most", 1.3))
            if leads := [report.ratio(runs, name, OURS) for name in runs if "SyncDB" in name]:
                goals.append(report.target("Times as fast as SyncDB", min(leads), "at least", 5))
    print(f"Servers and clients share {len(os.sched_getaffinity(0))} cores. {SYNCDB.versions()}.\n")
    report.targets(goals)


def unchanged(source: Postgres, tables: int, rounds: int) -> None:
    source.run("CREATE SCHEMA many")
    for number in range(tables):
        source.run(
            f"CREATE TABLE many.t{number} (id int PRIMARY KEY, name text, at timestamptz)",
            f"INSERT INTO many.t{number} "
            "SELECT i, md5(i::text), now() FROM generate_series(1, 100) i",
        )
    with (
        scratch() as folder,
        Azurite(folder) as store,
        Distance(store.port, ROUND_TRIP_SECONDS) as far,
    ):
        job = [COMMAND, "sync", source.url, f"az://{store.new_bucket()}/lake", "--schema=many"]
        job += ["--json", "--quiet", *flags(store.options_at(far.endpoint))]

        def run(kind: str) -> Run:
            # As on a new machine: nothing is cached.
            with scratch() as cache:
                done = measure(job, {"LAKEFEED_CACHE_DIR": str(cache)})
            kinds = [table["load"]["kind"] for table in json.loads(done.output)["tables"]]
            expect("lakefeed's loads", kinds, [kind] * tables)
            return done

        report.progress("the first run")
        runs = {"First run": [run("full")]}
        far.requests = 0
        runs["Unchanged"] = [run("none") for _ in range(rounds)]
    report.heading(
        f"{tables} tables of 100 rows, on Azurite behind {ROUND_TRIP_SECONDS * 1e3:.0f} ms"
    )
    report.runs_table(runs)
    print(f"An unchanged run makes {far.requests / rounds / tables:.1f} requests a table.\n")
    trips = summarise(runs["Unchanged"]).seconds / ROUND_TRIP_SECONDS
    report.targets([report.target("Unchanged run, in round trips", trips, "under", 2 * tables)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["copy", "unchanged"])
    parser.add_argument("--rows", type=int, default=2_000_000, help="(%(default)s)")
    parser.add_argument("--tables", type=int, default=300, help="(%(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each (%(default)s)")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    isolate_from_clouds()
    with cluster.started(None, "bench") as source:
        if arguments.only != "unchanged":
            copy(source, arguments.rows, arguments.rounds)
        if arguments.only != "copy":
            unchanged(source, arguments.tables, arguments.rounds)


if __name__ == "__main__":
    main()
