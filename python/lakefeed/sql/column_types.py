"""The columns of CREATE TABLE, in Flowtide's, Spark's and DuckDB's spelling."""

import pyarrow as pa

from lakefeed.errors import UsageError
from lakefeed.sql.tokens import Cursor

MAX_NESTING = 100
INSTANT = pa.timestamp("us", "UTC")

_SPELLINGS = {
    "BOOLEAN BOOL": pa.bool_(),
    "BYTE TINYINT": pa.int8(),
    "SHORT SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "INT LONG BIGINT": pa.int64(),  # Flowtide's INT has 64 bits.
    "FLOAT REAL": pa.float32(),
    "DOUBLE": pa.float64(),
    "STRING VARCHAR TEXT": pa.string(),
    "BINARY BLOB": pa.binary(),
    "DATE": pa.date32(),
    "TIMESTAMP TIMESTAMPTZ": INSTANT,
    "TIMESTAMP_NTZ": pa.timestamp("us"),
}
_SIMPLE = {word: kind for words, kind in _SPELLINGS.items() for word in words.split()}


def parse_columns(cursor: Cursor) -> pa.Schema:
    cursor.expect("(")
    return pa.schema(_fields(cursor, ")", 0))


def _fields(cursor: Cursor, closing: str, depth: int) -> list[pa.Field]:
    fields: list[pa.Field] = []
    while not fields or cursor.take(","):
        name = cursor.name()
        cursor.take(":")
        kind = _type(cursor, depth)
        required = cursor.take("NOT", "NULL")
        cursor.take("NULL")
        fields.append(pa.field(name, kind, nullable=not required))
    cursor.expect(closing)
    return fields


def _type(cursor: Cursor, depth: int) -> pa.DataType:
    if depth > MAX_NESTING:
        raise UsageError(f"a type is nested more than {MAX_NESTING} levels deep")
    kind = _named_type(cursor, depth + 1)
    while cursor.take("[", "]"):
        kind = pa.list_(kind)
    return kind


def _named_type(cursor: Cursor, depth: int) -> pa.DataType:
    word = cursor.next("a type").word
    if cursor.take("PRECISION") and word != "DOUBLE":
        raise UsageError(f"{word} PRECISION is not a type")
    if word == "TIMESTAMP" and cursor.take("WITHOUT", "TIME", "ZONE"):
        word = "TIMESTAMP_NTZ"
    elif word == "TIMESTAMP":
        cursor.take("WITH", "TIME", "ZONE")
    if word in _SIMPLE:
        return _SIMPLE[word]
    if word in ("DECIMAL", "NUMERIC"):
        return _decimal(cursor)
    if word not in ("STRUCT", "MAP", "LIST", "ARRAY"):
        known = ", ".join([*_SIMPLE, "DECIMAL", "STRUCT", "MAP", "LIST", "ARRAY"])
        raise UsageError(f"{word[:40]} is not a type of Delta tables; use one of {known}")
    closing = ")" if cursor.peek() == "(" else ">"
    cursor.expect("(" if closing == ")" else "<")
    if word == "STRUCT":
        return pa.struct(_fields(cursor, closing, depth))
    first = _type(cursor, depth)
    if word == "MAP":
        cursor.expect(",")
    kind = pa.map_(first, _type(cursor, depth)) if word == "MAP" else pa.list_(first)
    cursor.expect(closing)
    return kind


def _decimal(cursor: Cursor) -> pa.DataType:
    if not cursor.take("("):
        return pa.decimal128(38, 18)
    precision = _small_number(cursor)
    scale = _small_number(cursor) if cursor.take(",") else 0
    cursor.expect(")")
    if not (1 <= precision <= 38 and scale <= precision):
        raise UsageError(
            f"DECIMAL({precision}, {scale}) needs 1 to 38 digits, and no more after the point"
        )
    return pa.decimal128(precision, scale)


def _small_number(cursor: Cursor) -> int:
    if not cursor.peek().isdecimal() or len(cursor.peek()) > 9:
        cursor.refuse("a number of digits")
    return int(cursor.next("a number").text)
