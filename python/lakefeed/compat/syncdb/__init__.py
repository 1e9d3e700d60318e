"""The interface of SyncDB, under the same names."""

from lakefeed import __version__
from lakefeed.sync_results import TableSyncResult

from .config import DatabaseConfig, Engine
from .models import ConfigError, FileFormat, ParallelSyncError, ProgressMode, TransferMode
from .sync import SyncDB

__all__ = [
    "ConfigError",
    "DatabaseConfig",
    "Engine",
    "FileFormat",
    "ParallelSyncError",
    "ProgressMode",
    "SyncDB",
    "TableSyncResult",
    "TransferMode",
    "__version__",
]

_LEFT_BEHIND = {
    "Column": "choose types with type_overrides",
    "SchemaMapper": "choose types with type_overrides",
    "FileTransfer": "use SyncDB.export_query_to_file and SyncDB.import_file_to_table",
    "PickleSecurityWarning": "Pickle files are not read",
    "ProgressReporter": "use progress_mode, or on_batch",
}


def __getattr__(name: str) -> object:
    # `from ... import` would replace the message of an AttributeError by its own.
    if name in _LEFT_BEHIND:
        raise ImportError(f"lakefeed has no {name}; {_LEFT_BEHIND[name]}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
