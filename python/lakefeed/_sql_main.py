"""Where the native `lakefeed sql` and `lakefeed stream` go on, with their flags in an open file."""

import json
import logging
import os
import signal
import sys

from lakefeed import _engine
from lakefeed._notices import logger
from lakefeed.errors import CheckError, DataError, Error, RetryableError, UsageError

_KINDS = {
    UsageError: ("usage", 2),
    DataError: ("data", 1),
    CheckError: ("check", 3),
    RetryableError: ("retryable", 75),
}


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"note: {_engine.printable(record.getMessage())}", file=sys.stderr)


def _stop(number: int, _: object) -> None:
    """The first signal asks for a clean stop, and a second one kills."""
    signal.signal(number, signal.SIG_DFL)
    raise KeyboardInterrupt


def _stop_quietly(*_: object) -> None:
    """Nobody reads the output any more. The default action would leave the spill folder behind."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    raise BrokenPipeError


def main(descriptor: int) -> int:
    with os.fdopen(descriptor, "rb") as file:
        request = json.load(file)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    if request["command"] == "sql":
        signal.signal(signal.SIGPIPE, _stop_quietly)
    logger.addHandler(_Notes())
    try:
        # Here, since without DuckDB it raises an error to report.
        from lakefeed.sql import commands

        run = commands.run_sql if request["command"] == "sql" else commands.run_stream
        run(request["flags"], request["json"])
        return 0
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Error as error:
        # An error of DuckDB's that came through the engine still quotes the rewritten SQL.
        message = str(error).removeprefix("IOError: ").partition(r"\n\nLINE ")[0]
        kind, status = _KINDS.get(type(error), ("failed", 1))
    except KeyboardInterrupt:
        message, kind, status = "interrupted", "cancelled", 130
    message = _engine.printable(message)
    print(f"lakefeed: {message}", file=sys.stderr)
    if request["json"]:
        print(json.dumps({"error": message, "error_kind": kind}))
    return status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
