"""Markdown tables of figures, and of targets met or missed."""

import operator
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from measure import Run, summarise

Timings = Mapping[str, Sequence[Run]]
Bound = Literal["at most", "at least", "under", "over"]

HOLDS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt, "over": operator.gt}


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def heading(text: str) -> None:
    print(f"## {text}\n", flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    print(*lines, "", sep="\n", flush=True)


def spread(runs: Sequence[Run]) -> str:
    seconds = [run.seconds for run in runs]
    return f"{min(seconds):.2f} to {max(seconds):.2f}" if len(runs) > 1 else "one run"


def runs_table(runs: Timings) -> None:
    rows = []
    for name, own in runs.items():
        typical = summarise(own)
        rows.append([name, f"{typical.seconds:.2f}", spread(own), f"{typical.peak_mb:.0f}"])
    table(["Work", "Seconds", "Range", "Peak MB"], rows)


def timings(runs: Timings, yardstick: str, extra: Mapping[str, Mapping[str, str]]) -> None:
    """A line for each contender. `extra` has further columns, each by contender."""
    rows = []
    for name, own in runs.items():
        typical = summarise(own)
        figures = [f"{typical.seconds:.2f}", spread(own), f"{ratio(runs, name, yardstick):.2f}"]
        peak = "" if name == yardstick else f"{typical.peak_mb:.0f}"
        rows.append([name, *figures, peak, *(column.get(name, "") for column in extra.values())])
    table(["Work", "Seconds", "Range", "Times the COPY", "Peak MB", *extra], rows)


def ratio(runs: Timings, name: str, other: str) -> float:
    return summarise(runs[name]).seconds / summarise(runs[other]).seconds


def target(what: str, value: float, bound: Bound, limit: float, unit: str = "") -> list[str]:
    verdict = "met" if HOLDS[bound](value, limit) else "**missed**"
    shown = f"{value:.0f}" if value >= 100 else f"{value:.2f}"
    return [what, shown + unit, f"{bound} {limit:g}{unit}", verdict]


def targets(rows: Sequence[Sequence[str]]) -> None:
    if rows:
        table(["Figure", "Measured", "Target", "Result"], rows)
