"""A job from one database into a folder of Delta tables, driven through the real command."""

from support import judge
from support.feed import finish, result_of
from support.servers import wait_until
from support.syncing import by_name, start_job

GATE = "pg_advisory_xact_lock_shared(7) IS NOT NULL"


class JobLake:
    def __init__(self, database, folder, url=None):
        self.db = database
        self.folder = folder
        self.root = folder / "lake"
        self.url = url or database.url
        self.target = str(self.root)

    def start(self, tables, *flags, **settings):
        """Each table goes to the folder of its name, unless it says otherwise."""
        if not isinstance(tables, dict):
            tables = {name: {} for name in tables}
        job = {
            "source": self.url,
            "target": self.target,
            "settings": {"retry_count": 0} | settings,
            "tables": {
                name: {"source": name, "destination": name} | spec for name, spec in tables.items()
            },
        }
        return start_job(self.folder, job, *flags)

    def finish(self, process, status=0):
        """The results by name."""
        done = finish(process)
        self.errors = done.stderr
        self.result = result_of(done, status)
        return by_name(self.result)

    def run(self, tables, *flags, status=0, **settings):
        return self.finish(self.start(tables, *flags, **settings), status)

    def ids(self, table):
        return sorted(row["id"] for row in judge.current(self.root / table))

    def timestamp(self, table):
        return judge.history(self.root / table)[-1]["__timestamp"]


class Gate:
    """On PostgreSQL, keeps a table whose filter is GATE waiting in mid-read."""

    def __init__(self, database):
        self.db = database
        self.holder = database.connect()
        self.holder.execute("SELECT pg_advisory_lock(7)")

    def wait(self):
        wait_until(lambda: self.db.loader_sessions("wait_event = 'advisory'"))

    def open(self):
        self.holder.execute("SELECT pg_advisory_unlock(7)")
