"""Runs one command again and again from the same start, with a fault at each storage operation."""

import itertools
import os
import shutil
import signal

from support.feed import faults_under, finish, result_of, start

FEWEST_OPERATIONS = 5


def from_the_same_start(folder):
    """Counts from 1, and before each further number puts `folder` back as it was."""
    folder.mkdir(parents=True, exist_ok=True)
    saved = folder.with_name("saved")
    shutil.rmtree(saved, ignore_errors=True)
    shutil.copytree(folder, saved)
    for number in itertools.count(1):
        yield number
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)


def each_operation(feed, arguments, action, folder=None):
    """Yields the command once the fault has struck. `folder` holds all that it changes."""
    folder = folder or feed.target
    for number in from_the_same_start(folder):
        process = start(*arguments, "--json", env=faults_under(folder, action, at=number))
        event = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        if event.si_code == os.CLD_EXITED:
            result_of(finish(process))
            assert number > FEWEST_OPERATIONS
            return
        yield process


def each_kill(feed, arguments, folder=None):
    for process in each_operation(feed, arguments, "kill", folder):
        assert finish(process).returncode == -signal.SIGKILL
        yield


def each_pause(feed, arguments, meanwhile):
    """Calls `meanwhile` while the command stands still, and yields how that then ended."""
    for process in each_operation(feed, arguments, "stop"):
        try:
            meanwhile()
        finally:
            process.send_signal(signal.SIGCONT)
        yield finish(process)
