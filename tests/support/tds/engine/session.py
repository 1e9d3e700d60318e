"""What connections share, and what each has of its own: options, rights and a transaction."""

import itertools
import threading
import time

from support.tds.engine.storage import Database, Transaction
from support.tds.errors import SqlError, Unsupported
from support.tds.values import times
from support.tds.values.collations import SERVER_COLLATION

ADMIN = "sa"


class Instance:
    def __init__(self, password):
        self.lock = threading.Condition()  # A session holds it unless it waits.
        names = ["master", "tempdb", "model"]
        self.databases = {name: Database(name, SERVER_COLLATION) for name in names}
        self.passwords = {ADMIN: password}
        self.languages = {}
        self.sessions = []
        self.session_ids = itertools.count(51)
        self.clock = 0  # Counts commits.
        self.backups = {}

    def tick(self):
        self.clock += 1
        return self.clock

    def restart(self):
        self.databases["tempdb"].created = times.now()


class Session:
    """`client` takes results and notices, and raises from `check` if the request was cancelled."""

    def __init__(self, instance, client, user, program):
        self.instance, self.client, self.user, self.program = instance, client, user, program
        self.id = next(instance.session_ids)
        self.database = instance.databases["master"]
        self.options = {"ISOLATION": "READ COMMITTED", "LOCK_TIMEOUT": -1, "TEXTSIZE": 4096}
        self.options["LANGUAGE"] = instance.languages.get(user, "us_english")
        self.transaction = Transaction()
        self.temporary = Database("tempdb", SERVER_COLLATION)
        self.identity_table = None  # Its IDENTITY_INSERT is on.
        self.statement_start = 0
        self.blocker = None

    @property
    def day_first(self):
        return self.options["LANGUAGE"].lower() != "us_english"

    def open_database(self, name):
        database = self.instance.databases.get(name.lower())
        if not database:
            raise SqlError(911, f"Database '{name}' does not exist.")
        if self.user not in (ADMIN, *database.rights) and database.name != "master":
            message = f'The server principal "{self.user}" is not able to access "{name}".'
            raise SqlError(916, message, 14)
        return database

    def may(self, right, database, subject=None):
        rights = database.rights.get(self.user, ())
        return (
            self.user == ADMIN
            or database is self.temporary
            or (right, None) in rights
            or (right, subject and subject.id) in rights
        )

    def demand(self, right, database, subject=None):
        if not self.may(right, database, subject):
            name = subject.name if subject else database.name
            raise SqlError(229, f"The {right} permission was denied on the object '{name}'.", 14)

    def sees(self, database, subject):
        """The catalog shows an object only to those who have some right on it."""
        rights = [right for right, _ in database.rights.get(self.user, ())] + ["VIEW DEFINITION"]
        if subject.kind == "SP":
            rights = ["VIEW DEFINITION"]
        return any(self.may(right, database, subject) for right in rights)

    def place(self, parts, home=None):
        """The database, schema and name that a dotted name stands for."""
        if len(parts) > 3:
            raise SqlError(7202, f"Could not find server '{parts[0]}' in sys.servers.", 11)
        database, schema, name = ["", "", *parts][-3:]
        if name.startswith("#"):
            return self.temporary, "dbo", name
        database = self.open_database(database) if database else home or self.database
        return database, schema or "dbo", name

    def resolve(self, parts, home=None):
        database, schema, name = self.place(parts, home)
        self.wait_for(lambda: (found := database.find(schema, name)) and found.holder())
        found = database.find(schema, name)
        if not found:
            raise SqlError(208, f"Invalid object name '{'.'.join(parts)}'.")
        if found.kind == "SN":
            return self.resolve(found.definition.target, database)
        return database, found

    def wait_for(self, holder):
        """Until `holder()` gives no transaction of another session."""
        timeout = self.options["LOCK_TIMEOUT"]
        deadline = time.monotonic() + (timeout / 1000 if timeout >= 0 else float("inf"))
        try:
            while (transaction := holder()) not in (None, self.transaction):
                self.blocker = next(
                    s for s in self.instance.sessions if s.transaction is transaction
                )
                if self.blocker.blocker is self:
                    raise SqlError(1205, "Transaction was chosen as the deadlock victim.", 13)
                if time.monotonic() >= deadline:
                    raise SqlError(1222, "Lock request time out period exceeded.")
                self.instance.lock.wait(0.02)
                self.client.check()
        finally:
            self.blocker = None

    def moment(self, database, table=None):
        """The last commit that a read sees, or None if it takes locks instead."""
        if self.options["ISOLATION"] != "SNAPSHOT":
            return self.statement_start if "READ_COMMITTED_SNAPSHOT" in database.options else None
        if "ALLOW_SNAPSHOT_ISOLATION" not in database.options:
            message = f"Snapshot isolation is not allowed in the database '{database.name}'."
            raise SqlError(3952, message)
        if self.transaction.snapshot is None:
            self.transaction.snapshot = self.instance.clock
        if table and table.altered > self.transaction.snapshot:
            message = "Snapshot isolation transaction failed because the object has been modified "
            raise SqlError(3961, message + "by a DDL statement in another concurrent transaction.")
        return self.transaction.snapshot

    def start_writing(self, database):
        if "READ_ONLY" in database.options:
            raise SqlError(3906, f'Failed to update database "{database.name}": it is read-only.')
        if self.options["ISOLATION"] == "SNAPSHOT":
            raise Unsupported("writes under snapshot isolation")

    def end_transaction(self, commit):
        transaction, self.transaction = self.transaction, Transaction()
        if commit and transaction.written:
            transaction.commit = self.instance.tick()
            for name in transaction.tracking_versions:
                commits = self.instance.databases[name].tracked_commits
                commits.append(transaction.commit)
                transaction.tracking_versions[name] = len(commits)
        else:
            transaction.undo()
        for database in self.instance.databases.values():
            database.active_rowversions.pop(transaction, None)
        self.instance.lock.notify_all()
