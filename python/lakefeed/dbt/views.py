"""The views in DuckDB that stand for what is stored."""

import json
import re
from dataclasses import astuple

from lakefeed._quoting import literal, quoted
from lakefeed.dbt.names import Name
from lakefeed.dbt.session import Session
from lakefeed.dbt.warehouse import StoredView

_MARK = "__lakefeed_stored"
_PLACEHOLDER = re.compile(r"\ACatalog Error: Table with name __unreadable_([0-9a-f]+) ")


def view_of(rows: str) -> str:
    """The definition of a view that is made anew in each run."""
    return f"AS FROM {rows} AS {_MARK}"


def show(session: Session, name: Name, view: StoredView) -> None:
    session.run(f"CREATE OR REPLACE VIEW {name.sql} {view.definition}")
    if view.description:
        session.run(f"COMMENT ON VIEW {name.sql} IS {literal(view.description)}")
    present = {each.name for each in session.columns(name.sql)} if view.comments else set()
    for column in present & view.comments.keys():
        comment = literal(view.comments[column])
        session.run(f"COMMENT ON COLUMN {name.sql}.{quoted(column)} IS {comment}")


def show_placeholder(session: Session, name: Name) -> None:
    """It is listed, and a query of it fails with a message that `placeholder_in` knows."""
    missing = f"__unreadable_{json.dumps(astuple(name)).encode().hex()}"
    with session.scratch("VIEW", "AS SELECT 1 AS unreadable", name=missing):
        show(session, name, StoredView(view_of(missing)))


def placeholder_in(message: str) -> Name | None:
    found = _PLACEHOLDER.match(message)
    return Name(*json.loads(bytes.fromhex(found[1]))) if found else None


def drop_leftovers(session: Session, database: str) -> None:
    """A database file has those of the last run, whose paths may have changed since."""
    marked = "FROM duckdb_views() SELECT schema_name, view_name WHERE database_name = ? AND "
    for schema, view in session.rows(f"{marked} contains(sql, ?)", database, _MARK):
        session.run(f"DROP VIEW {Name(database, schema, view).sql}")


def is_native_table(session: Session, name: Name) -> bool:
    """Whether DuckDB itself has rows under this name."""
    key = "[lower(database_name), lower(schema_name), lower(table_name)]"
    return bool(session.rows(f"FROM duckdb_tables() SELECT 1 WHERE {key} = [?, ?, ?]", *name.key))
