"""What a `log_backend` is given."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Protocol

__all__ = ["LogMessage", "StorageBackend"]


@dataclass
class LogMessage:
    """One row of `log/`."""

    message: str
    type: str
    date: datetime
    logger_id: str
    logger_name: str | None
    sql: str | None = None
    load: str | None = None
    sub_load: str | None = None
    error_trackback: str | None = None

    def model_dump(self) -> dict[str, Any]:
        return asdict(self)

    dict = model_dump


class StorageBackend(Protocol):
    def log(self, msg: LogMessage) -> object: ...
    def flush(self) -> object: ...
