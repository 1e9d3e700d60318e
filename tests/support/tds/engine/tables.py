"""Creating and altering tables."""

from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

from support.tds.engine.expressions import bind
from support.tds.engine.scope import Source, constant
from support.tds.engine.storage import Column, Index, Table, Tracking, numbers
from support.tds.engine.writes import duplicate, stored
from support.tds.errors import SqlError
from support.tds.values import times
from support.tds.values.collations import collation_named
from support.tds.values.types import IMPLICIT, MAX

DATETIME_TICK = times.SECOND // 300 + 1


def register(form, parts, scope, **fields):
    """A database, and a new Object or Table that is yet to be added to it."""
    database, schema, name = scope.session.place(parts)
    schema = next((known for known in database.schemas if database.same(known, schema)), None)
    if not schema:
        raise SqlError(2760, f'The specified schema name "{parts[-2]}" does not exist.')
    scope.session.wait_for(lambda: (found := database.find(schema, name)) and found.holder())
    if database.find(schema, name):
        raise SqlError(2714, f"There is already an object named '{name}' in the database.")
    return database, form(schema=schema, name=name, **fields)


def on_rollback(scope, undo):
    scope.session.transaction.written.append(SimpleNamespace(undo=undo))


def _lock_whole(table, scope):
    """A rollback brings back its definition and its rows."""
    parts = [(part, dict(vars(part))) for part in [table, *table.columns, *table.indexes]]

    def undo():
        for part, fields in parts:
            vars(part).update(fields)

    on_rollback(scope, undo)
    table.columns, table.indexes = list(table.columns), list(table.indexes)
    table.definer = scope.session.transaction


@contextmanager
def altering(parts, scope, dates=True):
    """Waits for the table's writers. Gives the table and its rows, which may be changed."""
    session = scope.session
    _, table = session.resolve(parts)
    session.wait_for(lambda: next(filter(None, (r.holder() for r in table.rows.values())), None))
    rows = [dict(values) for values in table.live_rows()]
    if session.transaction.depth:
        _lock_whole(table, scope)
    yield table, rows
    table.rebuild(rows)
    table.altered = session.instance.tick()
    if dates:
        table.modified = max(times.now(), table.modified + DATETIME_TICK)


def _declared_type(node, scope):
    type = scope.type(node.type.name, *node.type.sizes)
    if (node.collation or "").upper() == "DATABASE_DEFAULT":
        type = replace(type, collation=scope.session.database.collation)
    elif node.collation:
        type = replace(type, collation=collation_named(node.collation))
    return replace(type, strength=IMPLICIT) if type.collation else type


def _add_column(table, rows, node, keyed, scope):
    if any(scope.database.same(column.name, node.name) for column in table.columns):
        raise SqlError(2705, f"Column name '{node.name}' is specified more than once.")
    if node.formula:
        inner = scope.inner(Source(table.name, table.columns))
        column = Column(node.name, bind(node.formula, inner).type, formula=node.formula)
        column.deterministic = inner.deterministic
    else:
        type = _declared_type(node, scope)
        required = keyed or node.identity or node.period or type.name == "timestamp"
        column = Column(node.name, type, not required if node.nullable is None else node.nullable)
        column.default = node.default
        column.default_name = node.default and (node.default_name or f"DF__{next(numbers)}")
        column.identity = node.identity and list(node.identity)
        column.period, column.hidden, column.masked = node.period, node.hidden, node.masked
    column.id = table.last_column_id + 1
    for values in rows:
        if column.type.name == "timestamp":
            values[column.id] = scope.database.next_rowversion(scope.session.transaction)
        elif node.default and (node.fills or not column.nullable):
            values[column.id] = stored(bind(node.default, scope), column, scope)()
        elif not column.nullable:
            raise SqlError(4901, f"Column '{node.name}' cannot be added to a non-empty table.")
    table.last_column_id += 1
    table.columns.append(column)


def _add_index(table, rows, node, scope):
    columns = [scope.database.column(table, name) for name in node.columns]
    primary = node.constraint == "PRIMARY KEY"
    if primary and any(column.nullable for column in columns):
        raise SqlError(8111, "Cannot define PRIMARY KEY constraint on nullable column.")
    if any(MAX in (column.type.length, column.type.max_length) for column in columns):
        raise SqlError(1919, "A column is of a type that is invalid for use as a key column.")
    clustered = primary and not table.clustered if node.clustered is None else node.clustered
    id = 1 if clustered else max([1, *(index.id for index in table.indexes)]) + 1
    name = node.name or f"{'PK' if primary else 'UQ'}__{table.name}__{id}"
    index = Index(name, id, columns, node.unique, node.constraint, node.where)
    if index.unique and not index.where and len(set(map(index.key, rows))) < len(rows):
        raise duplicate(table, index)
    table.indexes.append(index)


def _add(table, rows, node, scope):
    keyed = [name for i in node.indexes if i.constraint == "PRIMARY KEY" for name in i.columns]
    for column in node.columns:
        _add_column(table, rows, column, column.name in keyed, scope)
    for index in sorted(node.indexes, key=lambda index: not index.clustered):
        _add_index(table, rows, index, scope)


def create_table(node, scope):
    database, table = register(Table, node.name, scope, kind="U")
    _add(table, [], node, replace(scope, database=database))
    table.altered = scope.session.instance.tick()
    database.objects.append(table)
    if scope.session.transaction.depth:
        table.definer = scope.session.transaction
        on_rollback(scope, lambda: database.objects.remove(table))


def add_to_table(node, scope):
    with altering(node.name, scope) as (table, rows):
        _add(table, rows, node, scope)


def _unbound_column(table, name, scope):
    column = scope.database.column(table, name)
    if column.default or any(column in index.columns for index in table.indexes):
        raise SqlError(5074, f"An object is dependent on column '{name}'.")
    return column


def alter_column(node, scope):
    with altering(node.name, scope) as (table, rows):
        column = _unbound_column(table, node.column.name, scope)
        altered = replace(column, type=_declared_type(node.column, scope))
        for values in rows:
            values[column.id] = stored(
                constant(column.type, values.get(column.id)), altered, scope
            )()
        column.type, column.nullable = altered.type, node.column.nullable is not False


def drop_column(node, scope):
    with altering(node.name, scope) as (table, _):
        table.columns.remove(_unbound_column(table, node.column, scope))


def drop_constraint(node, scope):
    with altering(node.name, scope) as (table, _):
        for column in table.columns:
            if column.default_name == node.constraint:
                column.default = column.default_name = None
                return
        raise SqlError(3728, f"'{node.constraint}' is not a constraint.")


def disable_index(node, scope):
    with altering(node.name, scope) as (table, _):
        next(index for index in table.indexes if index.name == node.index).disabled = True


def truncate(node, scope):
    with altering(node.name, scope, dates=False) as (table, rows):
        rows.clear()
        if table.tracking:
            # The documentation does not promise that this takes a version of its own.
            table.tracking = Tracking(len(scope.database.tracked_commits))


def switch(node, scope):
    with altering(node.name, scope) as (old, rows), altering(node.target, scope) as (new, into):
        if into or old.tracking or new.tracking or old.columns != new.columns:
            raise SqlError(4905, "ALTER TABLE SWITCH statement failed.")
        into += rows
        rows.clear()


def track_changes(node, scope):
    with altering(node.name, scope) as (table, _):
        if "CHANGE_TRACKING" not in scope.database.options:
            raise SqlError(1718, "Change tracking must be enabled on the database first.")
        if not table.primary_key:
            raise SqlError(4997, "Change tracking requires a primary key on the table.")
        table.tracking = Tracking(len(scope.database.tracked_commits)) if node.on else None


STATEMENTS = {
    function.__name__: function
    for function in [
        *(create_table, add_to_table, alter_column, drop_column, drop_constraint, disable_index),
        *(truncate, switch, track_changes),
    ]
}
