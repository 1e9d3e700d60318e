"""What a statement asks for. The queries inside are left to DuckDB's parser."""

from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from lakefeed.errors import UsageError
from lakefeed.sql.column_types import parse_columns
from lakefeed.sql.tokens import Cursor, split

_QUERY_WORDS = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "(", "DESCRIBE", "SUMMARIZE")


@dataclass(frozen=True)
class Query:
    """`prefix` is what goes before it, such as EXPLAIN."""

    sql: str
    prefix: str = ""


@dataclass(frozen=True)
class Local:
    """Changes only DuckDB's own state. It is `head`, and then `query` if there is one."""

    head: str
    query: str = ""


@dataclass(frozen=True)
class Insert:
    path: list[str]
    columns: list[str] | None
    by_name: bool
    overwrite: bool
    query: str
    words: list[str]


@dataclass(frozen=True)
class CreateTable:
    path: list[str]
    if_exists: Literal["error", "ignore", "overwrite"]
    schema: pa.Schema | None
    query: str
    partition_by: list[str] | None = None
    properties: dict[str, str] = field(default_factory=dict)


Statement = Query | Local | Insert | CreateTable


def parse(sql: str) -> list[Statement]:
    statements = [_statement(cursor) for cursor in split(sql)]
    if not statements:
        raise UsageError("the SQL has no statement")
    return statements


def _statement(cursor: Cursor) -> Statement:
    if cursor.peek() in (*_QUERY_WORDS, "PIVOT", "UNPIVOT"):
        return Query(cursor.text(0))
    if cursor.take("EXPLAIN"):
        cursor.take("ANALYZE")
        return Query(_query(cursor), cursor.text(0, cursor.at))
    if cursor.take("INSERT"):
        return _insert(cursor)
    if cursor.take("CREATE"):
        return _create(cursor)
    if cursor.take("SET"):
        if any("EXTENSION" in word.upper() for word in cursor.words()[:2]):
            raise UsageError("DuckDB's extensions stay off")
        return Local(cursor.text(0))
    raise UsageError(
        f"{cursor.peek()[:40]} is not supported; the statements are queries, INSERT, "
        "CREATE TABLE, CREATE TEMP TABLE or VIEW, CREATE MACRO, SET and EXPLAIN"
    )


def _query(cursor: Cursor) -> str:
    if cursor.peek() not in _QUERY_WORDS:
        cursor.refuse("a query")
    return cursor.text(cursor.at)


def _bracketed_names(cursor: Cursor) -> list[str]:
    cursor.expect("(")
    names = cursor.names(",")
    cursor.expect(")")
    return names


def _insert(cursor: Cursor) -> Insert:
    overwrite = cursor.take("OVERWRITE")
    if not cursor.take("INTO") and not overwrite:
        cursor.refuse("INTO or OVERWRITE")
    cursor.take("TABLE")
    path = cursor.names(".")
    words = cursor.words()
    by_name = cursor.take("BY", "NAME")
    has_names = not by_name and cursor.peek() == "(" and cursor.peek(2) in (",", ")")
    columns = _bracketed_names(cursor) if has_names else None
    return Insert(path, columns, by_name, overwrite, _query(cursor), words)


def _create(cursor: Cursor) -> CreateTable | Local:
    if_exists: Literal["error", "ignore", "overwrite"] = "error"
    if cursor.take("OR", "REPLACE"):
        if_exists = "overwrite"
    temporary = cursor.take("TEMP") or cursor.take("TEMPORARY")
    if cursor.take("MACRO"):
        return Local(cursor.text(0))
    if temporary and cursor.peek() in ("TABLE", "VIEW"):
        while cursor.peek() and not cursor.take("AS"):
            cursor.at += 1
        return Local(cursor.text(0, cursor.at), _query(cursor))
    cursor.expect("TABLE")
    if if_exists == "error" and cursor.take("IF", "NOT", "EXISTS"):
        if_exists = "ignore"
    path = cursor.names(".")
    schema = parse_columns(cursor) if cursor.peek() == "(" else None
    partition_by = _bracketed_names(cursor) if cursor.take("PARTITIONED", "BY") else None
    properties = _properties(cursor) if cursor.take("TBLPROPERTIES") else {}
    if schema is None:
        cursor.expect("AS")
    elif cursor.peek():
        cursor.refuse("PARTITIONED BY, TBLPROPERTIES or the end")
    query = _query(cursor) if schema is None else ""
    return CreateTable(path, if_exists, schema, query, partition_by, properties)


def _properties(cursor: Cursor) -> dict[str, str]:
    def text() -> str:
        if not cursor.peek().startswith("'"):
            cursor.refuse("text in single quotes")
        return cursor.next("text").text[1:-1].replace("''", "'")

    cursor.expect("(")
    properties: dict[str, str] = {}
    while not properties or cursor.take(","):
        name = text()
        cursor.expect("=")
        properties[name] = text()
    cursor.expect(")")
    return properties
