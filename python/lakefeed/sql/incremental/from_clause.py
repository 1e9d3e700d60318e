"""A FROM clause with its WHERE: which rows of its members a result depends on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lakefeed.sql.incremental.joins import Equality, Graph, Join, Link, Member, Operand
from lakefeed.sql.incremental.keys import Restriction, Term, distinct_keys, has_null, key_name
from lakefeed.sql.incremental.relations import indented
from lakefeed.sql.incremental.work import (
    WEIGHT,
    Kept,
    NotIncremental,
    Side,
    Work,
    null_row,
    with_sign,
)

Contents = dict[Member, str]
Sides = Mapping[Member, Side]


@dataclass(frozen=True)
class Wanted:
    """A restriction on a result, with the expression over the members behind each term."""

    keys: Kept
    terms: Sequence[tuple[Term, Operand | None]]


class FromClause:
    def __init__(
        self,
        members: list[Member],
        root: Join | Member,
        where: Sequence[Equality],
        sql: str,
        where_sql: str,
        by_name: bool,
    ) -> None:
        """If columns are used only `by_name`, a member can bring one more along unseen."""
        self._by_name = by_name
        self._members = members
        self._root = root
        self._where = where
        self._sql = sql
        self._where_sql = where_sql
        self._graph = Graph(root, where)
        for member in self._graph.padded:
            if self._graph.way_up(member) is None:
                raise NotIncremental(f"the outer join of {member.alias} has no equality of columns")

    def query(self, contents: Contents, items: str, joins: str = "", tail: str = "") -> str:
        members = ", ".join(
            f"{member.placeholder} AS NOT MATERIALIZED (FROM {member.named(contents[member])})"
            for member in self._members
        )
        return f"WITH {members} SELECT {items} FROM {self._sql}{joins} {self._where_sql} {tail}"

    def without_rows(self) -> Contents:
        """For learning types."""
        return {member: null_row(member.columns) for member in self._members}

    def contents(self, work: Work, side: Side, wanted: Sequence[Wanted]) -> Contents:
        """Enough rows of each member to give the wanted rows of the result."""
        seeds: dict[Member, list[Restriction]] = {}
        for each in wanted:
            terms: dict[Member, list[Term]] = {}
            for term, operand in each.terms:
                if operand is None or (
                    operand.member in self._graph.padded
                    and (operand.column is None or has_null(work, each.keys, term))
                ):
                    continue
                own = Term(operand.sql, operand.column, term.key, term.null_matches)
                terms.setdefault(operand.member, []).append(own)
            for member, own_terms in terms.items():
                seeds.setdefault(member, []).append(Restriction(each.keys, tuple(own_terms)))
        graph = Graph(self._root, self._where, list(seeds))
        return self._spread(work, graph, dict.fromkeys(self._members, side), {}, seeds)

    def changes(self, work: Work) -> Iterator[tuple[Contents, str]]:
        """Contents whose results, each with the SQL of its weight, add up to the result's change.

        The members move from their old rows to their new ones in turn.
        """
        sides = dict.fromkeys(self._members, Side.OLD)
        for member in self._members:
            if changes := member.relation.kept_changes(work):
                step = self._padded_step if member in self._graph.padded else self._plain_step
                yield from step(work, member, changes, sides)
            sides[member] = Side.NEW

    def explain(self) -> Iterator[str]:
        if len(self._members) == 1:
            yield from self._members[0].relation.explain()
            return
        kind = "outer join" if self._graph.padded else "join"
        on = " AND ".join(
            f"{each.a.sql} = {each.b.sql}"
            for link in self._graph.links
            for each in link.equalities
            if self._members.index(link.source) < self._members.index(link.target)
        )
        yield (
            f"{kind}, from the keys that changed: {on}"
            if on
            else "join of the changes with all rows"
        )
        for member in self._members:
            yield from indented(member.relation.explain())

    def _plain_step(
        self, work: Work, member: Member, changes: Kept, sides: Sides
    ) -> Iterator[tuple[Contents, str]]:
        """The result is a sum over this member's rows, so its changes can stand in for it."""
        contents = self._spread(work, self._graph, sides, {member: changes.sql}, {}, keep=True)
        if self._by_name:
            yield contents, WEIGHT
            return
        for weight in (1, -1):
            yield contents | {member: with_sign(changes, weight)}, str(weight)

    def _padded_step(
        self, work: Work, member: Member, changes: Kept, sides: Sides
    ) -> Iterator[tuple[Contents, str]]:
        """A change may add or remove padding, so the rows that it can match are joined twice."""
        anchor, rows = member, changes.sql
        for link in self._graph.way_up(member) or []:
            anchor = link.target
            rows = work.keep(anchor.rows(work, sides[anchor], [_along(work, link, rows)])).sql
        for side, weight in ((Side.NEW, "1"), (Side.OLD, "-1")):
            yield (
                self._spread(work, self._graph, {**sides, member: side}, {anchor: rows}, {}),
                weight,
            )

    def _spread(
        self,
        work: Work,
        graph: Graph,
        sides: Sides,
        given: Contents,
        seeds: Mapping[Member, list[Restriction]],
        keep: bool = False,
    ) -> Contents:
        """Narrows each member to the keys of a neighbour that is narrow already."""
        contents = dict(given)

        def narrow(member: Member, wanted: list[Restriction]) -> None:
            rows = member.rows(work, sides[member], wanted + seeds.get(member, []))
            contents[member] = work.keep(rows).sql if keep else rows

        for start in [*given, *seeds]:
            if start not in contents:
                narrow(start, [])
            reached = [start]
            for member in reached:
                for link in graph.leaving(member, ("inner", "down")):
                    if link.target not in contents:
                        contents[member] = work.keep(contents[member]).sql
                        narrow(link.target, [_along(work, link, contents[member])])
                        reached.append(link.target)
        for member in self._members:
            if member not in contents:
                contents[member] = member.rows(work, sides[member], [])
        return contents


def _along(work: Work, link: Link, rows: str) -> Restriction:
    """The rows of the link's target that `rows` of its source can match."""
    keys = distinct_keys(work, [each.a.sql for each in link.equalities], link.source.named(rows))
    terms = (
        Term(each.b.sql, each.b.column, key_name(at), each.null_matches)
        for at, each in enumerate(link.equalities)
    )
    return Restriction(keys, tuple(terms))
