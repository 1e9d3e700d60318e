"""Carries out statements, for sessions, streams and the command."""

from typing import Any, Unpack

import pyarrow as pa

from lakefeed.errors import UsageError
from lakefeed.sql.assignment import as_new_columns, into_columns, select_list
from lakefeed.sql.binding import Binder, BoundQuery
from lakefeed.sql.catalog import Catalogs, CatalogsLike, Place
from lakefeed.sql.connection import Connection, Limits
from lakefeed.sql.inputs import versions_in
from lakefeed.sql.statements import CreateTable, Insert, Local, Query, Statement
from lakefeed.writing import WriteOptions, WriteResult, write


class Executor:
    def __init__(self, catalogs: CatalogsLike, **limits: Unpack[Limits]) -> None:
        self.catalogs = Catalogs(catalogs)
        self.connection = Connection(limits)

    def execute(self, statement: Statement) -> Any:
        match statement:
            case Query():
                return self.connection.relation(
                    f"{statement.prefix} {self.bind(statement.sql).sql}"
                )
            case Local():
                query = statement.query and self.bind(statement.query).sql
                self.connection.run(f"{statement.head} {query}")
                return None
            case Insert():
                with self.connection.own_sources():
                    return self._insert(statement)
            case CreateTable():
                with self.connection.own_sources():
                    return self._create(statement)

    def bind(self, query: str) -> BoundQuery:
        """`query` as SQL for `connection`."""
        return Binder(self.connection, self.catalogs).bind(query)

    def close(self) -> None:
        self.connection.close()

    def _insert(self, insert: Insert) -> WriteResult:
        place = self.catalogs.place(insert.path)
        table = place.find()
        query = self.bind(insert.query)
        columns = self.connection.columns(query.sql)
        if table is None:
            assignments = as_new_columns(columns, insert.columns)
        else:
            assignments = into_columns(self.connection, columns, insert, table.schema)
        with self.connection.reader(
            f"SELECT {select_list(assignments)} FROM ({query.sql})"
        ) as rows:
            return write(
                place.location,
                rows,
                "overwrite" if insert.overwrite else "append",
                base_version=_version_read(query, place) if insert.overwrite else None,
                storage_options=place.storage_options,
                **self.connection.limits,
            )

    def _create(self, create: CreateTable) -> WriteResult:
        place = self.catalogs.place(create.path)
        if create.if_exists != "overwrite" and (table := place.find()):
            if create.if_exists == "error":
                raise UsageError(f"{place.name} already exists; use OR REPLACE or IF NOT EXISTS")
            return WriteResult(table.version, False, 0.0, [])
        options: WriteOptions = {
            "partition_by": create.partition_by or [],
            "properties": create.properties,
            "schema_mode": "overwrite" if create.if_exists == "overwrite" else None,
            "memory": self.connection.limits.get("memory"),
            "workers": self.connection.limits.get("workers"),
        }
        if create.schema is not None:
            rows = pa.RecordBatchReader.from_batches(create.schema, [])
        else:
            query = self.bind(create.query)
            options["base_version"] = _version_read(query, place)
            assignments = as_new_columns(self.connection.columns(query.sql), None)
            rows = self.connection.reader(f"SELECT {select_list(assignments)} FROM ({query.sql})")
        with rows:
            return write(
                place.location,
                rows,
                create.if_exists,
                storage_options=place.storage_options,
                **options,
            )


def _version_read(query: BoundQuery, place: Place) -> int | None:
    """Rows that another writer adds after it must not be replaced unseen."""
    version = versions_in(query).get(place)
    return version.number if version else None
