"""Queries as the trees of DuckDB's parser, and back as text."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lakefeed.errors import UsageError
from lakefeed.sql.connection import Connection

Node = dict[str, Any]


def parse(connection: Connection, sql: str) -> Node:
    [(text,)] = connection.run("SELECT json_serialize_sql(?, skip_null := true)", sql)
    parsed = json.loads(text, object_hook=_without_position)
    if parsed["error"] and "Only SELECT" in parsed["error_message"]:
        raise UsageError("the query is more than one SELECT; a PIVOT must list its values with IN")
    if parsed["error"]:
        raise UsageError(f"the query cannot be read: {parsed['error_message']}")
    node: Node = parsed["statements"][0]["node"]
    return node


def _without_position(node: Node) -> Node:
    node.pop("query_location", None)
    node.pop("query_location_length", None)
    return node


def render(connection: Connection, query: Node) -> str:
    tree = json.dumps({"error": False, "statements": [{"node": query}]})
    return str(connection.run("SELECT json_deserialize_sql(?)", tree)[0][0])


def render_expression(connection: Connection, expression: Node) -> str:
    return render(connection, select([unnamed(expression)])).removeprefix("SELECT ")


def walk(tree: Any) -> Iterator[Node]:
    """Every node, parents first."""
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))


def rewritten(tree: Any, change: Callable[[Node], Node | None]) -> Any:
    """A copy in which each node that `change` answers for is replaced, with all below it."""
    if isinstance(tree, list):
        return [rewritten(item, change) for item in tree]
    if not isinstance(tree, dict):
        return tree
    return change(tree) or {key: rewritten(value, change) for key, value in tree.items()}


def of_class(tree: Any, kind: str) -> Iterator[Node]:
    return (node for node in walk(tree) if node.get("class") == kind)


def function_name(node: Node) -> str:
    return str(node["function_name"]).lower() if node.get("class") == "FUNCTION" else ""


def is_method(node: Node) -> bool:
    """As in name.upper(), where the column is not a node."""
    return node.get("class") == "FUNCTION" and path_of(node)[:-1] not in ([], ["main"])


def arguments(call: Node) -> list[Node]:
    return [argument["expression"] for argument in call["arguments"]]


def path_of(table: Node) -> list[str]:
    return list(table["qualified_name"]["path"])


def unnamed(expression: Node) -> Node:
    return expression | {"alias": ""}


def column(*parts: str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": list(parts)}


def call(name: str, values: Sequence[Node]) -> Node:
    return {
        "class": "FUNCTION",
        "type": "FUNCTION",
        "alias": "",
        "function_name": name,
        "qualified_name": {"path": [name]},
        "order_bys": {"type": "ORDER_MODIFIER", "orders": []},
        "arguments": [{"name": "", "expression": value} for value in values],
    }


def table(name: str, alias: str, column_aliases: Sequence[str] = ()) -> Node:
    return {
        "type": "BASE_TABLE",
        "alias": alias,
        "table_name": name,
        "qualified_name": {"path": [name]},
        "column_name_alias": list(column_aliases),
    }


def select(items: Sequence[Node], source: Node | None = None) -> Node:
    return {
        "type": "SELECT_NODE",
        "modifiers": [],
        "cte_map": {"map": []},
        "select_list": list(items),
        "from_table": source or {"type": "EMPTY"},
        "where_clause": None,
        "aggregate_handling": "STANDARD_HANDLING",
    }
