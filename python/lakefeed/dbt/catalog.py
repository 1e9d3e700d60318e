"""Keeps DuckDB's catalog like what is stored. A schema is looked at when it is first needed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any, Literal

import duckdb

from lakefeed.dbt import views
from lakefeed.dbt.names import Name
from lakefeed.dbt.project import Project, is_ours, source_path, source_sql, sources_in
from lakefeed.dbt.scans import scan_sql
from lakefeed.dbt.session import Session
from lakefeed.dbt.warehouse import (
    Options,
    Root,
    StoredView,
    has_commits,
    is_same_place,
    open_folder,
)
from lakefeed.errors import Error, RetryableError, UsageError

Kind = Literal["table", "view"]

_TABLES_OPENED_AT_ONCE = 8


class Catalog:
    """Shared by all threads. `load_source` has one of dbt-duckdb's plugins read a source."""

    def __init__(self, roots: Mapping[str, Root], load_source: Callable[[Any], None]) -> None:
        self.project = Project()
        self._roots = {name.lower(): root for name, root in roots.items()}
        self._load_source = load_source
        self._lock = threading.RLock()
        self._writers: dict[Name, threading.RLock] = defaultdict(threading.RLock)
        self._schemas: dict[Name, str] = {}  # With the spelling of their folders.
        self._stored: dict[Name, tuple[Name, Kind]] = {}  # Likewise.
        self._unshown_views: set[Name] = set()
        self._views_being_shown = 0
        self._being_retried: set[Name] = set()
        self._loaded_sources: set[Name] = set()

    def use(self, project: Project) -> None:
        """A source that only points at the model of the same name is that model."""
        self.project = project
        for name in filter(self.is_lake, project.models & project.sources.keys()):
            source = project.sources[name]
            with suppress(UsageError):
                path = source_path(source)
                is_whole = is_ours(source) and source_sql(source) == scan_sql(path)
                if is_whole and is_same_place(path, self._own_location(name)):
                    del project.sources[name]

    def is_lake(self, name: Name) -> bool:
        return name.database.lower() in self._roots

    def writer_lock(self, name: Name) -> threading.RLock:
        with self._lock:
            return self._writers[name]

    def schemas(self, database: str) -> list[str]:
        root = self._roots.get(database.lower())
        return root.schemas() if root else []

    def kind(self, session: Session, name: Name) -> Kind | None:
        self.attach(session, name)
        return self._stored[name][1] if name in self._stored else None

    def is_table(self, name: Name) -> bool:
        return name in self._stored and self._stored[name][1] == "table"

    def stored_in(self, session: Session, schema: Name) -> list[Name]:
        self.attach(session, schema)
        with self._lock:
            return [name for name in self._stored if name.key[:2] == schema.key[:2]]

    def location(self, name: Name) -> str:
        if (source := self.project.sources.get(name)) and is_ours(source):
            return source_path(source)
        return self._own_location(name)

    def options_for(self, location: str) -> Options:
        location = location.rstrip("/")
        for name, source in self.project.sources.items():
            options = source.get("storage_options")
            if options and is_ours(source) and self.location(name).rstrip("/") == location:
                return dict(options)
        for name, options in self.project.options.items():
            if self.is_lake(name) and self.location(name).rstrip("/") == location:
                return options
        holders = [root for root in self._roots.values() if root.holds(location)]
        default = next(iter(self._roots.values()))
        nearest = max(holders, key=lambda root: len(root.location or ""), default=default)
        return nearest.options_for(location)

    def attach(self, session: Session, name: Name) -> None:
        """Shows all that is stored in the schema of `name`."""
        schema = replace(name, identifier="")
        with self._lock:
            if not self.is_lake(name) or schema in self._schemas:
                return
            root = self._root(name)
            folders = [each for each in root.schemas() if each.lower() == name.key[1]]
            folder = name.schema if name.schema in folders or not folders else folders[0]
            self._schemas[schema] = folder
            try:
                with session.unread():
                    self._show_all(session, replace(schema, schema=folder))
            except BaseException:
                del self._schemas[schema]
                raise

    def find_missing(self, session: Session, message: str) -> None:
        """The message may not name the schema, so every schema that it could mean is attached."""
        text = message.lower()
        with self._lock:
            if unreadable := views.placeholder_in(message):
                self._show_again(session, unreadable)
                return
            candidates = [*self.project.sources, *self.project.locations]
            for database in self._roots:
                candidates += [Name(database, schema, "") for schema in self.schemas(database)]
            for name in candidates:
                if name.key[1] in text or "because schema" not in text:
                    self.attach(session, name)
            for name in [each for each in self._unshown_views if each.key[2] in text]:
                self._show_stored_view(session, name)
            for name, source in self.project.sources.items():
                if name.key[2] in text and not is_ours(source) and name not in self._loaded_sources:
                    self._loaded_sources.add(name)
                    self._load_source(source)

    def note_table(self, session: Session, name: Name) -> None:
        """After a commit to it."""
        name = self._spelled(name)
        is_new = not self.is_table(name)
        if is_new and name in self._stored:
            # If it stays, the table hides it.
            with suppress(Error):
                self._root(name).remove_view(name.schema, name.identifier)
        with self._lock:
            self._stored[name] = name, "table"
        if is_new and views.is_native_table(session, name):
            session.run(f"DROP TABLE {name.sql}")
        session.forget(self.location(name))
        try:
            with session.unread():
                self._show_table(session, name)
        except Error:
            # The commit stands, and a run that failed now would be repeated.
            views.show_placeholder(session, name)

    def view(self, name: Name) -> StoredView:
        name = self._spelled(name)
        return self._root(name).read_view(name.schema, name.identifier)

    def save_view(self, session: Session, name: Name, view: StoredView) -> None:
        self.check_droppable(session, name)
        with session.unread():
            views.show(session, name, view)
        name = self._spelled(name)
        self._root(name).save_view(name.schema, name.identifier, view)
        if self.is_table(name):
            self._drop_table(session, name)
        with self._lock:
            self._stored[name] = name, "view"

    def drop(self, session: Session, name: Name) -> None:
        name = self._spelled(name)
        self.check_droppable(session, name)
        if self.is_table(name):
            self._drop_table(session, name)
        self._root(name).remove_view(name.schema, name.identifier)
        session.run(f"DROP VIEW IF EXISTS {name.sql}")
        with self._lock:
            self._stored.pop(name, None)

    def check_replaceable(self, session: Session, name: Name) -> None:
        if name in self.project.sources and is_ours(self.project.sources[name]):
            raise UsageError(
                f"{name} is also a source, which dbt may only read; "
                "give one of them another name or schema"
            )
        if not self.is_table(name):
            return
        try:
            is_loaded = "key" in session.version(self.location(name)).info
        except RetryableError:
            raise
        except Error:
            return
        if is_loaded:
            raise UsageError(
                f"{name} is filled by `lakefeed load` or `sync`, so dbt may only read it; "
                "give the model another name or schema"
            )

    def check_droppable(self, session: Session, name: Name) -> None:
        self.check_replaceable(session, name)
        if not self.is_table(name):
            return
        others = self.project.models if name in self.project.locations else self.project.locations
        for other in filter(self.is_lake, others):
            has_place = other in self.project.locations or self._root(other).location
            if other != name and has_place and is_same_place(*map(self.location, (name, other))):
                raise UsageError(
                    f"the table of {name} cannot be dropped, as {other} has the same location"
                )

    def _root(self, name: Name) -> Root:
        if not self.is_lake(name):
            raise UsageError(f"{name} is in {name.database}, which holds no Delta tables")
        return self._roots[name.database.lower()]

    def _own_location(self, name: Name) -> str:
        name = self._spelled(name)
        own = self.project.locations.get(name)
        return own or self._root(name).location_of(name.schema, name.identifier)

    def _spelled(self, name: Name) -> Name:
        if name in self._stored:
            return self._stored[name][0]
        return replace(name, schema=self._schemas.get(replace(name, identifier=""), name.schema))

    def _tables_in(self, session: Session, schema: Name) -> list[Name]:
        """They are opened on the way. A model with a `location` has its table there or nowhere."""

        def exists(name: Name) -> bool:
            location = self._own_location(name)
            try:
                session.version(location)
            except RetryableError:
                raise
            except Error:
                return has_commits(location, self.options_for(location))
            return True

        found = self._root(schema).tables(schema.schema)
        names = {replace(schema, identifier=each) for each in found}
        names |= {name for name in self.project.locations if name.key[:2] == schema.key[:2]}
        with ThreadPoolExecutor(_TABLES_OPENED_AT_ONCE) as pool:
            return list(compress(names, pool.map(exists, names)))

    def _drop_table(self, session: Session, name: Name) -> None:
        location = self.location(name)
        open_folder(location, self.options_for(location)).drop_table()
        session.forget(location)

    def _show_all(self, session: Session, schema: Name) -> None:
        sources = {name for name, each in sources_in(self.project, schema).items() if is_ours(each)}
        tables = set(self._tables_in(session, schema)) - sources
        found = self._root(schema).views(schema.schema)
        # After a crash in a change of materialization both are there, and the rows matter more.
        stored_views = {replace(schema, identifier=each) for each in found} - tables - sources
        self._stored |= {each: (each, "view") for each in stored_views}
        self._stored |= {each: (each, "table") for each in tables}
        self._unshown_views |= stored_views
        if tables or stored_views or sources:
            session.run(f"CREATE SCHEMA IF NOT EXISTS {schema.schema_sql}")
        for name in tables | sources:
            self._show_or_list(session, name)
        # A view that is being shown may have led here, and the others may need it.
        while self._unshown_views and not self._views_being_shown:
            self._show_stored_view(session, next(iter(self._unshown_views)))

    def _show_table(self, session: Session, name: Name) -> None:
        location = self.location(name)
        info = session.version(location).info
        comments = {each["name"]: each["comment"] for each in info["columns"] if "comment" in each}
        definition = views.view_of(scan_sql(location))
        views.show(session, name, StoredView(definition, info["description"] or "", comments))

    def _show_stored_view(self, session: Session, name: Name) -> None:
        if name in self._unshown_views:
            self._unshown_views.remove(name)
            self._views_being_shown += 1
            try:
                self._show_or_list(session, name)
            finally:
                self._views_being_shown -= 1

    def _show(self, session: Session, name: Name) -> None:
        if (source := self.project.sources.get(name)) and is_ours(source):
            views.show(session, name, StoredView(views.view_of(source_sql(source))))
        elif self.is_table(name):
            self._show_table(session, name)
        else:
            views.show(session, name, self.view(name))

    def _show_or_list(self, session: Session, name: Name) -> None:
        """What cannot be read must still be listed, or an incremental model would start afresh."""
        try:
            self._show(session, name)
        except RetryableError:
            raise
        except (Error, duckdb.Error):
            views.show_placeholder(session, name)

    def _show_again(self, session: Session, name: Name) -> None:
        """A hook or a model may have made what it lacked. Views may also form a ring."""
        if name in self._being_retried:
            raise UsageError(f"{name} depends on itself")
        self._being_retried.add(name)
        try:
            self._show(session, name)
        except (Error, duckdb.Error) as error:
            raise Error(f"{name} cannot be read: {str(error).splitlines()[0]}") from None
        finally:
            self._being_retried.remove(name)
