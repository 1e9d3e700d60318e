"""The state and the declarations of all tables under a root."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from lakefeed import _engine
from lakefeed._arguments import PathLike, StorageOptions, encode
from lakefeed._notices import log_notices


@dataclass(frozen=True)
class TableStatus:
    """`rows` and `duration_seconds` are those of the last success."""

    table: str
    job: str | None
    failed: bool
    stale: bool
    last_attempt: datetime | None
    last_success: datetime | None
    age_seconds: float | None
    rows: int | None
    duration_seconds: float | None
    recent_changes: list[int]
    error: str | None
    upkeep_errors: list[str]


@dataclass(frozen=True)
class StatusResult:
    """It is true unless a table is stale."""

    ok: bool
    tables: list[TableStatus]
    notices: list[str]

    def __bool__(self) -> bool:
        return self.ok


def status(
    root: PathLike,
    *,
    max_age: str | timedelta | None = None,
    select: Sequence[str] | None = None,
    storage_options: StorageOptions = None,
) -> StatusResult:
    """When each table was last synced. One without a success within `max_age` is stale."""
    arguments = {"max_age": max_age, "select": select, "storage_options": storage_options}
    result = json.loads(_engine.status(encode({"target": root, **arguments})))
    for table in result["tables"]:
        for name in ("last_attempt", "last_success"):
            table[name] = table[name] and datetime.fromisoformat(table[name])
    return StatusResult(**result | {"tables": [TableStatus(**table) for table in result["tables"]]})


def catalog(
    root: PathLike,
    format: Literal["spark", "duckdb", "dbt"] = "spark",
    *,
    catalog: str | None = None,
    schema: str | None = None,
    select: Sequence[str] | None = None,
    storage_options: StorageOptions = None,
) -> list[str]:
    """The SQL statements that declare every table, one by one. For dbt, the text of one file."""
    names = {"format": format, "catalog": catalog, "schema": schema, "select": select}
    arguments = {"target": root, **names, "storage_options": storage_options}
    result = json.loads(_engine.catalog(encode(arguments)))
    log_notices(result["notices"])
    return list(result.get("statements", [result["text"]]))
