"""Keyword arguments as the JSON that the engine reads."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from lakefeed import _credentials
from lakefeed.errors import UsageError

PathLike = str | os.PathLike[str]
StorageOptions = Mapping[str, object] | None

_PARAMETER_KINDS = {datetime: "datetime", date: "date", time: "time", Decimal: "decimal"}


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.days}d {value.seconds}s {value.microseconds // 1000}ms"
    if isinstance(value, _credentials.TokenCredential):
        return _credentials.handle_of(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise UsageError(f"an argument cannot be of type {type(value).__name__}")


def encode(arguments: Mapping[str, object] | PathLike) -> str:
    try:
        text = json.dumps(arguments, default=_plain, allow_nan=False, ensure_ascii=False)
        text.encode()
    except (TypeError, ValueError):
        raise UsageError("an argument holds NaN, text that is not Unicode, or an odd key") from None
    return text


def parameters(values: Any) -> list[object]:
    """The values for a condition's `?`, as the engine takes them."""
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__"):
        raise UsageError("params must be a list, with one value for each ?")
    return [_parameter(value) for value in values]


def _parameter(value: Any) -> object:
    if isinstance(value, bytes | bytearray | memoryview):
        return {"kind": "bytes", "value": value.hex()}
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        value = Decimal(value)
    for type_, kind in _PARAMETER_KINDS.items():
        if isinstance(value, type_):
            return {"kind": kind, "value": f"{value:f}" if type_ is Decimal else str(value)}
    if type(value).__module__ == "numpy" and value.dtype.kind in "biuf":
        return value.item()
    return str(value) if isinstance(value, UUID) else value


def arrow_stream(data: Any) -> object:
    """The capsule of `data`'s Arrow stream."""
    if isinstance(data, pa.Schema):
        data = data.empty_table()
    elif type(data).__module__.startswith("pandas") and hasattr(data, "columns"):
        # An index is data only if it has a name; otherwise it just numbers the rows.
        data = pa.Table.from_pandas(data, preserve_index=any(data.index.names))
    if not hasattr(data, "__arrow_c_stream__"):
        raise UsageError(
            f"the data is a {type(data).__name__}; give an Arrow table or stream, or a data frame"
        )
    return data.__arrow_c_stream__()
