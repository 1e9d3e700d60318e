"""Tables that other programs wrote, from the folder in LAKEFEED_TEST_DATA."""

import os
import shutil
from pathlib import Path

import pytest

DATA = Path(os.environ.get("LAKEFEED_TEST_DATA", Path(__file__).parents[3] / "shared"))


def has(folder):
    return os.access(folder, os.R_OK | os.X_OK)


def need(folder):
    if not has(folder) and os.environ.get("CI") != "true":
        pytest.skip(f"there is no {folder}; set LAKEFEED_TEST_DATA")
    assert has(folder)


def writable_copy(folder, place):
    shutil.copytree(folder, place, copy_function=shutil.copyfile)
    for each in [place, *place.rglob("*/")]:
        each.chmod(0o755)
    return place
