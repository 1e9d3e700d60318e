"""The options of the data source, in any spelling, as the engine's arguments."""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from lakefeed.errors import UsageError
from lakefeed.loading import LoadOptions

# Spark hides the value of an option with such a name.
STORAGE = "storage_secrets"

_OTHER_NAMES = {
    "url": "source",
    "keys": "key",
    "load_mode": "mode",
    "num_partitions": "slices",
    "batch_size": "batch_rows",
    "mask_secret": "mask_key",
    STORAGE: "storage_options",
}
_WITHOUT_EFFECT = ["utf8_strings", "no_complex_entries_load", "max_inline_deletes", "state"]
_OWN = ["table", "target", "location", "plan", "slices", "partition_column", "no_trim"]
_FLAGS = {"trim", "no_trim", "accept_changes", "dry_run", "follow"}
_STRUCTURED = {"rename", "types", "mask", "storage_options", "plan"}


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


NAMES = {
    _folded(name): name
    for name in [*_OTHER_NAMES, *_WITHOUT_EFFECT, *_OWN, *LoadOptions.__annotations__]
}


def _typed(name: str, value: Any) -> Any:
    """Spark makes text of every option."""
    if not isinstance(value, str):
        return value
    if name in _FLAGS:
        if value.strip().lower() not in ("true", "false"):
            raise UsageError(f"the option '{name}' takes true or false")
        return value.strip().lower() == "true"
    if name in _STRUCTURED:
        try:
            return json.loads(value)
        except ValueError:
            raise UsageError(f"the option '{name}' takes a JSON object") from None
    return value


def arguments_of(options: Mapping[str, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for given, value in options.items():
        if (known := NAMES.get(_folded(given))) is None:
            near = get_close_matches(_folded(given), NAMES, 1)
            hint = f"; did you mean '{NAMES[near[0]]}'?" if near else ""
            raise UsageError(f"there is no option '{given}'{hint}")
        if value is None or known in _WITHOUT_EFFECT:
            continue
        name = _OTHER_NAMES.get(known, known)
        value = _typed(name, value)
        if name == "no_trim":
            name, value = "trim", not value
        if name == "mode" and str(value).lower() == "append":
            value = "history"
        if arguments.setdefault(name, value) != value:
            raise UsageError(f"the option '{given}' is given twice, under two names")
    return arguments
