"""The reader for PostgreSQL, which is given an open ADBC connection.

The engine needs connections of its own, and ADBC does not say where one leads. So importing this
module has `adbc_driver_postgresql` note the URI of each connection that it opens from then on.
"""

import functools
import importlib
from collections import deque
from contextlib import suppress
from typing import Any

from lakefeed import UsageError

from .reader import DataSourceReader, sql_of

__all__ = ["ADBCReader"]

# These decide which rows or values a session sees, and the engine's sessions would lack them.
_SESSION_SETTINGS = """
    SELECT name::text FROM pg_catalog.pg_settings
    WHERE source = 'session' AND name IN ('search_path', 'TimeZone', 'row_security')
    UNION ALL SELECT 'role' WHERE current_setting('role') <> 'none'"""

# A database object takes neither an attribute nor a weak reference, so the latest are kept.
_opened: deque[tuple[object, str]] = deque(maxlen=1024)


def _note_uris() -> None:
    driver: Any = importlib.import_module("adbc_driver_postgresql")
    connect = driver.connect

    @functools.wraps(connect)
    def connect_and_note(uri: str, *args: Any, **kwargs: Any) -> Any:
        database = connect(uri, *args, **kwargs)
        _opened.append((database, uri))
        return database

    driver.connect = connect_and_note


with suppress(ImportError):
    _note_uris()


def _uri_of(connection: Any) -> str:
    wanted = getattr(connection, "adbc_database", None)
    for database, uri in list(_opened):
        if database is wanted:
            return uri
    raise UsageError(
        "ADBCReader cannot tell where this connection leads; import it before calling "
        "adbc_driver_postgresql.dbapi.connect, or pass the connection's URI as uri="
    )


class ADBCReader(DataSourceReader):
    """`connection` may also be the URI itself, which needs no ADBC driver.

    `uri` is for a connection that was opened before this module was imported, or in another way
    than by `adbc_driver_postgresql.dbapi.connect`.
    """

    def __init__(
        self,
        connection: Any,
        local_db: str = ":memory:",
        source_dialect: str = "postgres",
        *,
        uri: str | None = None,
    ) -> None:
        if isinstance(connection, str):
            connection, uri = None, connection
        self.connection = connection
        self.local_db = local_db
        self.source_dialect = source_dialect
        self._was_told = uri is not None
        self._uri = uri or _uri_of(connection)

    def locator(self) -> str:
        if self._was_told:
            return self._uri
        if names := [row["name"] for row in self.source_sql_to_py(_SESSION_SETTINGS)]:
            raise UsageError(
                f"the connection has set {', '.join(names)}, which lakefeed's own connections "
                f"would lack; give ADBCReader a uri= with options=-c{names[0]}%3DVALUE"
            )
        return self._uri

    def source_sql_to_py(self, sql: Any) -> list[dict[str, Any]]:
        if self.connection is None:
            return super().source_sql_to_py(sql)
        with self.connection.cursor() as cursor:
            cursor.execute(sql_of(sql, self.source_dialect))
            return list(cursor.fetch_arrow_table().to_pylist())
