"""Peak memory and time per row of each kind of work, on `orders` and on ten times its rows."""

import shutil

import changes
import report
import shapes
import yardstick
from changes import Counts
from checks import Totals, expect
from measure import Run
from setting import OURS, Setting, scratch

LIMIT_MB = 400
LIMIT_PER_ROW = 1.2
# They show how much of any growth is the server's.
COPIES = "COPY alone, two connections", "COPY of key and `xmin` alone"


def run(setting: Setting) -> None:
    with shapes.changing_orders(setting.database, setting.rows) as table:
        small_rows, small = work_on(setting, table)
    large_rows, large = work_on(setting, shapes.tenfold(setting.database, setting.rows))
    rows, targets = [], []
    for work in small:
        cells, per_row = [work], []
        for count, own in (small_rows, small[work]), (large_rows, large[work]):
            per_row.append(own.seconds / count)
            cells += [
                f"{own.seconds:.2f}",
                f"{per_row[-1] * 1e9:,.0f}",
                f"{own.peak_mb:.0f}" if own.peak_mb else "",
            ]
        rows.append(cells)
        if work in COPIES:
            continue
        peak, growth = max(small[work].peak_mb, large[work].peak_mb), per_row[1] / per_row[0]
        targets += [
            report.target(f"{work}: higher peak", peak, "under", LIMIT_MB, " MB"),
            report.target(f"{work}: growth of time per row", growth, "at most", LIMIT_PER_ROW),
        ]
    report.heading(f"Memory at {small_rows:,} and at {large_rows:,} rows, one run each")
    figures = ["Seconds", "ns per row", "Peak MB"]
    report.table(["Work", *figures, *(f"{name}, tenfold" for name in figures)], rows)
    report.targets(targets)


def work_on(setting: Setting, table: shapes.Table) -> tuple[int, dict[str, Run]]:
    database = setting.database
    # Counting a column, not the index, brings the table into the cache.
    rows = database.value(f"SELECT count(customer_id) FROM {table.name}")
    report.progress(f"loads, verify and read of {rows:,} rows")
    runs = {}
    with scratch() as folder:
        target, current = folder / "target", folder / "current.parquet"
        runs[COPIES[0]] = yardstick.copy(database.url, shapes.halves(database, table), rows).run
        runs[COPIES[1]] = yardstick.copy_keys(database.url, table, rows).run
        runs["Full load"] = setting.load(table, target, Counts(inserted=rows))
        counts = changes.spread_evenly(database, table)
        runs["Incremental load"] = setting.load(table, target, counts)
        shutil.rmtree(target / "_lakefeed")
        runs["Index rebuild"] = setting.load(table, target, Counts())
        expect("an index after its rebuild", any((target / "_lakefeed").glob("*")), True)
        runs["`verify`"] = setting.lakefeed("verify", database.url, table.name, target)
        runs["`read --current`"] = setting.lakefeed("read", target, "--current", "-o", current)
        # What was read depends on every step before it.
        Totals(database, table).check_files(OURS, [current])
    return rows, runs
