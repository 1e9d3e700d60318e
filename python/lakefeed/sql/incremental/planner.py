"""Turns a query into relations, or says why it must be recomputed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lakefeed.errors import UsageError
from lakefeed.sql import tree
from lakefeed.sql.binding import BoundQuery
from lakefeed.sql.connection import Column, Connection
from lakefeed.sql.incremental import functions, joins
from lakefeed.sql.incremental.current import Current
from lakefeed.sql.incremental.from_clause import FromClause
from lakefeed.sql.incremental.joins import Join, Member
from lakefeed.sql.incremental.relations import Constant, Relation, Stored, UnionAll
from lakefeed.sql.incremental.select_planner import SelectPlanner
from lakefeed.sql.incremental.selects import Aggregation
from lakefeed.sql.incremental.totals import Totals
from lakefeed.sql.incremental.work import NotIncremental, null_row
from lakefeed.sql.tree import Node

_REFUSED_CLASSES = {
    "WINDOW": "it has a window function",
    "SUBQUERY": "it has a subquery outside FROM and WITH",
    "COLLATE": "it has a collation",
    "POSITIONAL_REFERENCE": "it names a column by position",
}


@dataclass(frozen=True)
class Plan:
    """Without a `root`, the query is recomputed for `reason`; if `changing`, at every step."""

    root: Relation | None = None
    totals: Totals | None = None
    reason: str | None = None
    changing: bool = False


def make_plan(connection: Connection, query: BoundQuery, columns: Sequence[Column]) -> Plan:
    reason = functions.why_changing(query.tree) or _foreign_table(query)
    if reason:
        return Plan(reason=reason, changing=True)
    try:
        for node in tree.walk(query.tree):
            if node.get("class") in _REFUSED_CLASSES:
                raise NotIncremental(_REFUSED_CLASSES[node["class"]])
            if tree.is_method(node) and (name := tree.function_name(node)) in functions.AGGREGATES:
                raise NotIncremental(f"it has x.{name}() in place of {name}(x)")
        planner = _Planner(connection, query)
        root = planner.query(query.tree, {})
        if [each.type for each in root.columns] != [each.type for each in columns]:
            raise NotIncremental("the types of its parts depend on one another")
        selected = planner.selects.get(root)
        totals = selected.totals(root) if selected and isinstance(root, Aggregation) else None
        return Plan(root, totals)
    except NotIncremental as refusal:
        return Plan(reason=str(refusal))
    except UsageError:
        return Plan(reason="a part of it refers to another, as in a lateral join")


def _foreign_table(query: BoundQuery) -> str | None:
    nodes = list(tree.walk(query.tree))
    known = {entry["key"].lower() for n in nodes for entry in n.get("cte_map", {}).get("map", [])}
    for node in nodes:
        if node.get("type") == "BASE_TABLE":
            name = ".".join(tree.path_of(node))
            if name not in query.references and name.lower() not in known:
                return f"{name} is not a Delta table"
    return None


@dataclass(frozen=True)
class _Cte:
    relation: Relation
    aliases: list[str]


class _Planner:
    def __init__(self, connection: Connection, query: BoundQuery) -> None:
        self._connection = connection
        self._references = query.references
        self.selects: dict[Relation, SelectPlanner] = {}

    def query(self, node: Node, ctes: Mapping[str, _Cte]) -> Relation:
        for modifier in node["modifiers"]:
            if "LIMIT" in modifier["type"]:
                raise NotIncremental("it has a LIMIT or OFFSET")
            if modifier.get("distinct_on_targets"):
                raise NotIncremental("it has DISTINCT ON")
        for entry in node["cte_map"]["map"]:
            cte = _Cte(self.query(entry["value"]["query_node"], ctes), entry["value"]["aliases"])
            ctes = {**ctes, entry["key"].lower(): cte}
        if node["type"] == "SELECT_NODE":
            return self._select(node, ctes)
        if node["type"] != "SET_OPERATION_NODE":
            raise NotIncremental("it is recursive")
        if node["setop_type"] != "UNION" or not node["setop_all"]:
            name = node["setop_type"].replace("_", " ")
            raise NotIncremental(f"it has {name}{' without ALL' if name == 'UNION' else ''}")
        parts = [self.query(child, ctes) for child in node["children"]]
        together = " UNION ALL ".join(null_row(part.columns) for part in parts)
        return UnionAll(parts, self._connection.columns(together))

    def _select(self, node: Node, ctes: Mapping[str, _Cte]) -> Relation:
        if node["from_table"]["type"] == "EMPTY":
            return self._constant(node | {"cte_map": {"map": []}})
        members: list[Member] = []
        used = _names_used(node)
        source = self._with_placeholders(node["from_table"], ctes, used, members)
        merged = _merged_names(source, members)
        aliases = {
            item["alias"].lower(): tree.unnamed(item)
            for item in node["select_list"]
            if item["alias"] and not any(member.column(item["alias"]) for member in members)
        }

        def expanded(expression: Node) -> Node:
            return _expanded(expression, aliases)

        root = self._joins(source, members, merged)
        where = node.get("where_clause") and expanded(node["where_clause"])
        clause = FromClause(
            members,
            root,
            list(joins.equalities(self._connection, where, members, merged)),
            tree.render(self._connection, tree.select([_ANY], source)).partition(" FROM ")[2],
            f"WHERE {tree.render_expression(self._connection, where)}" if where else "",
            by_name=used is not None,
        )
        planner = SelectPlanner(
            self._connection,
            node,
            clause,
            lambda expression: joins.operand(self._connection, expression, members, merged),
            expanded,
        )
        relation = planner.plan()
        self.selects[relation] = planner
        return relation

    def _with_placeholders(
        self, node: Node, ctes: Mapping[str, _Cte], used: set[str] | None, members: list[Member]
    ) -> Node:
        if node["type"] == "JOIN":
            kinds = {node["join_type"], node["ref_type"]}
            if others := kinds - {"INNER", "LEFT", "RIGHT", "REGULAR", "CROSS", "NATURAL"}:
                raise NotIncremental(f"it has a join of the kind {min(others)}")
            left = self._with_placeholders(node["left"], ctes, used, members)
            right = self._with_placeholders(node["right"], ctes, used, members)
            return node | {"left": left, "right": right, "is_implicit": False}
        placeholder = self._connection.new_name()
        relation, alias, names = self._member(node, ctes, used)
        columns = [
            Column(names[at], column.type) if at < len(names) else column
            for at, column in enumerate(relation.columns)
        ]
        members.append(
            Member(relation, node["alias"] or alias or placeholder, columns, placeholder)
        )
        return tree.table(placeholder, members[-1].alias)

    def _member(
        self, node: Node, ctes: Mapping[str, _Cte], used: set[str] | None
    ) -> tuple[Relation, str, list[str]]:
        """The relation, its name if it has no alias, and new names for its first columns."""
        names = node.get("column_name_alias", [])
        if node["type"] == "SUBQUERY":
            return self.query(node["subquery"]["node"], ctes), "", names
        if node["type"] in ("EXPRESSION_LIST", "TABLE_FUNCTION"):
            alias = tree.function_name(node.get("function", {}))
            return self._constant(tree.select([_STAR], node)), alias, []
        if node["type"] != "BASE_TABLE":
            raise NotIncremental(f"it has {node['type'].replace('_', ' ')} in FROM")
        name = tree.path_of(node)[-1]
        if cte := ctes.get(name.lower()):
            return cte.relation, name, [*names, *cte.aliases[len(names) :]]
        if name not in self._references:
            raise NotIncremental(f"{name} is used before WITH defines it")
        return self._table(name, None if names else used), name, names

    def _table(self, name: str, used: set[str] | None) -> Relation:
        reference = self._references[name]
        if reference.pinned:
            raise NotIncremental(f"it reads {reference.place.name} with AT")
        columns = self._connection.columns(f"FROM {name}")
        columns = [c for c in columns if used is None or c.name.lower() in used] or columns[:1]
        if not (reference.current and reference.version.is_history):
            return Stored(reference.place, columns)
        stored = self._connection.register(reference.version.scan())
        return Current(
            reference.place, reference.version, self._connection.columns(f"FROM {stored}"), columns
        )

    def _constant(self, query: Node) -> Relation:
        sql = tree.render(self._connection, query)
        return Constant(sql, self._connection.columns(sql))

    def _joins(self, node: Node, members: Sequence[Member], merged: list[str]) -> Join | Member:
        if node["type"] != "JOIN":
            return next(each for each in members if each.placeholder == node["table_name"])
        left, right = (self._joins(node[side], members, merged) for side in ("left", "right"))
        sides = joins.members_of(left), joins.members_of(right)
        inside = [each for each in members if each in sides[0] + sides[1]]
        found = list(joins.equalities(self._connection, node.get("condition"), inside, merged))
        for name in _shared_names(node, *sides):
            a, b = (joins.operand(self._connection, tree.column(name), it, merged) for it in sides)
            if a and b:
                found.append(joins.Equality(a, b, False))
        if node["join_type"] == "RIGHT":
            left, right = right, left
        return Join(left, right, node["join_type"] != "INNER", found)


_STAR = {"class": "STAR", "type": "STAR"}
_ANY = tree.column("x")


def _shared_names(join: Node, left: Sequence[Member], right: Sequence[Member]) -> list[str]:
    if join["ref_type"] != "NATURAL":
        return list(join["using_columns"])
    return [c.name for each in right for c in each.columns if any(m.column(c.name) for m in left)]


def _merged_names(source: Node, members: Sequence[Member]) -> list[str]:
    """The names that USING gives to the column of the first member that has one."""
    found = [node for node in tree.walk(source) if node.get("type") == "JOIN"]
    if any(join["join_type"] == "RIGHT" for join in found):
        return []
    return [name.lower() for join in found for name in _shared_names(join, members, members)]


def _names_used(select: Node) -> set[str] | None:
    """Every name that may be a column's, or None if all columns are needed."""
    used: set[str] = set()
    aliases = {
        (node["alias"] or node.get("table_name") or tree.function_name(node.get("function", {})))
        for node in tree.walk(select["from_table"])
        if "alias" in node and "class" not in node
    }
    aliases = {alias.lower() for alias in aliases}
    for node in tree.walk({key: value for key, value in select.items() if key != "cte_map"}):
        if node.get("class") == "STAR" or node.get("ref_type") == "NATURAL":
            return None
        parts = node.get("column_names") or node.get("using_columns") or []
        if node.get("class") == "FUNCTION":
            parts = tree.path_of(node)[:-1]
        if len(parts) == 1 and parts[0].lower() in aliases:
            return None  # A table's name stands for its whole row.
        used.update(part.lower() for part in parts)
    return used


def _expanded(expression: Node, aliases: Mapping[str, Node]) -> Node:
    def change(node: Node) -> Node | None:
        if node.get("class") == "LAMBDA":
            return node
        if node.get("class") != "COLUMN_REF" or len(node["column_names"]) != 1:
            return None
        name = node["column_names"][0].lower()
        if name not in aliases:
            return None
        others = {key: value for key, value in aliases.items() if key != name}
        return _expanded(aliases[name], others) | {"alias": node["alias"]}

    result: Node = tree.rewritten(expression, change)
    return result
