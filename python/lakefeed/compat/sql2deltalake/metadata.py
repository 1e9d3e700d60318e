"""The source's tables and columns."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

from lakefeed import _engine
from lakefeed._arguments import encode
from lakefeed._quoting import quoted

from .reader import DataSourceReader
from .reader.reader import sql_of

__all__ = ["InformationSchemaColInfo", "get_columns", "get_primary_keys", "table_name_type"]

table_name_type = str | tuple[str, str] | tuple[str, str, str]
# A table's name, or a sqlglot query.
Subject = Any


@dataclass(frozen=True)
class InformationSchemaColInfo:
    """One column of the source."""

    column_name: str
    data_type_str: str
    column_default: str | None = None
    is_nullable: bool = True
    generated_always_type_desc: str | None = "NOT_APPLICABLE"
    is_identity: bool = False
    dialect: str = field(default="tsql", repr=False)
    # Delta's name for the type it gets by default. Empty if its values decide.
    delta_type: str = field(default="", repr=False)
    is_row_version: bool = field(default=False, repr=False)

    @property
    def data_type(self) -> Any:
        """The type as a sqlglot `DataType`."""
        from sqlglot.expressions import DataType

        name = "oid" if self.data_type_str == "xid" else self.data_type_str
        return DataType.build(name, dialect=self.dialect, udt=True)

    def model_dump(self) -> dict[str, Any]:
        facts = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return facts | {"data_type": self.data_type}


@dataclass(frozen=True)
class Description:
    columns: list[InformationSchemaColInfo]
    key: list[str]
    row_version: str


def is_table(subject: Subject) -> bool:
    return isinstance(subject, str | tuple | list)


def name_parts(name: table_name_type) -> tuple[str, ...]:
    parts = (name,) if isinstance(name, str) else tuple(name)
    if not 1 <= len(parts) <= 3 or not all(isinstance(part, str) and part for part in parts):
        raise ValueError(f"{name!r} is not a name, (schema, name) or (database, schema, name)")
    return parts


def selector(subject: Subject, dialect: str) -> dict[str, str]:
    """The engine's `table` or `query`."""
    if not is_table(subject):
        return {"query": sql_of(subject, dialect)}
    parts = name_parts(subject)
    if dialect == "postgres":
        return {"table": ".".join(map(quoted, parts))}
    parts = ("dbo", *parts) if len(parts) == 1 else parts
    return {"table": ".".join("[" + part.replace("]", "]]") + "]" for part in parts)}


def describe(reader: DataSourceReader, subject: Subject, dialect: str) -> Description:
    arguments = encode({"source": reader.locator(), **selector(subject, dialect)})
    found = json.loads(_engine.describe_columns(arguments))
    known = {each.name for each in fields(InformationSchemaColInfo)}
    columns = [
        InformationSchemaColInfo(
            **{name: value for name, value in column.items() if name in known},
            dialect=dialect,
            delta_type=column["type"],
        )
        for column in found["columns"]
    ]
    return Description(columns, found["key"], found["row_version"])


def is_hidden(column: InformationSchemaColInfo) -> bool:
    """Whether it is PostgreSQL's `xmin`, which is loaded only as the delta column."""
    return column.is_row_version and column.dialect == "postgres"


def get_columns(
    reader: DataSourceReader, table_or_query: Subject, *, dialect: str
) -> list[InformationSchemaColInfo]:
    columns = describe(reader, table_or_query, dialect).columns
    return [column for column in columns if not is_hidden(column)]


def get_primary_keys(
    reader: DataSourceReader, table_name: table_name_type, *, dialect: str
) -> list[str]:
    return describe(reader, table_name, dialect).key
