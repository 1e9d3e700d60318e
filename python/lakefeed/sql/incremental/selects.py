"""The relations that one SELECT makes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lakefeed.sql.connection import Column
from lakefeed.sql.incremental.from_clause import FromClause, Wanted
from lakefeed.sql.incremental.joins import Operand
from lakefeed.sql.incremental.keys import Restriction, Term, distinct_keys, key_name
from lakefeed.sql.incremental.relations import Relation, indented
from lakefeed.sql.incremental.work import (
    WEIGHT,
    Kept,
    Side,
    Work,
    difference,
    renamed,
    union_all,
)


@dataclass(eq=False)
class Projection(Relation):
    """`origins` has the columns whose value comes from one member of the FROM clause."""

    source: FromClause
    items: str
    columns: list[Column]
    origins: Mapping[str, Operand]

    def rows(self, work: Work, side: Side, wanted: Sequence[Restriction] = ()) -> str:
        contents = self.source.contents(work, side, self.traced(wanted))
        return renamed(self.source.query(contents, self.items), self.columns)

    def changes(self, work: Work) -> str | None:
        parts = [
            renamed(
                self.source.query(contents, f"{self.items}, {weight} AS {WEIGHT}"), self.columns
            )
            for contents, weight in self.source.changes(work)
        ]
        return union_all(parts) or None

    def explain(self) -> Iterator[str]:
        yield "projection and filter, from the changes alone"
        yield from indented(self.source.explain())

    def traced(self, wanted: Sequence[Restriction]) -> list[Wanted]:
        return [
            Wanted(each.keys, [(term, self.origins.get(term.column or "")) for term in each.terms])
            for each in wanted
        ]


@dataclass(frozen=True)
class Group:
    sql: str
    operand: Operand | None


@dataclass(eq=False)
class Aggregation(Projection):
    """`tail` is GROUP BY and HAVING. `keys` has each row's group, `shown` each group's column."""

    tail: str
    groups: Sequence[Group]
    keys: Projection
    shown: Sequence[str | None]

    def rows(self, work: Work, side: Side, wanted: Sequence[Restriction] = ()) -> str:
        contents = self.source.contents(work, side, self.traced(wanted))
        return renamed(self.source.query(contents, self.items, tail=self.tail), self.columns)

    def changes(self, work: Work) -> str | None:
        changed = self.keys.changes(work)
        if changed is None:
            return None
        keys = distinct_keys(work, list(map(key_name, range(len(self.groups)))), f"({changed})")
        if keys.rows == 0:
            return None
        return difference(
            self.of_groups(work, Side.NEW, keys), self.of_groups(work, Side.OLD, keys)
        )

    def of_groups(self, work: Work, side: Side, keys: Kept) -> str:
        terms = [Term(group.sql, None, key_name(at), True) for at, group in enumerate(self.groups)]
        operands = [group.operand for group in self.groups]
        wanted = Wanted(keys, list(zip(terms, operands, strict=True)))
        contents = self.source.contents(work, side, [wanted])
        joins = Restriction(keys, tuple(terms)).semi_join
        return renamed(self.source.query(contents, self.items, joins, self.tail), self.columns)

    def explain(self) -> Iterator[str]:
        yield f"aggregate, from the groups that changed: {', '.join(g.sql for g in self.groups)}"
        yield from indented(self.source.explain())
