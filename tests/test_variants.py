"""Shredded variants. DuckDB shreds them, and judges the bytes that we put back together."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakefeed
from support import judge
from support.foreign import table_around

DOCUMENTS = [
    {"b": 1, "a": "other", "é": [1, {"x": "y" * 70}], "inner": {"x": "z", "more": None}},
    {"b": "not a number", "inner": 5},
    {"b": None, "tags": ["a", None, 3, "b" * 70_000]},
    {f"k{i}": i for i in range(300)} | {"b": 2, "tags": ["t"] * 300},
    {},
    [1, 2],
    "text",
]


@pytest.fixture
def duck():
    with judge.offline_duckdb() as connection:
        yield connection


def shred(duck, target, rows, shape):
    target.mkdir(parents=True)
    path = target / "part.parquet"
    duck.execute(f"COPY ({rows}) TO '{path}' (SHREDDING {{'v': '{shape}'}})")
    assert pq.read_table(path)["v"].combine_chunks().field("typed_value").drop_null()
    table_around(target, v="variant")


def read_back(duck, target, select):
    duck.register("ours", lakefeed.Table(target).to_arrow())
    rows = "SELECT variant_bytes_to_variant(v.metadata || v.value) AS v FROM ours"
    return duck.sql(f"SELECT {select} FROM ({rows})").fetchall()


def test_objects_and_arrays_are_put_back_together(duck, target):
    duck.register("documents", pa.table({"text": [json.dumps(each) for each in DOCUMENTS]}))
    shape = 'STRUCT(b BIGINT, tags VARCHAR[], "inner" STRUCT(x VARCHAR), absent INT)'
    shred(duck, target, "SELECT text::JSON::VARIANT AS v FROM documents", shape)
    assert [json.loads(text) for (text,) in read_back(duck, target, "v::JSON")] == DOCUMENTS
    assert lakefeed.Table(target).update({"v": "v"}).updated == len(DOCUMENTS)
    assert [json.loads(text) for (text,) in read_back(duck, target, "v::JSON")] == DOCUMENTS


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("true", "BOOLEAN"),
        ("-5", "TINYINT"),
        ("-500", "SMALLINT"),
        ("-70000", "INTEGER"),
        ("-5000000000", "BIGINT"),
        ("1.5", "FLOAT"),
        ("0.1", "DOUBLE"),
        ("-1234567.25", "DECIMAL(9,2)"),
        ("-1234567890123456.25", "DECIMAL(18,2)"),
        ("-12345678901234567890.25", "DECIMAL(38,2)"),
        ("1969-12-31", "DATE"),
        ("01:02:03.5", "TIME"),
        ("2024-01-01 01:02:03.5", "TIMESTAMP"),
        ("2024-01-01 01:02:03.5+00", "TIMESTAMPTZ"),
        ("2024-01-01 01:02:03.123456789", "TIMESTAMP_NS"),
        ("ab", "BLOB"),
        ("é", "VARCHAR"),
        ("00112233-4455-6677-8899-aabbccddeeff", "UUID"),
    ],
)
def test_each_shredded_type_keeps_its_value_and_type(duck, target, value, kind):
    rows = f"SELECT '{value}'::{kind}::VARIANT AS v UNION ALL SELECT [7]::VARIANT"
    shred(duck, target, rows, kind)
    select = "v::VARCHAR, variant_typeof(v)"
    stored = duck.sql(f"SELECT {select} FROM '{target}/part.parquet'").fetchall()
    assert read_back(duck, target, select) == stored


NO_NAMES = b"\x01\x00\x00"
NAME_A = b"\x01\x01\x00\x01a"
FIELD_A = {"a": {"typed_value": 1}}


def store(target, *variants):
    target.mkdir(parents=True)
    pq.write_table(pa.table({"v": variants}), target / "part.parquet")
    table_around(target, v="variant")
    return lakefeed.Table(target)


def test_a_missing_value_is_the_variant_null_and_null_stays_null(target):
    table = store(target, *[{"metadata": NO_NAMES, "typed_value": v} for v in ["a", None]], None)
    values = [v and v["value"] for v in table.to_arrow()["v"].to_pylist()]
    assert values == [b"\x05a", b"\x00", None]


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ({"metadata": NO_NAMES, "typed_value": FIELD_A}, "lacks its field 'a'"),
        ({"metadata": NAME_A[:-1], "typed_value": FIELD_A}, "malformed"),
        ({"metadata": NAME_A, "value": b"\x02\x05\x00", "typed_value": FIELD_A}, "malformed"),
        ({"metadata": NAME_A, "value": b"\x02\x01\0\0\x01\0", "typed_value": FIELD_A}, "twice"),
        ({"metadata": NO_NAMES, "value": b"\x00", "typed_value": 1}, "both typed and untyped"),
        ({"metadata": NO_NAMES, "typed_value": [1]}, "not a group"),
        ({"typed_value": 1}, "no metadata"),
    ],
)
def test_a_variant_that_breaks_the_rules_is_an_error(target, variant, words):
    with pytest.raises(lakefeed.Error, match=f"part.parquet.*column 'v'.*{words}"):
        store(target, variant).to_arrow()
