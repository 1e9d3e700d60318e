"""Source databases behind one small interface."""

import re
import sqlite3
import uuid
from types import MappingProxyType

import psycopg

from support.servers import wait_until


class Database:
    """A dialect overrides what differs, and supplies `kind`, `url`, `connections` and `connect`.

    `connect` gives a connection in autocommit mode, whose `execute` returns a DB-API cursor.
    """

    # Where a name is missing, it is the type. `key_text` can be indexed and tells "a" from "A";
    # `caseless_text` does not.
    types = MappingProxyType({"key_text": "text", "long_text": "text"})
    begin = "BEGIN"
    retype = None  # The statement that gives {column} of {table} another {type}.
    has_row_version = False  # Loads of a table go by version unasked.
    version_column = None  # The name of a rowversion column that `create` adds to each table.
    has_two_writers = False  # Transactions that change different rows never wait for each other.
    reads_past_writers = True  # A load does not wait for an open transaction.
    only_compares = False  # Rows cannot be fetched by key, so exact loads read them all.

    def method(self, expected):
        return "compare" if self.only_compares else expected

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'

    def text_literal(self, text):
        return "'" + text.replace("'", "''") + "'"

    def binary_literal(self, data):
        return f"x'{data.hex()}'"

    def source_name(self, table):
        """What a target records as its source."""
        raise NotImplementedError

    def url_with_password(self, password):
        """`url` with another password, or None if there are no logins."""
        return

    def truncate(self, table):
        self.run(f"TRUNCATE TABLE {table}")

    def add_column(self, table, name, kind, default=None):
        """Existing rows get the default."""
        clause = "" if default is None else f" DEFAULT {self.literal(default)}"
        self.run(f"ALTER TABLE {table} ADD {name} {self.types.get(kind, kind)}{clause}")

    def drop_column(self, table, name):
        self.run(f"ALTER TABLE {table} DROP COLUMN {name}")

    def rename_column(self, table, name, new_name):
        self.run(f"ALTER TABLE {table} RENAME COLUMN {name} TO {self.name_sql(new_name)}")

    def name_sql(self, name):
        plain = re.fullmatch("[a-z][a-z0-9_]*", name) and name != "select"
        return name if plain else self.quote(name)

    def literal(self, value):
        if isinstance(value, str):
            return self.text_literal(value)
        if isinstance(value, bytes):
            return self.binary_literal(value)
        return "NULL" if value is None else str(value)

    def create(self, table, columns, key=(), rows=()):
        """`columns` maps each name to one of `types`, which more SQL may follow."""
        parts = []
        for name, declared in columns.items():
            kind, _, rest = declared.partition(" ")
            parts.append(f"{self.name_sql(name)} {self.types.get(kind, kind)} {rest}".strip())
        if self.version_column:
            parts.append(f"{self.version_column} rowversion")
        if key:
            parts.append(f"PRIMARY KEY ({', '.join(map(self.name_sql, key))})")
        self.run(f"CREATE TABLE {self.name_sql(table)} ({', '.join(parts)})")
        self.insert(table, columns, rows)

    def insert(self, table, columns, rows, connection=None):
        into = f"INSERT INTO {self.name_sql(table)} ({', '.join(map(self.name_sql, columns))})"
        tuples = [f"({', '.join(map(self.literal, row))})" for row in rows]
        for first in range(0, len(tuples), 1000):
            values = ", ".join(tuples[first : first + 1000])
            (connection or self.main).execute(f"{into} VALUES {values}")

    def content(self, rows):
        """Without a stored rowversion, which an update that changes nothing else leaves behind."""
        return [{k: v for k, v in row.items() if k != self.version_column} for row in rows]

    def reconnect(self):
        self.main = self.connect()

    def run(self, *statements):
        for statement in statements:
            self.main.execute(statement)

    def rows(self, query):
        cursor = self.main.execute(query)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def value(self, query):
        return self.main.execute(query).fetchone()[0]

    def close(self):
        for connection in self.connections:
            connection.close()


class Postgres(Database):
    kind = "postgres"
    types = MappingProxyType(Database.types | {"binary": "bytea", "caseless_text": "text"})
    retype = "ALTER TABLE {table} ALTER {column} TYPE {type}"
    has_row_version = True
    has_two_writers = True

    def __init__(self, server, name=None, options=""):
        self.server = server
        self.name = name or f"db_{uuid.uuid4().hex[:12]}"
        self.url = server.url(self.name)
        self.connections = []
        if name is None:
            with psycopg.connect(server.url(), autocommit=True) as admin:
                admin.execute(f"CREATE DATABASE {self.name} {options}")
        self.reconnect()

    def connect(self):
        url = self.server.url(self.name)
        connection = psycopg.connect(
            url, autocommit=True, prepare_threshold=None, client_encoding="UTF8"
        )
        self.connections.append(connection)
        return connection

    def binary_literal(self, data):
        return f"'\\x{data.hex()}'"

    def source_name(self, table):
        return f"{self.name}.public.{table}"

    def url_with_password(self, password):
        return self.server.url(self.name, password=password)

    def role(self, *grants, password="reader-secret"):
        """A new role's name, and a URL that logs in as it."""
        name = f"role_{uuid.uuid4().hex[:12]}"
        self.run(f"CREATE ROLE {name} LOGIN PASSWORD '{password}'")
        self.run(*(f"GRANT {grant} TO {name}" for grant in grants))
        return name, self.server.url(self.name, name, password)

    def loader_sessions(self, condition="true"):
        """The process ids of lakefeed's connections."""
        rows = self.rows(
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'lakefeed' "
            f"AND datname = current_database() AND {condition} ORDER BY backend_start"
        )
        return [row["pid"] for row in rows]

    def terminate(self, *pids):
        """Returns once those sessions of lakefeed's are gone."""
        self.run(*(f"SELECT pg_terminate_backend({pid})" for pid in pids))
        wait_until(lambda: set(pids).isdisjoint(self.loader_sessions()))


class Sqlite(Database):
    kind = "sqlite"
    types = MappingProxyType(
        Database.types | {"binary": "blob", "caseless_text": "text COLLATE NOCASE"}
    )

    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:///{path}"
        self.connections = []
        self.reconnect()
        self.run("PRAGMA journal_mode = wal")

    def connect(self):
        connection = sqlite3.connect(self.path, isolation_level=None)
        connection.execute("PRAGMA synchronous = off")
        self.connections.append(connection)
        return connection

    def source_name(self, table):
        return f"{self.path.stem}.{table}"

    def truncate(self, table):
        self.run(f"DELETE FROM {table}")
