"""The pages that we encode ourselves, judged by four independent Parquet readers."""

import random
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder

import lakefeed
from support import judge

# Enough for several pages, and for a dictionary to fill up.
ROWS = 140_001
DISTINCT = 40_000


def integers(bits):
    return lambda draw: draw.choice([-1, 1]) * draw.getrandbits(draw.randint(0, bits))


def decimals(precision):
    limit = 10**precision - 1
    return lambda draw: Decimal(f"{draw.randint(-limit, limit)}e-2")


KINDS = {
    pa.bool_(): lambda draw: draw.random() < 0.3,
    pa.int8(): integers(7),
    pa.int16(): integers(15),
    pa.int32(): integers(31),
    pa.int64(): integers(63),
    pa.float32(): lambda draw: draw.uniform(-9, 9),
    pa.float64(): lambda draw: draw.uniform(-9, 9),
    pa.date32(): integers(19),
    pa.timestamp("us"): integers(55),
    pa.decimal128(9, 2): decimals(9),
    pa.decimal128(18, 2): decimals(18),
    pa.decimal128(19, 2): decimals(19),
    pa.decimal128(38, 2): decimals(38),
    pa.string(): lambda draw: "".join(draw.choices("abé\0𝄞", k=draw.randint(0, 14))),
    pa.binary(): lambda draw: draw.randbytes(draw.randint(0, 20)),
}


@pytest.fixture(scope="module")
def patterns():
    """For each row, which value it has."""
    draw = random.Random(1)
    any_value = [draw.randrange(DISTINCT) for _ in range(ROWS)]
    rows = {
        "distinct": any_value,
        "constant": [7] * ROWS,
        "none": [None] * ROWS,
        "few": [value % 5 for value in any_value],
        "hundreds_or_null": [value % 300 if value % 3 else None for value in any_value],
        "distinct_or_null": [value if value % 7 else None for value in any_value],
        "runs": [row // 5000 for row in range(ROWS)],
        "more_and_more": [row // 2 % DISTINCT if row > 70_000 else 0 for row in range(ROWS)],
        "null_at_first": [row % 9 if row > 70_000 else None for row in range(ROWS)],
        "null_at_last": [row % 9 if row < 100 else None for row in range(ROWS)],
    }
    return {name: pa.array(values, pa.int32()) for name, values in rows.items()}


def assert_read_alike(target, expected):
    [file] = target.glob("*.parquet")
    with judge.offline_duckdb() as connection:
        readings = [
            pq.read_table(file, page_checksum_verification=True),
            pl.read_parquet(file).to_arrow(),
            pa.table(connection.read_parquet(str(file))),
            pa.table(
                QueryBuilder()
                .register("t", DeltaTable(target))
                .execute("SELECT * FROM t ORDER BY n")
            ),
            lakefeed.Table(target).to_arrow(),
        ]
    for reading in readings:
        assert reading.cast(expected.schema).equals(expected)
    return pq.ParquetFile(file)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_type_in_every_pattern(target, patterns, kind):
    draw = random.Random(str(kind))
    values = pa.array([KINDS[kind](draw) for _ in range(DISTINCT)], kind)
    columns = {name: values.take(rows) for name, rows in patterns.items()}
    # The slice begins in the middle of a byte of each bitmap.
    data = pa.table({"n": pa.arange(0, ROWS), **columns}).slice(3)
    codec = draw.choice(["zstd", "snappy"])
    lakefeed.write(target, data, properties={"delta.parquet.compression.codec": codec})
    file = assert_read_alike(target, data)
    for group in range(file.num_row_groups):
        for index, column in enumerate(file.read_row_group(group).columns[1:], start=1):
            stats = file.metadata.row_group(group).column(index).statistics
            if pa.types.is_floating(kind):
                assert stats is None
                continue
            assert stats.null_count == column.null_count
            assert {"min": stats.min, "max": stats.max} == pc.min_max(column).as_py()


def test_required_columns_and_values_larger_than_a_page(target):
    texts = ["", "b" * 3_000_000, "a" * 5000, "c", *["b" * 300_000] * 9]
    schema = pa.schema([pa.field("n", pa.int64(), False), pa.field("text", pa.string(), False)])
    data = pa.table([pa.arange(0, len(texts)), texts], schema=schema)
    lakefeed.write(target, data)
    stats = assert_read_alike(target, data).metadata.row_group(0).column(1).statistics
    assert (stats.min, stats.max) == ("", "c")
