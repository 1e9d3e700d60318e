"""Python exits while a daemon thread is inside the engine."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

OPENING = """
import os, sys, threading, time, lakefeed

class SlowExit:  # Every thread that wakes now and then does so while Python is finalising.
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

sys.modules["slow_exit"] = SlowExit()
inside = threading.Event()

def follow(on_load):
    options = {"follow": True, "interval": "1h", "on_load": on_load}
    arguments = sys.argv[1], "items", sys.argv[2]
    threading.Thread(target=lakefeed.load, args=arguments, kwargs=options, daemon=True).start()
    inside.wait()

def stay(result):
    inside.set()
    while True:
        time.sleep(0.01)
"""

ENDINGS = {
    "in the engine": "follow(lambda result: inside.set())",
    "in a callback": "follow(stay)",
    "forked": """
follow(lambda result: inside.set())
if os.fork() == 0:
    sys.exit(0)
assert os.wait()[1] == 0
""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_python_ends_cleanly(tmp_path, ending):
    source = tmp_path / "shop.db"
    with closing(sqlite3.connect(source)) as database:
        database.execute("CREATE TABLE items AS SELECT 1 AS id")
    command = [sys.executable, "-c", OPENING + ENDINGS[ending], source, tmp_path / "items"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
