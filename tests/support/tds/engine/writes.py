"""INSERT, UPDATE and DELETE."""

from dataclasses import replace

from support.tds.engine import scans
from support.tds.engine.expressions import bind
from support.tds.engine.queries import plan, source_of
from support.tds.engine.scope import Source, constant
from support.tds.errors import SqlError, Unsupported
from support.tds.values import times
from support.tds.values.convert import size_in
from support.tds.values.types import MAX, SIZED


def stored(value, column, scope):
    """A function that gives the value as the column holds it. Unlike CAST, it refuses to cut."""
    type = column.type
    if type.name not in SIZED or type.length == MAX or value.type.name not in SIZED:
        return scope.convert(value, type).get
    long = {"string": "nvarchar" if type.is_unicode else "varchar", "binary": "varbinary"}
    whole = scope.convert(value, replace(type, name=long[type.family], length=MAX))
    fitted = scope.convert(whole, type)

    def get():
        given = whole.get()
        if given and size_in(type, given.rstrip(" ") if type.collation else given) > type.length:
            raise SqlError(8152, "String or binary data would be truncated.")
        return fitted.get()

    return get


def check_unique(table, index, values, scope):
    own = Source(table.name, table.columns)
    where = bind(index.where, scope.inner(own)) if index.where else lambda: True
    key = index.key(values)
    holders = 0
    for row in list(index.entries[key].values()):
        scope.session.wait_for(row.holder)
        own.row = row.latest()
        holders += bool(own.row and index.key(own.row) == key and where())
    if holders > 1:
        raise duplicate(table, index)


def duplicate(table, index):
    message = f"Cannot insert duplicate key in object '{table.name}' with index '{index.name}'."
    return SqlError(2627 if index.constraint else 2601, message, 14)


class Writer:
    def __init__(self, node, scope, right):
        self.scope, self.session = scope, scope.session
        self.database, self.table = self.session.resolve(node.name)
        if self.table.kind != "U":
            raise Unsupported("writes to a view")
        self.session.demand(right, self.database, self.table)
        self.session.start_writing(self.database)
        self.transaction = self.session.transaction
        self.source = scans.table_source(self.table, node.name[-1], scope)

    def settable(self, name, takes_identity=False):
        column = self.database.column(self.table, name)
        numbered = column.identity and not takes_identity
        if column.formula or column.period or numbered or column.type.name == "timestamp":
            raise SqlError(271, f'The column "{column.name}" cannot be modified.')
        return column

    def matches(self, condition, other=None):
        """Stands the source at each row, and `other` at its match, and gives the row's locator."""
        inner = self.scope.inner(*filter(None, [self.source, other]))
        where = bind(condition, inner) if condition else lambda: True

        def wanted(values):
            self.source.row = values
            if not other:
                return where()
            for row in other.scan(lambda _: True):
                other.row = row
                if where():
                    return True
            return False

        found = scans.scan(self.session, self.table, None, None, wanted)
        for locator, values in found:
            if wanted(values):
                # Locks the row against those who write while this statement waits.
                self.table.put(self.transaction, locator, values)
                yield locator

    def complete(self, values):
        for column in self.table.columns:
            if column.type.name == "timestamp":
                values[column.id] = self.database.next_rowversion(self.transaction)
            elif column.period:
                ticks = self.transaction.began if column.period == "START" else times.END - 1
                values[column.id] = times.join(column.type, ticks)
            elif values.get(column.id) is None and not (column.nullable or column.formula):
                raise SqlError(515, f"Cannot insert the value NULL into column '{column.name}'.")
        return values

    def apply(self, changes):
        """Each is (locator, old values, new values). Keys need to be unique only at the end."""
        table, clustered = self.table, self.table.clustered
        for locator, old, _ in changes:
            if old:
                table.put(self.transaction, locator, None)
        for locator, old, new in changes:
            if new:
                stays = old and (not clustered or clustered.key(old) == clustered.key(new))
                self.place(locator if stays else table.locator(new), self.complete(new))
        for index in table.indexes:
            if index.unique and index is not clustered and not index.disabled:
                for _, _, new in changes:
                    if new:
                        check_unique(table, index, new, self.scope)
        if table.tracking and changes:
            self.track(changes)
        return len(changes)

    def place(self, locator, values):
        if row := self.table.rows.get(locator):
            self.session.wait_for(row.holder)
            if row.latest():
                raise duplicate(self.table, self.table.clustered)
        self.table.put(self.transaction, locator, values)

    def track(self, changes):
        key, gone, written = self.table.primary_key.key, [], []
        for _, old, new in changes:
            stays = old and new and key(old) == key(new)
            gone += [(self.transaction, "D", old)] if old and not stays else []
            written += [(self.transaction, "U" if stays else "I", new)] if new else []
        self.table.tracking.changes += gone + written
        self.transaction.tracking_versions[self.database.name] = None


def insert(node, scope):
    writer = Writer(node, scope, "INSERT")
    table = writer.table
    implied = [c for c in table.columns if not (c.identity or c.formula or c.hidden)]
    takes_identity = scope.session.identity_table is table
    columns = [writer.settable(n, takes_identity) for n in node.names] if node.names else implied
    if takes_identity and not any(column.identity for column in columns):
        raise SqlError(545, "Explicit value must be specified for identity column.")
    if node.query:
        query = plan(node.query, scope)
        types = [column.type for column in query.columns]
        rows = [list(map(constant, types, row)) for row in query.rows()]
    else:
        rows = [[item and bind(item, scope) for item in row] for row in node.rows]
    if any(len(row) != len(columns) for row in rows):
        raise SqlError(213, "Column name or number of supplied values does not match the table.")
    changes = []
    for row in rows:
        given = {c.id: value for c, value in zip(columns, row, strict=True) if value}
        values = {}
        for column in table.columns:
            value = given.get(column.id) or (column.default and bind(column.default, scope))
            values[column.id] = stored(value, column, scope)() if value else None
            if column.identity and takes_identity:
                column.identity[0] = max(column.identity[0], (values[column.id] or 0) + 1)
            elif column.identity:
                values[column.id] = column.identity[0]
                column.identity[0] += column.identity[1]
        changes.append((None, None, values))
    return writer.apply(changes)


def update(node, scope):
    writer = Writer(node, scope, "UPDATE")
    source, getters = writer.source, {}
    other = node.other and source_of(node.other, scope)
    inner = scope.inner(*filter(None, [source, other]))
    for name, given in node.assignments:
        column = writer.settable(name)
        value = given or column.default
        getters[column.id] = stored(bind(value, inner), column, scope) if value else lambda: None
    changes = [
        (locator, source.row, source.row | {id: get() for id, get in getters.items()})
        for locator in writer.matches(node.where, other)
    ]
    return writer.apply(changes)


def delete(node, scope):
    writer = Writer(node, scope, "DELETE")
    return writer.apply([(at, writer.source.row, None) for at in writer.matches(node.where)])


STATEMENTS = {"insert": insert, "update": update, "delete": delete}
