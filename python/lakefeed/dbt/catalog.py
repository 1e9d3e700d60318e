"""Keeps DuckDB's catalog like what is stored. A schema is looked at when it is first needed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import duckdb

from lakefeed.dbt.names import Name
from lakefeed.dbt.project import Project, is_ours, source_path, source_sql, sources_in
from lakefeed.dbt.scans import scan_sql
from lakefeed.dbt.session import Session
from lakefeed.dbt.warehouse import Options, Root, StoredView, open_folder
from lakefeed.errors import Error, RetryableError, UsageError
from lakefeed.sql.connection import literal, quoted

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
        self._loaded_sources: set[Name] = set()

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
        name = self._spelled(name)
        own = self.project.locations.get(name)
        return own or self._root(name).location_of(name.schema, name.identifier)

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
        return max(holders, key=lambda root: len(root.location or ""), default=default).options

    def attach(self, session: Session, name: Name) -> None:
        """Shows all that is stored in the schema of `name`."""
        schema = replace(name, identifier="")
        with self._lock:
            if not self.is_lake(name) or schema in self._schemas:
                return
            root = self._root(name)
            folders = [each for each in root.schemas() if each.lower() == name.key[1]]
            folder = name.schema if name.schema in folders or not folders else folders[0]
            tables = [Name(name.database, folder, each) for each in root.tables(folder)]
            tables += self._tables_elsewhere(schema)
            views = [Name(name.database, folder, each) for each in root.views(folder)]
            self._schemas[schema] = folder
            # After a crash in a change of materialization both are there, and the rows matter more.
            self._stored |= {each: (each, "view") for each in views}
            self._stored |= {each: (each, "table") for each in tables}
            self._unshown_views |= set(views) - set(tables)
            sources = {n: s for n, s in sources_in(self.project, schema).items() if is_ours(s)}
            if tables or views or sources:
                session.run(f"CREATE SCHEMA IF NOT EXISTS {name.schema_sql}")
            try:
                with session.unread():
                    self._show_all(session, tables, sources)
            except BaseException:
                del self._schemas[schema]
                raise

    def find_missing(self, session: Session, message: str) -> bool:
        """The message may not name the schema, so every schema that it could mean is attached."""
        text = message.lower()
        with self._lock:
            candidates = [*self.project.sources, *self.project.locations]
            for database in self._roots:
                candidates += [Name(database, schema, "") for schema in self.schemas(database)]
            before = len(self._schemas), len(self._unshown_views), len(self._loaded_sources)
            for name in candidates:
                if name.key[1] in text or "because schema" not in text:
                    self.attach(session, name)
            for name in [each for each in self._unshown_views if each.key[2] in text]:
                self._show_stored_view(session, name)
            for name, source in self.project.sources.items():
                if name.key[2] in text and not is_ours(source) and name not in self._loaded_sources:
                    self._loaded_sources.add(name)
                    self._load_source(source)
            after = len(self._schemas), len(self._unshown_views), len(self._loaded_sources)
            # Another thread may have attached the schema while this one waited.
            return after != before or any(name.key[2] in text for name in self._stored)

    def note_table(self, session: Session, name: Name) -> None:
        """After a commit to it."""
        name = self._spelled(name)
        if name in self._stored and not self.is_table(name):
            self._root(name).remove_view(name.schema, name.identifier)
        with self._lock:
            self._stored[name] = name, "table"
        session.forget(self.location(name))
        with session.unread():
            self._show_table(session, name)

    def view(self, name: Name) -> StoredView:
        name = self._spelled(name)
        return self._root(name).read_view(name.schema, name.identifier)

    def save_view(self, session: Session, name: Name, view: StoredView) -> None:
        if self.is_table(name):
            self.check_replaceable(session, name)
        with session.unread():
            _show(session, name, view)
        name = self._spelled(name)
        self._root(name).save_view(name.schema, name.identifier, view)
        if self.is_table(name):
            self._drop_table(session, name)
        with self._lock:
            self._stored[name] = name, "view"

    def drop(self, session: Session, name: Name) -> None:
        name = self._spelled(name)
        if self.is_table(name):
            self.check_replaceable(session, name)
            self._drop_table(session, name)
        self._root(name).remove_view(name.schema, name.identifier)
        session.run(f"DROP VIEW IF EXISTS {name.sql}")
        with self._lock:
            self._stored.pop(name, None)

    def check_replaceable(self, session: Session, name: Name) -> None:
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

    def _root(self, name: Name) -> Root:
        return self._roots[name.database.lower()]

    def _spelled(self, name: Name) -> Name:
        if name in self._stored:
            return self._stored[name][0]
        return replace(name, schema=self._schemas.get(replace(name, identifier=""), name.schema))

    def _tables_elsewhere(self, schema: Name) -> list[Name]:
        return [
            name
            for name, location in self.project.locations.items()
            if name.key[:2] == schema.key[:2]
            and "_delta_log" in open_folder(location, self.options_for(location)).entries("")
        ]

    def _drop_table(self, session: Session, name: Name) -> None:
        location = self.location(name)
        open_folder(location, self.options_for(location)).drop_table()
        session.forget(location)

    def _show_all(self, session: Session, tables: list[Name], sources: Mapping[Name, Any]) -> None:
        def prefetch(name: Name) -> None:
            with suppress(Error):
                session.version(self.location(name))

        with ThreadPoolExecutor(_TABLES_OPENED_AT_ONCE) as pool:
            list(pool.map(prefetch, tables))
        for name in set(tables) - sources.keys():
            _or_placeholder(session, name, lambda each: self._show_table(session, each))
        for name in sources:
            self._stored.pop(name, None)
            _or_placeholder(
                session,
                name,
                lambda each: _show(
                    session, each, StoredView(f"AS FROM {source_sql(sources[each])}")
                ),
            )
        # A view that is being shown may have led here, and the others may need it.
        while self._unshown_views and not self._views_being_shown:
            self._show_stored_view(session, next(iter(self._unshown_views)))

    def _show_table(self, session: Session, name: Name) -> None:
        location = self.location(name)
        info = session.version(location).info
        comments = {each["name"]: each["comment"] for each in info["columns"] if "comment" in each}
        definition = f"AS FROM {scan_sql(location)}"
        _show(session, name, StoredView(definition, info["description"] or "", comments))

    def _show_stored_view(self, session: Session, name: Name) -> None:
        if name in self._unshown_views:
            self._unshown_views.remove(name)
            self._views_being_shown += 1
            try:
                _or_placeholder(session, name, lambda each: _show(session, each, self.view(each)))
            finally:
                self._views_being_shown -= 1


def _show(session: Session, name: Name, view: StoredView) -> None:
    session.run(f"CREATE OR REPLACE VIEW {name.sql} {view.definition}")
    if view.description:
        session.run(f"COMMENT ON VIEW {name.sql} IS {literal(view.description)}")
    present = {each.name for each in session.columns(name.sql)} if view.comments else set()
    for column in present & view.comments.keys():
        comment = literal(view.comments[column])
        session.run(f"COMMENT ON COLUMN {name.sql}.{quoted(column)} IS {comment}")


def _or_placeholder(session: Session, name: Name, show: Callable[[Name], None]) -> None:
    """What cannot be read must still be listed, or an incremental model would start afresh."""
    try:
        show(name)
    except RetryableError:
        raise
    except (Error, duckdb.Error) as error:
        reason = literal(f"{name} cannot be read: {str(error).splitlines()[0]}")
        _show(session, name, StoredView(f"AS SELECT 1 AS unreadable WHERE error({reason})"))
