"""How a query's columns become those of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lakefeed._quoting import literal, quoted
from lakefeed.errors import UsageError
from lakefeed.sql.connection import Column, Connection, is_exact
from lakefeed.sql.statements import Insert

_TEXT = (
    "time",
    "time with time zone",
    "time_ns",
    "interval",
    "uuid",
    "enum",
    "bit",
    "bignum",
    "union",
)
# DuckDB would hand the largest integers over unchecked, and a variant as its bytes.
_OTHERS = {"hugeint": "DECIMAL(38, 0)", "uhugeint": "DECIMAL(38, 0)", "variant": "JSON"}
_TIMES = ("date", "timestamp", "timestamp with time zone")
_RESCALED_TIMES = ("timestamp_s", "timestamp_ms", "timestamp_ns")
_INFINITE = dict.fromkeys((*_TIMES, *_RESCALED_TIMES), "isinf({0})") | {
    "timestamptz_ns": "isinf(CAST({0} AS TIMESTAMPTZ))"
}


@dataclass(frozen=True)
class Assignment:
    """A value of the output, as SQL over the query's columns.

    `holds` names the query's column whose values it has unchanged, if there is one.
    """

    name: str
    sql: str
    holds: str | None = None


def select_list(assignments: Sequence[Assignment]) -> str:
    return ", ".join(f"{each.sql} AS {quoted(each.name)}" for each in assignments)


def as_new_columns(columns: Sequence[Column], names: Sequence[str] | None) -> list[Assignment]:
    names = names or [column.name for column in columns]
    _check_count(columns, names)
    assignments = []
    for column, name in zip(columns, names, strict=True):
        if column.type.id == "null":
            raise UsageError(f"the column '{name}' has no type; write CAST(NULL AS type)")
        as_it_is = is_exact(column.type) or _storable_type(column.type) is None
        value = storable(quoted(column.name), column)
        assignments.append(Assignment(name, value, column.name if as_it_is else None))
    return assignments


def storable(value: str, column: Column, casts: Mapping[str, str] | None = None) -> str:
    """`value` with text in place of the types that Delta lacks, at any depth.

    `casts` has further types to replace, by DuckDB's id or lower-case name.
    """
    stored = _storable_type(column.type, {**_OTHERS, **(casts or {})})
    return if_finite(value, column, f"CAST({value} AS {stored})" if stored else value)


def if_finite(value: str, column: Column, result: str) -> str:
    """DuckDB would hand an infinity over as a day in some far year."""
    return unless(_INFINITE, "an infinite time; cast it to VARCHAR", value, column, result)


def unless(tests: Mapping[str, str], fault: str, value: str, column: Column, result: str) -> str:
    """`result`, or an error that names `fault` if a part of `value` meets the test for its type."""
    found = _anywhere(tests, value, column.type)
    message = literal(f"the column '{column.name}' has {fault}")
    return f"CASE WHEN {found} THEN error({message}) ELSE {result} END" if found else result


def _anywhere(tests: Mapping[str, str], value: str, kind: Any) -> str:
    """A condition: some part of `value` meets the test for its type. Empty if none can."""
    if kind.id in tests:
        return tests[kind.id].format(value)
    if kind.id == "struct":
        parts = [
            _anywhere(tests, f"({value})[{literal(name)}]", each) for name, each in kind.children
        ]
        return " OR ".join(filter(None, parts))
    if kind.id not in ("list", "array", "map"):
        return ""
    lists = [f"map_keys({value})", f"map_values({value})"] if kind.id == "map" else [value]
    return " OR ".join(
        f"list_contains(list_transform({items}, lambda __item: {test}), true)"
        for items, (_, each) in zip(lists, kind.children, strict=False)
        if (test := _anywhere(tests, "__item", each))
    )


def _storable_type(kind: Any, casts: Mapping[str, str] = _OTHERS) -> str | None:
    """None if it is storable as it is."""
    if kind.id in _TEXT:
        return "VARCHAR"
    if cast := casts.get(kind.id) or casts.get(str(kind).lower()):
        return cast
    if kind.id not in ("list", "array", "struct", "map"):
        return None
    children = kind.children[:1] if kind.id == "array" else kind.children
    changed = [_storable_type(child, casts) for _, child in children]
    if not any(changed) and kind.id != "array":
        return None
    parts = {name: new or str(old) for (name, old), new in zip(children, changed, strict=True)}
    if kind.id == "struct":
        return f"STRUCT({', '.join(f'{quoted(name)} {part}' for name, part in parts.items())})"
    inner = ", ".join(parts.values())
    return f"MAP({inner})" if kind.id == "map" else f"{inner}[]"


def into_columns(
    connection: Connection, columns: Sequence[Column], insert: Insert, schema: pa.Schema
) -> list[Assignment]:
    """By position, unless the statement gives names. Columns that it leaves out are left out."""
    with connection.own_sources():
        empty = connection.register(pa.RecordBatchReader.from_batches(schema, []))
        targets = {each.name.lower(): each for each in connection.columns(f"FROM {empty}")}
    names = [each.name for each in columns] if insert.by_name else insert.columns or schema.names
    _check_count(columns, names)
    assignments = []
    for column, name in zip(columns, names, strict=True):
        target = targets.get(name.lower())
        if target is None:
            known = ", ".join(schema.names)
            raise UsageError(f"there is no column '{name}'; the columns are {known}")
        as_it_is = column.type == target.type or (is_exact(column.type) and is_exact(target.type))
        value = converted(column, target)
        value = if_finite(value, target, value)
        assignments.append(Assignment(target.name, value, column.name if as_it_is else None))
    return assignments


def _check_count(columns: Sequence[Column], names: Sequence[str]) -> None:
    if len(columns) != len(names):
        raise UsageError(
            f"the query has {len(columns)} columns, for these {len(names)}: {', '.join(names)}"
        )
    if len({name.lower() for name in names}) != len(names):
        raise UsageError(f"a column is named twice among {', '.join(names)}")


def converted(column: Column, target: Column) -> str:
    """A cast that fails where it would round or drop something, except into a float."""
    value = quoted(column.name)
    if str(column.type) == str(target.type):
        return value
    cast = f"CAST({value} AS {target.type})"
    if column.type.id == "map" and target.type.id == "struct":
        cast, fits = _map_as_struct(value, target.type)
    elif column.type.id == "null" or target.type.id in ("float", "double", "varchar"):
        return cast
    elif column.type.id == "varchar":
        fits = _text_fits(value, cast, target.type)
    else:
        fits = f"TRY_CAST({cast} AS {column.type}) IS NOT DISTINCT FROM {value}"
    message = f" does not fit the column '{target.name}' of type {target.type}; use CAST or round"
    refusal = f"error('the value ' || left(CAST({value} AS VARCHAR), 80) || {literal(message)})"
    return f"CASE WHEN {value} IS NULL THEN NULL WHEN {fits} THEN {cast} ELSE {refusal} END"


def _text_fits(text: str, cast: str, kind: Any) -> str:
    """Text has many spellings of a value, so it is compared as finer types."""
    if is_exact(kind):
        finer = ["DOUBLE", "DECIMAL(38, 18)"]
    else:
        finer = ["TIMESTAMPTZ"] if kind.id in ("date", "timestamp") else []
    checks = [
        f"(TRY_CAST({text} AS {each}) <> TRY_CAST(CAST({cast} AS VARCHAR) AS {each})) IS NOT TRUE"
        for each in finer
    ]
    if kind.id.startswith("timestamp"):
        checks.append(rf"NOT regexp_matches({text}, '\.\d{{6}}0*[1-9]')")
    return " AND ".join(checks) or "TRUE"


def _map_as_struct(value: str, struct: Any) -> tuple[str, str]:
    """Flowtide builds structs with MAP. Gives the struct, and whether it has all the keys."""
    names = [literal(name) for name, _ in struct.children]
    fields = ", ".join(f"{name}: {value}[{name}]" for name in names)
    return (
        f"CAST({{{fields}}} AS {struct})",
        f"list_has_all([{', '.join(names)}], map_keys({value}))",
    )
