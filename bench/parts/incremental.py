"""Later loads of `orders`, with few changes or none, beside a COPY of key and `xmin`."""

import os
from collections import defaultdict
from pathlib import Path

import changes
import report
import shapes
import yardstick
from changes import Counts
from checks import Totals, expect, version
from environments import ODBC2DELTALAKE as PEER
from measure import Run
from setting import OURS, Setting, method, scratch

COPY = "COPY of key and xmin alone"
Runs = dict[str, list[Run]]


def run(setting: Setting) -> None:
    database = setting.database
    changed: Runs = defaultdict(list)
    unchanged: Runs = defaultdict(list)
    with shapes.changing_orders(database, setting.rows) as table, scratch() as folder:
        ours, theirs = folder / "ours", folder / "theirs"
        report.progress("first loads, to continue from")
        setting.load(table, ours, Counts(inserted=table.rows))
        if PEER in setting.peers:
            setting.load_by(PEER, table, theirs)
        os.sync()
        for turn in range(setting.rounds):
            report.progress(f"incremental loads, round {turn + 1}")
            counts = changes.spread_evenly(database, table)
            totals = Totals(database, table)
            take_turn(setting, table, folder, totals.rows, counts, changed)
            before = version(ours)
            take_turn(setting, table, folder, totals.rows, Counts(), unchanged)
            expect("the version after a load of no changes", version(ours), before)
            totals.check_table(OURS, ours)
            if PEER in setting.peers:
                totals.check_table(PEER.name, theirs / PEER.table_folder)
    title = f"{counts.updated:,} rows updated and {counts.deleted:,} deleted"
    show(f"{title}, spread evenly over {table.rows:,}", changed, limit=1.3, lead=6)
    show("Nothing changed, and no new version", unchanged, limit=1.15)
    setting.charted[f"Next load, with {title}"] = changed


def take_turn(
    setting: Setting, table: shapes.Table, folder: Path, rows: int, counts: Counts, runs: Runs
) -> None:
    runs[COPY].append(yardstick.copy_keys(setting.database.url, table, rows).run)
    runs[OURS].append(setting.load(table, folder / "ours", counts))
    if PEER in setting.peers:
        runs[PEER.name].append(setting.load_by(PEER, table, folder / "theirs"))


def show(title: str, runs: Runs, limit: float, lead: float | None = None) -> None:
    report.heading(title)
    methods = ", ".join(dict.fromkeys(map(method, runs[OURS])))
    report.timings(runs, COPY, {"Method": {OURS: methods}})
    rows = [report.target("Time over the COPY's", report.ratio(runs, OURS, COPY), "at most", limit)]
    if lead and PEER.name in runs:
        times = report.ratio(runs, PEER.name, OURS)
        rows.append(report.target(f"Times as fast as {PEER.name}", times, "at least", lead))
    report.targets(rows)
