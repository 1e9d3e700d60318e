"""dbt-duckdb's local environment, with cursors that reach Delta tables."""

import threading
from typing import Any

from dbt.adapters.duckdb.environments.local import DuckDBConnectionWrapper, LocalEnvironment
from dbt_common.invocation import get_invocation_id

from lakefeed._quoting import quoted
from lakefeed.dbt import views
from lakefeed.dbt.catalog import Catalog
from lakefeed.dbt.credentials import LakefeedCredentials
from lakefeed.dbt.names import Name
from lakefeed.dbt.project import is_ours
from lakefeed.dbt.session import Session
from lakefeed.dbt.settings import Settings
from lakefeed.dbt.statements import Statements
from lakefeed.dbt.tables import Target
from lakefeed.sql import tokens

_MIB = 2**20
_UNITS = {"KiB": 2**10, "MiB": _MIB, "GiB": 2**30, "TiB": 2**40}


class LakeCursor:
    """Passes for a DuckDB connection. `models` has the settings of the model being built."""

    def __init__(self, duck: Any, environment: "Environment") -> None:
        self.catalog = environment.catalog
        self.session = Session(duck, self.catalog)
        self.statements = Statements(self.catalog, self.session, self.target)
        self.models: dict[Name, Settings] = {}
        self._environment = environment

    def __getattr__(self, name: str) -> Any:
        return getattr(self.session.duck, name)

    @property
    def lake(self) -> "LakeCursor":
        """Finds this behind dbt-duckdb's wrappers."""
        return self

    def target(self, name: Name) -> Target:
        settings = self.models.get(name, Settings())
        return Target(self.catalog, self.session, name, settings, self._environment.engine_memory)

    def execute(self, sql: str, values: Any = None) -> Any:
        if self._environment.is_loading_source():
            return self.session.run(sql, values)
        statements = tokens.split(sql)
        if not statements:
            return self.session.run(sql, values)
        for statement in statements:
            own = values if statement is statements[-1] else None
            if self.statements.carry_out(statement, own):
                self.session.run("SELECT true AS Success WHERE false")
            else:
                self.session.run(sql if len(statements) == 1 else statement.text(0), own)
        return self

    def sql(self, query: str, **options: Any) -> Any:
        statements = tokens.split(query)
        if statements and not self._environment.is_loading_source():
            for statement in statements[:-1]:
                self.execute(statement.text(0))
            if self.statements.carry_out(statements[-1], options.get("params")):
                return None
            query = statements[-1].text(0)
        return self.session.relation(query, **options)

    query = sql

    def table(self, name: str) -> Any:
        return self.sql(f"FROM {name}")


class Environment(LocalEnvironment):  # type: ignore[misc]
    """It lasts for one invocation, so each starts from what is stored."""

    conn: Any

    def __init__(self, credentials: LakefeedCredentials) -> None:
        super().__init__(credentials)
        self.invocation = get_invocation_id()
        self.threads = 1
        self.catalog = Catalog(
            credentials.roots(), lambda source: self.load_source(source["plugin"], source)
        )
        self._duckdb_memory = 0
        self._thread = threading.local()

    @property
    def engine_memory(self) -> int:
        return min(max(self._duckdb_memory // 6 // self.threads, 64 * _MIB), 1024 * _MIB)

    def handle(self) -> Any:
        with self.lock:
            if self.conn is None:
                self.conn = self.initialize_db(self.creds, self._plugins)
                self._share_memory()
                with self.conn.cursor() as duck:
                    session = Session(duck, self.catalog)
                    for database in self.creds.catalog_locations:
                        views.drop_leftovers(session, database)
            self.handle_count += 1
        cursor = LakeCursor(self.conn.cursor(), self)
        cursor.session.run(f"USE {quoted(self.creds.database)}; SET TimeZone = 'UTC'")
        initialized = self.initialize_cursor(self.creds, cursor, self._plugins, self._REGISTERED_DF)
        return DuckDBConnectionWrapper(initialized, self)

    def is_loading_source(self) -> bool:
        """What a plugin reads is kept in DuckDB, and is not stored."""
        return bool(getattr(self._thread, "sources", 0))

    def load_source(self, plugin_name: str, source_config: Any) -> None:
        if is_ours(source_config):
            return
        self._thread.sources = getattr(self._thread, "sources", 0) + 1
        try:
            super().load_source(plugin_name, source_config)
        finally:
            self._thread.sources -= 1

    def _share_memory(self) -> None:
        """DuckDB's default is 80% of the container's limit, which leaves too little beside it."""
        number, unit = (
            self.conn.execute("SELECT current_setting('memory_limit')").fetchone()[0].split()
        )
        self._duckdb_memory = int(float(number) * _UNITS.get(unit, 1))
        if not {"memory_limit", "max_memory"} & {*self.creds.config_options, *self.creds.settings}:
            self._duckdb_memory = self._duckdb_memory * 5 // 8
            self.conn.execute(f"SET memory_limit = '{self._duckdb_memory}B'")
