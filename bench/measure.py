"""Times whole processes, and takes their peak memory."""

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

import psutil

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
    with suppress(psutil.NoSuchProcess):  # Any of them may end meanwhile.
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                total += child.memory_info().rss
    return total


def summarise(runs: Sequence[Run]) -> Run:
    """The median time and the highest peak."""
    return Run(statistics.median(run.seconds for run in runs), max(run.peak_mb for run in runs))
