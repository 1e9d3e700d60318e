"""Times whole processes, and reports them side by side."""

import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str = ""


def measure(command: Command, environment: Mapping[str, str] | None = None) -> Run:
    """Runs `command` to its end, with `environment` added to ours.

    The peak is the larger of the kernel's exact figure, which is that of the largest single
    process, and the sampled sum over the command and its descendants.
    """
    ended = threading.Event()
    # A child's peak includes its parent's size at the fork, so a small program must start it.
    with tempfile.NamedTemporaryFile("r") as report, ThreadPoolExecutor(1) as sampler:
        timed = ["/usr/bin/time", "--format=%M", f"--output={report.name}", *command]
        variables = {**os.environ, **(environment or {})}
        started = time.perf_counter()
        with subprocess.Popen(timed, env=variables, stdout=subprocess.PIPE, text=True) as process:
            sampled = sampler.submit(_highest_sum_bytes, process.pid, ended)
            try:
                output, _ = process.communicate()
            finally:
                ended.set()
        seconds = time.perf_counter() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command, output)
        return Run(seconds, max(int(report.read()) * 1024, sampled.result()) / 1e6, output)


def _highest_sum_bytes(pid: int, ended: threading.Event) -> int:
    highest = 0
    while not ended.wait(SAMPLE_SECONDS):
        highest = max(highest, _descendants_bytes(pid))
    return highest


def _descendants_bytes(pid: int) -> int:
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError):  # It ended meanwhile.
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in (thread / "children").read_text().split():
                pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
                total += pages * os.sysconf("SC_PAGE_SIZE") + _descendants_bytes(int(child))
    return total


def summarise(runs: Sequence[Run]) -> Run:
    """The median time and the highest peak."""
    return Run(statistics.median(run.seconds for run in runs), max(run.peak_mb for run in runs))


def spread(runs: Sequence[Run]) -> str:
    seconds = [run.seconds for run in runs]
    return f"{min(seconds):.2f} to {max(seconds):.2f}" if len(runs) > 1 else "one run"


def print_table(runs: Mapping[str, Sequence[Run]]) -> None:
    print("| Work | Seconds | Range | Peak MB |\n|---|---|---|---|")
    for name, own in runs.items():
        typical = summarise(own)
        print(f"| {name} | {typical.seconds:.2f} | {spread(own)} | {typical.peak_mb:.0f} |")
