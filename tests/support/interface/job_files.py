"""The keys of a job file, and their choices.

The engine has no list to give. So each word in its source is tried, in each place of a job.
"""

import json
import re
from pathlib import Path

from lakefeed import UsageError, _engine

SOURCE = Path(__file__).parents[3] / "src" / "lakefeed" / "sync"
JOB = {"source": "sqlite:///shop.db", "target": "lake", "tables": {"TABLE": {}}}
# `target` has the keys of `source`, and `defaults` those of a table.
PLACES = ["", "source", "settings", "tables.TABLE", "tables.TABLE.expect.range.COLUMN"]
PLACES += [f"tables.TABLE.{key}" for key in ["filter", "expect", "prune", "optimize", "vacuum"]]
CHOICES = re.compile(r"(?:the nearest is '[^']*', of|takes one of) (.*?)(?:, not |;|$)")


def _refusal(place, key, value):
    for name in reversed([*filter(None, place.split(".")), key]):
        value = {name: value}
    try:
        _engine.Job(json.dumps(JOB | value), False)
    except UsageError as error:
        return str(error)
    return ""


def members():
    text = "".join(path.read_text() for path in SOURCE.rglob("*.*"))
    words = sorted(set(re.findall(r'"([a-z][a-z0-9_]*)"', text)))
    for place in PLACES:
        heading = f"job file {place}".strip()
        assert "is not a key" in _refusal(place, "no_such_key", None)
        for key in words:
            refusal = _refusal(place, key, "?")
            if f"'{key}' is not a key" in refusal:
                continue
            yield heading, key
            if choices := CHOICES.search(refusal):
                yield from ((heading, f"{key}: {each}") for each in choices[1].split(", "))
