"""The `lakefeed` command for a job that names Python functions, which the native one hands over."""

import os
import sys
from contextlib import redirect_stdout

from lakefeed import _engine
from lakefeed._sync_functions import Functions


def main(arguments: list[str]) -> int:
    # What a function prints must not get into the result.
    with redirect_stdout(sys.stderr):
        words = [os.fsencode(word) for word in ["lakefeed", *arguments]]
        return _engine.main(words, Functions(keeps_errors=False))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
