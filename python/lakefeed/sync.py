"""Syncing many tables into Delta or into another database."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from lakefeed import _engine
from lakefeed._arguments import PathLike, encode
from lakefeed._quoting import quoted
from lakefeed._sync_run import Job
from lakefeed.errors import UsageError
from lakefeed.sync_results import SyncResults

# A locator, a Delta folder or URL, or a mapping as in a job file.
Endpoint = PathLike | Mapping[str, Any]
Spec = Mapping[str, Any]
Tables = Mapping[str, Spec | None] | Iterable[Spec | str]

# The settings that are not also keys of a table.
_SETTINGS = frozenset(
    {
        "connections",
        "dry_run",
        "max_retained_wal",
        "max_workers",
        "memory",
        "progress_mode",
        "retry_count",
        "retry_delay_seconds",
        "runs",
        "slot",
        "snapshot_age",
        "storage_options",
        "verbose",
    }
)


def _run(job: Job, raise_errors: bool, shown: bool, **changes: object) -> SyncResults:
    summary, progress = (sys.stdout, sys.stderr) if shown else (None, None)
    results = job.run(summary, progress, **changes)
    error = job.failure(results, stacklevel=4)
    if error and raise_errors:
        raise error
    return results


def _job(source: Endpoint, target: Endpoint, tables: Tables, defaults: Spec, given: Spec) -> Job:
    settings = {"verbose": "none", "progress_mode": "none", **given}
    ends = {"source": source, "target": target}
    if options := settings.pop("storage_options", None):
        # As with the command's flag, they are the target's unless that is a database.
        side = "source" if _engine.is_database(encode(target)) else "target"
        end = ends[side]
        own: Spec = end if isinstance(end, Mapping) else {"url": end}
        ends[side] = {**own, "storage_options": {**own.get("storage_options", {}), **options}}
    return Job({**ends, "settings": settings, "defaults": defaults, "tables": tables})


def sync_tables(
    source: Endpoint,
    target: Endpoint,
    tables: Tables,
    *,
    defaults: Spec | None = None,
    select: Iterable[str] | None = None,
    retry_failed: bool = False,
    raise_errors: bool = True,
    **settings: Any,
) -> SyncResults:
    """Runs a job whose parts are those of a job file. Functions may stand in place of their names.

    It releases the GIL, and stops on Ctrl-C. A table that fails its `expect` gives a warning. Any
    other failure raises `SyncError` once all tables have run, unless `raise_errors` is False.
    """
    job = _job(source, target, tables, defaults or {}, settings)
    return _run(job, raise_errors, shown=True, select=select, retry_failed=retry_failed)


def schema_spec(schema: str | None, destination_schema: str | None, exclude: Any) -> dict[str, Any]:
    """The entry for all tables of a schema."""
    if not isinstance(schema, str | None) or not isinstance(destination_schema, str | None):
        raise UsageError("a schema's name must be text")
    spec = {"source": f"{quoted(schema)}.*" if schema else "*", "exclude": exclude or []}
    if destination_schema:
        spec["destination"] = f"{quoted(destination_schema)}.*"
    return spec


def sync_schema(
    source: Endpoint,
    target: Endpoint,
    schema: str | None = None,
    *,
    destination_schema: str | None = None,
    exclude: Iterable[str] = (),
    table_prefix: str = "",
    table_suffix: str = "",
    select: Iterable[str] | None = None,
    retry_failed: bool = False,
    raise_errors: bool = True,
    **options: Any,
) -> SyncResults:
    """Like `sync_tables`, for every table of `schema`, or of the source's default schema.

    `options` are settings of the job, and keys for every table.
    """
    settings = {key: options.pop(key) for key in _SETTINGS & options.keys()}
    spec = schema_spec(schema, destination_schema, exclude)
    spec |= {"table_prefix": table_prefix, "table_suffix": table_suffix, **options}
    job = _job(source, target, [spec], {}, settings)
    return _run(job, raise_errors, shown=True, select=select, retry_failed=retry_failed)


def sync_job(
    path: PathLike,
    *,
    dry_run: bool | None = None,
    select: Iterable[str] | None = None,
    retry_failed: bool = False,
    verbose: bool = False,
    raise_errors: bool = True,
) -> SyncResults:
    """Like `sync_tables`, for a job file. With `verbose` it reports as the file's settings say."""
    return _run(
        Job(path), raise_errors, verbose, dry_run=dry_run, select=select, retry_failed=retry_failed
    )
