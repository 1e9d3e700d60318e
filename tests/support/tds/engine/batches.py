"""Runs batches and system procedures, each statement whole or not at all."""

from dataclasses import replace

from support.tds.engine import administration, catalog, tables, writes
from support.tds.engine.expressions import bind
from support.tds.engine.queries import new_scope, plan
from support.tds.engine.scope import constant
from support.tds.errors import SqlError, Unsupported
from support.tds.syntax.statements import parse_batch, parse_name, parse_parameters
from support.tds.values import times
from support.tds.values.types import LONG_TEXT

# The engine always behaves as these values say.
FIXED_OPTIONS = dict.fromkeys(
    ["ANSI_NULLS", "ANSI_PADDING", "ANSI_WARNINGS", "QUOTED_IDENTIFIER", "CONCAT_NULL_YIELDS_NULL"],
    True,
) | {"XACT_ABORT": False, "IMPLICIT_TRANSACTIONS": False}
FREE_OPTIONS = ("ISOLATION", "NOCOUNT", "TEXTSIZE", "LOCK_TIMEOUT", "LANGUAGE")
UNDOABLE = ("create_table", "add_to_table", "drop_column", "drop_constraint", "drop_object")
ENDS_TRANSACTION = (1205, 3952, 3961)
DESCRIPTION = (
    "is_hidden:bit column_ordinal name:sysname is_nullable:bit system_type_id "
    "system_type_name:sysname max_length:smallint precision:tinyint scale:tinyint "
    "collation_name:sysname user_type_name:sysname is_identity_column:bit"
)


def run_batch(session, text, variables=None):
    variables = variables or {}
    for node in parse_batch(text):
        _run(node, new_scope(session, variables=variables))


def _run(node, scope):
    session = scope.session
    transaction, keep = session.transaction, len(session.transaction.written)
    session.statement_start = session.instance.clock
    if not transaction.depth:
        transaction.began = times.now()
    try:
        if define := (tables.STATEMENTS | administration.STATEMENTS).get(node.kind):
            is_temporary = (getattr(node, "name", None) or [""])[-1].startswith("#")
            session.demand("ALTER", session.temporary if is_temporary else scope.database)
            if transaction.depth and node.kind not in UNDOABLE:
                raise Unsupported(f"{node.kind} inside a transaction")
            count = define(node, scope)
        else:
            count = (STATEMENTS | writes.STATEMENTS)[node.kind](node, scope)
    except Exception as error:
        transaction.undo(keep)
        if not transaction.depth or getattr(error, "number", 0) in ENDS_TRANSACTION:
            _end(session, commit=False)
        raise
    if not session.transaction.depth:
        session.end_transaction(commit=True)
    if node.kind != "execute":
        session.client.done(count, node.kind)


def _end(session, commit):
    if session.transaction.depth:
        session.client.transaction_changed("commit" if commit else "rollback")
    session.end_transaction(commit)


def select(node, scope):
    query = plan(node.query, scope)
    return scope.session.client.result(query.columns, query.rows())


def set_option(node, scope):
    if node.name not in FREE_OPTIONS and FIXED_OPTIONS.get(node.name) != node.value:
        raise Unsupported(f"SET {node.name} {node.value}")
    scope.session.options[node.name] = node.value


def use(node, scope):
    scope.session.database = scope.session.open_database(node.name)
    scope.session.client.database_changed(scope.session.database)


def begin(_, scope):
    scope.session.transaction.depth += 1
    if scope.session.transaction.depth == 1:
        scope.session.client.transaction_changed("begin")


def finish(node, scope):
    transaction = scope.session.transaction
    if not transaction.depth:
        message = f"The {node.kind.upper()} request has no corresponding BEGIN TRANSACTION."
        raise SqlError(3902 if node.kind == "commit" else 3903, message)
    if node.kind == "commit" and transaction.depth > 1:
        transaction.depth -= 1
    else:
        _end(scope.session, node.kind == "commit")


def identity_insert(node, scope):
    session = scope.session
    _, table = session.resolve(node.name)
    if not any(column.identity for column in table.columns):
        raise SqlError(8106, f"Table '{table.name}' does not have the identity property.")
    if node.on and session.identity_table not in (None, table):
        raise SqlError(8107, "IDENTITY_INSERT is already ON for another table.")
    session.identity_table = table if node.on else None


def declare(node, scope):
    for name, type in node.variables:
        scope.variables[name.lower()] = constant(scope.type(type.name, *type.sizes), None)


def execute(node, scope):
    status = call(scope.session, node.name[-1], [bind(value, scope) for value in node.arguments])
    if node.into:
        name = node.into.lower()
        scope.variables[name] = constant(scope.variables[name].type, status or 0)


def call(session, name, arguments):
    if name.lower() not in PROCEDURES:
        raise SqlError(2812, f"Could not find stored procedure '{name}'.")
    if len(arguments) > 2100:
        raise SqlError(8003, "The incoming request has too many parameters.")
    with session.client.procedure():
        return PROCEDURES[name.lower()](new_scope(session), *arguments)


def _statement(value):
    if not value.type.is_unicode:
        raise SqlError(214, "Procedure expects a parameter of type 'ntext/nchar/nvarchar'.")
    return value.get()


def _execute_sql(scope, text, declaration=None, *values):
    session, variables = scope.session, {}
    declared = parse_parameters(_statement(declaration or constant(LONG_TEXT, "")))
    if len(declared) != len(values):
        raise SqlError(8178, "The parameterized query expects other parameters.")
    for (name, type), value in zip(declared, values, strict=True):
        value = scope.convert(value, scope.type(type.name, *type.sizes))
        variables[name.lower()] = replace(constant(value.type, value.get()), nullable=True)
    outside = session.database, dict(session.options)
    try:
        run_batch(session, _statement(text), variables)
    finally:
        session.database, session.options = outside


def _describe(scope, text):
    queries = [node.query for node in parse_batch(_statement(text)) if node.kind == "select"]
    rows = []
    for number, column in enumerate(plan(queries[0], scope).columns if queries else [], 1):
        type = column.type
        is_clr = type.family == "clr"
        rows.append(
            [
                *(0, number, column.name or None, int(column.nullable), type.system_id),
                *(None if is_clr else str(type), type.max_length, type.precision, type.scale),
                *(type.collation and type.collation.name, type.name if is_clr else type.alias),
                int(bool(column.identity)),
            ]
        )
    client = scope.session.client
    client.done(
        client.result(catalog.declare(DESCRIPTION, scope.database.collation), rows), "select"
    )


def _rename(scope, old, new, kind=None):
    parts = parse_name(old.get())
    with tables.altering(parts[:-1] if kind else parts, scope) as (table, _):
        (scope.database.column(table, parts[-1]) if kind else table).name = new.get()


def _get_lock(scope, resource, mode, owner, timeout):
    session = scope.session
    if (mode.get(), owner.get(), timeout.get()) != ("Exclusive", "Transaction", 0):
        raise Unsupported("other application locks than a transaction's exclusive one, at once")
    if not session.transaction.depth:
        return -999
    lock = session.database.name, resource.get()
    if any(lock in s.transaction.locks for s in session.instance.sessions if s is not session):
        return -1
    session.transaction.locks.add(lock)
    return 0


STATEMENTS = {
    function.__name__: function
    for function in [select, set_option, use, begin, execute, declare, identity_insert]
}
STATEMENTS |= {"commit": finish, "rollback": finish}
PROCEDURES = {
    "sp_executesql": _execute_sql,
    "sp_describe_first_result_set": _describe,
    "sp_rename": _rename,
    "sp_getapplock": _get_lock,
}
