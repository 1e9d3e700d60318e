"""Source databases behind one small interface."""

import sqlite3
import uuid

import psycopg


class Database:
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
        connection = psycopg.connect(
            self.url, autocommit=True, prepare_threshold=None, client_encoding="UTF8"
        )
        self.connections.append(connection)
        return connection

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


class Sqlite(Database):
    kind = "sqlite"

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
