"""Takes steps of streams under fault injection, each in a fork, which spares Python's start-up."""

import json
import os
import subprocess
import sys
import traceback


class ForkedSteps:
    def __init__(self, library):
        assert library.exists(), "run `make test`, which builds it"
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            env=os.environ | {"LD_PRELOAD": str(library)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def step(self, faults, **stream):
        """The exit status. `stream` is as `open_stream` takes it."""
        print(json.dumps([faults, stream], default=str), file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def close(self):
        self.process.communicate()


def open_stream(sql, catalogs, database=None, **options):
    from lakefeed.sql import Database, Stream

    return Stream(sql, catalogs | ({"db": Database(database)} if database else {}), **options)


def serve():
    import lakefeed.sql  # noqa: F401

    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        faults, arguments = json.loads(line)
        os.environ.update(faults)
        try:
            with open_stream(**arguments) as stream:
                stream.step()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)


if __name__ == "__main__":
    serve()
