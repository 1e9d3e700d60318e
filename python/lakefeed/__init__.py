"""Keeps Delta Lake tables in step with SQL databases, and records every change."""

# The engine uses the Arrow libraries that this import loads, wherever pyarrow is installed.
import pyarrow as _pyarrow  # noqa: F401

from lakefeed import _engine
from lakefeed.care import CareResult, TableCare, erase, migrate, prune
from lakefeed.changes import Changes, ChangesResult, iter_changes, write_changes
from lakefeed.errors import CheckError, DataError, Error, RetryableError, UsageError
from lakefeed.loading import (
    Discrepancy,
    LoadResult,
    VerifyResult,
    drop_slot,
    load,
    load_tables,
    verify,
)
from lakefeed.overview import StatusResult, TableStatus, catalog, status
from lakefeed.rows import Rows
from lakefeed.sync import sync_job, sync_schema, sync_tables
from lakefeed.sync_results import ExpectationWarning, SyncError, SyncResults, TableSyncResult
from lakefeed.table import DataFile, Table
from lakefeed.transfer import export_query, import_file
from lakefeed.writing import Clause, VacuumResult, WriteResult, write

__version__: str = _engine.version

__all__ = [
    "CareResult",
    "Changes",
    "ChangesResult",
    "CheckError",
    "Clause",
    "DataError",
    "DataFile",
    "Discrepancy",
    "Error",
    "ExpectationWarning",
    "LoadResult",
    "RetryableError",
    "Rows",
    "StatusResult",
    "SyncError",
    "SyncResults",
    "Table",
    "TableCare",
    "TableStatus",
    "TableSyncResult",
    "UsageError",
    "VacuumResult",
    "VerifyResult",
    "WriteResult",
    "__version__",
    "catalog",
    "drop_slot",
    "erase",
    "export_query",
    "import_file",
    "iter_changes",
    "load",
    "load_tables",
    "migrate",
    "prune",
    "status",
    "sync_job",
    "sync_schema",
    "sync_tables",
    "verify",
    "write",
    "write_changes",
]
