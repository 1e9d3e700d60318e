"""What all readers share."""

from typing import Any

from lakefeed import LoadResult, Rows, UsageError, _engine, load
from lakefeed._arguments import encode

__all__ = ["DataSourceReader"]


def sql_of(query: Any, dialect: str) -> str:
    """Of text, or of a sqlglot query."""
    if isinstance(query, str):
        return query
    if not hasattr(query, "sql"):
        raise ValueError(f"a {type(query).__name__} is neither a table's name nor a sqlglot query")
    return str(query.sql(dialect))


class DataSourceReader:
    """A reader of your own needs `source_dialect` and `locator`."""

    source_dialect: str = "tsql"
    partitions: int = 1
    # Whether a new table gives every timestamp a zone, as on Spark.
    _stores_zones: bool = False

    def locator(self) -> str:
        """The source as `lakefeed.load` takes it."""
        raise UsageError(
            f"lakefeed cannot read through {type(self).__name__}, since it connects by itself; "
            "give the class a method locator() that returns a connection string"
        )

    def _load(self, options: dict[str, Any]) -> LoadResult:
        return load(self.locator(), **options)

    def source_sql_to_py(self, sql: Any) -> list[dict[str, Any]]:
        """The rows of a SELECT that could stand in a FROM clause."""
        arguments = encode({"source": self.locator(), "query": sql_of(sql, self.source_dialect)})
        return list(Rows(_engine.query_rows(arguments)).to_arrow().to_pylist())
