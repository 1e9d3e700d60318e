"""A writer's log: to Python's `logging`, and to the Delta table `log/` or another backend."""

import logging
import uuid
from dataclasses import fields
from datetime import UTC, datetime
from typing import Literal

import pyarrow as pa

import lakefeed

from .destination import Destination
from .logging import LogMessage, StorageBackend

__all__ = ["DeltaLogger", "DeltaStorageBackend"]

_LEVELS = {"info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
_SCHEMA = pa.schema(
    (field.name, pa.timestamp("us", "UTC") if field.name == "date" else pa.string())
    for field in fields(LogMessage)
)


class DeltaStorageBackend:
    """Appends the messages to a Delta table, in one commit for each flush."""

    def __init__(self, log_file_path: Destination, source: object = None) -> None:
        self.log_file_path = log_file_path
        self._waiting: list[LogMessage] = []

    def log(self, msg: LogMessage) -> None:
        self._waiting.append(msg)

    def flush(self) -> None:
        if not self._waiting:
            return
        rows = pa.Table.from_pylist([message.model_dump() for message in self._waiting], _SCHEMA)
        lakefeed.write(data=rows, schema_mode="merge", **self.log_file_path._engine_arguments())
        self._waiting.clear()


class DeltaLogger:
    def __init__(
        self,
        log_file_path: Destination,
        source: object = None,
        base_logger: logging.Logger | None = None,
        print_to_console: bool = False,
        log_name: str | None = None,
        storage_backend: StorageBackend | Literal["default"] | None = "default",
    ) -> None:
        self.id = uuid.uuid4()
        self.log_file_path = log_file_path
        self.base_logger = base_logger
        self.print_to_console = print_to_console
        self.log_name = log_name
        self.storage_backend: StorageBackend | None = (
            DeltaStorageBackend(log_file_path) if storage_backend == "default" else storage_backend
        )

    @property
    def _writes_table(self) -> bool:
        return isinstance(self.storage_backend, DeltaStorageBackend)

    def info(self, message: str, **details: str | None) -> None:
        """`details` are `sql`, `load`, `sub_load` and `error_trackback`, here and below."""
        self._record("info", message, details)

    def warning(self, message: str, **details: str | None) -> None:
        self._record("warn", message, details)

    def error(self, message: str, **details: str | None) -> None:
        self._record("error", message, details)

    def flush(self) -> None:
        if self.storage_backend is not None:
            self.storage_backend.flush()

    def _record(self, kind: str, message: str, details: dict[str, str | None]) -> None:
        entry = LogMessage(message, kind, datetime.now(UTC), str(self.id), self.log_name, **details)
        if self.storage_backend is not None:
            self.storage_backend.log(entry)
        if self.base_logger is not None:
            self.base_logger.log(_LEVELS[kind], "%s", message)
        if self.print_to_console:
            print(f"{kind}: {message}")
