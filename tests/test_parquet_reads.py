"""Data files in each layout that Parquet allows, with Arrow's reader as the judge."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakefeed
from support.foreign import table_around

TYPES = {
    "byte": pa.int8(),
    "short": pa.int16(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "boolean": pa.bool_(),
    "string": pa.string(),
    "binary": pa.binary(),
}
NUMBERS = ["byte", "short", "integer", "long", "date", "timestamp"]
LONGS = {"type": "array", "elementType": "long", "containsNull": True}


def sample(rows, share_of_nulls):
    generator = random.Random(rows)

    def drawn(make):
        return [None if generator.random() < share_of_nulls else make() for _ in range(rows)]

    numbers = pa.array(drawn(lambda: generator.randrange(-128, 128)), pa.int32())
    text = pa.array(drawn(lambda: "é" * generator.randrange(40)), pa.string())
    sources = {"string": text, "binary": text, "timestamp": numbers.cast(pa.int64())}
    columns = {name: sources.get(name, numbers).cast(type) for name, type in TYPES.items()}
    columns["list"] = pa.array(drawn(lambda: [1] * generator.randrange(3)), pa.list_(pa.int64()))
    schema = [pa.field(name, column.type, share_of_nulls > 0) for name, column in columns.items()]
    return pa.table(columns, pa.schema(schema))


def store(target, data, **layout):
    target.mkdir(parents=True)
    path = target / "part.parquet"
    pq.write_table(data, path, **layout)
    table_around(target, **{name: LONGS if name == "list" else name for name in data.column_names})
    return path


@pytest.mark.parametrize("share_of_nulls", [0, 0.0001, 0.5, 1])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"use_dictionary": False, "data_page_size": 700, "write_batch_size": 37},
        {"dictionary_pagesize_limit": 300, "data_page_version": "2.0", "row_group_size": 17_000},
        {
            "use_dictionary": False,
            "compression": "zstd",
            "column_encoding": dict.fromkeys(NUMBERS, "DELTA_BINARY_PACKED")
            | dict.fromkeys(["float", "double"], "BYTE_STREAM_SPLIT")
            | {"string": "DELTA_BYTE_ARRAY", "binary": "DELTA_LENGTH_BYTE_ARRAY"},
        },
    ],
    ids=["dictionary", "small pages", "dictionary that overflows", "delta"],
)
def test_every_encoding_reads_as_in_arrow(target, layout, share_of_nulls):
    path = store(target, sample(25_000, share_of_nulls), **layout)
    ours = lakefeed.Table(target).to_arrow()
    ours.validate(full=True)
    assert ours.equals(pq.read_table(path).cast(ours.schema))


def test_large_values_that_a_dictionary_hides_come_in_small_batches(target):
    choices = pa.array(["c", "", "a" * 100_000, "b" * 9_000_000])
    picks = pa.array([3 if row % 150 == 7 else row % 3 for row in range(600)], pa.int32())
    data = pa.table(
        {
            "long": range(600),
            "string": pa.DictionaryArray.from_arrays(picks, choices),
            "list": [[row] for row in range(600)],
        }
    )
    store(target, data, store_schema=False, write_statistics=False, dictionary_pagesize_limit=2**25)
    batches = list(lakefeed.Table(target).batches())
    assert max(batch["string"].nbytes for batch in batches) < 10_000_000
    ours = pa.Table.from_batches(batches)
    assert ours.equals(data.cast(ours.schema))


@pytest.mark.parametrize(
    "layout",
    [
        {"compression": "none"},
        {"compression": "none", "use_dictionary": False},
        {"use_dictionary": False},
        {"data_page_version": "2.0"},
    ],
)
def test_damage_without_checksums_never_loses_rows_or_reads_what_arrow_refuses(target, layout):
    data = sample(200, 0.3).select(["short", "long", "string"])
    path = store(target, data, store_schema=False, **layout)
    whole = path.read_bytes()
    pages_end = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    table = lakefeed.Table(target)
    generator = random.Random(1)
    errors = []
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[generator.randrange(pages_end)] = generator.randrange(256)
        path.write_bytes(damaged)
        try:
            ours = table.to_arrow()
        except lakefeed.Error as error:
            errors.append(str(error))
            continue
        assert len(ours) == len(data)
        assert ours.equals(pq.ParquetFile(path).read())
    assert errors
    assert all(path.name in error for error in errors)
