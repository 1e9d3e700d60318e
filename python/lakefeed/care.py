"""Erasing, pruning and migrating one table, or all tables under a root."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, TypedDict, Unpack

from lakefeed import _engine
from lakefeed._arguments import PathLike, StorageOptions, encode
from lakefeed.errors import UsageError, from_engine


class CareOptions(TypedDict, total=False):
    """Each is the command's flag of the same name."""

    select: Sequence[str] | None
    dry_run: bool
    workers: int | None
    memory: int | str | None
    storage_options: StorageOptions


@dataclass(frozen=True)
class TableCare:
    """What was done to one table, or why nothing was."""

    table: str
    location: str
    version: int | None
    committed: bool
    keys: int
    rows_removed: int
    files_rewritten: int
    files_deleted: int
    changes: list[str]
    skipped: str | None
    error: str | None
    error_kind: str | None


@dataclass(frozen=True)
class CareResult:
    """The counts are sums over `tables`. After a dry run, they say what would be done."""

    ok: bool
    keys: int
    rows_removed: int
    files_rewritten: int
    files_deleted: int
    dry_run: bool
    tables: list[TableCare]
    seconds: float
    notices: list[str]


def _perform(name: str, arguments: Mapping[str, object], raise_errors: bool) -> CareResult:
    fields = json.loads(_engine.perform_chore(name, encode(arguments)))
    result = CareResult(**fields | {"tables": [TableCare(**table) for table in fields["tables"]]})
    failed = [table for table in result.tables if table.error]
    if failed and raise_errors:
        kinds = {table.error_kind or "" for table in failed}
        message = "; ".join(f"{table.table}: {table.error}" for table in failed)
        raise from_engine(kinds.pop() if len(kinds) == 1 else "failed", message)
    return result


def _confirm_erasure(arguments: Mapping[str, object]) -> None:
    plan = _engine.perform_chore("erase", encode({**arguments, "dry_run": True}))
    warning = _engine.erase_warning(plan)
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"{warning}Nothing was erased; pass yes=True.")
    if input(f"{warning}Erase? [y/N] ").strip().lower() not in ("y", "yes"):
        raise UsageError("nothing was erased; answer yes, or pass yes=True")


def erase(
    target: PathLike,
    where: str,
    *,
    key: Sequence[str] | None = None,
    yes: bool = False,
    raise_errors: bool = True,
    **options: Unpack[CareOptions],
) -> CareResult:
    """Removes every trace of the keys that match, and keeps them out of later loads.

    It ends time travel to earlier versions. Without `yes` it asks at a terminal, and elsewhere
    refuses. Under a root, a table's failure is raised once all tables have been tried.
    """
    arguments = {"target": target, "where": where, "key": key, **options}
    if not yes and not options.get("dry_run"):
        _confirm_erasure(arguments)
    return _perform("erase", arguments, raise_errors)


def prune(
    target: PathLike,
    before: str | date | timedelta,
    *,
    raise_errors: bool = True,
    **options: Unpack[CareOptions],
) -> CareResult:
    """Drops the history that was superseded before a time, or longer ago than an age."""
    return _perform("prune", {"target": target, "before": before, **options}, raise_errors)


def migrate(
    target: PathLike,
    *,
    rename: Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    key: Sequence[str] | None = None,
    partition_by: Literal["load_month", "none"] | None = None,
    on_misfit: Literal["refuse", "null"] | None = None,
    raise_errors: bool = True,
    **options: Unpack[CareOptions],
) -> CareResult:
    """Renames or converts columns, or changes the key or the layout, in one commit."""
    changes = {"rename": rename, "types": types, "key": key, "partition_by": partition_by}
    arguments = {"target": target, **changes, "on_misfit": on_misfit, **options}
    return _perform("migrate", arguments, raise_errors)
