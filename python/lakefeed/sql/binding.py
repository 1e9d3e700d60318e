"""Ties the table names in a query to versions of Delta tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from lakefeed.errors import UsageError
from lakefeed.sql import tree
from lakefeed.sql.catalog import Catalogs, Place
from lakefeed.sql.connection import Connection
from lakefeed.sql.scan import Scan
from lakefeed.sql.tree import Node
from lakefeed.table import Table


class Version:
    """A table that stays at one version."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.number = table.version

    @cached_property
    def info(self) -> dict[str, Any]:
        return self.table.info()

    @cached_property
    def schema(self) -> pa.Schema:
        return self.table.schema

    @property
    def is_history(self) -> bool:
        return "key" in self.info and not self.info["mirror"]

    def scan(self, where: str | None = None) -> Scan:
        return Scan(self.table.scan, self.schema, self.info["rows"], where)

    def current_scan(self, where: str | None = None) -> Scan:
        if not self.is_history:
            return self.scan(where)
        system = ("__timestamp", "__is_deleted", "__is_full_load", "__load_month")
        schema = pa.schema(field for field in self.schema if field.name not in system)
        return Scan(self.table.current, schema, self.info["rows"], where)


@dataclass(frozen=True)
class Reference:
    """A table in a query. A `pinned` one names its version with AT."""

    place: Place
    version: Version
    current: bool
    pinned: bool


@dataclass(frozen=True)
class BoundQuery:
    """Each table of a catalog is read through a source that is registered under a new name."""

    tree: Node
    sql: str
    references: dict[str, Reference]


class Binder:
    """Each table is opened once, so that all its uses see one version, unless `versions` has it."""

    def __init__(
        self,
        connection: Connection,
        catalogs: Catalogs,
        versions: dict[Place, Version] | None = None,
    ) -> None:
        self._connection = connection
        self._catalogs = catalogs
        self._versions = dict(versions or {})
        self._references: dict[str, Reference] = {}
        self._qualifiers: set[tuple[str, ...]] = set()

    def bind(self, sql: str) -> BoundQuery:
        try:
            query = self._visit(tree.parse(self._connection, sql), frozenset())
        except RecursionError:
            raise UsageError("the query is nested too deeply; split it with WITH") from None
        for reference in tree.of_class(query, "COLUMN_REF"):
            reference["column_names"] = self._shortened(reference["column_names"])
        return BoundQuery(query, tree.render(self._connection, query), self._references)

    def _visit(self, item: Any, ctes: frozenset[str]) -> Any:
        if isinstance(item, list):
            return [self._visit(each, ctes) for each in item]
        if not isinstance(item, dict):
            return item
        if bound := self._table(item, ctes):
            return bound
        result = {}
        if "cte_map" in item:
            entries = []
            for entry in item["cte_map"]["map"]:
                entries.append(self._visit(entry, ctes))
                ctes |= {entry["key"].lower()}
            result["cte_map"] = {"map": entries}
        if item.get("type") == "RECURSIVE_CTE_NODE":
            ctes |= {item["cte_name"].lower()}
        for key, value in item.items():
            if key not in result:
                result[key] = self._visit(value, ctes)
        return _in_duckdb_spelling(result)

    def _table(self, node: Node, ctes: frozenset[str]) -> Node | None:
        current = node.get("type") == "TABLE_FUNCTION" and (
            tree.function_name(node["function"]) == "current"
        )
        if current:
            given = tree.arguments(node["function"])
            if len(given) != 1 or given[0]["class"] != "COLUMN_REF":
                raise UsageError("current() takes one table, as in current(lake.orders)")
            path = given[0]["column_names"]
            place: Place | None = self._catalogs.place(path)
        elif node.get("type") == "BASE_TABLE":
            path = tree.path_of(node)
            place = self._place(path, ctes)
        else:
            return None
        if place is None:
            return None
        version = self._version(place, node.get("at_clause"))
        if current and "key" not in version.info:
            raise UsageError(f"{place.name} is not a history table; read it without current()")
        name = self._connection.register(version.current_scan() if current else version.scan())
        self._references[name] = Reference(place, version, current, "at_clause" in node)
        if not node["alias"]:
            parts = tuple(part.lower() for part in path)
            self._qualifiers.update(parts[begin:] for begin in range(len(parts) - 1))
        bound = tree.table(name, node["alias"] or path[-1], node["column_name_alias"])
        return bound | ({"sample": node["sample"]} if "sample" in node else {})

    def _place(self, path: list[str], ctes: frozenset[str]) -> Place | None:
        if self._catalogs.is_named_in(path):
            return self._catalogs.place(path)
        if len(path) == 1 and (path[0].lower() in ctes or self._is_temporary(path[0])):
            return None
        place = self._catalogs.implied(path)
        if place is not None and place not in self._versions and (table := place.find()):
            self._versions[place] = Version(table)
        return place if place in self._versions else None

    def _is_temporary(self, name: str) -> bool:
        return bool(
            self._connection.run(
                "SELECT 1 FROM (SELECT table_name FROM duckdb_tables() UNION ALL SELECT view_name"
                " FROM duckdb_views() WHERE temporary) WHERE lower(table_name) = lower(?)",
                name,
            )
        )

    def _version(self, place: Place, at: Node | None) -> Version:
        if at is None:
            if place not in self._versions:
                self._versions[place] = Version(place.open())
            return self._versions[place]
        expression = tree.render_expression(self._connection, at["expr"])
        [(value,)] = self._connection.run(f"SELECT CAST({expression} AS VARCHAR)")
        if value is None:
            raise UsageError(f"the version of {place.name} is NULL")
        if at["unit"].upper() == "VERSION":
            return Version(place.open(value))
        return Version(Table(place.location, None, place.storage_options, timestamp=value))

    def _shortened(self, parts: list[str]) -> list[str]:
        """`lake.sales.orders.id` as `orders.id`, since the table now goes by its last name."""
        for length in range(len(parts) - 1, 1, -1):
            if tuple(part.lower() for part in parts[:length]) in self._qualifiers:
                return parts[length - 1 :]
        return parts


def _in_duckdb_spelling(node: Node) -> Node:
    """Flowtide's list(a, b) and map('k', a, 'l', b), which DuckDB would refuse."""
    name = tree.function_name(node)
    values = tree.arguments(node) if name in ("list", "map") else []
    if len(values) < 2:
        return node
    if name == "list":
        return tree.call("list_value", values) | {"alias": node["alias"]}
    if len(values) % 2 or (len(values) == 2 and values[0]["class"] != "CONSTANT"):
        return node
    lists = [tree.call("list_value", values[first::2]) for first in (0, 1)]
    return tree.call("map", lists) | {"alias": node["alias"]}
