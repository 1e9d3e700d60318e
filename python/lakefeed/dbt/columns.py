"""The types in which a query's columns are stored."""

from collections.abc import Sequence

from lakefeed.sql.assignment import storable
from lakefeed.sql.connection import Column, quoted

# As they read back, so that the next run does not take them for a change of type.
_READ_BACK_AS = {
    "utinyint": "SMALLINT",
    "usmallint": "INTEGER",
    "uinteger": "BIGINT",
    "ubigint": "DECIMAL(20, 0)",
    "timestamp_s": "TIMESTAMP",
    "timestamp_ms": "TIMESTAMP",
    "json": "VARCHAR",
    "null": "INTEGER",
}
_ZONELESS = ("timestamp", "timestamp_s", "timestamp_ms")


def stored(columns: Sequence[Column], existing: Sequence[Column], ntz: bool | None) -> str:
    """A select list. Without `ntz`, a zoneless time is stored as the table has it."""
    instants = {
        each.name.lower() for each in existing if each.type.id == "timestamp with time zone"
    }
    values = []
    for column in columns:
        value = storable(quoted(column.name), column, _READ_BACK_AS)
        in_utc = column.name.lower() in instants if ntz is None else not ntz
        if in_utc and column.type.id in _ZONELESS:
            value = f"timezone('UTC', {value})"
        values.append(f"{value} AS {quoted(column.name)}")
    return ", ".join(values)
