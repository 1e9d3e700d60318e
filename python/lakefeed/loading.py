"""Loading a table, and comparing it with its source."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Literal, TypedDict, Unpack

from lakefeed import _engine
from lakefeed._arguments import PathLike, StorageOptions, encode
from lakefeed._notices import logger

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
    mask: Mapping[str, Literal["null", "hash", "none"] | None] | None
    mask_key: str | None
    trim: bool | None
    naive_timestamps: Literal["ntz", "utc"] | None
    on_misfit: Literal["refuse", "null"] | None
    accept_changes: bool
    max_deletes: int | float | str | None
    workers: int | None
    max_rows_per_second: int | None
    memory: int | str | None
    storage_options: StorageOptions


class LoadOptions(SourceOptions, total=False):
    """The further options of `load`."""

    mode: Mode
    detect: Literal["auto", "version", "compare", "log"]
    schema_drift: Literal["follow", "fail"]
    range_digests: Literal["auto", "always", "never"]
    target_file_size: int | str | None
    dry_run: bool
    follow: bool
    interval: str | timedelta | None
    slot: str | None
    commit_size: int | str | None
    partition_by: Literal["load_month", "none"] | None
    current_table: PathLike | None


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
    method: Literal["full", "resumed", "version", "digest", "compare", "cursor", "log"]
    timestamp: datetime | None
    misfits: int
    rounded: int
    schema_changes: list[str]
    dry_run: bool
    notices: list[str]


OnLoad = Callable[[LoadResult], object]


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


def subject_of(
    source: PathLike, table: PathLike | None, target: PathLike | None, options: SourceOptions
) -> dict[str, object]:
    # As on the command line, the target moves up when a query takes the table's place.
    if options.get("query") and target is None:
        table, target = None, table
    arguments: dict[str, object] = {"source": source, "table": table, "target": target, **options}
    if "type" in arguments:
        arguments["types"] = arguments.pop("type")
    return arguments


def load_result(fields: dict[str, Any]) -> LoadResult:
    if fields["timestamp"] is not None:
        fields["timestamp"] = datetime.fromisoformat(fields["timestamp"])
    return LoadResult(**fields)


def _load(tables: Sequence[Mapping[str, object]], on_load: OnLoad | None) -> list[LoadResult]:
    raised: list[BaseException] = []

    def loaded(text: str) -> bool:
        try:
            return on_load is None or on_load(load_result(json.loads(text))) is not False
        except BaseException as error:  # It cannot pass through the engine.
            raised.append(error)
            return False

    retrying = partial(logger.warning, "will try again: %s")
    results = _engine.load([encode(table) for table in tables], loaded, retrying)
    if raised:
        raise raised[0]
    return [load_result(fields) for fields in json.loads(results)]


def load(
    source: PathLike,
    table: PathLike | None = None,
    target: PathLike | None = None,
    *,
    on_load: OnLoad | None = None,
    **options: Unpack[LoadOptions],
) -> LoadResult:
    """Appends what changed in `table`, or in `query`, to the history at `target`.

    `source` is a URL, a connection string, or the name of an environment variable that holds one.
    The load releases the GIL, and stops on Ctrl-C. With `follow` it goes on until then, or until
    `on_load`, which gets the first result and that of each commit, returns False.
    """
    return _load([subject_of(source, table, target, options)], on_load)[0]


def load_tables(
    source: PathLike,
    targets: Mapping[str, PathLike],
    *,
    on_load: OnLoad | None = None,
    **options: Unpack[LoadOptions],
) -> dict[str, LoadResult]:
    """Loads each table into its target. Under `detect="log"` they share `slot`.

    If one fails, the others are still loaded, and then its error is raised.
    """
    tables = [subject_of(source, table, target, options) for table, target in targets.items()]
    return dict(zip(targets, _load(tables, on_load), strict=True))


def drop_slot(
    source: PathLike,
    target: PathLike | None = None,
    *,
    slot: str | None = None,
    table: str | None = None,
    storage_options: StorageOptions = None,
) -> bool:
    """Removes the slot and publication of `target`, or those named `slot`, from the source.

    With `table`, only takes that out of them. False if there was nothing to remove.
    """
    arguments = {
        "source": source,
        "target": target,
        "slot": slot,
        "table": table,
        "storage_options": storage_options,
    }
    return bool(json.loads(_engine.drop_slot(encode(arguments)))["dropped"])


def verify(
    source: PathLike,
    table: PathLike | None = None,
    target: PathLike | None = None,
    *,
    repair: bool = False,
    **options: Unpack[SourceOptions],
) -> VerifyResult:
    """Compares every current value at `target` with the source, and can append the differences."""
    arguments = encode(subject_of(source, table, target, options))
    result = json.loads(_engine.verify(arguments, bool(repair)))
    result["examples"] = [Discrepancy(**example) for example in result["examples"]]
    return VerifyResult(**result)
