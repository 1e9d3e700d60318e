"""A Delta table as a stream's output. The state is in the `txn` actions of its commits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lakefeed._notices import log_notices
from lakefeed.changes import write_changes
from lakefeed.errors import Error, RetryableError, UsageError
from lakefeed.sql.assignment import Assignment, as_new_columns, into_columns
from lakefeed.sql.binding import Version
from lakefeed.sql.catalog import Place
from lakefeed.sql.connection import Column, Connection
from lakefeed.sql.incremental.work import WEIGHT, Work
from lakefeed.sql.inputs import shape
from lakefeed.sql.outputs.base import Output, State, Written
from lakefeed.sql.statements import Insert

_QUERY = "lakefeed:stream:query"
_BASIS = "lakefeed:stream:basis"
_INPUT = "lakefeed:stream:input:"
_OUTPUT = "lakefeed:stream:output"  # The version that the stream's last commit was to get.
_OWN_COLUMNS = "lakefeed:stream:own-columns"  # 1 if the columns follow the query's.


@dataclass(frozen=True)
class NewTable:
    """For an output that the stream creates."""

    deletion_vectors: bool
    change_feed: bool
    partition_by: Sequence[str] | None


class DeltaOutput(Output):
    def __init__(self, connection: Connection, place: Place, insert: Insert, new: NewTable) -> None:
        self._connection = connection
        self._place = place
        self._insert = insert
        self._new = new
        found = place.find()
        self.table = Version(found) if found else None
        if self.table and "key" in self.table.info:
            raise UsageError(f"{place.name} is filled by loads; give the stream a table of its own")
        self._marks: dict[str, int] = self.table.info["transactions"] if self.table else {}
        self._own_columns = self.table is None or self._marks.get(_OWN_COLUMNS) == 1
        self.state = None
        if {_QUERY, _BASIS, _OUTPUT} <= self._marks.keys():
            versions = {
                name.removeprefix(_INPUT): version
                for name, version in self._marks.items()
                if name.startswith(_INPUT)
            }
            self.state = State(self._marks[_QUERY], self._marks[_BASIS], versions)

    def has_rows(self) -> bool:
        return bool(self.table and self.table.info["rows"])

    def was_edited(self) -> bool:
        ours = self._marks[_OUTPUT]
        if self.table is None or self.table.number == ours:
            return False
        try:
            if shape(Version(self._place.open(ours))) != shape(self.table):
                return True
            changes = self.table.table.changes(
                ours + 1, self.table.number, net=True, prefix="__lakefeed"
            )
            return any(batch.num_rows for batch in changes.batches())
        except RetryableError:
            raise
        except Error:
            return True

    def assignments(self, columns: Sequence[Column]) -> list[Assignment]:
        if self.table is None or self._own_columns:
            assignments = as_new_columns(columns, self._insert.columns)
        else:
            schema = self.table.schema
            given = {
                each.name: each
                for each in into_columns(self._connection, columns, self._insert, schema)
            }
            assignments = [given.get(name, Assignment(name, "NULL")) for name in schema.names]
        for each in assignments:
            if each.name.lower() in ("_weight", "_change_type"):
                raise UsageError(f"a stream's output cannot have a column {each.name}; rename it")
        return assignments

    def apply(self, work: Work, changes: str, state: State, force: bool) -> Written:
        rows = f"SELECT * RENAME ({WEIGHT} AS _weight) FROM ({changes})"
        return self._write(rows, state, commit_positions=force)

    def replace(self, work: Work, rows: str, state: State, force: bool) -> Written:
        schema_mode = "overwrite" if self._own_columns else "strict"
        return self._write(
            rows, state, commit_positions=force, replace=True, schema_mode=schema_mode
        )

    def close(self) -> None:
        pass

    def _write(self, sql: str, state: State, **options: Any) -> Written:
        base = self.table.number if self.table else -1
        positions = {
            _QUERY: state.query,
            _BASIS: state.basis,
            _OUTPUT: base + 1,
            _OWN_COLUMNS: int(self._own_columns),
            **{_INPUT + table: version for table, version in state.versions.items()},
        }
        if self.table is None:
            options |= vars(self._new)
        with self._connection.reader(sql) as rows:
            result = write_changes(
                self._place.location,
                rows,
                positions=positions,
                base_version=base,
                storage_options=self._place.storage_options,
                **self._connection.limits,
                **options,
            )
        log_notices(result.notices)
        return Written(result.committed, result.version, result.inserted, result.deleted)
