"""Fails if a layer includes one that src/lakefeed/CMakeLists.txt does not put below it."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src" / "lakefeed"


def allowed_layers() -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    declarations = (SOURCE / "CMakeLists.txt").read_text()
    for name, rest in re.findall(r"^lakefeed_layer\((\w+)([^)]*)\)", declarations, re.MULTILINE):
        below = [allowed[layer] for layer in re.findall(r"lakefeed::(\w+)", rest)]
        allowed[name] = {name}.union(*below)
    return allowed


def main() -> None:
    faults = [
        f"{path}: {layer} must not include {included}"
        for layer, allowed in allowed_layers().items()
        for path in sorted((SOURCE / layer).rglob("*.[ch]*"))
        for included in re.findall(r'#include "(?:lakefeed/)?([^/"]+)', path.read_text())
        if included not in allowed
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
