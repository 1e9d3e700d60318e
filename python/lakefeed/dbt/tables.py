"""Commits to the Delta table behind a relation."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa
from dbt.adapters.events.logging import AdapterLogger

from lakefeed._quoting import quoted
from lakefeed.changes import write_changes
from lakefeed.dbt.catalog import Catalog
from lakefeed.dbt.columns import finite, stored
from lakefeed.dbt.names import Name
from lakefeed.dbt.session import Session
from lakefeed.dbt.settings import Settings, unquoted
from lakefeed.dbt.warehouse import engine_options
from lakefeed.errors import Error
from lakefeed.sql.binding import Version
from lakefeed.sql.connection import BATCH_ROWS, Column
from lakefeed.table import Table
from lakefeed.writing import WriteResult, write

CHANGED = "__lakefeed_changed"
_WEIGHT = "__lakefeed_weight"

logger = AdapterLogger("lakefeed")


class Target:
    """Each method makes one commit or none. It fails if rows changed after SQL read the table."""

    def __init__(
        self, catalog: Catalog, session: Session, name: Name, settings: Settings, memory: int
    ) -> None:
        self.session = session
        self.name = name
        self.settings = settings
        self.exists = catalog.kind(session, name) == "table"
        self._catalog = catalog
        self._location = catalog.location(name)
        self._storage_options = engine_options(catalog.options_for(self._location))
        self._memory = settings.memory or memory
        catalog.check_replaceable(session, name)

    @property
    def version(self) -> Version:
        return self.session.version(self._location)

    def columns(self) -> list[Column]:
        return self.session.columns_of(self.version) if self.exists else []

    def required(self) -> set[str]:
        return {field.name.lower() for field in self.version.schema if not field.nullable}

    def overwrite(self, source: str, not_null: Collection[str] = ()) -> WriteResult:
        """`source` is a relation's name, or a query in brackets."""
        return self._overwrite(source, not_null, self.settings.comments)

    def rewrite(self, source: str, not_null: Collection[str]) -> WriteResult:
        """Likewise, but the columns keep their comments."""
        return self._overwrite(source, not_null, self._comments() | dict(self.settings.comments))

    def _overwrite(
        self, source: str, not_null: Collection[str], comments: Mapping[str, str]
    ) -> WriteResult:
        settings = self.settings
        columns = stored(self.session.columns(source), self.columns(), settings.timestamp_ntz)
        options = self._options()
        if settings.deletion_vectors is None and settings.is_edited and not self.exists:
            options["deletion_vectors"] = True
        with self._rows(f"(SELECT {columns} FROM {source})", in_order=True) as rows:
            result = write(
                self._location,
                _described(rows, not_null, comments),
                "overwrite",
                storage_options=self._storage_options,
                schema_mode="overwrite",
                partition_by=settings.partition_by,
                properties=settings.properties,
                description=settings.description or None,
                **options,
            )
        return self._landed(result)

    def append(self, source: str) -> WriteResult:
        """Here and below, columns that the table lacks are added."""
        with self._rows(source, in_order=True) as rows:
            result = write(
                self._location,
                rows,
                storage_options=self._storage_options,
                schema_mode="merge",
                **self._options(),
            )
        return self._landed(result)

    def merge(self, source: str, key: Sequence[str], when_matched: Any) -> WriteResult:
        with self._rows(source) as rows:
            result = self._table().merge(
                rows,
                key,
                when_matched=when_matched,
                when_not_matched="insert",
                schema_mode="merge",
                **self._options(),
            )
        return self._landed(result)

    def exchange(self, before: str, after: str) -> WriteResult:
        """Puts the rows of `after` in the place of those of `before`. Equal ones stay."""
        with self._rows(
            f"(SELECT *, 1 AS {_WEIGHT} FROM {after} "
            f"UNION ALL BY NAME SELECT *, -1 AS {_WEIGHT} FROM {before})"
        ) as rows:
            done = write_changes(
                self._location,
                rows,
                change_column=_WEIGHT,
                schema_mode="merge",
                storage_options=self._storage_options,
                **self._options(),
            )
        return self._landed(
            WriteResult(
                done.version,
                done.committed,
                done.seconds,
                done.notices,
                inserted=done.inserted,
                deleted=done.deleted,
            )
        )

    def describe(self, description: str | None, comments: Mapping[str, str]) -> None:
        info, old = self.version.info, self._comments()
        new = {name: text for name, text in comments.items() if old.get(name.lower()) != text}
        if new or description not in (None, info["description"] or ""):
            self._table().alter(description=description, comments=new)
            self._catalog.note_table(self.session, self.name)

    @contextmanager
    def rows_to_change(self, select: str) -> Iterator[tuple[str, str]]:
        """Two scratch tables with the rows of `select`: one to keep, and CHANGED."""
        with (
            self.session.scratch("TABLE", f"AS {select}") as before,
            self.session.scratch("TABLE", f"AS FROM {before}", name=CHANGED) as after,
        ):
            yield before, after

    def _table(self) -> Table:
        return Table(self._location, storage_options=self._storage_options)

    def _comments(self) -> dict[str, str]:
        columns = self.version.info["columns"]
        return {each["name"].lower(): each.get("comment", "") for each in columns}

    def _rows(self, source: str, in_order: bool = False) -> Any:
        """The connection can do nothing else until this is closed."""
        columns = self.session.columns(source)
        sql = f"SELECT {finite(columns)} FROM {source}{self._order(columns) if in_order else ''}"
        return closing(self.session.relation(sql).to_arrow_reader(BATCH_ROWS))

    def _order(self, columns: Sequence[Column]) -> str:
        names = {each.name.lower() for each in columns}
        terms = [
            quoted(unquoted(term)) if unquoted(term).lower() in names else term
            for term in self.settings.sort_by
        ]
        return f" ORDER BY {', '.join(terms)}" if terms else ""

    def _options(self) -> dict[str, Any]:
        read = self.session.version_read(self._location)
        return {
            # A first build must not replace a table that another writer has made meanwhile.
            "base_version": -1 if read is None and not self.exists else read,
            "deletion_vectors": self.settings.deletion_vectors,
            "target_file_size": self.settings.target_file_size,
            "memory": self._memory,
        }

    def _landed(self, result: WriteResult) -> WriteResult:
        for notice in result.notices:
            logger.info(f"{self.name}: {notice}")
        if result.committed and self.exists:
            try:
                table = self._table()
                table.compact(target_file_size=self.settings.target_file_size, memory=self._memory)
                if self.settings.vacuum:
                    table.vacuum()
            except Error as error:
                logger.warning(
                    f"{self.name} is written, but was not compacted or vacuumed: {error}"
                )
        self.exists = True
        self._catalog.note_table(self.session, self.name)
        return result


def _described(rows: Any, not_null: Collection[str], comments: Mapping[str, str]) -> Any:
    fields = []
    for field in rows.schema:
        name = field.name.lower()
        metadata = {"comment": comments[name]} if comments.get(name) else {}
        fields.append(field.with_nullable(name not in not_null).with_metadata(metadata))
    schema = pa.schema(fields)
    if all(field.nullable and not field.metadata for field in schema):
        return rows
    batches = (pa.RecordBatch.from_arrays(batch.columns, schema=schema) for batch in rows)
    return pa.RecordBatchReader.from_batches(schema, batches)
