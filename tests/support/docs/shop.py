"""The databases, files and tables that the examples speak of."""

import sqlite3
from contextlib import closing
from pathlib import Path

import openpyxl
import pyarrow as pa

import lakefeed

TABLES = [
    """CREATE TABLE customers (id integer PRIMARY KEY, name text, email text, phone text,
         country text, updated_at timestamp)""",
    """CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, day date,
         amount numeric(9,2), paid boolean, updated_at timestamp)""",
    """CREATE TABLE items (order_id integer, line integer, product text, price numeric(9,2),
         PRIMARY KEY (order_id, line))""",
    """INSERT INTO customers VALUES (41, 'first', 'first@example.com', '0101', 'NL', '2025-01-01'),
         (42, 'second', 'second@example.com', '0102', 'NO', '2025-01-01')""",
    """INSERT INTO orders VALUES (1, 41, '2025-03-01', 39.90, true, '2025-03-01'),
         (2, 42, '2025-03-02', 24.50, false, '2025-03-02'),
         (3, 42, '2025-03-02', 8.00, true, '2025-03-02')""",
    "INSERT INTO items VALUES (1, 1, 'kettle', 39.90), (2, 1, 'teapot', 24.50), (3, 1, 'mug', 8)",
]
CHANGES = [
    "INSERT INTO orders VALUES (4, 41, '2025-03-03', 15.00, false, '2025-03-03')",
    "UPDATE orders SET paid = true",
    "DELETE FROM orders WHERE id = 3",
]
FILES = {
    "unpaid.sql": "SELECT * FROM orders WHERE NOT paid AND day > ?",
    "prices.csv": "product,price\nkettle,39.90\n",
    "sales.csv": "id,year,day,region,price,qty,old\n"
    "1,2019,2019-05-01,EU,9.5,1,a\n2,2025,2025-05-01,EU,9.5,2,b\n3,2025,2025-05-02,US,4.5,3,c\n",
    "feed.jsonl": '{"id": 2, "op": "U", "price": 7.5}\n{"id": 3, "op": "D"}\n',
    "dbt_project.yml": "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}\n",
}


def write_files():
    for name, text in FILES.items():
        Path(name).write_text(text)
    workbook = openpyxl.Workbook()
    workbook.active.title = "2025"
    for row in [("product", "price"), ("mug", 8.5)]:
        workbook.active.append(row)
    workbook.save("prices.xlsx")
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("PRAGMA synchronous = off;" + ";".join(TABLES))


def write_lake(database):
    """Histories with some past."""
    lakefeed.load(database.url, "customers", "lake/customers")
    lakefeed.load(database.url, "orders", "lake/orders")
    for change in CHANGES:
        database.run(change)
        lakefeed.load(database.url, "orders", "lake/orders")


def write_parcels():
    """A table with one row that the condition in expressions.md keeps, and one that it does not."""
    rows = [
        {"status": "open", "placed": "2025-01-01", "address": {"city": city}}
        for city in ["San Remo", "Oslo"]
    ]
    lakefeed.write("parcels", pa.Table.from_pylist(rows))
