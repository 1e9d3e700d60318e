"""Keyword arguments as the JSON that the engine reads."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date

from lakefeed.errors import UsageError

PathLike = str | os.PathLike[str]


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise UsageError(f"an argument cannot be of type {type(value).__name__}")


def encode(arguments: Mapping[str, object]) -> str:
    try:
        text = json.dumps(arguments, default=_plain, allow_nan=False, ensure_ascii=False)
        text.encode()
    except (TypeError, ValueError):
        raise UsageError("an argument holds NaN, text that is not Unicode, or an odd key") from None
    return text
