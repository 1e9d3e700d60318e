"""The examples, links and headings of a Markdown page."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Example:
    place: str
    language: str
    code: str

    @property
    def file_name(self):
        """What a first line such as `# job.yaml` calls it."""
        found = re.match(r"(?:#|--) ([\w/]+\.\w+)\n", self.code)
        return found and found[1]


def examples(page):
    text = page.read_text()
    for found in FENCE.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        code = re.sub(f"(?m)^{found[1]}", "", found[3])
        yield Example(f"{page.relative_to(ROOT)}:{line}", found[2], code)


def prose(page):
    return FENCE.sub("", page.read_text())


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def take_command(lines):
    """Removes one command from the front of `lines`. A quote or a backslash may continue it."""
    command = lines.pop(0)
    while True:
        with suppress(ValueError):
            shlex.split(command, comments=True)
            return command
        command += "\n" + lines.pop(0)


def commands(example):
    """Each command of a `sh` or `console` example, with the lines shown as its output, or None."""
    lines = example.code.splitlines()
    while lines:
        if example.language == "sh":
            if shlex.split(command := take_command(lines), comments=True):
                yield command, None
            continue
        assert lines[0].startswith("$ "), f"{example.place} does not begin with a command"
        command, shown = take_command(lines).removeprefix("$ "), []
        while lines and not lines[0].startswith("$ "):
            shown.append(lines.pop(0))
        yield command, shown
