"""Plans what a SELECT does with the rows of its FROM clause."""

from collections.abc import Callable, Sequence
from typing import Any

from lakefeed.sql import tree
from lakefeed.sql.connection import Column, Connection, is_exact
from lakefeed.sql.incremental import functions
from lakefeed.sql.incremental.from_clause import FromClause
from lakefeed.sql.incremental.joins import Operand
from lakefeed.sql.incremental.keys import key_name
from lakefeed.sql.incremental.selects import Aggregation, Group, Projection
from lakefeed.sql.incremental.totals import Total, Totals
from lakefeed.sql.incremental.work import NotIncremental, has_one_form
from lakefeed.sql.tree import Node


class SelectPlanner:
    """`expanded` puts expressions in place of the aliases of the select list."""

    def __init__(
        self,
        connection: Connection,
        select: Node,
        source: FromClause,
        operand: Callable[[Node], Operand | None],
        expanded: Callable[[Node], Node],
    ) -> None:
        self._connection = connection
        self._select = select
        self._source = source
        self._operand = operand
        self._expanded = expanded
        self._items: list[Node] = select["select_list"]
        self._values = [expanded(tree.unnamed(item)) for item in self._items]
        self._one_column_each = not any(tree.of_class(self._items, "STAR")) and not functions.calls(
            self._items, functions.SET_RETURNING
        )

    def plan(self) -> Projection:
        select = self._select
        distinct = any(each["type"] == "DISTINCT_MODIFIER" for each in select["modifiers"])
        by_all = select["aggregate_handling"] == "FORCE_AGGREGATES"
        aggregates = functions.calls(self._items, functions.AGGREGATES) or "having" in select
        if not (distinct or by_all or aggregates or select["group_sets"]):
            items = self._render(self._items)
            columns = self._columns(items)
            return Projection(self._source, items, columns, self._origins(columns))
        if distinct and (by_all or aggregates or select["group_sets"]):
            raise NotIncremental("it has DISTINCT over an aggregate")
        if len(select["group_sets"]) > 1:
            raise NotIncremental("it has grouping sets")
        if not self._one_column_each:
            raise NotIncremental("it groups with * or unnest() in the select list")
        if distinct or by_all:
            groups = [
                value
                for value in self._values
                if not functions.calls(value, functions.AGGREGATES)
                and any(tree.of_class(value, "COLUMN_REF"))
            ]
            return self._aggregation(groups, "GROUP BY ALL")
        groups = [self._group(each) for each in select["group_expressions"]]
        given = ", ".join(map(self._sql, select["group_expressions"]))
        return self._aggregation(groups, f"GROUP BY {given}")

    def totals(self, aggregation: Aggregation) -> Totals | None:
        """If every column is a group or a total, and every group a column."""
        shown = set(aggregation.shown)
        if "having" in self._select or None in shown or len(shown) != len(aggregation.groups):
            return None
        items = [aggregation.keys.items]
        totals = []
        for at, (value, column) in enumerate(zip(self._values, aggregation.columns, strict=True)):
            if column.name in shown:
                continue
            name = tree.function_name(value).removesuffix("_star")
            if name not in ("count", "sum", "min", "max") or value["distinct"]:
                return None
            given = list(map(self._sql, tree.arguments(value)))
            if len(given) > 1 or (name == "sum" and not is_exact(column.type)):
                return None
            if "filter" in value:
                given = [f"CASE WHEN {self._sql(value['filter'])} THEN {(given or ['1'])[0]} END"]
            items += [f"{each} AS argument_{at}" for each in given]
            totals.append(Total(at, name, f"argument_{at}" if given else None))
        inputs = self._projection(", ".join(items))
        if not all(
            has_one_form(each) and each.type.id in _STORED_AS_IS for each in aggregation.columns
        ):
            return None
        return Totals(aggregation, inputs, totals)

    def _aggregation(self, expressions: Sequence[Node], tail: str) -> Aggregation:
        if not expressions:
            raise NotIncremental("an aggregate without GROUP BY depends on every row")
        if "having" in self._select:
            having = functions.repeatable(self._select["having"], self._type_of)
            tail += f" HAVING {self._sql(having)}"
        items = self._render(functions.repeatable(self._items, self._type_of))
        groups = [Group(self._sql(each), self._operand(each)) for each in expressions]
        keys = ", ".join(f"{group.sql} AS {key_name(at)}" for at, group in enumerate(groups))
        columns = self._columns(items, tail)
        names = {self._identity(v): c.name for v, c in zip(self._values, columns, strict=True)}
        shown = [names.get(self._identity(each)) for each in expressions]
        origins = self._origins(columns)
        return Aggregation(
            self._source, items, columns, origins, tail, groups, self._projection(keys), shown
        )

    def _identity(self, expression: Node) -> object:
        operand = self._operand(expression) if expression["class"] == "COLUMN_REF" else None
        return (
            (operand.member, operand.column)
            if operand and operand.column
            else self._sql(expression)
        )

    def _group(self, expression: Node) -> Node:
        if expression["class"] == "CONSTANT" and expression["literal"]["kind"] == "INTEGER":
            return self._values[int(expression["literal"]["text"]) - 1]
        return self._expanded(expression)

    def _origins(self, columns: Sequence[Column]) -> dict[str, Operand]:
        if self._one_column_each:
            values = {c.name: value for c, value in zip(columns, self._values, strict=True)}
        else:
            values = self._values_by_name(columns)
        return {
            name: operand
            for name, value in values.items()
            if not functions.calls(value, functions.AGGREGATES)
            and (operand := self._operand(value))
        }

    def _values_by_name(self, columns: Sequence[Column]) -> dict[str, Node]:
        """Beside a star, for the columns that surely come from a member's column of that name."""
        stars = list(tree.of_class(self._items, "STAR"))
        if functions.calls(self._items, functions.SET_RETURNING) or any(
            star["columns"]
            or star["replace_list"]
            or star["rename_list"]
            or star not in self._items
            for star in stars
        ):
            return {}
        taken = {item["alias"].lower() for item in self._items}
        taken |= {
            item["column_names"][-1].lower()
            for item in self._items
            if item["class"] == "COLUMN_REF"
        }
        # A name that occurs twice gets a number, and might then be another column's.
        return {
            each.name: tree.column(each.name)
            for each in columns
            if each.name.lower() not in taken
            and each.name.isidentifier()
            and not each.name.rpartition("_")[2].isdecimal()
        }

    def _projection(self, items: str) -> Projection:
        return Projection(self._source, items, self._columns(items), {})

    def _type_of(self, expression: Node) -> Any:
        return self._columns(self._sql(self._expanded(expression)))[0].type

    def _columns(self, items: str, tail: str = "") -> list[Column]:
        contents = self._source.without_rows()
        return self._connection.columns(self._source.query(contents, items, tail=tail))

    def _render(self, items: Sequence[Node]) -> str:
        return tree.render(self._connection, tree.select(items)).removeprefix("SELECT ")

    def _sql(self, expression: Node) -> str:
        return tree.render_expression(self._connection, expression)


# The types whose values and order are the same after a round trip through a table.
_STORED_AS_IS = {
    *("boolean", "tinyint", "smallint", "integer", "bigint", "hugeint", "decimal"),
    *("varchar", "blob", "date", "timestamp", "timestamp with time zone"),
}
