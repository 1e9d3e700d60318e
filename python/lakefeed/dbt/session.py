"""One DuckDB connection, which sees each Delta table at one version."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import duckdb

from lakefeed.dbt import scans
from lakefeed.dbt.warehouse import Options, engine_options
from lakefeed.sql import tokens
from lakefeed.sql.binding import Version
from lakefeed.sql.connection import Column
from lakefeed.table import Table

T = TypeVar("T")


class Finder(Protocol):
    def options_for(self, location: str) -> Options: ...

    def find_missing(self, session: "Session", message: str) -> None:
        """Shows the relation that the message names, unless another thread just has."""


class Session:
    """dbt opens one for each node, so a model's queries and its commit share their snapshots."""

    def __init__(self, duck: Any, finder: Finder) -> None:
        self.duck = duck
        self._finder = finder
        self._versions: dict[str, Version] = {}
        self._registered: dict[str, list[str]] = {}
        self._numbers = itertools.count(1)
        duck.execute(scans.MACROS)

    def version(self, location: str) -> Version:
        location = location.rstrip("/")
        if location not in self._versions:
            self._versions[location] = self._open(location, None)
        return self._versions[location]

    def version_read(self, location: str) -> int | None:
        """The version that SQL has been given, if any."""
        is_read = location.rstrip("/") in self._registered.keys() & self._versions.keys()
        return self.version(location).number if is_read else None

    def forget(self, location: str) -> None:
        """The next use gets the latest version."""
        self._versions.pop(location.rstrip("/"), None)
        for name in self._registered.pop(location.rstrip("/"), []):
            self.duck.unregister(name)

    def resolving(self, work: Callable[[], T]) -> T:
        """`work` is one statement, which fails before it has any effect if a table is missing."""
        tried: set[str] = set()
        while True:
            try:
                return work()
            except duckdb.CatalogException as error:
                if str(error) in tried:
                    raise
                tried.add(str(error))
                if request := scans.request_in(error):
                    self._register(request)
                else:
                    self._finder.find_missing(self, str(error))

    def run(self, sql: str, values: Any = None) -> Any:
        """Statements go one by one, so that trying one again does not repeat those before it."""
        if ";" in sql and len(statements := tokens.split(sql)) > 1:
            for statement in statements[:-1]:
                self.run(statement.text(0))
            sql = statements[-1].text(0)
        sql = scans.with_macro_syntax(sql)
        return self.resolving(lambda: self.duck.execute(sql, values))

    def rows(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self.run(sql, values or None).fetchall()
        return rows

    def relation(self, sql: str, **options: Any) -> Any:
        sql = scans.with_macro_syntax(sql)
        return self.resolving(lambda: self.duck.sql(sql, **options))

    def columns(self, source: str) -> list[Column]:
        relation = self.relation(f"FROM {source}")
        return list(map(Column, relation.columns, relation.types))

    def columns_of(self, version: Version) -> list[Column]:
        """Without it counting as a read."""
        name = f"__lakefeed_{next(self._numbers)}"
        self.duck.register(name, version.scan())
        try:
            return self.columns(name)
        finally:
            self.duck.unregister(name)

    @contextmanager
    def scratch(
        self, kind: str, definition: str, values: Any = None, name: str | None = None
    ) -> Iterator[str]:
        """A temporary TABLE or VIEW. DuckDB moves a table to disk when memory runs short."""
        name = name or f"__lakefeed_{next(self._numbers)}"
        self.run(f"CREATE TEMP {kind} {name} {definition}", values)
        try:
            yield name
        finally:
            self.run(f"DROP {kind} {name}")

    @contextmanager
    def unread(self) -> Iterator[None]:
        """Tables that are first used meanwhile are forgotten again."""
        before = set(self._versions)
        try:
            yield
        finally:
            for location in self._versions.keys() - before:
                self.forget(location)

    def _open(self, location: str, number: int | None) -> Version:
        return Version(Table(location, number, engine_options(self._finder.options_for(location))))

    def _register(self, request: scans.Request) -> None:
        location, number = request.location, request.version
        version = self.version(location) if number is None else self._open(location, number)
        self.duck.register(request.table_name, request.scan(version))
        self._registered.setdefault(location.rstrip("/"), []).append(request.table_name)
