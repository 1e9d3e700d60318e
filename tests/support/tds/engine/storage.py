"""Databases, their objects, and the versions of rows."""

import itertools
import uuid
from dataclasses import dataclass, field

from support.tds.errors import SqlError
from support.tds.syntax.tokens import Node
from support.tds.values import times
from support.tds.values.types import Type, row_key

numbers = itertools.count(1000)  # For the ids of objects and of a heap's rows.


@dataclass(eq=False)
class Transaction:
    depth: int = 0  # @@TRANCOUNT
    snapshot: int | None = None  # The last commit that it sees, from its first use of a table on.
    commit: int | None = None
    began: int = field(default_factory=times.now)
    written: list = field(default_factory=list)  # What it changed. Each has an `undo`.
    locks: set = field(default_factory=set)  # Those of sp_getapplock.
    tracking_versions: dict = field(default_factory=dict)  # By database name.

    def undo(self, keep=0):
        while len(self.written) > keep:
            self.written.pop().undo()


@dataclass(eq=False)
class Row:
    """What has been stored under one clustered key, or in one slot of a heap."""

    versions: list = field(default_factory=list)  # (transaction, values by column id or None)

    def holder(self):
        """The transaction that has it locked."""
        writer = self.versions[-1][0] if self.versions else None
        return writer if writer and writer.commit is None else None

    def undo(self):
        self.versions.pop()

    def latest(self):
        return self.versions[-1][1] if self.versions else None

    def seen_by(self, transaction, moment):
        for writer, values in reversed(self.versions):
            if writer is transaction or (writer.commit is not None and writer.commit <= moment):
                return values
        return None


@dataclass
class Column:
    name: str
    type: Type
    nullable: bool = True
    id: int = 0
    formula: Node | None = None
    deterministic: bool = True
    default: Node | None = None
    default_name: str | None = None
    identity: list | None = None  # The next value, and the step.
    period: str | None = None
    hidden: bool = False
    masked: bool = False  # Only the catalog shows it.


@dataclass(eq=False)
class Index:
    name: str
    id: int  # 1 if it is clustered.
    columns: list
    unique: bool
    constraint: str | None
    where: Node | None = None
    disabled: bool = False
    # By key, the rows of which some version has that key, by their own locator.
    entries: dict = field(default_factory=dict)

    def __post_init__(self):
        self.sort_key = row_key([column.type for column in self.columns])

    def key(self, values):
        return self.sort_key([values.get(column.id) for column in self.columns])


@dataclass(eq=False)
class Object:
    kind: str  # As in sys.objects.
    schema: str
    name: str
    definition: Node | None = None
    id: int = field(default_factory=numbers.__next__)
    modified: int = field(default_factory=times.now)
    definer: Transaction | None = None  # The last to create or alter it.

    def holder(self):
        """The transaction that has it locked whole."""
        return self.definer if self.definer and self.definer.commit is None else None


@dataclass
class Tracking:
    begin_version: int
    cleanup_version: int = 0
    changes: list = field(default_factory=list)  # (transaction, operation, values)

    @property
    def min_valid_version(self):
        return max(self.begin_version, self.cleanup_version)


@dataclass(eq=False)
class Table(Object):
    columns: list = field(default_factory=list)
    indexes: list = field(default_factory=list)
    rows: dict = field(default_factory=dict)  # By locator: the clustered key, or a number.
    last_column_id: int = 0
    altered: int = 0  # On the clock of commits.
    tracking: Tracking | None = None

    @property
    def clustered(self):
        return next((index for index in self.indexes if index.id == 1), None)

    @property
    def primary_key(self):
        return next((i for i in self.indexes if i.constraint == "PRIMARY KEY"), None)

    def locator(self, values):
        index = self.clustered
        return (index.key(values) if index else (), 0 if index and index.unique else next(numbers))

    def put(self, transaction, locator, values):
        row = self.rows.setdefault(locator, Row())
        row.versions.append((transaction, values))
        transaction.written.append(row)
        for index in self.indexes if values else []:
            index.entries.setdefault(index.key(values), {})[locator] = row

    def live_rows(self):
        return [values for row in self.rows.values() if (values := row.latest())]

    def rebuild(self, rows):
        """Older versions go, since no snapshot may read a table that was altered after it."""
        self.rows = {}
        for index in self.indexes:
            index.entries = {}
        for values in rows:
            self.put(Transaction(commit=0), self.locator(values), values)


@dataclass(eq=False)
class Database:
    name: str
    collation: object
    id: int = field(default_factory=numbers.__next__)
    created: int = field(default_factory=times.now)
    family: bytes = field(default_factory=lambda: uuid.uuid4().bytes)
    fork: bytes = field(default_factory=lambda: uuid.uuid4().bytes)
    options: set = field(default_factory=set)
    schemas: list = field(default_factory=lambda: ["dbo"])
    objects: list = field(default_factory=list)
    aliases: dict = field(default_factory=dict)  # Of types.
    rights: dict = field(default_factory=dict)  # By user: (right, object id or None)
    rowversion: int = 2000  # @@DBTS
    active_rowversions: dict = field(default_factory=dict)  # Each open transaction's first.
    tracked_commits: list = field(default_factory=list)  # Their count is the current version.

    def same(self, a, b):
        return self.collation.fold(a.rstrip(" ")) == self.collation.fold(b.rstrip(" "))

    def find(self, schema, name):
        found = (o for o in self.objects if self.same(o.name, name) and self.same(o.schema, schema))
        return next(found, None)

    def by_id(self, id):
        return next((found for found in self.objects if found.id == id), None)

    def tables(self):
        return [found for found in self.objects if found.kind == "U"]

    def column(self, table, name):
        for column in table.columns:
            if self.same(column.name, name):
                return column
        raise SqlError(207, f"Invalid column name '{name}'.")

    def next_rowversion(self, transaction):
        self.rowversion += 1
        self.active_rowversions.setdefault(transaction, self.rowversion)
        return self.rowversion.to_bytes(8)
