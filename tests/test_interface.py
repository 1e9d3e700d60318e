"""A program written against a release keeps working: interface.txt may only grow.

`python tests/test_interface.py` adds what is new to it, and never removes a line.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

from support.interface import commands, job_files, python, results

pytestmark = pytest.mark.xdist_group("interface")

LIST = Path(__file__).with_name("interface.txt")
PREFACE = """\
# The public interface. A line that was in a release stays, and keeps its meaning.
# `python tests/test_interface.py` adds the lines for what is new.
#
# In Python, (a, b) are the required parameters, `c=1, argument 3` is an optional one that may be
# given by position, `c: 'x'` is a value that it takes, and `.d` is an attribute.
"""


def found_in(folder):
    return {*commands.members(), *results.members(folder), *job_files.members(), *python.members()}


def listed():
    pairs, heading = set(), None
    for line in LIST.read_text().splitlines():
        if line.startswith("  "):
            pairs.add((heading, line.strip()))
        elif line and not line.startswith("#"):
            heading = line
    return pairs


def as_text(pairs):
    groups = defaultdict(list)
    for heading, member in sorted(pairs):
        groups[heading].append(f"  {member}\n")
    return "".join(f"\n{heading}\n{''.join(lines)}" for heading, lines in groups.items())


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return found_in(tmp_path_factory.mktemp("interface"))


def test_nothing_that_is_listed_is_gone_or_changed(found):
    if gone := listed() - found:
        pytest.fail(f"Programs rely on these, so bring them back:\n{as_text(gone)}", pytrace=False)


def test_everything_that_is_public_is_listed(found):
    if new := found - listed():
        advice = "Make these private, or list them for good with `python tests/test_interface.py`"
        pytest.fail(f"{advice}:\n{as_text(new)}", pytrace=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        new = found_in(Path(scratch)) - listed()
    LIST.write_text(PREFACE + as_text(listed() | new))
    print(f"{as_text(new)}\n{len(new)} added".lstrip())
