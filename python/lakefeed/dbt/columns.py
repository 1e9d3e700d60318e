"""The types in which a query's columns are stored, and the values that those cannot hold."""

from collections.abc import Sequence

from lakefeed._quoting import quoted
from lakefeed.sql.assignment import if_finite, storable, unless
from lakefeed.sql.connection import Column

# As they read back, so that the next run does not take them for a change of type.
_READ_BACK_AS = {
    "utinyint": "SMALLINT",
    "usmallint": "INTEGER",
    "uinteger": "BIGINT",
    "ubigint": "DECIMAL(20, 0)",
    "timestamp_s": "TIMESTAMP",
    "timestamp_ms": "TIMESTAMP",
    "timestamp_ns": "TIMESTAMP",
    "timestamptz_ns": "TIMESTAMPTZ",
    "geometry": "BLOB",
    "json": "VARCHAR",
    "null": "INTEGER",
}
_ZONELESS = ("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns")
_INSTANT = "timestamp with time zone"
_PLAIN_TIMES = ("date", "timestamp", _INSTANT)

_TOO_FINE = dict.fromkeys(("timestamp_ns", "timestamptz_ns"), "epoch_ns({0}) % 1000 <> 0")


def stored(columns: Sequence[Column], existing: Sequence[Column], ntz: bool | None) -> str:
    """A select list. A bare NULL, and without `ntz` a zoneless time, take the table's type."""
    types = {each.name.lower(): each.type for each in existing}
    values = []
    for column in columns:
        old = types.get(column.name.lower())
        in_utc = (old is not None and old.id == _INSTANT) if ntz is None else not ntz
        is_bare_null = column.type.id == "null" and old is not None
        value = f"CAST({quoted(column.name)} AS {old})" if is_bare_null else _as_read_back(column)
        if in_utc and column.type.id in _ZONELESS:
            value = f"timezone('UTC', {value})"
        values.append(f"{value} AS {quoted(column.name)}")
    return ", ".join(values)


def finite(columns: Sequence[Column]) -> str:
    """A select list of stored columns, which fails on an infinite time."""
    named = [(quoted(column.name), column) for column in columns]
    return ", ".join(f"{if_finite(name, column, name)} AS {name}" for name, column in named)


def _as_read_back(column: Column) -> str:
    value = quoted(column.name)
    if column.type.id in _PLAIN_TIMES:
        return value
    value = storable(value, column, _READ_BACK_AS)
    if "VARIANT" in str(column.type):
        # It is JSON by now. A cast straight to text would not give that.
        value = storable(value, column, _READ_BACK_AS | {"variant": "VARCHAR"})
    fault = "nanoseconds, which Delta cannot hold; cast it to TIMESTAMP"
    return unless(_TOO_FINE, fault, quoted(column.name), column, value)
