"""Loading a table, and comparing it with its source."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypedDict, Unpack

from lakefeed import _engine
from lakefeed._arguments import PathLike, encode

Mode = Literal[
    "history",
    "force_full",
    "append_inserts",
    "simple_delta",
    "simple_delta_check",
    "overwrite",
    "mirror",
]


class SourceOptions(TypedDict, total=False):
    """The options of both `load` and `verify`. Each is the command's flag of the same name."""

    query: str | None
    key: Sequence[str] | None
    delta_column: str | None
    where: str | None
    columns: Sequence[str] | None
    exclude: Sequence[str] | None
    rename: Mapping[str, str] | None
    types: Mapping[str, str] | None
    trim: bool | None
    naive_timestamps: Literal["ntz", "utc"] | None
    on_misfit: Literal["refuse", "null"] | None
    accept_changes: bool
    max_deletes: int | float | str | None
    workers: int | None
    max_rows_per_second: int | None
    memory: int | str | None


@dataclass(frozen=True)
class LoadResult:
    """What one load did or, in a dry run, would do."""

    kind: Literal["full", "incremental", "none"]
    version: int | None
    inserted: int
    updated: int
    deleted: int
    seconds: float
    rows: int
    source: str
    method: Literal["full", "resumed", "version", "digest", "compare", "cursor"]
    timestamp: datetime | None
    misfits: int
    rounded: int
    schema_changes: list[str]
    dry_run: bool
    notices: list[str]


@dataclass(frozen=True)
class Discrepancy:
    """One row in which the table differs from the source."""

    kind: Literal["missing", "different", "extra"]
    key: str
    columns: list[str]


@dataclass(frozen=True)
class VerifyResult:
    """How the table's current rows compared with the source, before any repair."""

    ok: bool
    version: int
    rows: int
    missing: int
    different: int
    extra: int
    repaired: bool
    seconds: float
    source: str
    schema_changes: list[str]
    examples: list[Discrepancy]
    notices: list[str]

    def __bool__(self) -> bool:
        return self.ok


def _subject(
    source: PathLike, table: PathLike | None, target: PathLike | None, options: SourceOptions
) -> dict[str, object]:
    # As on the command line, the target moves up when a query takes the table's place.
    if options.get("query") and target is None:
        table, target = None, table
    arguments: dict[str, object] = {"source": source, "table": table, "target": target, **options}
    if "type" in arguments:
        arguments["types"] = arguments.pop("type")
    return arguments


def load(
    source: PathLike,
    table: PathLike | None = None,
    target: PathLike | None = None,
    *,
    mode: Mode = "history",
    detect: Literal["auto", "version", "compare"] = "auto",
    schema_drift: Literal["follow", "fail"] = "follow",
    range_digests: Literal["auto", "always", "never"] = "auto",
    target_file_size: int | str | None = None,
    dry_run: bool = False,
    **options: Unpack[SourceOptions],
) -> LoadResult:
    """Appends what changed in `table`, or in `query`, to the history at `target`.

    `source` is a URL, a connection string, or the name of an environment variable that holds one.
    The load makes one commit or none, releases the GIL, and stops on Ctrl-C.
    """
    own = {
        "mode": mode,
        "detect": detect,
        "schema_drift": schema_drift,
        "range_digests": range_digests,
        "target_file_size": target_file_size,
        "dry_run": dry_run,
    }
    result = json.loads(_engine.load(encode(_subject(source, table, target, options) | own)))
    if result["timestamp"] is not None:
        result["timestamp"] = datetime.fromisoformat(result["timestamp"])
    return LoadResult(**result)


def verify(
    source: PathLike,
    table: PathLike | None = None,
    target: PathLike | None = None,
    *,
    repair: bool = False,
    **options: Unpack[SourceOptions],
) -> VerifyResult:
    """Compares every current value at `target` with the source, and can append the differences."""
    arguments = encode(_subject(source, table, target, options))
    result = json.loads(_engine.verify(arguments, bool(repair)))
    result["examples"] = [Discrepancy(**example) for example in result["examples"]]
    return VerifyResult(**result)
