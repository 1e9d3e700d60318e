"""The relations that have no FROM clause of their own."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lakefeed._quoting import quoted
from lakefeed.sql.binding import Version
from lakefeed.sql.catalog import Place
from lakefeed.sql.connection import Column, listed
from lakefeed.sql.incremental.keys import Restriction, scan_filter
from lakefeed.sql.incremental.work import (
    WEIGHT,
    Kept,
    NotIncremental,
    Side,
    Work,
    renamed,
    union_all,
)

# Past this many changed rows, and as many as the table has, recomputing is quicker.
MANY_CHANGES = 100_000
# Before the names of the feed's columns, which an input may have too.
_FEED = "__lakefeed"


class Relation(ABC):
    columns: list[Column]

    @abstractmethod
    def rows(self, work: Work, side: Side, wanted: Sequence[Restriction] = ()) -> str:
        """Exact among the rows that `wanted` holds for. Beside those there may be any rows."""

    @abstractmethod
    def changes(self, work: Work) -> str | None:
        """The columns and then WEIGHT, or None if nothing changed."""

    @abstractmethod
    def explain(self) -> Iterator[str]: ...

    def kept_changes(self, work: Work) -> Kept | None:
        changes = work.once(self, lambda: self.changes(work))
        kept = None if changes is None else work.keep(changes)
        return kept if kept and kept.rows else None


def indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def by_position(
    wanted: Sequence[Restriction], outer: Sequence[Column], inner: Sequence[Column]
) -> list[Restriction]:
    """Restrictions on `outer` as ones on `inner`, for the columns that have the same type."""
    names = {a.name: b.name for a, b in zip(outer, inner, strict=True) if a.type == b.type}
    return [
        replace(each, terms=tuple(replace(t, column=names.get(t.column or "")) for t in each.terms))
        for each in wanted
    ]


def scanned(work: Work, version: Version, where: str | None) -> str:
    """The name of a source of the stored rows."""
    return work.once((version, where), lambda: work.connection.register(version.scan(where)))


def stored_changes(work: Work, place: Place, columns: Sequence[Column]) -> Kept | None:
    old, new = work.version(place, Side.OLD), work.version(place, Side.NEW)
    if old.number == new.number:
        return None
    names = tuple(column.name for column in columns)

    def register() -> str:
        changes = new.table.changes(
            old.number + 1, new.number, net=True, columns=names, prefix=_FEED
        )
        # A notice says that old rows may not read as they did.
        if changes.notices:
            raise NotIncremental(f"in {place.name}, {changes.notices[0].partition(', so ')[0]}")
        return work.connection.register(changes)

    source = work.once((place, names), register)
    weight = f"CASE {_FEED}_change_type WHEN 'insert' THEN 1 ELSE -1 END"
    return work.keep(f"SELECT {listed(columns)}, {weight} AS {WEIGHT} FROM {source}")


def unless_too_many(changes: Kept | None, place: Place, version: Version) -> str | None:
    if changes and changes.rows > max(MANY_CHANGES, version.info["rows"]):
        raise NotIncremental(f"most of {place.name} changed")
    return changes.sql if changes else None


class Stored(Relation):
    """Some columns of a Delta table."""

    def __init__(self, place: Place, columns: list[Column]) -> None:
        self._place = place
        self.columns = columns

    def rows(self, work: Work, side: Side, wanted: Sequence[Restriction] = ()) -> str:
        where = scan_filter(work, wanted, self.columns)
        source = scanned(work, work.version(self._place, side), where)
        return f"SELECT {listed(self.columns)} FROM {source}"

    def changes(self, work: Work) -> str | None:
        changes = stored_changes(work, self._place, self.columns)
        return unless_too_many(changes, self._place, work.version(self._place, Side.NEW))

    def explain(self) -> Iterator[str]:
        yield f"changes of {self._place.name} ({', '.join(each.name for each in self.columns)})"


class Constant(Relation):
    def __init__(self, sql: str, columns: list[Column]) -> None:
        self._sql = renamed(sql, columns)
        self.columns = columns

    def rows(self, work: Work, side: Side, wanted: Sequence[Restriction] = ()) -> str:
        return self._sql

    def changes(self, work: Work) -> None:
        return None

    def explain(self) -> Iterator[str]:
        yield "constant rows"


class UnionAll(Relation):
    def __init__(self, parts: Sequence[Relation], columns: list[Column]) -> None:
        self._parts = parts
        self.columns = columns

    def rows(self, work: Work, side: Side, wanted: Sequence[Restriction] = ()) -> str:
        return union_all(
            [
                f"SELECT {self._converted(part)} FROM "
                f"({part.rows(work, side, by_position(wanted, self.columns, part.columns))})"
                for part in self._parts
            ]
        )

    def changes(self, work: Work) -> str | None:
        parts = [
            f"SELECT {self._converted(part)}, {WEIGHT} FROM {changes.name}"
            for part in self._parts
            if (changes := part.kept_changes(work))
        ]
        return union_all(parts) or None

    def explain(self) -> Iterator[str]:
        yield "UNION ALL, from the changes alone"
        for part in self._parts:
            yield from indented(part.explain())

    def _converted(self, part: Relation) -> str:
        return ", ".join(
            f"CAST({quoted(given.name)} AS {column.type}) AS {quoted(column.name)}"
            for given, column in zip(part.columns, self.columns, strict=True)
        )
