"""The tables. Each is built on first use, and again only if its definition changed."""

import hashlib
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from report import progress

from support.databases import Postgres
from support.postgres import bin_folder

HERE = Path(__file__).parent
ORDER_VALUES = (
    "customer_id, status, quantity, amount, weight_kg, is_gift, order_date, created_at, "
    "tracking_id, email, note"
)


@dataclass(frozen=True)
class Table:
    name: str
    rows: int  # When built.
    key: str = "order_id"
    integer_column: str = "order_id"  # Evenly distributed, for peers that split a read by one.


def orders(database: Postgres, rows: int) -> Table:
    return _build(database, Table("orders", rows), (HERE / "orders.sql").read_text())


def wide(database: Postgres, rows: int) -> Table:
    """A sixteenth of the rows, because each is about ten times as long as an order."""
    table = Table("wide", rows // 16, key="id", integer_column="id")
    return _build(database, table, (HERE / "wide.sql").read_text())


def uuid_key(database: Postgres, rows: int) -> Table:
    orders(database, rows)
    table = Table("uuid_key", rows, key="tracking_id", integer_column="customer_id")
    query = "SELECT tracking_id, customer_id, status, amount, created_at, email FROM orders"
    return _build(database, table, _script(table, query))


SHAPES = {"orders": orders, "wide": wide, "uuid_key": uuid_key}


def tenfold(database: Postgres, rows: int) -> Table:
    """`orders` ten times over, under new keys: copying rows is far cheaper than inventing them."""
    orders(database, rows)
    table = Table("orders_tenfold", 10 * rows)
    copies = (
        f"SELECT order_id + {copy * rows} AS order_id, {ORDER_VALUES} FROM orders"
        for copy in range(10)
    )
    return _build(database, table, _script(table, " UNION ALL ".join(copies)))


@contextmanager
def changing_orders(database: Postgres, rows: int, first: int | None = None) -> Iterator[Table]:
    """A copy of `orders`, or of its first rows, to change at will."""
    orders(database, rows)
    table = Table("changing_orders", first or rows)
    drop = f"DROP TABLE IF EXISTS {table.name}"
    database.run(drop)
    query = f"SELECT * FROM orders WHERE order_id <= {table.rows}"
    yield _build(database, table, _script(table, query))
    database.run(drop)


def halves(database: Postgres, table: Table) -> list[str]:
    """Two queries that read half of the table's pages each."""
    size = f"pg_relation_size('{table.name}') / current_setting('block_size')::int"
    middle = database.value(f"SELECT {size} / 2")
    return [f"SELECT * FROM {table.name} WHERE ctid {side} '({middle},0)'" for side in ("<", ">=")]


def _script(table: Table, query: str) -> str:
    return f"""
        DROP TABLE IF EXISTS {table.name};
        -- Either of these would shuffle the rows.
        SET max_parallel_workers_per_gather = 0;
        SET synchronize_seqscans = off;
        CREATE TABLE {table.name} AS {query};
        ALTER TABLE {table.name} ADD PRIMARY KEY ({table.key});
        VACUUM ANALYZE {table.name};
    """


def _build(database: Postgres, table: Table, script: str) -> Table:
    stamp = hashlib.sha256(f"{table.rows} {script}".encode()).hexdigest()
    found = database.value(f"SELECT obj_description(to_regclass('{table.name}'), 'pg_class')")
    if found != stamp:
        progress(f"building {table.name}, {table.rows:,} rows")
        options = ["--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--set=rows={table.rows}"]
        subprocess.run(
            [bin_folder() / "psql", *options, database.url],
            input=f"SET client_min_messages = warning;\n{script}".encode(),
            check=True,
            stdout=subprocess.DEVNULL,
        )
        database.run(f"COMMENT ON TABLE {table.name} IS '{stamp}'", "CHECKPOINT")
        os.sync()  # Or the disk would still be busy during the next timing.
    return table
