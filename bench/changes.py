"""Changes to a copy of `orders`. Each call makes fresh ones, and returns how many."""

from typing import NamedTuple

from shapes import ORDER_VALUES, Table

from support.databases import Postgres


class Counts(NamedTuple):
    inserted: int = 0
    updated: int = 0
    deleted: int = 0


def spread_evenly(database: Postgres, table: Table) -> Counts:
    """Updates every 1,000th row, and deletes every 10,000th."""
    # A kept table remembers which rows had their turn.
    database.run(f"CREATE SEQUENCE IF NOT EXISTS {table.name}_turn OWNED BY {table.name}.order_id")
    turn = database.value(f"SELECT nextval('{table.name}_turn')")
    counts = Counts(
        updated=_update(database, table, _every(1_000, turn, table.rows)),
        deleted=_delete(database, table, _every(10_000, turn + 500, table.rows)),
    )
    # The first reader of a changed page tidies it, and that should not be a contender.
    database.run(f"SELECT count(*) FROM {table.name}")
    return counts


def recent(database: Postgres, table: Table) -> Counts:
    """Updates the newest thousandth of the rows, and adds a ten-thousandth after them."""
    newest = database.value(f"SELECT max(order_id) FROM {table.name}")
    updated = _update(database, table, f"order_id > {newest - table.rows // 1_000}")
    return Counts(_insert(database, table, table.rows // 10_000), updated)


def few(database: Postgres, table: Table, turn: int) -> Counts:
    """Updates ten rows far apart, adds one and deletes the oldest, whatever the table's size."""
    step = table.rows // 10
    updated = _update(database, table, _every(step, turn + 1, turn + 10 * step))
    return Counts(
        _insert(database, table, 1), updated, _delete(database, table, f"order_id = {turn}")
    )


def _every(step: int, first: int, last: int) -> str:
    return f"order_id = ANY (ARRAY(SELECT generate_series({first}, {last}, {step})::bigint))"


def _update(database: Postgres, table: Table, condition: str) -> int:
    change = "amount = amount + 1, status = 'amended'"
    return affected(database, f"UPDATE {table.name} SET {change} WHERE {condition}")


def _delete(database: Postgres, table: Table, condition: str) -> int:
    return affected(database, f"DELETE FROM {table.name} WHERE {condition}")


def _insert(database: Postgres, table: Table, rows: int) -> int:
    newest = f"SELECT order_id + {rows}, {ORDER_VALUES} FROM {table.name} ORDER BY order_id DESC"
    return affected(database, f"INSERT INTO {table.name} {newest} LIMIT {rows}")


def affected(database: Postgres, statement: str) -> int:
    return int(database.main.execute(statement).rowcount)
