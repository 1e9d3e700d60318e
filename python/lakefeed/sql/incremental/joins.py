"""The members of a FROM clause, and the equalities by which one's keys can narrow another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from lakefeed._quoting import quoted
from lakefeed.sql import tree
from lakefeed.sql.connection import Column, Connection, listed
from lakefeed.sql.incremental.keys import Restriction
from lakefeed.sql.incremental.relations import Relation, by_position
from lakefeed.sql.incremental.work import Side, Work
from lakefeed.sql.tree import Node


@dataclass(eq=False)
class Member:
    """A table or subquery. The clause's SQL reads it from a CTE called `placeholder`."""

    relation: Relation
    alias: str
    columns: list[Column]
    placeholder: str

    def named(self, sql: str) -> str:
        return f"({sql}) AS {quoted(self.alias)}({listed(self.columns)})"

    def rows(self, work: Work, side: Side, wanted: Sequence[Restriction]) -> str:
        """Just the rows for which `wanted` holds."""
        inner = by_position(wanted, self.columns, self.relation.columns)
        joins = "".join(restriction.semi_join for restriction in wanted)
        return f"SELECT * FROM {self.named(self.relation.rows(work, side, inner))}{joins}"

    def column(self, name: str) -> str | None:
        return next((each.name for each in self.columns if each.name.lower() == name.lower()), None)


@dataclass(frozen=True)
class Operand:
    """An expression over one member. `column` is set if it is just that."""

    member: Member
    sql: str
    column: str | None


@dataclass(frozen=True)
class Equality:
    a: Operand
    b: Operand
    null_matches: bool


@dataclass
class Join:
    """The members of `right` are padded with NULL if the join is `outer`."""

    left: "Join | Member"
    right: "Join | Member"
    outer: bool
    equalities: list[Equality] = field(default_factory=list)


@dataclass
class Link:
    """`down` leads to the padded side of an outer join, and `up` away from it."""

    source: Member
    target: Member
    kind: Literal["inner", "down", "up"]
    equalities: list[Equality]


def members_of(node: Join | Member) -> list[Member]:
    return [node] if isinstance(node, Member) else members_of(node.left) + members_of(node.right)


def operand(
    connection: Connection, expression: Node, members: Sequence[Member], merged: Sequence[str]
) -> Operand | None:
    """None unless it surely uses one member. A name in `merged` means the first that has it."""
    if any(node.get("class") in _OPAQUE or tree.is_method(node) for node in tree.walk(expression)):
        return None
    found = [
        _resolve(node["column_names"], members, merged)
        for node in tree.of_class(expression, "COLUMN_REF")
    ]
    if not found or found[0] is None or any(not it or it[0] is not found[0][0] for it in found):
        return None
    member, column = found[0]
    plain = expression["class"] == "COLUMN_REF" and column is not None
    return Operand(
        member, tree.render_expression(connection, expression), column if plain else None
    )


_OPAQUE = ("LAMBDA", "STAR", "POSITIONAL_REFERENCE")


def _resolve(
    parts: Sequence[str], members: Sequence[Member], merged: Sequence[str]
) -> tuple[Member, str | None] | None:
    """The member, and the column unless `parts` go on into a struct."""
    qualified = len(parts) > 1 and any(
        each.alias.lower() == parts[0].lower() and each.column(parts[1]) for each in members
    )
    if qualified:
        members = [each for each in members if each.alias.lower() == parts[0].lower()]
        parts = parts[1:]
    owners = [each for each in members if each.column(parts[0])]
    if not owners or (len(owners) > 1 and (qualified or parts[0].lower() not in merged)):
        return None
    return owners[0], owners[0].column(parts[0]) if len(parts) == 1 else None


def equalities(
    connection: Connection, condition: Node | None, members: Sequence[Member], merged: Sequence[str]
) -> Iterator[Equality]:
    """Those between two members that `condition` cannot hold without."""
    if condition is None:
        return
    if condition["type"] == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from equalities(connection, child, members, merged)
    elif condition["type"] in ("COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM"):
        a, b = (operand(connection, condition[side], members, merged) for side in ("left", "right"))
        if a and b and a.member is not b.member:
            yield Equality(a, b, condition["type"] != "COMPARE_EQUAL")


class Graph:
    """The links of a FROM clause, if only the rows count that have a real row of `required`."""

    def __init__(
        self, root: Join | Member, where: Sequence[Equality], required: Sequence[Member] = ()
    ) -> None:
        self.links: list[Link] = []
        self.padded = self._visit(root, {*required, *_never_null(where)})
        self._link(where, self.padded, None)

    def leaving(self, member: Member, kinds: Sequence[str]) -> list[Link]:
        return [link for link in self.links if link.source is member and link.kind in kinds]

    def way_up(self, start: Member) -> list[Link] | None:
        """From a padded member to one that is not, along which changed rows must match."""
        ways: list[tuple[Member, list[Link]]] = [(start, [])]
        for member, way in ways:
            if member not in self.padded:
                return way
            for link in self.leaving(member, ("inner", "up")):
                if all(link.target is not seen for seen, _ in ways):
                    ways.append((link.target, [*way, link]))
        return None

    def _visit(self, node: Join | Member, required: set[Member]) -> set[Member]:
        """Gives the members that are padded in the rows of `node`."""
        if isinstance(node, Member):
            return set()
        right = set(members_of(node.right))
        outer = node.outer and not right & required
        if not outer:
            required = required | _never_null(node.equalities)
        padded = self._visit(node.left, required) | self._visit(node.right, required)
        self._link(node.equalities, padded, right if outer else None)
        return padded | right if outer else padded

    def _link(
        self, equalities: Sequence[Equality], padded: set[Member], right: set[Member] | None
    ) -> None:
        for each in equalities:
            # Padding could satisfy it, and no key stands for that.
            if any(
                side.member in padded and (each.null_matches or side.column is None)
                for side in (each.a, each.b)
            ):
                continue
            for a, b in ((each.a, each.b), (each.b, each.a)):
                if right is None:
                    self._add(Equality(a, b, each.null_matches), "inner")
                elif (a.member in right) != (b.member in right):
                    self._add(
                        Equality(a, b, each.null_matches), "up" if a.member in right else "down"
                    )

    def _add(self, equality: Equality, kind: Literal["inner", "down", "up"]) -> None:
        for link in self.leaving(equality.a.member, [kind]):
            if link.target is equality.b.member:
                link.equalities.append(equality)
                return
        self.links.append(Link(equality.a.member, equality.b.member, kind, [equality]))


def _never_null(equalities: Sequence[Equality]) -> set[Member]:
    return {
        side.member
        for each in equalities
        for side in (each.a, each.b)
        if side.column is not None and not each.null_matches
    }
