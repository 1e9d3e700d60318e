"""Runs one command again and again from the same start, with a fault at each storage operation."""

import itertools
import os
import shutil
import signal

from support.feed import finish, result_of, start

FEWEST_OPERATIONS = 5


def each_operation(feed, arguments, action, folder=None):
    """Yields the command once the fault has struck. `folder` holds all that it changes."""
    folder = folder or feed.target
    saved = shutil.copytree(folder, folder.with_name("saved"))
    for number in itertools.count(1):
        env = feed.faults(action, at=number) | {"FAULT_ROOT": str(folder)}
        process = start(*arguments, "--json", env=env)
        event = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        if event.si_code == os.CLD_EXITED:
            result_of(finish(process))
            assert number > FEWEST_OPERATIONS
            return
        yield process
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)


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
