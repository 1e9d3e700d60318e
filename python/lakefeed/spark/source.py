"""The data source: the rows of a prepared load or, without a target, of a whole table."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition

from lakefeed import _engine
from lakefeed._arguments import encode
from lakefeed._notices import log_notices
from lakefeed.errors import Error, UsageError
from lakefeed.rows import Rows
from lakefeed.spark.frames import rows_of, spark_schema, split
from lakefeed.spark.options import arguments_of

FORMAT = "lakefeed"


class StalePlanError(Error):
    """Another load has changed the target since this one was prepared."""


def prepared(arguments: Mapping[str, Any]) -> str:
    """The engine's arguments for the load that `prepare` gave these options for."""
    plan = arguments.get("plan")
    if not isinstance(plan, dict):
        raise UsageError("give the options that lakefeed.spark.prepare returned")
    return encode(plan | {"storage_options": arguments.get("storage_options")})


def _waiting(load: str) -> tuple[str, list[str]]:
    shipped = _engine.inspect_prepared(load)
    state = json.loads(shipped)["state"]
    if state == "landed":
        raise StalePlanError("these rows have been appended already; call commit, or prepare anew")
    if state == "stale":
        raise StalePlanError("another load has overtaken this one; call prepare again")
    return split(shipped)


# A data frame can be appended long after it was made, and more than once.
def _prepared_rows(load: str, part: str) -> Rows:
    return rows_of(_waiting(load)[0], part)


def _slice_rows(order: str, condition: str) -> Rows:
    return Rows(_engine.read_slice(order, condition))


class _Reader(DataSourceReader):  # type: ignore[misc]
    def __init__(self, rows: Callable[[str], Rows], parts: Sequence[str]) -> None:
        self._rows = rows
        self._parts = parts

    def partitions(self) -> list[Any]:
        return [InputPartition(part) for part in self._parts or [""]]

    def read(self, partition: Any) -> Any:
        return self._rows(partition.value).batches()


class LakefeedSource(DataSource):  # type: ignore[misc]
    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        arguments = arguments_of(options)
        if "plan" in arguments or "target" in arguments:
            load = prepared(arguments)
            table, self._parts = _waiting(load)
            self._rows = partial(_prepared_rows, load)
            self._schema = rows_of(table, "").schema
            return
        plan = json.loads(_engine.plan_slices(encode(arguments)))
        log_notices(plan["notices"])
        self._rows = partial(_slice_rows, plan["order"])
        self._parts = plan["slices"]
        self._schema = self._rows("").schema

    @classmethod
    def name(cls) -> str:
        return FORMAT

    def schema(self) -> Any:
        return spark_schema(self._schema)

    def reader(self, schema: Any) -> _Reader:
        if schema.simpleString() != self.schema().simpleString():
            raise UsageError("the source decides the schema; select or cast columns afterwards")
        return _Reader(self._rows, self._parts)


def register(spark: Any) -> None:
    """For a session that has not found the format by itself."""
    try:
        spark.dataSource.register(LakefeedSource)
    except Exception as error:
        if "DATA_SOURCE_ALREADY_EXISTS" not in str(error):
            raise
