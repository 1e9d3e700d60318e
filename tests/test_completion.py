"""Completion, as keys typed at real interactive shells."""

import os
import pty
import re
import select
import subprocess

import pytest

from support.feed import result_of, run

SHELLS = {"bash": ["bash", "--norc", "--noprofile", "-i"], "zsh": ["zsh", "-f", "-i"]}
# Tab puts every match on the line, and running the line prints it.
ALL_MATCHES = {
    "bash": "bind 'TAB: insert-completions'",
    "zsh": "bindkey -e; zle -C all complete-word _generic; bindkey '^I' all; "
    "zstyle ':completion:all::::' completer _all_matches _complete; "
    "zstyle ':completion:all:*' insert true",
}
ECHO = 'lakefeed() { echo "<<$*>>"; }; PS1=ready:'
SOURCED = {
    "bash": "source ./script",
    "zsh": "autoload compinit; compinit -u -D; source ./script",
}


class Shell:
    def __init__(self, name, folder, loading):
        script = run("completion", name).stdout
        (folder / "script").write_text(script)
        (folder / "_lakefeed").write_text(script)
        (folder / "orders.csv").touch()
        (folder / "setup").write_text(f"{loading}\n{ALL_MATCHES[name]}\n{ECHO}\n")
        self.terminal, theirs = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *SHELLS[name]],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "dumb"},
        )
        os.close(theirs)
        self.type("source ./setup\n", "ready:")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)

    def type(self, keys, awaited):
        os.write(self.terminal, keys.encode())
        screen = ""
        while not (found := re.search(awaited, screen, re.DOTALL)):
            assert select.select([self.terminal], [], [], 60)[0], screen
            screen += os.read(self.terminal, 65536).decode()
        return found

    def offers(self, line):
        """What takes the place of the last word."""
        words = self.type(f"lakefeed {line}\t\n", "<<(.*)>>.*ready:")[1].split()
        return set(words[line.count(" ") :])


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, tmp_path_factory):
    with Shell(request.param, tmp_path_factory.mktemp("shell"), SOURCED[request.param]) as started:
        yield started


def commands():
    listed = run("--help").stdout.partition("Commands:")[2].partition("Examples:")[0]
    return set(re.findall(r"(?m)^  ([a-z-]+) ", listed))


def test_the_commands_are_offered(shell):
    assert shell.offers("") == commands() > {"load", "completion"}
    assert shell.offers("--json che") == {"checkpoint"}


def test_each_command_offers_the_flags_in_its_help(shell):
    for command in commands():
        options = run(command, "--help").stdout.partition("Examples:")[0]
        spellings = " ".join(re.findall(r"(?m)^  (-\S+)", options))
        offered = {flag.rstrip("=") for flag in shell.offers(f"{command} --")}
        assert offered == set(re.findall(r"--[a-z-]+", spellings)), command


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("load --detect ", "auto version compare log"),
        ("load db t lake --mode simple", "simple_delta simple_delta_check"),
        ("load --on-misfit ", "refuse null"),
        ("load --detect=c", "--detect=compare"),
        ("load --range-digests ", "auto always never"),
        ("load --key ord", "ord"),
        ("load db t lake --dry", "--dry-run"),
        ("completion ", "bash zsh"),
        ("write ord", "orders.csv"),
        ("read --current ord", "orders.csv"),
        ("read lake -o ord", "orders.csv"),
    ],
)
def test_values_and_files(shell, line, offered):
    assert shell.offers(line) == set(offered.split())


def test_zsh_can_load_it_from_fpath(tmp_path):
    with Shell("zsh", tmp_path, "fpath+=$PWD; autoload compinit; compinit -u -D") as shell:
        assert shell.offers("che") == {"checkpoint"}


def test_json_and_other_shells():
    script = run("completion", "bash").stdout
    assert result_of(run("completion", "bash", "--json")) == {"shell": "bash", "script": script}
    assert "bash or zsh" in result_of(run("completion", "fish", "--json"), 2)["error"]
