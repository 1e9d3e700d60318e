"""Writing Arrow data to a Delta table, and the options and results of all changes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, Unpack

from lakefeed import _engine
from lakefeed._arguments import PathLike, StorageOptions, arrow_stream, encode


class CommitOptions(TypedDict, total=False):
    """What any change may ask of its commit."""

    commit_metadata: Mapping[str, str] | None
    operation: str | None
    engine_info: str | None
    txn_app_id: str | None
    txn_version: int | None
    base_version: int | None
    max_retries: int | None
    retry_backoff: float | None
    retry_max_delay: float | None
    retry_jitter: float | None


class ChangeOptions(CommitOptions, total=False):
    """What any change that writes files takes."""

    target_file_size: int | str | None
    stats: bool
    deletion_vectors: bool | None
    workers: int | None
    memory: int | str | None


class WriteOptions(ChangeOptions, total=False):
    key: Sequence[str] | None
    replace_where: str | None
    partition_by: Sequence[str] | None
    cluster_by: Sequence[str] | None
    schema_mode: Literal["strict", "merge", "overwrite"] | None
    properties: Mapping[str, str | int | bool] | None
    name: str | None
    description: str | None
    change_feed: bool | None
    checkpoint_interval: int | None
    checkpoint_kind: Literal["v1", "v2"] | None
    commit: bool


class Clause(TypedDict, total=False):
    """One branch of a merge. Without `set`, the columns that the source has are taken from it."""

    action: Literal["update", "delete", "insert", "skip"]
    where: str
    set: Mapping[str, str]


Clauses = str | Clause | Sequence[str | Clause] | None


@dataclass(frozen=True)
class WriteResult:
    """What one change did. `version` is its commit or, if it made none, the table's."""

    version: int
    committed: bool
    seconds: float
    notices: list[str]
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    files_added: int = 0
    files_removed: int = 0
    staged: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class VacuumResult:
    """The files that were deleted or, in a dry run, would be."""

    files: list[str]
    bytes: int
    log_files: int
    dry_run: bool
    seconds: float
    notices: list[str]


def write(
    target: PathLike,
    data: object,
    mode: Literal["append", "overwrite", "upsert", "ignore", "error"] | None = None,
    *,
    storage_options: StorageOptions = None,
    **options: Unpack[WriteOptions],
) -> WriteResult:
    """Writes `data`, anything with `__arrow_c_stream__`, in one commit, creating the table.

    The mode is `append` by default, `upsert` with a `key`, and `overwrite` with `replace_where`.
    A Spark data frame is written by its executors.
    """
    arguments = {"target": target, "storage_options": storage_options, "mode": mode, **options}
    if hasattr(type(data), "mapInArrow"):
        from lakefeed.spark import frames

        return WriteResult(**frames.write(data, arguments))
    return WriteResult(**json.loads(_engine.write(encode(arguments), arrow_stream(data))))
