"""What a job did."""

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from lakefeed.errors import Error
from lakefeed.loading import LoadResult, load_result

_WATERMARKS: dict[str, Any] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "decimal": Decimal,
}


@dataclass
class TableSyncResult:
    """What a job did to one table or, in a dry run, would do."""

    name: str
    source: str
    destination: str
    mode: str
    rows_read: int = 0
    rows_written: int = 0
    rows_soft_deleted: int = 0
    batches: int = 0
    schema_created: bool = False
    table_created: bool = False
    columns_added: list[str] = field(default_factory=list)
    columns_dropped: list[str] = field(default_factory=list)
    expectations_failed: list[str] = field(default_factory=list)
    watermark_value: Any = None
    dry_run: bool = False
    duration_seconds: float = 0.0
    attempts: int = 0
    version: int | None = None
    load: LoadResult | None = None
    notices: list[str] = field(default_factory=list)
    error: str | None = None
    error_kind: str | None = None

    @property
    def ok(self) -> bool:
        return self.error is None


def table_result(fields: dict[str, Any]) -> TableSyncResult:
    """From a table as `lakefeed sync --json` prints it."""
    result = TableSyncResult(**fields)
    if fields["load"]:
        result.load = load_result(fields["load"])
    if isinstance(mark := result.watermark_value, dict):
        result.watermark_value = _WATERMARKS[mark["__syncdb_wm__"]](mark["value"])
    return result


class SyncResults(list[TableSyncResult]):
    """One result for each table, in the job's order."""

    def __init__(self, report: dict[str, Any]) -> None:
        super().__init__(map(table_result, report.get("tables", ())))
        self.new_tables: list[str] = report.get("new_tables", [])
        self.vanished_tables: list[str] = report.get("vanished_tables", [])
        self.notices: list[str] = report.get("notices", [])
        self.seconds: float = report.get("seconds", 0.0)

    @property
    def ok(self) -> bool:
        return all(result.ok for result in self)


class SyncError(Error):
    """Some tables failed, and the others ran. `errors` has an exception for each that failed."""

    def __init__(
        self, message: str, results: list[TableSyncResult], errors: list[BaseException]
    ) -> None:
        super().__init__(message)
        self.results = results
        self.errors = errors

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.results, self.errors)


class ExpectationWarning(UserWarning):
    """A table failed its `expect`, and was left as it was."""
