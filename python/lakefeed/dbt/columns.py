"""The types in which a query's columns are stored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lakefeed.sql.assignment import TEXT_TYPES
from lakefeed.sql.connection import Column, quoted

INSTANT = "TIMESTAMP WITH TIME ZONE"

_STORED_AS = {
    "UTINYINT": "SMALLINT",
    "USMALLINT": "INTEGER",
    "UINTEGER": "BIGINT",
    "UBIGINT": "DECIMAL(20,0)",
    "HUGEINT": "DECIMAL(38,0)",
    "UHUGEINT": "DECIMAL(38,0)",
    "TIMESTAMP_S": "TIMESTAMP",
    "TIMESTAMP_MS": "TIMESTAMP",
    "JSON": "VARCHAR",
    "UUID": "VARCHAR",
    "TIME": "VARCHAR",
    "INTERVAL": "VARCHAR",
    '"NULL"': "INTEGER",
}
# In a type's text, a field's name is followed by a space, and a type is not.
_TYPE_WORD = re.compile(r'(?:"(?:[^"]|"")*"|\w+)(?=[,)\[]|$)')


@dataclass(frozen=True)
class Stored:
    name: str
    type: str
    value: str  # SQL over the query's column.


def stored(columns: Sequence[Column], existing: Sequence[Column], ntz: bool | None) -> list[Stored]:
    """Without `ntz`, a timestamp without a zone stays one, unless the table has it in UTC."""
    instants = {each.name.lower() for each in existing if str(each.type) == INSTANT}
    result = []
    for column in columns:
        own, value = str(column.type), quoted(column.name)
        kind = "VARCHAR" if column.type.id in TEXT_TYPES else re.sub(r"\[\d+\]", "[]", own)
        kind = _TYPE_WORD.sub(lambda word: _STORED_AS.get(word[0], word[0]), kind)
        value = value if kind == own else f"CAST({value} AS {kind})"
        if kind == "TIMESTAMP" and (ntz is False or (not ntz and column.name.lower() in instants)):
            kind, value = INSTANT, f"timezone('UTC', {value})"
        result.append(Stored(column.name, kind, value))
    return result


def select_list(columns: Sequence[Stored]) -> str:
    return ", ".join(f"{each.value} AS {quoted(each.name)}" for each in columns)
