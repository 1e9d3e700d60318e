"""Sets of keys, and how they narrow a relation and a scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lakefeed.sql.connection import Column
from lakefeed.sql.incremental.work import Kept, Work
from lakefeed.sql.scan import NotPushable, engine_literal, engine_name

# Up to this many keys are named one by one. More become at most MAX_RANGES ranges.
MAX_LISTED = 256
MAX_RANGES = 16

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
_INSTANT = "TIMESTAMP WITH TIME ZONE"
# The types that the engine compares as DuckDB does.
_NAMED = {
    kind.lower()
    for kind in (*_INTEGERS, _INSTANT, "TIMESTAMP", "DATE", "DECIMAL", "VARCHAR", "BLOB", "BOOLEAN")
}
_KEY = "__lakefeed_key_"


def key_name(position: int) -> str:
    return f"{_KEY}{position}"


@dataclass(frozen=True)
class Term:
    """`sql` equals the column `key` of a set of keys. `column` is set if `sql` is just that."""

    sql: str
    column: str | None
    key: str
    null_matches: bool


@dataclass(frozen=True)
class Restriction:
    """Holds for a row if all terms do for one of `keys`."""

    keys: Kept
    terms: tuple[Term, ...]

    @property
    def semi_join(self) -> str:
        conditions = " AND ".join(
            f"({term.sql}) {'IS NOT DISTINCT FROM' if term.null_matches else '='} {term.key}"
            for term in self.terms
        )
        return f" SEMI JOIN {self.keys.name} ON {conditions}"


def distinct_keys(work: Work, expressions: Sequence[str], source: str) -> Kept:
    values = ", ".join(f"{sql} AS {key_name(at)}" for at, sql in enumerate(expressions))
    return work.keep(f"SELECT DISTINCT {values} FROM {source}")


def has_null(work: Work, keys: Kept, term: Term) -> bool:
    """Whether `term` may hold for NULL."""
    if not term.null_matches:
        return False
    if keys.rows <= MAX_LISTED:
        return None in _listed(work, keys)[term.key]
    sql = f"SELECT 1 FROM {keys.name} WHERE {term.key} IS NULL LIMIT 1"
    return work.once(sql, lambda: bool(work.connection.run(sql)))


def _types(work: Work, keys: Kept) -> dict[str, Any]:
    def describe() -> dict[str, Any]:
        relation = work.connection.relation(keys.sql)
        found = zip(relation.columns, relation.types, strict=True)
        return {name: kind for name, kind in found if name.startswith(_KEY)}

    return work.once((keys, "types"), describe)


def _listed(work: Work, keys: Kept) -> dict[str, set[object]]:
    """The values of each key, in one query. Of a type that no filter names, only NULL shows."""

    def fetch() -> dict[str, set[object]]:
        types = _types(work, keys)
        values = (
            _value(key, str(kind))
            if kind.id in _NAMED
            else f"CASE WHEN {key} IS NOT NULL THEN 0 END"
            for key, kind in types.items()
        )
        rows = work.connection.run(f"SELECT {', '.join(values)} FROM {keys.name}")
        return {key: {row[at] for row in rows} for at, key in enumerate(types)}

    return work.once((keys, "values"), fetch)


def _value(key: str, kind: str) -> str:
    return f"epoch_us({key})" if kind == _INSTANT else key


def scan_filter(
    work: Work, restrictions: Sequence[Restriction], columns: Sequence[Column]
) -> str | None:
    """A condition for the engine that every row passes for which the restrictions hold."""
    by_name = {column.name: column for column in columns}
    conditions = []
    for restriction in restrictions:
        if restriction.keys.rows == 0:
            return "FALSE"
        for term in restriction.terms:
            if term.column in by_name:
                conditions.append(_condition(work, restriction.keys, term, by_name[term.column]))
    return " AND ".join(filter(None, conditions)) or None


def _condition(work: Work, keys: Kept, term: Term, column: Column) -> str | None:
    kind = str(column.type)
    key_kind = str(_types(work, keys)[term.key])
    if kind != key_kind and not (kind in _INTEGERS and key_kind in _INTEGERS):
        return None
    if column.type.id not in _NAMED:
        return None
    name = engine_name(column.name)
    try:
        ranges = work.once((keys, term.key), lambda: _ranges(work, keys, term.key, key_kind))
    except NotPushable:
        return None
    parts = [f"{name} BETWEEN {low} AND {high}" for low, high in ranges if low != high]
    if points := [low for low, high in ranges if low == high]:
        parts.append(f"{name} IN ({', '.join(points)})")
    if has_null(work, keys, term):
        parts.append(f"{name} IS NULL")
    return f"({' OR '.join(parts) or 'FALSE'})"


def _ranges(work: Work, keys: Kept, key: str, kind: str) -> list[tuple[str, str]]:
    if keys.rows <= MAX_LISTED:
        points = sorted(engine_literal(each, kind) for each in _listed(work, keys)[key] - {None})
        return [(point, point) for point in points]
    values = f"(SELECT {_value(key, kind)} AS v FROM {keys.name} WHERE {key} IS NOT NULL)"
    if kind in ("VARCHAR", "BLOB", "BOOLEAN"):
        parts = f"SELECT v, ntile({MAX_RANGES}) OVER (ORDER BY v) AS part FROM {values}"
        sql = f"SELECT min(v), max(v) FROM ({parts}) GROUP BY part"
    else:
        # Equal slices of the span, so that a stray key does not widen the range of the others.
        number = "epoch(v)" if kind in ("DATE", "TIMESTAMP") else "CAST(v AS DOUBLE)"
        span = f"SELECT min({number}) AS low, max({number}) - low + 1 AS width FROM {values}"
        part = f"floor(({number} - low) / width * {MAX_RANGES})"
        parts = (
            f"SELECT {part} AS part, min(v) AS a, max(v) AS b FROM {values}, ({span}) GROUP BY 1"
        )
        run = "part - row_number() OVER (ORDER BY part)"
        sql = f"SELECT min(a), max(b) FROM (SELECT a, b, {run} AS run FROM ({parts})) GROUP BY run"
    return [
        (engine_literal(low, kind), engine_literal(high, kind))
        for low, high in work.connection.run(f"{sql} ORDER BY 1")
    ]
