"""A shell on a terminal, and what it shows."""

import os
import pty
import re
import select
import subprocess
import tempfile
import termios
from collections import Counter
from contextlib import suppress

CHANGING = [
    (r"\x1b\[[\d;]*m", ""),
    (r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[\d.]*(\+00|Z)?", "TIME"),
    (r"just now|[\d.]+ (s|min)\b( ago)?", "SECONDS"),
    (r"\s+", " "),
]


def run(script, is_endless=False):
    """Gives the output. It answers a question with yes, and stops an endless command at a line."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 120))
    output, was_stopped = b"", False
    with tempfile.TemporaryFile("w+") as errors, tempfile.TemporaryFile("w+") as answer:
        answer.write("y\n")
        answer.seek(0)
        shell = ["bash", "-euo", "pipefail", "-c", script]
        process = subprocess.Popen(shell, stdin=answer, stdout=terminal, stderr=errors)
        os.close(terminal)
        try:
            with suppress(OSError):  # A terminal that nobody has open gives EIO.
                while select.select([screen], [], [], 300)[0] and (part := os.read(screen, 4096)):
                    output += part
                    if is_endless and not was_stopped and b"\n" in output:
                        process.terminate()
                        was_stopped = True
            status = process.wait(60)
        finally:
            process.kill()
            os.close(screen)
        errors.seek(0)
        # An endless job outlasts failures, and the signal may find any command in mid-work.
        is_good = status in (0, 130) and b"failed" not in output if was_stopped else status == 0
        assert is_good, f"{script}\nended with {status}\n{output.decode()}{errors.read()}"
    return output.decode()


def stable(lines):
    for pattern, replacement in CHANGING:
        lines = [re.sub(pattern, replacement, line) for line in lines]
    return Counter(line.strip() for line in lines if line.strip())


def is_shown_by(shown, output):
    """Times may differ, and so may the order of lines, since rows have none. `...` is any lines."""
    wanted, printed = stable(shown), stable(output.splitlines())
    return wanted <= printed if wanted.pop("...", 0) else wanted == printed
