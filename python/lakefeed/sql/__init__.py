"""SQL over Delta tables, once or continuously. DuckDB computes; the engine reads and writes."""

from lakefeed.errors import UsageError

try:
    import duckdb._sources as _scans  # noqa: F401
except ImportError:
    raise UsageError("SQL needs DuckDB 2.0; get it with: pip install 'lakefeed[sql]'") from None

from lakefeed.sql.catalog import Catalog, Database
from lakefeed.sql.session import Session
from lakefeed.sql.stream import Step, Stream

__all__ = ["Catalog", "Database", "Session", "Step", "Stream"]
