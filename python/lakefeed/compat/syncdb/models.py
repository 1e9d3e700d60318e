"""SyncDB's enumerations and errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Self

from lakefeed.errors import UsageError
from lakefeed.sync_results import SyncError


class ConfigError(UsageError, ValueError):
    """A setting or a table's spec is wrong."""


class ParallelSyncError(SyncError, RuntimeError):
    """Some tables failed under `max_workers` above one. `results` has the others."""


@contextmanager
def value_errors() -> Iterator[None]:
    """Programs written for SyncDB catch their mistakes as ValueError."""
    try:
        yield
    except UsageError as error:
        if isinstance(error, ValueError):
            raise
        raise ConfigError(*error.args) from error.__cause__


class Choice(StrEnum):
    """Found by its value in any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        name = str(value).strip().upper().replace("-", "_")
        if name not in cls.__members__:
            raise ConfigError(f"{value!r} is no {cls.__name__}; use one of {', '.join(cls)}")
        return cls[name]


class TransferMode(Choice):
    APPEND = "append"
    INSERT_ONLY = "insert_only"
    UPSERT = "upsert"
    SNAPSHOT = "snapshot"
    SOFT_DELETE = "soft_delete"
    APPEND_STAGING = "append_staging"
    FULL_REFRESH = "full_refresh"


class ProgressMode(Choice):
    ONE_LINE = "one_line"
    MULTI_LINE = "multi_line"
    NONE = "none"


class FileFormat(Choice):
    CSV = "csv"
    PARQUET = "parquet"
    EXCEL = XLSX = "excel"
    PICKLE = PKL = "pickle"
