"""SQL over Delta tables, once or continuously. DuckDB computes; the engine reads and writes."""

from importlib.util import find_spec

from lakefeed.errors import UsageError

if find_spec("duckdb") is None:
    raise UsageError("SQL needs DuckDB; install it with: pip install 'lakefeed[sql]'")

from lakefeed.sql.catalog import Catalog, Database
from lakefeed.sql.session import Session
from lakefeed.sql.stream import Step, Stream

__all__ = ["Catalog", "Database", "Session", "Step", "Stream"]
