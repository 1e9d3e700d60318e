"""One source table and its target, driven through the real command."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support import judge

COMMAND = Path(sys.executable).with_name("lakefeed")
FAULT_LIBRARY = Path(__file__).parents[2] / "build" / "tests" / "libfault_injection.so"


def start(*arguments, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | (env or {}), **(pipes | options))


def finish(process):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def run(*arguments, **options):
    return finish(start(*arguments, **options))


def result_of(done, status=0):
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def counts(result):
    return result["inserted"], result["updated"], result["deleted"]


def wait_until_stopped(process):
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])


def faults_under(root, action, at="", match="", log=""):
    """The variables for fault_injection.cc, which says what they mean."""
    assert FAULT_LIBRARY.exists(), "run `make test`, which builds it"
    return {
        "LD_PRELOAD": str(FAULT_LIBRARY),
        "FAULT_ROOT": str(root),
        "FAULT_ACTION": action,
        "FAULT_AT": str(at),
        "FAULT_MATCH": match,
        "FAULT_LOG": str(log),
    }


class Feed:
    def __init__(self, database, target, table="t", url=None):
        self.db = database
        self.target = target
        self.table = table
        self.url = url or database.url

    def start(self, *flags, command="load", **options):
        subject = [] if "--query" in flags else [self.table]
        return start(command, self.url, *subject, self.target, "--json", *flags, **options)

    def load(self, *flags, **options):
        return result_of(finish(self.start(*flags, **options)))

    def verify(self, *flags, status=0):
        return result_of(finish(self.start(*flags, command="verify")), status)

    def refused(self, status, *flags, **options):
        """The message of a load that must fail with `status` and change nothing."""
        before = judge.table_files(self.target)
        done = finish(self.start(*flags, **options))
        message = result_of(done, status)["error"]
        assert f"lakefeed: {message}\n" in done.stderr
        assert judge.table_files(self.target) == before
        return message

    def faults(self, action, **when):
        return faults_under(self.target, action, **when)

    def current(self):
        return sorted(judge.current(self.target), key=repr)

    def column(self, name, order="id"):
        return [row[name] for row in sorted(self.current(), key=lambda row: row[order])]

    def history(self):
        return judge.history(self.target)

    def assert_exact(self, *flags, expected=None):
        """The current rows are the source's, and a further load appends nothing."""
        expected = self.db.content(self.db.rows(expected or f"SELECT * FROM {self.table}"))
        assert judge.bag(self.db.content(self.current())) == judge.bag(expected)
        self.assert_settled(*flags)

    def assert_settled(self, *flags):
        before = judge.table_files(self.target)
        assert self.load(*flags)["kind"] == "none"
        assert judge.table_files(self.target) == before
