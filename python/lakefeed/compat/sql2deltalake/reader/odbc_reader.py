"""odbc2deltalake's reader."""

from .reader import DataSourceReader

__all__ = ["ODBCReader"]


class ODBCReader(DataSourceReader):
    """The database of a connection string. Nothing is staged, so `local_db` is not used."""

    def __init__(
        self, connection_string: str, local_db: str = ":memory:", source_dialect: str = "tsql"
    ) -> None:
        self.connection_string = connection_string
        self.local_db = local_db
        self.source_dialect = source_dialect

    def locator(self) -> str:
        return self.connection_string
