"""Carries out SQL that would change a stored table or view, from hooks, macros and dbt itself."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lakefeed._quoting import quoted
from lakefeed.dbt.catalog import Catalog
from lakefeed.dbt.names import Name
from lakefeed.dbt.session import Session
from lakefeed.dbt.sql_text import copies_in, rest_for_alias, skip_common_tables
from lakefeed.dbt.tables import Target
from lakefeed.dbt.views import is_native_table
from lakefeed.dbt.warehouse import StoredView
from lakefeed.errors import UsageError
from lakefeed.sql.tokens import Cursor

_EDITS = (("UPDATE",), ("DELETE", "FROM"), ("MERGE", "INTO"))
_SCOPE = """
    SELECT current_database(), current_schema(),
        lower($1) IN (SELECT lower(database_name) FROM duckdb_databases()),
        lower($1) IN (SELECT lower(table_name) FROM duckdb_tables() WHERE temporary
                      UNION SELECT lower(view_name) FROM duckdb_views() WHERE temporary)"""
_AFTER_A_NAME = ("", "SET", "USING", "WHERE", "RETURNING")


class Statements:
    """Names in `native` are DuckDB's own for now."""

    def __init__(
        self, catalog: Catalog, session: Session, target: Callable[[Name], Target]
    ) -> None:
        self.native: set[Name] = set()
        self._catalog = catalog
        self._session = session
        self._target = target
        self._scratch_views: dict[Name, str] = {}

    def carry_out(self, sql: Cursor, values: Any) -> bool:
        """False if it is for DuckDB alone."""
        skip_common_tables(sql)
        if sql.take("CREATE"):
            replaces = sql.take("OR", "REPLACE")
            if sql.take("TABLE"):
                return self._create_table(sql, replaces, values)
            return sql.take("VIEW") and self._create_view(sql, replaces)
        if sql.take("DROP", "SCHEMA"):
            return self._drop_schema(sql)
        if sql.take("DROP", "TABLE"):
            return self._drop(sql, "table")
        if sql.take("DROP", "VIEW"):
            return self._drop(sql, "view")
        if sql.take("ALTER", "TABLE") or sql.take("ALTER", "VIEW"):
            return self._alter(sql)
        if sql.take("COMMENT", "ON"):
            return self._comment(sql)
        return self._change_rows(sql, values)

    def publish(self, native: Name, name: Name) -> None:
        """Moves the rows of one of DuckDB's tables into a Delta table."""
        required = self._not_null(native.sql)
        with self._session.scratch("TABLE", f"AS FROM {native.sql}") as rows:
            self._session.run(f"DROP TABLE {native.sql}")
            self._target(name).overwrite(rows, required)

    def _name(self, sql: Cursor, extra_parts: int = 0) -> Name | None:
        """None unless it is in one of our databases. `extra_parts` of it are left to be read."""
        if not sql.peek() or not (sql.peek()[0].isalpha() or sql.peek()[0] in '"_'):
            return None
        parts = sql.names(".")
        sql.at -= 2 * extra_parts
        parts = parts[: len(parts) - extra_parts]
        if len(parts) in (1, 2):
            parts = self._qualified(parts)
        if len(parts) != 3:
            return None
        name = Name(*parts)
        return name if self._catalog.is_lake(name) and name not in self.native else None

    def _qualified(self, parts: list[str]) -> list[str]:
        ((database, schema, is_database, is_temporary),) = self._session.rows(_SCOPE, parts[0])
        if len(parts) == 1:
            return ["temp" if is_temporary else database, schema, *parts]
        return [parts[0], "main", parts[1]] if is_database else [database, *parts]

    def _is_stored(self, name: Name) -> bool:
        return self._catalog.kind(self._session, name) is not None

    def _exists(self, name: Name) -> bool:
        return self._is_stored(name) or is_native_table(self._session, name)

    def _not_null(self, table: str) -> set[str]:
        described = self._session.rows(f'SELECT column_name, "null" FROM (DESCRIBE {table})')
        return {column.lower() for column, nullable in described if nullable == "NO"}

    def _may_create(self, name: Name, replaces: bool, if_absent: bool) -> bool:
        if replaces or not self._exists(name):
            return True
        if if_absent:
            return False
        raise UsageError(f"{name} already exists")

    def _create_table(self, sql: Cursor, replaces: bool, values: Any) -> bool:
        if_absent = sql.take("IF", "NOT", "EXISTS")
        name = self._name(sql)
        if not name or name.is_scratch:
            return False
        with self._catalog.writer_lock(name):
            if self._may_create(name, replaces, if_absent):
                self._session.run(f"CREATE SCHEMA IF NOT EXISTS {name.schema_sql}")
                with self._session.scratch("TABLE", sql.text(sql.at), values) as rows:
                    self._target(name).overwrite(rows, self._not_null(rows))
        return True

    def _create_view(self, sql: Cursor, replaces: bool) -> bool:
        if_absent = sql.take("IF", "NOT", "EXISTS")
        name = self._name(sql)
        if name and name.is_scratch:
            self._scratch_views[name] = sql.text(sql.at)
        if not name or name.is_scratch:
            return False
        with self._catalog.writer_lock(name):
            if self._may_create(name, replaces, if_absent):
                if self._catalog.kind(self._session, name) == "table":
                    raise UsageError(f"{name} is a table; drop it first")
                self._catalog.save_view(self._session, name, StoredView(sql.text(sql.at)))
        return True

    def _drop(self, sql: Cursor, kind: str) -> bool:
        sql.take("IF", "EXISTS")
        name = self._name(sql)
        if not name or not (found := self._catalog.kind(self._session, name)):
            return False
        if found != kind:
            raise UsageError(f"{name} is a {found}, not a {kind}; use DROP {found.upper()}")
        if sql.words() not in ([], ["CASCADE"], ["RESTRICT"]):
            sql.refuse("the end")
        with self._catalog.writer_lock(name):
            self._catalog.drop(self._session, name)
        return True

    def _drop_schema(self, sql: Cursor) -> bool:
        sql.take("IF", "EXISTS")
        *database, schema = sql.names(".")
        database = database or [self._session.rows("SELECT current_database()")[0][0]]
        stored = self._catalog.stored_in(self._session, Name(database[0], schema, ""))
        # DuckDB refuses to drop main.
        if sql.words() == ["CASCADE"] and schema.lower() != "main":
            for name in filter(self._catalog.is_table, stored):
                self._catalog.check_droppable(self._session, name)
            for name in stored:
                self._catalog.drop(self._session, name)
        return False

    def _alter(self, sql: Cursor) -> bool:
        sql.take("IF", "EXISTS")
        if not (name := self._name(sql)):
            return False
        if sql.take("RENAME", "TO"):
            return self._rename(name, replace(name, identifier=sql.name()))
        if self._catalog.kind(self._session, name) != "table":
            return False
        with self._catalog.writer_lock(name):
            target = self._fresh(name)
            with self._session.scratch("TABLE", f"AS FROM {name.sql}") as rows:
                for column in target.required():
                    self._session.run(f"ALTER TABLE {rows} ALTER {quoted(column)} SET NOT NULL")
                self._session.run(f"ALTER TABLE {rows} {sql.text(sql.at)}")
                target.rewrite(rows, self._not_null(rows))
        return True

    def _rename(self, name: Name, new: Name) -> bool:
        """dbt swaps relations by two renames. The first is left out, so the second is atomic."""
        kind = self._catalog.kind(self._session, name)
        if kind is None and (new.is_scratch or not name.is_scratch):
            return False
        if new.is_backup:
            return kind is not None
        if name in self._scratch_views:
            self._catalog.save_view(self._session, new, StoredView(self._scratch_views.pop(name)))
            self._session.run(f"DROP VIEW {name.sql}")
        elif kind is None:
            self.publish(name, new)
        elif self._may_create(new, replaces=False, if_absent=False):
            if kind == "view":
                self._catalog.save_view(self._session, new, self._catalog.view(name))
            else:
                self._catalog.check_droppable(self._session, name)
                self._target(new).overwrite(name.sql, self._fresh(name).required())
            self._catalog.drop(self._session, name)
        return True

    def _comment(self, sql: Cursor) -> bool:
        of_column = sql.take("COLUMN")
        if not (of_column or sql.take("TABLE") or sql.take("VIEW")):
            return False
        name = self._name(sql, extra_parts=1 if of_column else 0)
        if not name or not self._is_stored(name):
            return False
        column = sql.name() if sql.take(".") else None
        sql.expect("IS")
        text = self._session.rows(f"SELECT {sql.text(sql.at)}")[0][0] or ""
        self.describe(name, None if column else text, {column: text} if column else {})
        return True

    def describe(self, name: Name, description: str | None, comments: dict[str, str]) -> None:
        with self._catalog.writer_lock(name):
            if self._catalog.is_table(name):
                self._target(name).describe(description, comments)
                return
            view = self._catalog.view(name)
            spelled = {each.name.lower(): each.name for each in self._session.columns(name.sql)}
            comments = {spelled.get(key.lower(), key): text for key, text in comments.items()}
            description = view.description if description is None else description
            view = StoredView(view.definition, description, view.comments | comments)
            self._catalog.save_view(self._session, name, view)

    def _fresh(self, name: Name) -> Target:
        """A statement stands alone, so it works on the latest version."""
        self._session.forget(self._catalog.location(name))
        return self._target(name)

    def _change_rows(self, sql: Cursor, values: Any) -> bool:
        truncates = sql.take("TRUNCATE", "TABLE") or sql.take("TRUNCATE")
        adds = sql.take("INSERT", "INTO") or sql.take("COPY")
        if not (truncates or adds or any(sql.take(*words) for words in _EDITS)):
            return False
        head = sql.text(0, sql.at)
        name = self._name(sql)
        if not name or self._catalog.kind(self._session, name) != "table":
            return False
        tail = sql.text(sql.at)
        if head.upper() == "COPY" and not copies_in(sql):
            return False
        with self._catalog.writer_lock(name):
            target = self._fresh(name)
            if adds or truncates:
                columns = ", ".join(f"{quoted(each.name)} {each.type}" for each in target.columns())
                with self._session.scratch("TABLE", f"({columns})") as rows:
                    self._session.run(f"{head} {rows} {tail}", values)
                    if adds:
                        target.append(rows)
                    else:
                        target.rewrite(rows, target.required())
                return True
            alias = f"AS {quoted(name.identifier)}" if sql.peek() in _AFTER_A_NAME else ""
            tail = rest_for_alias(sql, name) if alias else tail
            with target.rows_to_change(f"FROM {name.sql}") as (before, after):
                self._session.run(f"{head} {after} {alias} {tail}", values)
                target.exchange(before, after)
        return True
