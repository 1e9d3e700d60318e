"""Functions that tell about the server, the session and the objects that its user sees."""

from bisect import bisect_right

from support.tds.engine.arithmetic import strict
from support.tds.errors import SqlError, Unsupported
from support.tds.syntax.statements import parse_name
from support.tds.values.types import BIGINT, INT, SYSNAME, SYSTEM_TYPES, VARIANT, make_type

VERSION = (15, 0, 2000)
ROWVERSION = make_type("binary", 8)
FIRST_ALIAS_ID = 257


def call(name, arguments, scope):
    type, function = FUNCTIONS[name]
    if type.collation:
        type = scope.type("sysname")
    return strict(type, lambda *values: function(scope.session, *values), *arguments)


def user_type_id(database, type):
    if type.alias in database.aliases:
        return FIRST_ALIAS_ID + list(database.aliases).index(type.alias)
    return 256 if type.alias else SYSTEM_TYPES[type.name][1]


def _type_name(session, id):
    names = {facts[1]: name for name, facts in SYSTEM_TYPES.items()} | {256: "sysname"}
    return (names | dict(enumerate(session.database.aliases, FIRST_ALIAS_ID))).get(id)


def _named(session, text):
    try:
        database, schema, name = session.place(parse_name(text))
    except SqlError:
        return None, None
    found = database.find(schema, name)
    return database, found if found and session.sees(database, found) else None


def _of_object(read):
    def function(session, id, *more):
        found = session.database.by_id(id)
        visible = found and session.sees(session.database, found)
        return read(session, found, *more) if visible else None

    return function


def _column_property(session, table, name, property):
    if property in ("UserDataAccess", "SystemDataAccess"):
        return 0  # There are no scalar functions.
    if property != "IsDeterministic":
        raise Unsupported(f"the property {property}")
    column = session.database.column(table, name)
    return int(column.deterministic) if column.formula else None


def _has_permission(session, name, kind, right, *_column):
    if kind == "DATABASE":
        return int(session.may(right, session.database))
    database, found = _named(session, name)
    return int(bool(found) and session.may(right, database, found))


def _property(name, known):
    if name not in known:
        raise Unsupported(f"the property {name}")
    return SYSNAME, known[name]


def _database_property(session, database, name):
    read_only = "READ_ONLY" in session.open_database(database).options
    return _property(name, {"Updateability": "READ_ONLY" if read_only else "READ_WRITE"})


def _database_id(session, name=None):
    database = session.instance.databases.get((name or session.database.name).lower())
    return database and database.id


def _schema_id(session, name):
    database = session.database
    ids = (id for id, known in enumerate(database.schemas, 1) if database.same(known, name))
    return next(ids, None)


def _min_active_rowversion(session):
    database = session.database
    return min(database.active_rowversions.values(), default=database.rowversion + 1).to_bytes(8)


def _tracking_version(session):
    database = session.database
    if "CHANGE_TRACKING" not in database.options:
        return None
    moment = session.moment(database)
    return bisect_right(
        database.tracked_commits, session.instance.clock if moment is None else moment
    )


FUNCTIONS = {
    "@@SPID": (INT, lambda session: session.id),
    "@@TRANCOUNT": (INT, lambda session: session.transaction.depth),
    "@@DBTS": (ROWVERSION, lambda session: session.database.rowversion.to_bytes(8)),
    "MIN_ACTIVE_ROWVERSION": (ROWVERSION, _min_active_rowversion),
    "SUSER_SNAME": (SYSNAME, lambda session: session.user),
    "USER_NAME": (SYSNAME, lambda session: "dbo" if session.user == "sa" else session.user),
    "DB_NAME": (SYSNAME, lambda session: session.database.name),
    "SCHEMA_NAME": (SYSNAME, lambda _: "dbo"),
    "SCHEMA_ID": (INT, _schema_id),
    "DB_ID": (INT, _database_id),
    "OBJECT_ID": (INT, lambda session, name: getattr(_named(session, name)[1], "id", None)),
    "OBJECT_NAME": (SYSNAME, _of_object(lambda _, found: found.name)),
    "OBJECT_SCHEMA_NAME": (SYSNAME, _of_object(lambda _, found: found.schema)),
    "TYPE_NAME": (SYSNAME, _type_name),
    "COLUMNPROPERTY": (INT, _of_object(_column_property)),
    "HAS_PERMS_BY_NAME": (INT, _has_permission),
    "DATABASEPROPERTYEX": (VARIANT, _database_property),
    "SERVERPROPERTY": (
        VARIANT,
        lambda _, name: _property(name, {"ProductVersion": "{}.{}.{}.0".format(*VERSION)}),
    ),
    "CHANGE_TRACKING_CURRENT_VERSION": (BIGINT, _tracking_version),
    "CHANGE_TRACKING_MIN_VALID_VERSION": (
        BIGINT,
        _of_object(lambda _, table: table.tracking and table.tracking.min_valid_version),
    ),
}
