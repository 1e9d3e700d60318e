"""The views of the schema sys, with some of their columns."""

from support.tds.engine.metadata import user_type_id
from support.tds.engine.scope import Source
from support.tds.engine.storage import Column
from support.tds.errors import Unsupported
from support.tds.values import times
from support.tds.values.types import DATETIME, make_type

VIEWS = {}
TYPES = {"type2": ("char", 2), "guid": ("uniqueidentifier",)}


def declare(text, collation):
    """Columns from "name:type name:type", where int goes without saying."""
    columns = []
    for id, part in enumerate(text.split()):
        name, _, type = part.partition(":")
        type = make_type(*TYPES.get(type, [type or "int"]), collation=collation)
        columns.append(Column(name, type, id=id))
    return columns


def system_view(name, alias, session, database):
    if name.lower() not in VIEWS:
        raise Unsupported(f"sys.{name}")
    columns, rows = VIEWS[name.lower()]

    def scan(_):
        for row in rows(session, database):
            yield {id: int(v) if isinstance(v, bool) else v for id, v in enumerate(row)}

    return Source(alias, declare(columns, database.collation), scan)


def view(columns):
    def register(rows):
        VIEWS[rows.__name__.lstrip("_")] = columns, rows

    return register


def _visible(session, database, kind=None):
    return [o for o in database.objects if kind in (None, o.kind) and session.sees(database, o)]


@view(
    "name:sysname database_id create_date:datetime snapshot_isolation_state:tinyint "
    "is_read_committed_snapshot_on:bit"
)
def _databases(session, _):
    for d in session.instance.databases.values():
        snapshots = "ALLOW_SNAPSHOT_ISOLATION" in d.options, "READ_COMMITTED_SNAPSHOT" in d.options
        yield d.name, d.id, times.join(DATETIME, d.created), *snapshots


@view("database_id family_guid:guid recovery_fork_guid:guid")
def _database_recovery_status(session, _):
    return [(d.id, d.family, d.fork) for d in session.instance.databases.values()]


@view("name:sysname schema_id")
def _schemas(_, database):
    return [(name, id) for id, name in enumerate(database.schemas, 1)]


@view("name:sysname object_id schema_id type:type2 is_ms_shipped:bit")
def _objects(session, database):
    for o in _visible(session, database):
        yield o.name, o.id, database.schemas.index(o.schema) + 1, o.kind.ljust(2), False


@view("name:sysname object_id modify_date:datetime is_memory_optimized:bit")
def _tables(session, database):
    for table in _visible(session, database, "U"):
        yield table.name, table.id, times.join(DATETIME, table.modified), False


@view(
    "object_id name:sysname column_id system_type_id:tinyint user_type_id max_length:smallint "
    "precision:tinyint scale:tinyint collation_name:sysname is_nullable:bit is_identity:bit "
    "is_computed:bit is_column_set:bit generated_always_type:tinyint is_hidden:bit is_masked:bit "
    "default_object_id"
)
def _columns(session, database):
    for table in _visible(session, database, "U"):
        for c in table.columns:
            type = c.type
            yield (
                *(table.id, c.name, c.id, type.system_id, user_type_id(database, type)),
                *(
                    type.max_length,
                    type.precision,
                    type.scale,
                    type.collation and type.collation.name,
                ),
                *(c.nullable, bool(c.identity), bool(c.formula), False),
                *([None, "START", "END"].index(c.period), c.hidden, c.masked),
                _default_id(table, c),
            )


def _default_id(table, column):
    return -(table.id * 1024 + column.id) if column.default else 0


@view("name:sysname object_id")
def _default_constraints(session, database):
    for table in _visible(session, database, "U"):
        yield from ((c.default_name, _default_id(table, c)) for c in table.columns if c.default)


@view("referenced_object_id")
def _foreign_keys(*_):
    return []  # None can be made.


@view(
    "object_id name:sysname index_id type:tinyint is_unique:bit is_primary_key:bit "
    "is_disabled:bit is_hypothetical:bit has_filter:bit"
)
def _indexes(session, database):
    for table in _visible(session, database, "U"):
        if not table.clustered:
            yield table.id, None, *[0] * 7
        for i in table.indexes:
            kind = min(i.id, 2), i.unique, i is table.primary_key
            yield table.id, i.name, i.id, *kind, i.disabled, False, bool(i.where)


@view("object_id index_id column_id key_ordinal:tinyint")
def _index_columns(session, database):
    for table in _visible(session, database, "U"):
        for index in table.indexes:
            yield from ((table.id, index.id, c.id, n) for n, c in enumerate(index.columns, 1))


@view("object_id index_id rows:bigint")
def _partitions(session, database):
    for table in _visible(session, database, "U"):
        ids = [index.id for index in table.indexes] + [0] * (not table.clustered)
        yield from ((table.id, id, len(table.live_rows())) for id in ids)


@view("name:sysname object_id is_enabled:bit")
def _security_policies(session, database):
    return [(p.name, p.id, p.definition.enabled) for p in _visible(session, database, "SP")]


@view("object_id target_object_id predicate_type")
def _security_predicates(session, database):
    return [(p.id, p.definition.target_id, 0) for p in _visible(session, database, "SP")]


@view("object_id begin_version:bigint cleanup_version:bigint min_valid_version:bigint")
def _change_tracking_tables(session, database):
    for table in _visible(session, database, "U"):
        if kept := table.tracking:
            yield table.id, kept.begin_version, kept.cleanup_version, kept.min_valid_version


@view("session_id:smallint database_id:smallint program_name:sysname")
def _dm_exec_sessions(session, _):
    return [(s.id, s.database.id, s.program) for s in session.instance.sessions]


@view("session_id:smallint blocking_session_id:smallint")
def _dm_exec_requests(session, _):
    running = [s for s in session.instance.sessions if s.blocker or s is session]
    return [(s.id, s.blocker.id if s.blocker else 0) for s in running]
