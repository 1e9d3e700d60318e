"""The keys of a contract. DuckDB would check them with indexes, which must fit in memory."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lakefeed._quoting import quoted
from lakefeed.dbt.session import Session
from lakefeed.errors import CheckError, UsageError

KEY_CONSTRAINTS = ("primary_key", "unique", "foreign_key")

_REFERENCE = re.compile(r"(.+?)\s*\((.+)\)\s*", re.DOTALL)


def _constraints(model: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, Any], list[str]]]:
    for column in model["columns"].values():
        name = quoted(column["name"]) if column.get("quote") else column["name"]
        yield from ((constraint, [name]) for constraint in column["constraints"])
    yield from ((constraint, constraint["columns"]) for constraint in model.get("constraints", []))


def not_null_columns(model: Mapping[str, Any]) -> set[str]:
    return {
        name.strip('"').lower()
        for constraint, columns in _constraints(model)
        if constraint["type"] in ("not_null", "primary_key")
        for name in columns
    }


def repeats(source: str, key: Sequence[str]) -> str:
    """SQL for the keys that occur more than once, less those with a NULL."""
    known = " AND ".join(f"{name} IS NOT NULL" for name in key)
    return f"SELECT {', '.join(key)} FROM {source} WHERE {known} GROUP BY ALL HAVING count(*) > 1"


def first_row(session: Session, sql: str) -> str | None:
    """For a message."""
    found = session.rows(f"SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ({sql}) LIMIT 1")
    return ", ".join(found[0])[:80] if found else None


def check_keys(session: Session, model: Mapping[str, Any], added: str, all_rows: str) -> None:
    """`all_rows` is SQL for the table as it would be, and `added` has the new ones among them."""
    for constraint, columns in _constraints(model):
        kind, key = constraint["type"], ", ".join(columns)
        known = " AND ".join(f"{name} IS NOT NULL" for name in columns)
        if kind == "primary_key" and session.rows(f"FROM {added} WHERE NOT ({known}) LIMIT 1"):
            raise CheckError(f"NOT NULL constraint failed: the primary key ({key}) has a NULL")
        if kind == "foreign_key":
            table, referenced = _reference(constraint)
            offenders = (
                f"SELECT {key} FROM {added} WHERE {known} EXCEPT SELECT {referenced} FROM {table}"
            )
            fault = f"is not in {table}"
        elif kind in KEY_CONSTRAINTS:
            touched = "" if all_rows == added else f" SEMI JOIN {added} USING ({key})"
            offenders = repeats(f"{all_rows}{touched}", columns)
            fault = "occurs more than once"
        else:
            continue
        if (value := first_row(session, offenders)) is not None:
            raise CheckError(f"{kind} constraint failed: ({key}) = ({value}) {fault}")


def _reference(constraint: Mapping[str, Any]) -> tuple[str, str]:
    if constraint.get("to") and constraint.get("to_columns"):
        return constraint["to"], ", ".join(constraint["to_columns"])
    if found := _REFERENCE.fullmatch(constraint.get("expression") or ""):
        return found[1], found[2]
    raise UsageError("a foreign_key needs `to` and `to_columns`")
