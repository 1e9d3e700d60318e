"""sql2deltalake's reader for SQL Server."""

from .odbc_reader import ODBCReader

__all__ = ["ArrowSQLReader"]


class ArrowSQLReader(ODBCReader):
    """`partitions` above 1 is the number of workers. `utf8_strings` makes no difference."""

    def __init__(
        self,
        connection_string: str,
        local_db: str = ":memory:",
        source_dialect: str = "tsql",
        *,
        utf8_strings: bool = False,
        partitions: int = 1,
    ) -> None:
        super().__init__(connection_string, local_db, source_dialect)
        if partitions < 1:
            raise ValueError("partitions must be at least 1")
        self.utf8_strings = utf8_strings
        self.partitions = partitions
