"""Times whole processes, and reports them side by side."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float


def measure(command: Command) -> Run:
    # A child's peak includes its parent's size at the fork, so a small program must start it.
    with tempfile.NamedTemporaryFile("r") as report:
        started = time.perf_counter()
        timed = ["/usr/bin/time", "--format=%M", f"--output={report.name}", *command]
        subprocess.run(timed, check=True, stdout=subprocess.DEVNULL)
        return Run(time.perf_counter() - started, int(report.read()) * 1024 / 1e6)


def summarise(runs: Sequence[Run]) -> Run:
    """The median time and the highest peak."""
    return Run(statistics.median(run.seconds for run in runs), max(run.peak_mb for run in runs))


def print_table(runs: Mapping[str, Sequence[Run]]) -> None:
    print("| Work | Seconds | Range | Peak MB |\n|---|---|---|---|")
    for name, own in runs.items():
        seconds = [run.seconds for run in own]
        typical = summarise(own)
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        print(f"| {name} | {typical.seconds:.2f} | {spread} | {typical.peak_mb:.0f} |")
