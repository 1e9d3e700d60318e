"""Reads and adjusts the parts of a statement that decide where it goes."""

from lakefeed.dbt.names import Name
from lakefeed.dbt.settings import unquoted
from lakefeed.sql.tokens import Cursor


def copies_in(sql: Cursor) -> bool:
    return next((word for word in sql.words() if word in ("FROM", "TO")), "") == "FROM"


def skip_common_tables(sql: Cursor) -> None:
    if sql.peek() != "WITH":
        return
    depth = 0
    while sql.peek() and (depth or sql.peek() not in ("INSERT", "UPDATE", "DELETE", "MERGE")):
        word = sql.next("").word
        depth += (word == "(") - (word == ")")


def rest_for_alias(sql: Cursor, name: Name) -> str:
    """The rest, with `schema.table.column` as `table.column`, unless that could mean another."""
    database, schema, table = name.key
    words = [unquoted(word).lower() for word in sql.words()]
    parts, begin = [], sql.at
    for at in (at for at, word in enumerate(words) if word == table):
        first = at
        while first >= 2 and words[first - 1] == ".":
            first -= 2
        is_ours = words[first:at:2] in ([schema], [database, schema])
        has_column = words[at + 1 : at + 2] == ["."]
        if not is_ours and not has_column:
            return sql.text(sql.at)
        if is_ours and has_column:
            parts.append(sql.text(begin, sql.at + first))
            begin = sql.at + at
    return "\n".join([*parts, sql.text(begin)])
