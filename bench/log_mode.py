"""Measures `--detect log`, and prints the figures as Markdown.

Catching up on 5,500 changes is set beside a COPY of the keys, and repeated on ten times the rows.
Draining many changes is set beside `pg_recvlogical`, which reads a copy of the same slot with the
same options and discards what it gets. Each table is checked against the source at the end.
"""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import cluster
import report
import shapes
import yardstick
from changes import Counts, affected
from checks import Totals, expect
from measure import Run, measure
from setting import Setting, method, scratch
from shapes import ORDER_VALUES, Table

from support.feed import COMMAND
from support.postgres import bin_folder

SETTINGS = {"wal_level": "logical", "max_wal_senders": "10", "full_page_writes": "on"}
SLOT, TWIN = "bench", "bench_twin"
LOG = ("--detect", "log", "--slot", SLOT)
AMEND = "SET amount = amount + 1, status = 'amended'"

COPY = "COPY of key and `xmin`"
CATCH_UP = "lakefeed, 5,500 changes"
TENFOLD = "lakefeed, 5,500 changes in ten times the rows"
DRAIN = "lakefeed, draining"
RECVLOGICAL = "`pg_recvlogical`, draining to `/dev/null`"


@contextmanager
def followed(setting: Setting, table: Table) -> Iterator[Path]:
    """A target that has had its first load."""
    report.progress(f"loading {table.name}")
    drop = ("drop-slot", setting.database.url, "--slot")
    with scratch() as folder:
        try:
            rows = setting.database.value(f"SELECT count(*) FROM {table.name}")
            setting.load(table, folder / "t", Counts(inserted=rows), *LOG)
            os.sync()
            yield folder / "t"
            Totals(setting.database, table).check_table("lakefeed", folder / "t")
        finally:
            # A kept cluster would not start with a slot, under the other benchmarks' settings.
            for slot in SLOT, TWIN:
                setting.lakefeed(*drop, slot)


def timed_load(setting: Setting, table: Table, target: Path, counts: Counts) -> Run:
    run = setting.load(table, target, counts, *LOG)
    expect("lakefeed's method", method(run), "log")
    return run


def catch_up(setting: Setting, table: Table, target: Path, turn: int) -> Run:
    """After 5,000 updates and 500 deletes, spread evenly."""

    def some(count: int, offset: int) -> str:
        step = table.rows // count
        series = f"generate_series({offset}, {table.rows}, {step})::bigint"
        return f"order_id = ANY (ARRAY(SELECT {series} LIMIT {count}))"

    counts = Counts(
        updated=affected(setting.database, f"UPDATE {table.name} {AMEND} WHERE {some(5_000, 1)}"),
        deleted=affected(setting.database, f"DELETE FROM {table.name} WHERE {some(500, turn + 2)}"),
    )
    expect("changes made", sum(counts), 5_500)
    return timed_load(setting, table, target, counts)


def change_many(setting: Setting, table: Table, changes: int) -> Counts:
    """Transactions of 800 updates, 100 inserts and 100 deletes."""
    name, keys = table.name, f"SELECT order_id FROM {table.name} WHERE order_id > {{}} ORDER BY 1"
    newest = setting.database.value(f"SELECT max(order_id) FROM {name}")
    after = inserted = updated = deleted = 0
    for _ in range(changes // 1_000):
        last_updated, last = (
            setting.database.value(f"{keys.format(after)} OFFSET {skipped} LIMIT 1")
            for skipped in (799, 899)
        )
        amended = f"order_id > {after} AND order_id <= {last_updated}"
        gone = f"order_id > {last_updated} AND order_id <= {last}"
        with setting.database.main.transaction():
            updated += affected(setting.database, f"UPDATE {name} {AMEND} WHERE {amended}")
            inserted += affected(
                setting.database,
                f"INSERT INTO {name} SELECT order_id + {newest}, {ORDER_VALUES} FROM {name} "
                f"WHERE {gone}",
            )
            deleted += affected(setting.database, f"DELETE FROM {name} WHERE {gone}")
        after = last
    return Counts(inserted, updated, deleted)


def drain(setting: Setting, table: Table, target: Path, changes: int) -> tuple[Run, Run]:
    database = setting.database
    counts = change_many(setting, table, changes)
    expect("changes made", sum(counts), changes)
    database.run(f"SELECT pg_copy_logical_replication_slot('{SLOT}', '{TWIN}')")
    os.sync()
    options = ["proto_version=1", f"publication_names={SLOT}"]
    if int(database.value("SHOW server_version_num")) >= 140_000:
        options.append("binary=true")
    end = database.value("SELECT pg_current_wal_flush_lsn()::text")
    arguments = [f"--dbname={database.url}", f"--slot={TWIN}", f"--endpos={end}"]
    arguments += ["--start", "--no-loop", "--fsync-interval=0", "--file=/dev/null"]
    arguments += [f"--option={option}" for option in options]
    theirs = measure([bin_folder() / "pg_recvlogical", *arguments])
    setting.lakefeed("drop-slot", database.url, "--slot", TWIN)
    return timed_load(setting, table, target, counts), theirs


def run(setting: Setting, changes: int, tenfold: bool) -> dict[str, list[Run]]:
    database = setting.database
    runs: dict[str, list[Run]] = {name: [] for name in (COPY, CATCH_UP, RECVLOGICAL, DRAIN)}
    with shapes.changing_orders(database, setting.rows) as table, followed(setting, table) as to:
        for turn in range(setting.rounds):
            runs[CATCH_UP].append(catch_up(setting, table, to, turn))
            rows = database.value(f"SELECT count(*) FROM {table.name}")
            runs[COPY].append(yardstick.copy_keys(database.url, table, rows).run)
        for _ in range(setting.slow_rounds):
            ours, theirs = drain(setting, table, to, changes)
            runs[DRAIN].append(ours)
            runs[RECVLOGICAL].append(theirs)
    if tenfold:
        table = shapes.tenfold(database, setting.rows)
        database.run(f"COMMENT ON TABLE {table.name} IS NULL")  # A kept one is then built again.
        with followed(setting, table) as to:
            runs[TENFOLD] = [catch_up(setting, table, to, turn) for turn in range(setting.rounds)]
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=5_000_000, help="of `orders`, in steps of 100,000")
    add("--rounds", type=int, default=7, choices=range(1, 16), metavar="N", help="of catching up")
    add("--drains", type=int, default=3, help="each of a fifth as many changes as there are rows")
    add("--no-tenfold", action="store_true", help="leave out the table of ten times the rows")
    add("--keep", type=Path, metavar="FOLDER", help="keep the cluster there, for later runs")
    add("--lakefeed", type=Path, default=COMMAND, metavar="FILE", help="the command to measure")
    arguments = parser.parse_args()
    rows, changes = arguments.rows, arguments.rows // 5
    if rows <= 0 or rows % 100_000 or arguments.drains < 1:
        parser.error("--rows must be a multiple of 100,000, and --drains at least 1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped.
    with cluster.started(arguments.keep, f"rows_{rows}", **SETTINGS) as database:
        setting = Setting(
            database=database,
            command=arguments.lakefeed.resolve(),
            peers=(),
            shapes=(),
            rows=rows,
            rounds=arguments.rounds,
            slow_rounds=arguments.drains,
            small_loads=0,
            link_mbit=0,
        )
        version = database.value("SHOW server_version").split()[0]
        runs = run(setting, changes, tenfold=not arguments.no_tenfold)
    print(
        f"# Log mode\n\nPostgreSQL {version} on loopback; server and client share "
        f"{len(os.sched_getaffinity(0))} cores. `orders` has {rows:,} rows, and a drain "
        f"{changes:,} changes. Times are medians of whole processes.\n"
    )
    report.runs_table(runs)
    goals = [
        ("Catching up, against the COPY", CATCH_UP, COPY, 0.3),
        ("Catching up on ten times the rows, against the same on `orders`", TENFOLD, CATCH_UP, 1.3),
        ("Draining, against `pg_recvlogical`", DRAIN, RECVLOGICAL, 1.5),
    ]
    report.targets(
        [
            report.target(what, report.ratio(runs, name, other), "at most", limit)
            for what, name, other, limit in goals
            if name in runs
        ]
    )


if __name__ == "__main__":
    main()
