"""Loads of a dozen changes: their cost should grow with neither the table nor its age."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import changes
import report
import shapes
from changes import Counts
from checks import Totals
from setting import OURS, Setting, scratch

EARLY = 10
AROUND = 5  # A load's cost is the median of itself and this many on either side.
MIN_ROWS = 2_000
LIMIT = 1.2


class Cost(NamedTuple):
    seconds: float
    written_bytes: float


def run(setting: Setting) -> None:
    late = setting.small_loads
    modest = min(max(setting.rows // 100, MIN_ROWS), setting.rows)
    large = min(20 * modest, setting.rows)
    old, young = series(setting, modest, late)
    _, young_large = series(setting, large, EARLY)
    early_cost, late_cost, large_cost = (
        average(median, costs[-(2 * AROUND + 1) :]) for costs in (young, old, young_large)
    )
    report.heading("Small loads: 10 rows updated, 1 added and 1 deleted")
    print(
        f"Medians of the {2 * AROUND + 1} loads around each. Bytes are those of the target's new "
        "and changed files, the log and the key index included.\n"
    )
    lines = [
        (f"Load {EARLY}", large, large_cost),
        (f"Load {EARLY}", modest, early_cost),
        (f"Load {late:,}", modest, late_cost),
        (f"Mean of all {len(old):,}, with checkpoints and compaction", modest, average(mean, old)),
    ]
    report.table(
        ["Work", "Table rows", "Seconds", "Bytes written"],
        [[work, f"{rows:,}", f"{cost[0]:.3f}", f"{cost[1]:,.0f}"] for work, rows, cost in lines],
    )
    by_size, by_age = f"{large:,} rows over {modest:,}", f"load {late:,} over load {EARLY}"
    ratios = {
        f"Bytes, {by_size}": large_cost.written_bytes / early_cost.written_bytes,
        f"Bytes, {by_age}": late_cost.written_bytes / early_cost.written_bytes,
        f"Time, {by_age}": late_cost.seconds / early_cost.seconds,
    }
    report.targets([report.target(what, ratio, "at most", LIMIT) for what, ratio in ratios.items()])


def series(setting: Setting, rows: int, late: int) -> tuple[list[Cost], list[Cost]]:
    """The costs of an old target up to its `late` load, and of a young one up to its early load.

    The young one joins near the end, so that the loads to compare take turns.
    """
    database = setting.database
    costs: dict[str, list[Cost]] = {}
    first_turns = {"young": late - EARLY + 1} | ({"old": 1} if late > EARLY else {})
    with shapes.changing_orders(database, setting.rows, rows) as table, scratch() as folder:
        report.progress(f"{late + AROUND:,} small loads of {rows:,} rows")
        for turn in range(1, late + AROUND + 1):
            for name, first_turn in first_turns.items():
                if turn == first_turn:
                    setting.load(table, folder / name, Counts(inserted=rows))
                    costs[name] = []
            counts = changes.few(database, table, turn)
            for name, own in costs.items():
                before = files(folder / name)
                seconds = setting.load(table, folder / name, counts).seconds
                own.append(Cost(seconds, sum(size for *_, size in files(folder / name) - before)))
        totals = Totals(database, table)
        for name in costs:
            totals.check_table(OURS, folder / name)
    return costs.get("old", costs["young"]), costs["young"]


def files(folder: Path | str) -> set[tuple[str, int, int]]:
    """The path, time of change and size of every file below `folder`."""
    found = set()
    for entry in os.scandir(folder):
        if entry.is_dir():
            found |= files(entry.path)
        else:
            found.add((entry.path, entry.stat().st_mtime_ns, entry.stat().st_size))
    return found


def average(how: Callable[[Sequence[float]], float], costs: Sequence[Cost]) -> Cost:
    return Cost(*map(how, zip(*costs, strict=True)))
