"""Delta tables as data frames and data frames as tables, without Delta's jars."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from lakefeed import _engine
from lakefeed._arguments import arrow_stream, encode
from lakefeed.rows import Rows
from lakefeed.spark.cluster import Batches, cores_of, described, for_each
from lakefeed.spark.driving import drive


def spark_schema(schema: pa.Schema) -> Any:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def split(shipped: str) -> tuple[str, list[str]]:
    """A table that the engine has shipped, and its parts."""
    table = json.loads(shipped)
    parts = table.pop("parts")
    return json.dumps(table), parts


def rows_of(table: str, part: str, **options: object) -> Rows:
    return Rows(_engine.open_part(table, part).read(encode({"workers": 1, **options}), b""))


def read(spark: Any, table: _engine.Table, columns: Sequence[str] | None, where: str | None) -> Any:
    shipped, parts = split(_engine.ship_table(table, where or "", cores_of(spark)))
    schema = spark_schema(rows_of(shipped, "", columns=columns, where=where).schema)

    def batches(number: int) -> Batches:
        return rows_of(shipped, parts[number], columns=columns, where=where).batches()

    return for_each(spark, len(parts), batches, schema)


def _write_part(common: str, batches: Batches) -> Batches:
    if (first := next(batches, None)) is not None:
        rows = pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))
        yield pa.record_batch({"answer": [_engine.write_part(common, arrow_stream(rows))]})


def write(frame: Any, arguments: Mapping[str, object]) -> dict[str, Any]:
    # A column's name may have a dot, at which Spark would take it apart.
    names = frame.columns
    plain = frame.toDF(*[f"c{number}" for number in range(len(names))])

    def run(title: str, common: str, _tasks: list[str]) -> list[str]:
        def lakefeed_write(batches: Batches) -> Batches:
            return _write_part(common, (batch.rename_columns(names) for batch in batches))

        with described(frame.sparkSession, title):
            answers = plain.mapInArrow(lakefeed_write, "answer string").collect()
        return [row.answer for row in answers]

    # Spark infers NOT NULL for columns that later writes may well leave empty.
    schema = to_arrow_schema(frame.schema.toNullable())
    return drive(
        lambda cluster: _engine.spread_write(encode(arguments), arrow_stream(schema), cluster), run
    )
