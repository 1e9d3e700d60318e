"""Runs statements once."""

from typing import Any, Self, Unpack

from lakefeed.sql import statements
from lakefeed.sql.catalog import CatalogsLike
from lakefeed.sql.connection import Limits, retryable_reads
from lakefeed.sql.executor import Executor


class Session:
    """SQL over the tables of `catalogs`. A statement sees their versions as of its start."""

    def __init__(self, catalogs: CatalogsLike, **limits: Unpack[Limits]) -> None:
        self._executor = Executor(catalogs, **limits)

    def sql(self, sql: str) -> Any:
        """Runs each statement, and gives the result of the last.

        That is a DuckDB relation for a query, a `WriteResult` for a write, and otherwise None.
        """
        with retryable_reads():
            *_, last = map(self._executor.execute, statements.parse(sql))
        return last

    def close(self) -> None:
        self._executor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
