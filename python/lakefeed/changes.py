"""The changes of a Delta table as a stream, and a stream of changes into a table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, TypedDict, Unpack

from lakefeed import _engine
from lakefeed._arguments import PathLike, StorageOptions, arrow_stream, encode
from lakefeed.rows import Rows
from lakefeed.writing import ChangeOptions

Start = int | date | str | None


class FeedOptions(TypedDict, total=False):
    """What any read of changes takes."""

    net: bool
    columns: Sequence[str] | None
    where: str | None
    prefix: str | None
    table_id: str | None
    workers: int | None
    memory: int | str | None


class Changes(Rows):
    """The changes of the versions from `start` to `end`. The next ones start at `end + 1`."""

    def __init__(self, rows: _engine.Rows, facts: str) -> None:
        super().__init__(rows)
        known = json.loads(facts)
        self.start: int = known["start"]
        self.end: int = known["end"]
        self.table_id: str = known["table_id"]
        self.notices: list[str] = known["notices"]

    def __repr__(self) -> str:
        return f"<lakefeed.Changes: versions {self.start} to {self.end}>"


@dataclass(frozen=True)
class ChangesResult:
    """What `write_changes` did. `version` is its commit or, if it made none, the table's."""

    version: int
    committed: bool
    seconds: float
    notices: list[str]
    inserted: int = 0
    deleted: int = 0
    unmatched: int = 0
    replayed: bool = False


def iter_changes(
    target: PathLike,
    start: Start = None,
    end: int | None = None,
    *,
    follow: bool = False,
    interval: float | timedelta | str | None = None,
    each_version: bool = False,
    storage_options: StorageOptions = None,
    **options: Unpack[FeedOptions],
) -> Iterator[Changes]:
    """Yields a table's changes in steps: all new versions at once, or with `each_version` one.

    With `follow` it looks for new commits every `interval`, by default ten seconds.
    """
    if isinstance(interval, int | float):
        interval = f"{interval * 1000:.0f}ms"
    table = _engine.Table.open(encode({"target": target, "storage_options": storage_options}))
    steps = {"follow": follow, "interval": interval, "each_version": each_version}
    arguments = encode({"start": start, "end": end, **steps, **options})
    return _steps(_engine.ChangeCursor.open(table, arguments))


def _steps(cursor: _engine.ChangeCursor) -> Iterator[Changes]:
    while step := cursor.next():
        yield Changes(*step)


def write_changes(
    target: PathLike,
    data: object,
    *,
    positions: Mapping[str, int] | None = None,
    replace: bool = False,
    commit_positions: bool = False,
    on_unmatched: Literal["fail", "ignore"] = "fail",
    change_column: str | None = None,
    schema_mode: Literal["strict", "merge", "overwrite"] = "strict",
    properties: Mapping[str, str | int | bool] | None = None,
    partition_by: Sequence[str] | None = None,
    change_feed: bool = False,
    storage_options: StorageOptions = None,
    **options: Unpack[ChangeOptions],
) -> ChangesResult:
    """Inserts and retracts whole rows in one commit, creating the table. No key is needed.

    `data` has `_change_type` or an integer `_weight`. With `replace` it is instead the table's
    whole new content, and only the difference is written. `positions` land in the same commit.
    """
    arguments = {
        "target": target,
        "storage_options": storage_options,
        "positions": positions,
        "replace": replace,
        "commit_positions": commit_positions,
        "on_unmatched": on_unmatched,
        "change_column": change_column,
        "schema_mode": schema_mode,
        "properties": properties,
        "partition_by": partition_by,
        "change_feed": change_feed,
    }
    result = json.loads(_engine.write_changes(encode(arguments | options), arrow_stream(data)))
    return ChangesResult(**result | {"replayed": bool(result.get("replayed"))})
