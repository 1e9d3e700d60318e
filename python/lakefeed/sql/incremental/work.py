"""What the relations of a plan share during one step."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from lakefeed._quoting import quoted
from lakefeed.sql.binding import Version
from lakefeed.sql.catalog import Place
from lakefeed.sql.connection import Column, Connection, listed

WEIGHT = "__lakefeed_weight"

T = TypeVar("T")


class NotIncremental(Exception):
    """Says why a query, or this step of it, is recomputed."""


class Side(Enum):
    OLD = 0
    NEW = 1


@dataclass(frozen=True)
class Kept:
    """A temporary table, which DuckDB spills if it must."""

    name: str
    rows: int

    @property
    def sql(self) -> str:
        return f"FROM {self.name}"


class Work:
    def __init__(
        self, connection: Connection, old: Mapping[Place, Version], new: Mapping[Place, Version]
    ) -> None:
        self.connection = connection
        self._versions = {Side.OLD: old, Side.NEW: new}
        self._known: dict[Hashable, Any] = {}
        self._tables: list[str] = []

    def version(self, place: Place, side: Side) -> Version:
        return self._versions[side][place]

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = compute()
        value: T = self._known[key]
        return value

    def keep(self, sql: str) -> Kept:
        def create() -> Kept:
            name = self.connection.new_name()
            [(rows,)] = self.connection.run(f"CREATE TEMP TABLE {name} AS {sql}")
            self._tables.append(name)
            self._known[f"FROM {name}"] = kept = Kept(name, rows)
            return kept

        return self.once(sql, create)

    def close(self) -> None:
        if self._tables:
            self.connection.run("; ".join(f"DROP TABLE {name}" for name in self._tables))


def weighted(sql: str, weight: int) -> str:
    return f"SELECT *, {weight} AS {WEIGHT} FROM ({sql})"


def with_sign(changes: Kept, weight: int) -> str:
    return f"SELECT * EXCLUDE ({WEIGHT}) FROM {changes.name} WHERE {WEIGHT} = {weight}"


def union_all(parts: Sequence[str]) -> str:
    return " UNION ALL ".join(f"({part})" for part in parts)


def difference(new: str, old: str) -> str:
    return union_all([weighted(new, 1), weighted(old, -1)])


def renamed(sql: str, columns: Sequence[Column]) -> str:
    """Names the first columns of `sql`."""
    return f"SELECT * FROM ({sql}) AS renamed({listed(columns)})"


def null_row(columns: Sequence[Column]) -> str:
    values = (f"CAST(NULL AS {each.type}) AS {quoted(each.name)}" for each in columns)
    return f"SELECT {', '.join(values)}"


def has_one_form(column: Column) -> bool:
    """Whether values that are equal are also the same, unlike 0.0 and -0.0."""
    return not any(word in str(column.type) for word in ("FLOAT", "DOUBLE", "INTERVAL"))


def netted(changes: str, columns: Sequence[Column]) -> str:
    """`changes` without the rows that cancel."""
    values, groups = [], []
    for column in columns:
        name = quoted(column.name)
        plain = has_one_form(column)
        values.append(name if plain else f"first({name}) AS {name}")
        groups.append(f"c.{name}" if plain else f"c.{name}, CAST(c.{name} AS VARCHAR)")
    return (
        f"SELECT {listed(columns)},"
        f" unnest(repeat([CAST(sign({WEIGHT}) AS INTEGER)], abs({WEIGHT}))) AS {WEIGHT}"
        f" FROM (SELECT {', '.join(values)}, CAST(sum({WEIGHT}) AS BIGINT) AS {WEIGHT}"
        f" FROM ({changes}) AS c GROUP BY {', '.join(groups)}) WHERE {WEIGHT} <> 0"
    )
