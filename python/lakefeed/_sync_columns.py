"""The rows that a transform gives, as Arrow columns in which no value is altered."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from itertools import accumulate, chain
from typing import Any
from uuid import UUID

import pyarrow as pa

from lakefeed.errors import DataError

_MAX_DIGITS = 38
_PLAIN = frozenset({bool, int, float, Decimal, str, bytes, date, datetime, list, dict})


def batch_of(rows: Any, given: pa.Schema) -> pa.RecordBatch:
    """A column of `given` keeps its type if its values fit it. A missing key is NULL."""
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise DataError(f"it gave a {type(rows).__name__}; return a list of dicts, or None")
    rows = list(rows)
    for kind in set(map(type, rows)):
        if not issubclass(kind, Mapping):
            raise DataError(f"it gave a row that is a {kind.__name__}; each must be a dict")
    keys = dict.fromkeys(chain.from_iterable(rows))
    if rows and not keys:
        raise DataError("it gave rows without a column")
    types = dict(zip(given.names, given.types, strict=True))
    columns = {}
    for name in [name for name in types if name in keys] + [k for k in keys if k not in types]:
        if not isinstance(name, str) or not name:
            raise DataError(f"it gave the key {name!r}; a column's name must be text")
        try:
            columns[name] = _column([row.get(name) for row in rows], types.get(name, pa.null()))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise DataError(f"column '{name}': {error}") from None
    return pa.record_batch(columns)


def _kinds(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _each(convert: Callable[[Any], object], values: list[Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]


def _plain(value: Any) -> object:
    """As one of the `_PLAIN` types."""
    if value is None or type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, UUID | time):
        return str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, datetime):
        if getattr(value, "nanosecond", 0) > 0:
            raise ValueError(f"{value} has nanoseconds; round it to microseconds")
        is_time = value == value  # pandas' NaT is not.
        return datetime.combine(value.date(), value.timetz()) if is_time else None
    if type(value).__module__ == "numpy" and value.dtype.kind not in "mM" and value.itemsize <= 8:
        return value.tolist()
    bases: tuple[type, ...] = (str, int, float, Decimal, list)
    for kind in bases:
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, tuple | Mapping):
        return list(value) if isinstance(value, tuple) else dict(value)
    raise ValueError(f"a {type(value).__name__} cannot be stored; make it text or a number")


def _column(values: list[Any], given: pa.DataType) -> pa.Array:
    if not _kinds(values):
        return pa.nulls(len(values))
    if (pa.types.is_struct(given) or pa.types.is_map(given)) and (
        kept := _unaltered(values, given)
    ):
        return kept
    if not _kinds(values) <= _PLAIN:
        values = _each(_plain, values)
    kinds = _kinds(values)
    if kinds <= {bool} or kinds in ({str}, {bytes}):
        return pa.array(values)
    if kinds <= {int, float, Decimal}:
        return _numbers(values, kinds, given)
    if kinds <= {date, datetime}:
        return _times(values, kinds, given)
    if kinds == {list} and not pa.types.is_string(given):
        return _lists(values, given)
    if kinds <= {dict, list} or (kinds <= {dict, list, str} and pa.types.is_string(given)):
        return pa.array(_each(_json, values), pa.string())
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise ValueError(f"it mixes {names}; give it one type in every row")


def _json(value: object) -> str:
    def other(inner: object) -> object:
        return str(inner) if isinstance(inner, date | Decimal) else _plain(inner)

    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=other)


def _unaltered(values: list[Any], type_: pa.DataType) -> pa.Array | None:
    try:
        array = pa.array(values, type_)
    except (pa.ArrowException, TypeError, OverflowError):
        return None
    stored = array.to_pylist()
    # NaN differs from itself, but is written alike.
    return array if stored == values or repr(stored) == repr(values) else None


def _numbers(values: list[Any], kinds: set[type], given: pa.DataType) -> pa.Array:
    if float in kinds or (pa.types.is_floating(given) and kinds == {int}):
        if pa.types.is_float32(given) and (kept := _unaltered(values, given)):
            return kept
        floats = values if kinds == {float} else _each(float, values)
        if floats is values or floats == values or (Decimal not in kinds and _same(floats, values)):
            return pa.array(floats, pa.float64())
    elif kinds == {int} and not pa.types.is_decimal(given):
        for type_ in ([given] if pa.types.is_integer(given) else []) + [pa.int64()]:
            try:
                return pa.array(values, type_)
            except (pa.ArrowInvalid, OverflowError):
                continue
    return _decimals(_each(lambda number: Decimal(str(number)), values), given)


def _same(floats: list[Any], values: list[Any]) -> bool:
    return all(a == b or a != a for a, b in zip(floats, values, strict=True))


def _decimals(values: list[Any], given: pa.DataType) -> pa.Array:
    whole = scale = needed_scale = 0
    for value in values:
        if value is None:
            continue
        if not value.is_finite() or abs(value.adjusted()) > 4 * _MAX_DIGITS:
            raise ValueError(f"a decimal cannot hold {value}; make it text or None")
        before, _, after = f"{value:f}".partition(".")
        whole = max(whole, len(before.lstrip("-0")))
        scale = max(scale, len(after))
        needed_scale = max(needed_scale, len(after.rstrip("0")))
    if pa.types.is_decimal(given) and needed_scale <= given.scale:
        if whole <= given.precision - given.scale:
            return _at_scale(values, given)
        scale = given.scale
    if whole + needed_scale > _MAX_DIGITS:
        raise ValueError(
            f"its numbers need over {_MAX_DIGITS} digits; round them, or make them text"
        )
    scale = min(scale, _MAX_DIGITS - whole)
    return _at_scale(values, pa.decimal128(max(whole + scale, 1), scale))


def _at_scale(values: list[Any], type_: pa.DataType) -> pa.Array:
    # Through text, since Arrow refuses a value with too many zeros at its end.
    return pa.array(_each(lambda v: f"{v:.{type_.scale}f}", values), pa.string()).cast(type_)


def _times(values: list[Any], kinds: set[type], given: pa.DataType) -> pa.Array:
    if kinds == {date} and not (pa.types.is_timestamp(given) and given.tz is None):
        return pa.array(values, pa.date32())
    if date in kinds:
        values = _each(lambda v: datetime.combine(v, time()) if type(v) is date else v, values)
    naive = {value.utcoffset() is None for value in values if value is not None}
    if len(naive) > 1:
        raise ValueError("only some of its times have a zone; give one to all, or to none")
    return pa.array(values, pa.timestamp("us", None if True in naive else "UTC"))


def _lists(values: list[Any], given: pa.DataType) -> pa.Array:
    element = given.value_type if pa.types.is_list(given) else pa.null()
    flat = [item for items in values if items for item in items]
    elements = _column(flat, element)
    if pa.types.is_null(elements.type):
        elements = pa.nulls(len(flat), element)
    ends = accumulate((len(items or ()) for items in values), initial=0)
    missing = pa.array([items is None for items in values])
    return pa.ListArray.from_arrays(pa.array(list(ends), pa.int32()), elements, mask=missing)
