"""Reading and changing a Delta table."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal, Self, Unpack

import pyarrow as pa

from lakefeed import _engine
from lakefeed._arguments import PathLike, StorageOptions, arrow_stream, encode
from lakefeed._display import as_html
from lakefeed._quoting import quoted
from lakefeed.changes import Changes, FeedOptions, Start
from lakefeed.errors import UsageError
from lakefeed.rows import Rows
from lakefeed.writing import ChangeOptions, Clauses, CommitOptions, VacuumResult, WriteResult

Columns = Sequence[str] | None


@dataclass(frozen=True)
class DataFile:
    """One Parquet file of a table. `stats` has the columns' physical names."""

    path: str
    location: str
    size: int
    partition_values: dict[str, str | None]
    stats: dict[str, Any]
    deleted_rows: int


class Table:
    """One version of a Delta table: the given one, or the latest when it was opened.

    A change always applies to the latest version, and moves this object on to its result.
    """

    def __init__(
        self,
        target: PathLike,
        version: int | None = None,
        storage_options: StorageOptions = None,
        *,
        timestamp: date | str | None = None,
    ) -> None:
        # The engine holds a credential among them only by a handle.
        self._storage_options = dict(storage_options or {})
        self._target = os.fspath(target)
        self._table = _engine.Table.open(
            encode(
                {
                    "target": target,
                    "storage_options": storage_options,
                    "version": version,
                    "timestamp": timestamp,
                }
            )
        )

    @property
    def version(self) -> int:
        return self._table.version()

    @property
    def schema(self) -> pa.Schema:
        return self.scan().schema

    def refresh(self) -> Self:
        """Moves on to the latest version, reading only the commits since this one."""
        self._table = self._table.latest()
        return self

    def info(self) -> dict[str, Any]:
        """What `lakefeed info --json` prints."""
        info: dict[str, Any] = json.loads(self._table.info())
        return info

    def files(self, where: str | None = None) -> list[DataFile]:
        """The data files that can have rows for which `where` holds."""
        return [
            DataFile(**file | {"stats": json.loads(file["stats"] or "{}", parse_float=Decimal)})
            for file in json.loads(self._table.files(where or ""))
        ]

    def history(self, limit: int | None = None) -> list[dict[str, Any]]:
        """The commits, newest first."""
        commits: list[dict[str, Any]] = json.loads(self._table.history(limit))
        return commits

    def scan(
        self, columns: Columns = None, where: str | None = None, limit: int | None = None
    ) -> Rows:
        """The stored rows: for a history table, every version and delete marker."""
        return self._read(columns=columns, where=where, limit=limit)

    def current(self, columns: Columns = None, where: str | None = None) -> Rows:
        """The rows that the source had at the last load."""
        return self._read(current=True, columns=columns, where=where)

    def as_of(self, time: date | str, columns: Columns = None, where: str | None = None) -> Rows:
        """The rows that the source had at the last load up to `time`, which is UTC if naive."""
        if time is None:
            raise UsageError("as_of takes a time")
        return self._read(as_of=time, columns=columns, where=where)

    def validity(self, columns: Columns = None, where: str | None = None) -> Rows:
        """Every version of every row, with `__valid_from` and `__valid_to`."""
        return self._read(validity=True, columns=columns, where=where)

    def changes(
        self, start: Start = None, end: int | None = None, **options: Unpack[FeedOptions]
    ) -> Changes:
        """The rows that the versions from `start` to `end`, by default this one, added and removed.

        `start` is a version (by default 0), a time, or "snapshot" for all rows as inserts.
        """
        arguments = encode({"start": start, "end": end, **options})
        return Changes(*_engine.read_changes(self._table, arguments))

    def batches(
        self, columns: Columns = None, where: str | None = None
    ) -> Iterator[pa.RecordBatch]:
        return self.scan(columns, where).batches()

    def to_arrow(self, columns: Columns = None, where: str | None = None) -> pa.Table:
        return self.scan(columns, where).to_arrow()

    def to_pandas(self, columns: Columns = None, where: str | None = None) -> Any:
        return self.scan(columns, where).to_pandas()

    def to_polars(
        self, columns: Columns = None, where: str | None = None, *, lazy: bool = False
    ) -> Any:
        """A DataFrame, or a LazyFrame whose columns and filters are pushed down."""
        import polars

        if not lazy:
            return polars.from_arrow(self.to_arrow(columns, where))
        # Polars hands a filter over in Arrow's terms, which order NaN differently from its own.
        has_floats = any(
            word in str(field.type) for field in self.schema for word in ["float", "double"]
        )
        frame = polars.scan_pyarrow_dataset(
            self.to_dataset(where), allow_pyarrow_filter=not has_floats
        )
        return frame.select(self.scan(columns).schema.names) if columns else frame

    def to_dataset(self, where: str | None = None) -> Any:
        """A pyarrow dataset of this version, whose scans push columns and filters down."""
        from lakefeed.dataset import Dataset

        table = self._table
        return Dataset(
            lambda columns, pushed: Rows(
                table.read(encode({"columns": columns, "where": where}), pushed)
            )
        )

    def to_duckdb(self, connection: Any = None, name: str | None = None) -> Any:
        """A DuckDB relation that pushes columns and filters down. `name` makes it a view too."""
        import duckdb

        connection = connection or duckdb.connect()
        name = name or f"lakefeed_{os.urandom(8).hex()}"
        connection.register(name, self.to_dataset())
        return connection.sql(f"FROM {quoted(name)}")

    def to_spark(self, spark: Any, columns: Columns = None, where: str | None = None) -> Any:
        """A Spark data frame of this version, whose files the executors read."""
        from lakefeed.spark import frames

        return frames.read(spark, self._table, columns, where)

    def delete(self, where: str | None = None, **options: Unpack[ChangeOptions]) -> WriteResult:
        """Deletes the rows for which `where` holds, or all rows."""
        return self._change("delete", {"where": where, **options})

    def update(
        self, values: Mapping[str, str], where: str | None = None, **options: Unpack[ChangeOptions]
    ) -> WriteResult:
        """Sets each column in `values` to its SQL expression."""
        return self._change("update", {"set": values, "where": where, **options})

    def merge(
        self,
        data: object,
        on: Sequence[str] | Mapping[str, str],
        *,
        where: str | None = None,
        when_matched: Clauses = None,
        when_not_matched: Clauses = None,
        when_not_matched_by_source: Clauses = None,
        schema_mode: Literal["strict", "merge"] = "strict",
        **options: Unpack[ChangeOptions],
    ) -> WriteResult:
        """Matches `data` with the table by equal columns. Without clauses it is an upsert.

        SQL calls the two sides `target` and `source`, or `t` and `s`.
        """
        arguments = {
            "on": on,
            "where": where,
            "when_matched": when_matched,
            "when_not_matched": when_not_matched,
            "when_not_matched_by_source": when_not_matched_by_source,
            "schema_mode": schema_mode,
        }
        return self._change("merge", {**arguments, **options}, arrow_stream(data))

    def alter(
        self,
        *,
        add: Mapping[str, str] | None = None,
        rename: Mapping[str, str] | None = None,
        drop: Sequence[str] | None = None,
        widen: Mapping[str, str] | None = None,
        set: Mapping[str, str | int | bool] | None = None,
        unset: Sequence[str] | None = None,
        add_constraints: Mapping[str, str] | None = None,
        drop_constraints: Sequence[str] | None = None,
        description: str | None = None,
        comments: Mapping[str, str] | None = None,
        **options: Unpack[CommitOptions],
    ) -> WriteResult:
        """Changes columns, properties (`set`, `unset`) and CHECK constraints in one commit."""
        columns = {"add": add, "rename": rename, "drop": drop, "widen": widen}
        constraints = {"add_constraints": add_constraints, "drop_constraints": drop_constraints}
        texts = {"description": description, "comments": comments}
        return self._change(
            "alter", {**columns, "set": set, "unset": unset, **constraints, **texts, **options}
        )

    def optimize(
        self,
        *,
        sort_by: Columns = None,
        z_order_by: Columns = None,
        where: str | None = None,
        **options: Unpack[ChangeOptions],
    ) -> WriteResult:
        """Merges small files and purges deletion vectors, or rewrites all files in order."""
        return self._change(
            "optimize", {"sort_by": sort_by, "z_order_by": z_order_by, "where": where, **options}
        )

    def compact(self, **options: Unpack[ChangeOptions]) -> WriteResult:
        """Merges small files only where 32 of about one size have gathered, so it is cheap."""
        return self._change("compact", options)

    def restore(
        self,
        version: int | None = None,
        *,
        timestamp: date | str | None = None,
        **options: Unpack[CommitOptions],
    ) -> WriteResult:
        """Makes a new version with the rows, columns and properties of an earlier one."""
        return self._change("restore", {"version": version, "timestamp": timestamp, **options})

    def checkpoint(self) -> WriteResult:
        """Writes a checkpoint of the latest version, and removes the expired log."""
        return self._change("checkpoint", {})

    def vacuum(
        self, retain: timedelta | str | None = None, *, force: bool = False, dry_run: bool = False
    ) -> VacuumResult:
        """Deletes the files that were removed longer ago than `retain`, by default seven days."""
        arguments = encode({"retain": retain, "force": force, "dry_run": dry_run})
        return VacuumResult(**json.loads(self._table.perform("vacuum", arguments, None)[1]))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scan().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"lakefeed.Table({self._target!r}, version={self.version})"

    def _repr_html_(self) -> str:
        return as_html(self.info(), self.scan(limit=10).to_arrow().to_pylist())

    def _read(self, **options: object) -> Rows:
        return Rows(self._table.read(encode(options), b""))

    def _change(
        self, operation: str, arguments: Mapping[str, object], stream: object = None
    ) -> WriteResult:
        self._table, result = self._table.perform(operation, encode(arguments), stream)
        return WriteResult(**json.loads(result))
