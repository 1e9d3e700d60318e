"""Reading a Delta table."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import pyarrow as pa

from lakefeed import _engine
from lakefeed._arguments import PathLike, encode
from lakefeed.errors import UsageError
from lakefeed.rows import Rows


class Table:
    """One version of a Delta table: the given one, or the latest when it was opened."""

    def __init__(
        self,
        target: PathLike,
        version: int | None = None,
        storage_options: Mapping[str, str] | None = None,
    ) -> None:
        if storage_options:
            raise UsageError("a table on local disk takes no storage_options")
        self._target = os.fspath(target)
        self._table = _engine.Table.open(self._target, version)

    @property
    def version(self) -> int:
        return self._table.version()

    @property
    def schema(self) -> pa.Schema:
        return self._read().schema

    def info(self) -> dict[str, Any]:
        """What `lakefeed info --json` prints."""
        info: dict[str, Any] = json.loads(self._table.info())
        return info

    def history(self, limit: int | None = None) -> list[dict[str, Any]]:
        """The commits, newest first."""
        commits: list[dict[str, Any]] = json.loads(self._table.history(limit))
        return commits

    def current(self, columns: Sequence[str] | None = None) -> Rows:
        """The rows that the source had at the last load."""
        return self._read(current=True, columns=columns)

    def as_of(self, time: date | str, columns: Sequence[str] | None = None) -> Rows:
        """The rows that the source had at the last load up to `time`, which is UTC if naive."""
        if time is None:
            raise UsageError("as_of takes a time")
        return self._read(as_of=time, columns=columns)

    def validity(self, columns: Sequence[str] | None = None) -> Rows:
        """Every version of every row, with `__valid_from` and `__valid_to`."""
        return self._read(validity=True, columns=columns)

    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        """All stored rows: for a history table, every version and delete marker."""
        return self._read(columns=columns).to_arrow()

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The rows of `to_arrow`, a batch at a time."""
        return self._read(columns=columns).batches()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._read().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"lakefeed.Table({self._target!r}, version={self.version})"

    def _read(self, **options: object) -> Rows:
        return Rows(self._table.read(encode(options)))
