"""Streams from history tables, and into keyed tables of databases."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import lakefeed
from lakefeed.sql import Database, Stream
from support import lakes
from support.feed import result_of, run
from support.seeds import seeds

TOTALS = (
    "SELECT coalesce(customer, -1) AS customer, coalesce(item, '-') AS item, count(*) AS n,"
    " max(id) AS newest FROM lake.orders GROUP BY ALL"
)
LIVE_JOIN = (
    "SELECT o.id, o.n, c.name FROM current(lake.orders) o"
    " LEFT JOIN current(lake.customers) c ON o.customer = c.id"
)


@pytest.fixture(params=["pg", "mysql", "sqlite", "plain_mssql"])
def destination(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module", params=seeds("3"), ids="seed {}".format)
def stages(request, tmp_path_factory):
    return lakes.story(tmp_path_factory.mktemp("story"), request.param, steps=4)


def step(database, root, query="FROM lake.t", key="id", into="db.t", **options):
    catalogs = {"lake": root, "db": Database(database.url)}
    with Stream(f"INSERT INTO {into} {query}", catalogs, key=key, **options) as stream:
        return stream.step()


def write(root, *ids, mode="append", v="a"):
    lakefeed.write(root / "t", pa.table({"id": pa.array(ids, "int64"), "v": [v] * len(ids)}), mode)


def pairs(database):
    return sorted(tuple(row.values()) for row in database.rows("SELECT id, v FROM t"))


def test_random_changes_reach_each_database(destination, stages, tmp_path):
    kinds = []
    for folder, model in stages:
        lakes.point(tmp_path / "lake", folder)
        kinds.append(step(destination, tmp_path / "lake", TOTALS, ["customer", "item"]).kind)
        assert lakes.in_database(destination) == lakes.computed(model, TOTALS)
    assert set(kinds[1:]) - {"none"} == {"incremental"}


def test_a_recomputed_query_writes_only_the_difference(destination, tmp_path):
    query = (
        "SELECT id, v, 1.25 AS price, 0.1::DOUBLE AS x, DATE '2024-02-29' AS day, id > 1 AS later,"
        " TIMESTAMPTZ '2024-01-01 10:00:00.000001Z' AS seen, '\\xFF'::BLOB AS b, [id] AS ids,"
        " sum(1) OVER (PARTITION BY id) AS n FROM lake.t"
    )
    write(tmp_path, 1, 2, 3)
    step(destination, tmp_path, query)
    write(tmp_path, 2, 3, 4, mode="overwrite")
    done = step(destination, tmp_path, query)
    assert (done.kind, done.inserted, done.deleted) == ("recompute", 1, 1)
    assert pairs(destination) == [(2, "a"), (3, "a"), (4, "a")]


def test_types_and_a_schema(pg, tmp_path):
    write(tmp_path, 1)
    values = "1.25 AS a, DATE '2024-02-29' AS b, TIMESTAMPTZ '2024-01-01 10:00:00Z' AS c, [v] AS d"
    step(pg, tmp_path, f"SELECT id, {values} FROM lake.t", into='db."My Views".t')
    [row] = pg.rows('SELECT * FROM "My Views".t')
    instant = datetime(2024, 1, 1, 10, tzinfo=UTC)
    assert list(row.values()) == [1, Decimal("1.25"), date(2024, 2, 29), instant, ["a"]]


@pytest.mark.parametrize(("bad", "message"), [(1, "2 rows have the key"), (None, "never NULL")])
def test_a_key_that_fails_leaves_the_table_as_it_was(bad, message, db, tmp_path):
    write(tmp_path, 1, 2)
    step(db, tmp_path)
    write(tmp_path, 3, bad, v="b")
    with pytest.raises(lakefeed.DataError, match=message):
        step(db, tmp_path)
    assert pairs(db) == [(1, "a"), (2, "a")]


def test_a_table_that_others_filled_or_changed(db, tmp_path):
    db.create("t", {"id": "bigint", "v": "text"}, ["id"], [(1, "a"), (9, "theirs")])
    write(tmp_path, 1, 2)
    with pytest.raises(lakefeed.UsageError, match="--rebuild"):
        step(db, tmp_path)
    done = step(db, tmp_path, rebuild=True)
    assert (done.inserted, done.deleted) == (1, 1)
    db.run("DELETE FROM t WHERE id = 1")
    write(tmp_path, 3)
    assert step(db, tmp_path).kind == "recompute"
    assert pairs(db) == [(1, "a"), (2, "a"), (3, "a")]
    db.run("DROP TABLE t")
    assert step(db, tmp_path).inserted == 3
    assert step(db, tmp_path).kind == "none"


def test_a_query_with_a_new_column(db, tmp_path, caplog):
    write(tmp_path, 1, 2)
    step(db, tmp_path, "SELECT id FROM lake.t")
    step(db, tmp_path, rebuild=True)
    assert pairs(db) == [(1, "a"), (2, "a")]
    assert "all rows of db.t are replaced" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": None}, "needs --key"),
        ({"key": "nope"}, "no column 'nope'"),
        ({"into": "db.a.b.c"}, "too many parts"),
        ({"into": "lake.u"}, "a Delta table needs none"),
        ({"query": "FROM db.t"}, "only be a stream's output"),
    ],
)
def test_mistakes(options, message, sqlite, tmp_path):
    write(tmp_path, 1)
    with pytest.raises(lakefeed.UsageError, match=message):
        step(sqlite, tmp_path, **options)


def shop(database):
    columns = {"id": "int", "customer": "int", "n": "int"}
    database.create("orders", columns, ["id"], [(i, i % 5, i) for i in range(20)])
    database.create("customers", {"id": "int", "name": "text"}, ["id"], [(1, "ann"), (2, "bo")])


def in_source(database, query):
    plain = query.replace("current(lake.orders)", "orders")
    rows = database.rows(plain.replace("current(lake.customers)", "customers"))
    return lakes.as_bag(row.values() for row in rows)


@pytest.mark.parametrize("seed", seeds("1"))
@pytest.mark.parametrize(
    "query",
    [LIVE_JOIN, "SELECT customer, count(DISTINCT n) AS n FROM current(lake.orders) GROUP BY 1"],
    ids=["join", "aggregate"],
)
def test_history_tables_as_their_current_rows(query, seed, sqlite, tmp_path):
    shop(sqlite)
    pick, kinds = random.Random(seed).randrange, set()
    with Stream(f"INSERT INTO lake.out {query}", {"lake": tmp_path}) as stream:
        for turn in range(8):
            for table in ["orders", "customers"]:
                mode = "force_full" if turn == 4 else "history"
                lakefeed.load(sqlite.url, table, tmp_path / table, mode=mode)
            kinds.add((turn == 0, stream.step().kind))
            assert lakes.stored(tmp_path / "out") == in_source(sqlite, query)
            sqlite.run(
                f"UPDATE orders SET customer = {pick(6)} WHERE id % 7 = {pick(7)}",
                f"DELETE FROM orders WHERE id % 9 = {pick(9)}",
                f"REPLACE INTO orders VALUES ({pick(25)}, {pick(6)}, {pick(3)})",
                f"REPLACE INTO customers VALUES ({pick(5)}, 'name {turn}')",
                f"DELETE FROM customers WHERE id = {pick(8)}",
            )
    assert kinds == {(True, "recompute"), (False, "incremental")}


def test_history_that_is_taken_back(sqlite, tmp_path):
    shop(sqlite)
    query, orders = "SELECT id, n FROM current(lake.orders)", tmp_path / "orders"
    lakefeed.load(sqlite.url, "orders", orders)
    first = in_source(sqlite, query)
    sqlite.run("UPDATE orders SET n = -1 WHERE id < 3", "DELETE FROM orders WHERE id = 9")
    lakefeed.load(sqlite.url, "orders", orders)
    with Stream(f"INSERT INTO lake.out {query}", {"lake": tmp_path}) as stream:
        stream.step()
        lakefeed.Table(orders).restore(0)
        assert stream.step().kind == "incremental"
    assert lakes.stored(tmp_path / "out") == first


def test_from_a_database_to_a_live_join_in_two_commands(pg, sqlite, tmp_path):
    shop(pg)
    flags = ["--catalog", f"lake={tmp_path}/lake/public", "--database", "db=OUT", "--key", "id"]
    for kind in ["recompute", "incremental"]:
        result_of(run("sync", pg.url, tmp_path / "lake", "--schema", "public", "--json"))
        sql = f"INSERT INTO db.t {LIVE_JOIN}"
        done = run("stream", sql, *flags, "--once", "--json", env={"OUT": sqlite.url})
        assert result_of(done)["kind"] == kind
        assert lakes.in_database(sqlite) == in_source(pg, LIVE_JOIN)
        pg.run("UPDATE customers SET name = 'cy' WHERE id = 1", "DELETE FROM orders WHERE id < 4")
