"""Destinations of `lakefeed sync` behind one interface, read back by outside drivers."""

import re
import struct
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone

from support import feed, judge
from support.syncing import start_job
from support.trap import Trap

MARKER = "kill-here"  # A value at which `killed` can end the run.
SQL_SS_TIMESTAMPOFFSET = -155


def instant_of(data):
    """A datetimeoffset, which pyodbc cannot read by itself."""
    *fields, nanos, hours, minutes = struct.unpack("<6hI2h", data)
    return datetime(*fields, nanos // 1000, timezone(timedelta(hours=hours, minutes=minutes)))


class Destination:
    """`source` is a Database. Tables are named as in a job, without quotes."""

    def __init__(self, source, folder):
        self.source, self.folder = source, folder

    def start(self, tables, url=None, settings=None, env=None):
        job = {"source": self.source.url, "target": url or self.url, "tables": tables}
        job["settings"] = {"retry_count": 0} | (settings or {})
        return start_job(self.folder, job, env=env)

    def sync_all(self, tables, status=0, **options):
        return feed.result_of(feed.finish(self.start(tables, **options)), status)["tables"]

    def sync(self, mode, status=0, settings=None, url=None, **spec):
        """Table `s` into table `t`."""
        return self.sync_all(self.job(mode, **spec), status, settings=settings, url=url)[0]

    def refusal(self, mode, **spec):
        return self.sync(mode, status=1, **spec)["error"]

    @staticmethod
    def job(mode, **spec):
        return {"t": {"source": "s", "destination": "t", "mode": mode} | spec}

    def pairs(self, *columns, table="t"):
        rows = [tuple(row[name] for name in columns or ["id", "v"]) for row in self.rows(table)]
        return sorted(rows, key=repr)

    def state(self, table="t"):
        """Its columns and rows, or None."""
        return (self.columns(table), judge.bag(self.rows(table))) if self.exists(table) else None

    def die_at_file(self, tables, root, call):
        return feed.finish(self.start(tables, env=feed.faults_under(root, "kill", match=call)))


class Lake(Destination):
    kind = "delta"

    def __init__(self, source, folder):
        super().__init__(source, folder)
        self.root = folder / "lake"
        self.url = str(self.root)

    def exists(self, table="t"):
        return any((self.root / table / "_delta_log").glob("*.json"))

    def rows(self, table="t"):
        return judge.query(self.root / table)

    def columns(self, table="t"):
        return list(judge.types(self.root / table))

    def killed(self, tables, when):
        return self.die_at_file(tables, self.root, "link " if when == "commit" else "write ")


class Tables(Destination):
    def __init__(self, source, folder, database):
        super().__init__(source, folder)
        self.db, self.kind, self.url = database, database.kind, database.url
        if self.kind == "sqlserver":
            database.main.add_output_converter(
                SQL_SS_TIMESTAMPOFFSET, lambda data: data and instant_of(data)
            )

    def quoted(self, table):
        parts = [table] if isinstance(table, str) else table
        return ".".join(map(self.db.quote, parts))

    def names(self):
        """Of the tables in the default schema."""
        queries = {
            "postgres": "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'",
            "mysql": "SELECT table_name AS name FROM information_schema.tables "
            "WHERE table_schema = DATABASE()",
            "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
            "sqlserver": "SELECT name FROM sys.tables",
        }
        return sorted(row["name"] for row in self.db.rows(queries[self.kind]))

    def exists(self, table="t"):
        if self.kind == "sqlserver":
            # Reading waits for the rollback of a run that was killed.
            with suppress(Exception):
                self.rows(table)
        return table in self.names()

    def rows(self, table="t"):
        return self.db.rows(f"SELECT * FROM {self.quoted(table)}")

    def columns(self, table="t"):
        cursor = self.db.main.execute(f"SELECT * FROM {self.quoted(table)} WHERE 1 = 0")
        cursor.fetchall()
        return [column[0] for column in cursor.description]

    def killed(self, tables, when):
        """The run gets SIGKILL as it sends MARKER, or its commit. Neither arrives."""
        if self.kind == "sqlite":
            # All pages are in the file by then, and only the journal can take them back.
            return self.die_at_file(tables, self.db.path, f"unlink {self.db.path}-journal")
        with self.stalled(tables, MARKER if when == "rows" else "COMMIT(?![T ])") as process:
            process.kill()
        return feed.finish(process)

    @contextmanager
    def stalled(self, tables, pattern, forward=False, **options):
        """A run that has got as far as sending `pattern`. It is cut off afterwards."""
        address = re.search(r"127\.0\.0\.1([:,])(\d+)", self.url)
        with Trap(int(address[2]), pattern, forward) as trap:
            self.trap = trap
            url = self.url.replace(address[0], f"127.0.0.1{address[1]}{trap.port}")
            url += "?ssl_mode=disabled" if self.kind == "mysql" else ""
            process = self.start(tables, url=url, **options)
            while not trap.sprung.wait(0.05):
                assert process.poll() is None, feed.finish(process)
            yield process
