"""The seeds of the random tests."""

import os


def seeds(default):
    """`default` and LAKEFEED_TEST_SEEDS, which overrides it, are N or FIRST-LAST."""
    first, _, last = os.environ.get("LAKEFEED_TEST_SEEDS", default).partition("-")
    return range(int(first), int(last or first) + 1)
