"""Databases, users, and the objects that are not tables."""

import copy
import uuid
from dataclasses import replace

from support.tds.engine.queries import derived_source, plan
from support.tds.engine.storage import Database, Object
from support.tds.engine.tables import altering, on_rollback, register
from support.tds.errors import SqlError, Unsupported
from support.tds.values.collations import SERVER_COLLATION, collation_named

OPTIONS = ("ALLOW_SNAPSHOT_ISOLATION", "READ_COMMITTED_SNAPSHOT", "CHANGE_TRACKING", "READ_ONLY")


def create_object(node, scope):
    node = copy.copy(node)
    if node.type == "V":
        derived_source(plan(node.query, scope), node.name[-1], node.names, scope)
    if node.type == "SP":
        node.target_id = scope.session.resolve(node.table)[1].id
    database, created = register(Object, node.name, scope, kind=node.type, definition=node)
    database.objects.append(created)


def drop_object(node, scope):
    database, found = scope.session.resolve(node.name)
    if found.kind == "U":
        with altering(node.name, scope) as (_, rows):
            rows.clear()
    database.objects.remove(found)
    on_rollback(scope, lambda: database.objects.append(found))


def create_schema(node, scope):
    if any(scope.database.same(node.name, known) for known in scope.database.schemas):
        raise SqlError(2714, f"There is already an object named '{node.name}' in the database.")
    scope.database.schemas.append(node.name)


def create_type(node, scope):
    name = node.name[-1].lower()
    scope.database.aliases[name] = replace(scope.type(node.type.name, *node.type.sizes), alias=name)


def create_login(node, scope):
    scope.session.instance.passwords[node.name] = node.password
    scope.session.instance.languages[node.name] = node.language


def drop_login(node, scope):
    del scope.session.instance.passwords[node.name]


def create_user(node, scope):
    scope.database.rights[node.name] = set()


def grant(node, scope):
    subject = node.name and scope.session.resolve(node.name)[1].id
    scope.database.rights[node.user] |= {(right, subject) for right in node.rights}


def create_database(node, scope):
    scope.session.instance.databases[node.name.lower()] = Database(node.name, SERVER_COLLATION)


def collate_database(node, scope):
    scope.session.open_database(node.name).collation = collation_named(node.collation)


def _unused(name, session):
    """The database, once the sessions that are closing have left it."""
    database = session.open_database(name)
    sessions = session.instance.sessions
    if not session.instance.lock.wait_for(
        lambda: all(s.database is not database for s in sessions), 20
    ):
        raise SqlError(3702, f'The database "{name}" is currently in use.')
    return database


def drop_database(node, scope):
    _unused(node.name, scope.session)
    del scope.session.instance.databases[node.name.lower()]


def alter_database(node, scope):
    if node.option not in OPTIONS:
        raise Unsupported(f"the option {node.option}")
    options = scope.session.open_database(node.name).options
    (options.add if node.on else options.discard)(node.option)


def backup(node, scope):
    database = scope.session.open_database(node.name)
    if any(row.holder() for table in database.tables() for row in table.rows.values()):
        raise Unsupported("a backup while a transaction writes")
    instance = scope.session.instance
    instance.backups[node.file] = instance.clock, copy.deepcopy(database)


def restore(node, scope):
    instance = scope.session.instance
    clock, saved = instance.backups[node.file]
    if node.name.lower() in instance.databases:
        _unused(node.name, scope.session)
    instance.clock = max(instance.clock, clock)
    restored = replace(copy.deepcopy(saved), name=node.name, fork=uuid.uuid4().bytes)
    instance.databases[node.name.lower()] = restored


def kill(node, scope):
    for session in scope.session.instance.sessions:
        if session.id == node.id:
            session.client.hang_up()


STATEMENTS = {
    function.__name__: function
    for function in [
        *(create_object, drop_object, create_schema, create_type, create_login, drop_login),
        *(create_user, grant, create_database, collate_database, drop_database, alter_database),
        *(backup, restore, kill),
    ]
}
