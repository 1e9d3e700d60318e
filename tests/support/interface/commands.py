"""The commands with their positionals and flags, from the real command's help."""

import re

from support.feed import run


def _help(*command):
    """The first column of each section."""
    done = run(*command, "--help")
    assert done.returncode == 0, done.stderr
    sections = re.findall(r"^(\w+):\n((?:  .*\n)+)", done.stdout, re.MULTILINE)
    return {
        title: re.findall(r"^  (\S.*?)(?:  |$)", body, re.MULTILINE) for title, body in sections
    }


def members(*command):
    heading, sections = " ".join(["$ lakefeed", *command]), _help(*command)
    for number, positional in enumerate(sections.get("Positionals", []), 1):
        yield heading, f"argument {number}: {positional.split()[0]}"
    for option in sections["Options"]:
        flags, _, value = option.partition(" ")
        for flag in re.sub(r"\{.*?\}", "", flags).split(","):
            yield heading, f"{flag} VALUE" if value else flag
    for name in sections.get("Commands", []):
        yield from members(*command, name)
