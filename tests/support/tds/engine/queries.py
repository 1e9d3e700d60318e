"""SELECT, by nested loops."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

from support.tds.engine import catalog, openjson, scans
from support.tds.engine.expressions import bind
from support.tds.engine.scope import Scope, Source
from support.tds.engine.storage import Column
from support.tds.engine.summaries import ordered
from support.tds.errors import SqlError
from support.tds.values.types import BIGINT, INT, row_key


@dataclass
class Plan:
    columns: list
    rows: Callable


def new_scope(session, database=None, **more):
    return Scope(session, database or session.database, plan, **more)


def derived_source(inner, alias, names, scope):
    if names and len(names) != len(inner.columns):
        raise SqlError(8158, f"'{alias}' has another number of columns than its column list.")
    names = names or [column.name for column in inner.columns]
    for position, name in enumerate(names):
        if not name:
            raise SqlError(
                8155, f"No column name was specified for column {position + 1} of '{alias}'."
            )
        if any(scope.database.same(name, other) for other in names[:position]):
            raise SqlError(8156, f"The column '{name}' was specified multiple times for '{alias}'.")
    columns = [replace(c, name=names[id], id=id) for id, c in enumerate(inner.columns)]
    return Source(alias, columns, lambda _: (dict(enumerate(row)) for row in inner.rows()))


def _values(node, scope):
    if len({len(row) for row in node.rows}) > 1:
        raise SqlError(10709, "The number of columns for each row must be the same.")
    columns = [
        scope.unify([bind(n, scope) for n in nodes]) for nodes in zip(*node.rows, strict=True)
    ]
    rows = list(zip(*([value.get() for value in column] for column in columns), strict=True))
    return Plan([Column("", column[0].type) for column in columns], lambda: rows)


def _filters(table, database, scope):
    """For each security policy on the table, whether it shows a row."""
    for policy in (found.definition for found in database.objects if found.kind == "SP"):
        if policy.enabled and policy.target_id == table.id:
            function = scope.session.resolve(policy.function, database)[1].definition
            own = Source(table.name, table.columns)
            values = [own.value(database.column(table, name)) for name in policy.arguments]
            names = [name.lower() for name, _ in function.parameters]
            variables = dict(zip(names, values, strict=True))
            inner = plan(function.query, new_scope(scope.session, database, variables=variables))

            def shows(row, own=own, inner=inner):
                own.row = row
                return any(True for _ in inner.rows())

            yield shows


def _named(node, scope):
    session, alias = scope.session, node.alias or node.name[-1]
    if len(node.name) == 1 and (common := scope.common.get(node.name[0].lower())):
        return derived_source(common, alias, None, scope)
    database, schema, name = session.place(node.name, scope.database)
    if schema.lower() == "sys":
        return catalog.system_view(name, alias, session, database)
    database, found = session.resolve(node.name, scope.database)
    if not scope.trusted:
        session.demand("SELECT", database, found)
    home = new_scope(session, database, trusted=True)
    if found.kind == "V":
        return derived_source(
            plan(found.definition.query, home), alias, found.definition.names, home
        )
    source = scans.table_source(found, alias, home)
    filters = list(_filters(found, database, scope))

    def scan(wanted):
        index = scans.choose_index(found, source.used, node.index)
        rows = scans.scan(session, found, index, session.moment(database, found), wanted)
        return (values for _, values in rows if all(shows(values) for shows in filters))

    source.scan = scan
    return source


def source_of(node, scope):
    if node.kind == "json":
        return openjson.source(node, scope)
    if node.kind == "named":
        return _named(node, scope)
    if node.kind == "changes":
        return scans.changes_source(node, scope)
    inner = _values(node, scope) if node.kind == "values" else plan(node.query, scope)
    return derived_source(inner, node.alias, node.names, scope)


def _join(joins, where):
    """Stands the sources at each combination of rows in turn."""
    if not joins:
        if where():
            yield
        return
    (source, on), *rest = joins

    def wanted(row):
        source.row = row
        return bool(rest) or (on() and where())

    matched = False
    for row in source.scan(wanted):
        source.row = row
        if on():
            matched = True
            yield from _join(rest, where)
    if source.optional and not matched:
        source.row = {}
        yield from _join(rest, where)


def _items(node, scope):
    for item in node.items:
        if item.kind == "item":
            value = bind(item.value, scope)
            yield item.alias or (item.value.parts[-1] if item.value.kind == "column" else ""), value
            continue
        for source in scope.sources:
            if not item.table or scope.database.same(item.table, source.alias):
                shown = [column for column in source.columns if not column.hidden]
                scope.loose += shown
                yield from ((column.name, source.value(column)) for column in shown)


def _order(node, items, scope):
    for key, descending in node.order:
        alias = key.parts[0] if key.kind == "column" and len(key.parts) == 1 else None
        named = [value for name, value in items if alias and scope.database.same(name, alias)]
        if key.kind == "number":
            named = [items[int(key.text) - 1][1]]
        yield named[0] if named else bind(key, scope), descending


def plan(node, outer):
    outer = replace(outer, common=dict(outer.common))
    for common in node.common:
        inner = plan(common.query, outer)
        columns = derived_source(inner, common.alias, common.names, outer).columns
        outer.common[common.alias.lower()] = Plan(columns, inner.rows)
    scope, joins = outer.inner(), []
    for part in node.sources:
        source = source_of(part, outer)
        source.optional = part.join == "left"
        scope.sources.append(source)
        joins.append((source, bind(part.on, scope) if part.on else lambda: True))
    where = bind(node.where, scope) if node.where else lambda: True
    scope.loose = []
    groups = [bind(group, scope) for group in node.groups]
    grouped = {id(column) for column in scope.loose}
    scope.aggregates, scope.windows, scope.loose = [], [], []
    having = bind(node.having, scope) if node.having else lambda: True
    items = list(_items(node, scope))
    order = list(_order(node, items, scope))
    loose = [column for column in scope.loose if id(column) not in grouped]
    if (scope.aggregates or groups) and loose:
        message = f"Column '{loose[0].name}' is not contained in an aggregate function."
        raise SqlError(8120, message)
    getters = [value.get for _, value in items]
    top = node.top and scope.convert(bind(node.top, outer), BIGINT)

    def revisit(frames):
        for frame in frames:
            for source, row in zip(scope.sources, frame, strict=True):
                source.row = row
            yield

    def each_group(visits):
        key, members = row_key([group.type for group in groups]), {}
        for _ in visits:
            frame = [source.row for source in scope.sources]
            members.setdefault(key([group.get() for group in groups]), []).append(frame)
        for frames in members.values():
            for step in scope.aggregates:
                step(revisit(frames))
            yield from (None for _ in revisit(frames[:1]) if having())

    def rows():
        visits = _join(joins, where)
        if groups:
            visits = each_group(visits)
        elif steps := scope.aggregates + scope.windows:
            frames = [[source.row for source in scope.sources] for _ in visits]
            for step in steps:
                step(revisit(frames))
            visits = [None] if scope.aggregates else revisit(frames)
        found = ([get() for get in getters] for _ in visits)
        if order:
            found = ordered([([key.get() for key, _ in order], row) for row in found], order)
        return islice(found, top and top.get())

    columns = [
        Column(
            name,
            INT if v.type.name == "null" else v.type,
            v.nullable,
            identity=v.column and v.column.identity,
        )
        for name, v in items
    ]
    return Plan(columns, rows)
