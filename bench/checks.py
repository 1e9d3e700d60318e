"""Compares a result with its source, by exact aggregates over every column.

`deltalake` names a table's files and DuckDB reads them, so no code of lakefeed is involved.
"""

from collections.abc import Sequence
from pathlib import Path

from deltalake import DeltaTable
from shapes import Table

from support.databases import Postgres
from support.judge import offline_duckdb

FIRST_UUID_BYTE = (
    "CASE WHEN typeof({0}) = 'VARCHAR' THEN ('0x' || left({0}::text, 2))::int "
    "ELSE ({0}::uuid::uhugeint >> 120)::int END"
)
# For each source type, aggregates that both engines spell alike, or PostgreSQL's and DuckDB's.
# The casts let a peer store a number as text, or a uuid as bytes.
TEXT = ["count({0})", ("sum(octet_length({0}))", "sum(strlen({0}))"), "min({0})", "max({0})"]
AGGREGATES: dict[str, Sequence[str | tuple[str, str]]] = {
    "smallint": ["sum({0})"],
    "integer": ["sum({0})"],
    "bigint": ["sum({0})"],
    "numeric": [("sum({0})", "sum({0}::decimal(18, 2))")],
    "double precision": ["sum(floor({0} * 1e15)::bigint)"],
    "boolean": ["sum({0}::int)"],
    "date": [("sum({0} - date '2000-01-01')", "sum({0}::date - date '2000-01-01')")],
    "timestamp with time zone": [
        ("sum((date_part('epoch', {0}) * 1e6)::bigint)", "sum(epoch_us({0}))")
    ],
    "uuid": [("sum(get_byte(uuid_send({0}), 0))", f"sum({FIRST_UUID_BYTE})")],
    "text": TEXT,
    "character varying": TEXT,
}
# The rows of the one full load that nothing replaced, and the last word on every other key.
CURRENT = """
    WITH later AS (
        FROM files WHERE NOT __is_full_load
        QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY __timestamp DESC) = 1
    )
    FROM files ANTI JOIN later USING ({key}) WHERE __is_full_load
    UNION ALL FROM later WHERE NOT __is_deleted
"""


class WrongResultError(Exception):
    pass


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise WrongResultError(f"{what}: found {found}, expected {expected}")


def data_files(folder: Path) -> list[Path]:
    return [Path(uri) for uri in DeltaTable(folder).file_uris()]


def size_mb(folder: Path) -> float:
    return sum(file.stat().st_size for file in data_files(folder)) / 1e6


def version(folder: Path) -> int:
    return int(DeltaTable(folder).version())


class Totals:
    """A source table's aggregates as of now. Taking them also brings the table into the cache."""

    def __init__(self, database: Postgres, table: Table) -> None:
        columns = database.rows(
            "SELECT column_name, data_type FROM information_schema.columns "
            f"WHERE table_schema = 'public' AND table_name = '{table.name}'"
        )
        theirs, self._aggregates = ["count(*)"], ["count(*)"]
        for column in columns:
            for entry in AGGREGATES[column["data_type"]]:
                in_source, in_files = (entry, entry) if isinstance(entry, str) else entry
                theirs.append(in_source.format(column["column_name"]))
                self._aggregates.append(in_files.format(column["column_name"]))
        query = f"SELECT {', '.join(theirs)} FROM {table.name}"
        self._expected = database.main.execute(query).fetchone()
        self._key = table.key

    @property
    def rows(self) -> int:
        return int(self._expected[0])

    def check_table(self, who: str, folder: Path) -> None:
        self.check_files(who, data_files(folder))

    def check_files(self, who: str, files: Sequence[Path]) -> None:
        with offline_duckdb() as engine:
            engine.execute("SET enable_progress_bar = false")
            stored = engine.read_parquet([str(file) for file in files], union_by_name=True)
            stored.create_view("files")
            has_history = "__is_full_load" in stored.columns
            rows = CURRENT.format(key=self._key) if has_history else "FROM files"
            (found,) = engine.sql(f"SELECT {', '.join(self._aggregates)} FROM ({rows})").fetchall()
        for aggregate, value, expected in zip(self._aggregates, found, self._expected, strict=True):
            expect(f"{who}, {aggregate}", value, expected)
