"""A first load of each shape by every contender, beside a COPY on two connections."""

from collections import defaultdict
from typing import NamedTuple

import report
import shapes
import yardstick
from changes import Counts
from checks import Totals, size_mb
from environments import ODBC2DELTALAKE, Peer
from measure import Run, summarise
from setting import OURS, Setting, scratch

COPY = "COPY alone, two connections"


class Loaded(NamedTuple):
    run: Run
    size_mb: float
    variant: str = ""


def run(setting: Setting) -> None:
    for name in setting.shapes:
        table = shapes.SHAPES[name](setting.database, setting.rows)
        runs, last = take_turns(setting, table)
        source_mb = setting.database.value(f"SELECT pg_table_size('{table.name}')") / 1e6
        report.heading(f"Full load of `{name}`: {table.rows:,} rows, {source_mb:,.0f} MB")
        extra = {"Data files, MB": {who: f"{own.size_mb:.1f}" for who, own in last.items()}}
        if setting.peers:
            extra["Fastest variant"] = {who: own.variant for who, own in last.items()}
        report.timings(runs, COPY, extra)
        report.targets(targets(setting, name, runs, last))
        if name == "orders":
            setting.charted[f"First load of {table.rows:,} rows"] = runs


def take_turns(setting: Setting, table: shapes.Table) -> tuple[report.Timings, dict[str, Loaded]]:
    """Every run, and each contender's last load."""
    database = setting.database
    totals = Totals(database, table)
    runs: dict[str, list[Run]] = defaultdict(list)
    last: dict[str, Loaded] = {}
    for turn in range(setting.rounds):
        report.progress(f"full load of {table.name}, round {turn + 1}")
        copied = yardstick.copy(database.url, shapes.halves(database, table), totals.rows)
        runs[COPY].append(copied.run)
        last[OURS] = load(setting, table, totals)
        runs[OURS].append(last[OURS].run)
        for peer in setting.peers:
            if peer.slow and turn >= setting.slow_rounds:
                continue
            variants = [last[peer.name].variant] if turn else peer.variants
            tried = [load_by(peer, variant, setting, table, totals) for variant in variants]
            last[peer.name] = min(tried, key=lambda loaded: loaded.run.seconds)
            runs[peer.name].append(last[peer.name].run)
    return runs, last


def load(setting: Setting, table: shapes.Table, totals: Totals) -> Loaded:
    with scratch() as folder:
        target = folder / "target"
        timed = setting.load(table, target, Counts(inserted=totals.rows))
        totals.check_table(OURS, target)
        return Loaded(timed, size_mb(target))


def load_by(
    peer: Peer, variant: str, setting: Setting, table: shapes.Table, totals: Totals
) -> Loaded:
    with scratch() as folder:
        target = folder / "target"
        timed = setting.load_by(peer, table, target, variant)
        totals.check_table(peer.name, target / peer.table_folder)
        return Loaded(timed, size_mb(target / peer.table_folder), variant)


def targets(
    setting: Setting, shape: str, runs: report.Timings, last: dict[str, Loaded]
) -> list[list[str]]:
    rows = []
    if shape == "orders":
        times = report.ratio(runs, OURS, COPY)
        rows.append(report.target("Time over the COPY's", times, "at most", 1.8))
    if setting.peers:
        best = min((peer.name for peer in setting.peers), key=lambda n: summarise(runs[n]).seconds)
        lead = report.ratio(runs, best, OURS)
        rows.append(report.target(f"Times as fast as the best peer, {best}", lead, "over", 1))
    if ODBC2DELTALAKE in setting.peers:
        size = last[OURS].size_mb / last[ODBC2DELTALAKE.name].size_mb
        rows.append(report.target("Data files over odbc2deltalake's", size, "at most", 1.1))
    return rows
