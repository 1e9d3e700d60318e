"""Loads that are spread over tasks, on a stand-in for Spark that is quick and can be held up."""

import os
import shutil
import time

import pyarrow as pa
import pytest

import lakefeed
from support import cluster, judge
from support.seeds import seeds
from support.twins import Twins, assert_exact, assert_no_litter, loads_of

SEEDS = seeds("1-3")


def fill(db, rows=600):
    db.create("t", {"id": "int", "n": "int"}, ["id"], [(i, i) for i in range(rows)])


def once(title, number, action):
    waiting = [action]
    return lambda *task: task == (title, number) and waiting and waiting.pop()()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["pg", "sqlite", "mysql"])
def test_a_random_history_is_that_of_one_machine(request, kind, target, seed):
    Twins(request.getfixturevalue(kind), target, seed, cluster.load).tell(steps=14)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_mirror_is_that_of_one_machine(db, target, seed):
    Twins(db, target, seed, cluster.load).tell_of_mirror(steps=14)


@pytest.mark.parametrize("column", [None, "n"])
@pytest.mark.parametrize("kind", ["pg", "sqlite", "mysql", "mssql", "odbc", "odbc_mariadb"])
def test_every_source_is_read_in_slices(request, kind, target, column):
    db = request.getfixturevalue(kind)
    fill(db, rows=2000)
    db.run("UPDATE t SET n = NULL WHERE id < 5")
    tasks = []
    options = {"slices": 3, "partition_column": column}
    cluster.load(db.url, "t", target, lambda *task: tasks.append(task), **options)
    assert ("copying", 2) in tasks
    db.run("UPDATE t SET n = -1 WHERE id IN (3, 1900)", "DELETE FROM t WHERE id IN (7, 999)")
    db.insert("t", ["id", "n"], [(5000, 1)])
    result = cluster.load(db.url, "t", target, **options)
    assert (result.inserted, result.updated, result.deleted) == (1, 2, 2)
    assert_exact(db, target)
    after = lakefeed.load(db.url, "t", target)
    assert (after.kind, after.notices) == ("none", [])


@pytest.mark.parametrize(
    ("kind", "first", "step"),
    [
        ("numeric(30,10)", "-0.5", "0.0000001"),
        ("float8", "-1e300", "1e298"),
        ("bigint", "9223372036854775000", "1"),
        ("date", "'1999-12-31'", "1"),
        ("timestamp", "'0001-01-01'", "interval '1 year'"),
        ("timestamptz", "'2024-03-30'", "interval '17 minutes'"),
    ],
)
def test_ranges_of_any_type_have_each_row_once(pg, target, kind, first, step):
    value = f"nullif(({first})::{kind} + i * {step}, ({first})::{kind})::{kind}"
    pg.run(f"CREATE TABLE t AS SELECT i, {value} AS c FROM generate_series(0, 300) i")
    assert cluster.load(pg.url, "t", target, slices=7, partition_column="c").rows == 301
    assert sorted(row["i"] for row in judge.query(target, "SELECT i FROM t")) == list(range(301))


def test_slices_of_postgresql_share_one_snapshot(pg, target):
    fill(pg)
    before = pg.rows("SELECT * FROM t")
    change = once("copying", 1, lambda: pg.run("UPDATE t SET n = 599 - n"))
    cluster.load(pg.url, "t", target, change, slices=3, partition_column="n")
    assert judge.bag(judge.current(target)) == judge.bag(before)


@pytest.mark.parametrize("move", ["n = 0 WHERE id = 599", "n = 599 WHERE id = 0"])
def test_a_row_that_moves_between_slices_is_neither_deleted_nor_repeated(sqlite, target, move):
    fill(sqlite)
    lakefeed.load(sqlite.url, "t", target)
    change = once("reading rows", 1, lambda: sqlite.run(f"UPDATE t SET {move}"))
    options = {"slices": 3, "partition_column": "n"}
    assert cluster.load(sqlite.url, "t", target, change, **options).deleted == 0
    cluster.load(sqlite.url, "t", target, **options)
    assert_exact(sqlite, target)
    assert [rows.total() for rows in loads_of(target)] == [600, 1]


def test_a_watermark_never_passes_a_row_that_moves_between_slices(sqlite, target):
    fill(sqlite)
    options = {"mode": "append_inserts", "delta_column": "id", "slices": 3}
    with pytest.raises(lakefeed.UsageError, match="missed for good"):
        cluster.load(sqlite.url, "t", target, partition_column="n", **options)
    assert cluster.load(sqlite.url, "t", target, partition_column="id", **options).rows == 600


def test_a_full_load_warns_of_rows_that_move_and_the_next_has_them(sqlite, target):
    fill(sqlite)
    change = once("copying", 1, lambda: sqlite.run("UPDATE t SET n = 0 WHERE id = 599"))
    options = {"slices": 3, "partition_column": "n"}
    assert "may miss" in cluster.load(sqlite.url, "t", target, change, **options).notices[-1]
    cluster.load(sqlite.url, "t", target, **options)
    assert_exact(sqlite, target)


@pytest.mark.parametrize("detect", ["auto", "compare"])
@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("md5(i::text)::uuid", {"mask": {"id": "hash"}, "mask_key": "a long enough secret"}),
        ("i::text", {"types": {"id": "long"}}),
        ("' ' || i", {"trim": True}),
    ],
)
def test_a_key_that_is_stored_otherwise_is_followed(pg, target, key, options, detect):
    pg.run(f"CREATE TABLE t AS SELECT {key} AS id, i AS n FROM generate_series(1, 300) i")
    pg.run("ALTER TABLE t ADD PRIMARY KEY (id)")
    twin = target.with_name("twin")
    for _ in range(2):
        lakefeed.load(pg.url, "t", twin, detect=detect, **options)
        cluster.load(pg.url, "t", target, slices=2, detect=detect, **options)
        pg.run("UPDATE t SET n = -1 WHERE n IN (3, 200)")
    assert [rows.total() for rows in loads_of(twin)] == [300, 2]
    assert loads_of(target) == loads_of(twin)


@pytest.mark.parametrize("load", [cluster.load, cluster.prepare_and_append])
def test_each_load_records_how_far_its_source_was(pg, target, load):
    fill(pg)
    for number in range(3):
        pg.run(f"DELETE FROM t WHERE id = {number}")
        load(pg.url, "t", target)
    marks = [txn for commit in judge.commits(target) for txn in judge.actions(commit, "txn")]
    assert len({txn["version"] for txn in marks}) == 3
    assert_exact(pg, target)


def test_the_data_source_keeps_to_a_rate(sqlite):
    fill(sqlite)
    began = time.monotonic()
    batches = cluster.read(url=sqlite.url, table="t", maxRowsPerSecond="1000")
    assert time.monotonic() - began > 0.3
    assert sum(batch.num_rows for batch in batches) == 600


def test_what_a_dead_driver_left_stops_no_load_and_is_vacuumed(sqlite, target):
    fill(sqlite)
    left = target.with_name("left")
    die = once("comparing", 0, lambda: shutil.copytree(target, left))
    cluster.load(sqlite.url, "t", target, die, slices=2)
    shutil.rmtree(left / "_lakefeed")
    for path in left.iterdir():
        os.utime(path, (1, 1))
    cluster.load(sqlite.url, "t", left)
    lakefeed.Table(left).vacuum()
    assert_exact(sqlite, left)


def test_a_row_that_goes_before_it_is_fetched_is_deleted_later(sqlite, target):
    fill(sqlite)
    lakefeed.load(sqlite.url, "t", target)
    sqlite.run("UPDATE t SET n = -1 WHERE id IN (1, 2)")
    change = once("writing changed rows", 0, lambda: sqlite.run("DELETE FROM t WHERE id = 1"))
    assert cluster.load(sqlite.url, "t", target, change, slices=2).updated == 1
    assert cluster.load(sqlite.url, "t", target, slices=2).deleted == 1
    assert_exact(sqlite, target)


@pytest.mark.parametrize(
    "step",
    ["reading keys", "comparing", "writing changed rows", "writing delete markers"],
)
def test_a_cluster_that_fails_leaves_the_table_as_it_was(pg, target, step):
    fill(pg)
    cluster.load(pg.url, "t", target, slices=2)
    pg.run("UPDATE t SET n = -1 WHERE id < 9", "DELETE FROM t WHERE id > 590")
    before = judge.table_files(target)
    with pytest.raises(lakefeed.Error, match="division by zero"):
        cluster.load(pg.url, "t", target, once(step, 0, lambda: 1 / 0), slices=2)
    assert judge.table_files(target) == before
    assert cluster.load(pg.url, "t", target, slices=2).deleted == 9
    assert_exact(pg, target)


def test_a_load_stands_if_the_cluster_fails_after_its_commit(pg, target):
    fill(pg)
    cluster.load(pg.url, "t", target)
    pg.run("DELETE FROM t WHERE id > 590")
    result = cluster.load(pg.url, "t", target, once("saving the key index", 0, lambda: 1 / 0))
    assert (result.deleted, "not saved" in result.notices[-1]) == (9, True)
    assert cluster.load(pg.url, "t", target).kind == "none"
    assert_exact(pg, target)


def test_a_damaged_index_is_rebuilt(pg, target):
    fill(pg)
    cluster.load(pg.url, "t", target, slices=2)
    segment = next((target / "_lakefeed").rglob("*.keys"))
    segment.write_bytes(bytes(segment.stat().st_size))
    pg.run("DELETE FROM t WHERE id = 5")
    assert cluster.load(pg.url, "t", target, slices=2).deleted == 1
    assert_exact(pg, target)


def test_a_task_that_sees_other_storage_says_so(sqlite, target):
    fill(sqlite)
    hide = once("copying", 0, lambda: shutil.rmtree(target))
    with pytest.raises(lakefeed.UsageError, match="does not see the driver's files"):
        cluster.load(sqlite.url, "t", target, hide)


def test_a_repeated_key_and_too_many_deletes_are_refused(db, target):
    fill(db)
    cluster.load(db.url, "t", target, slices=3)
    before = judge.table_files(target)
    db.run("DELETE FROM t WHERE id > 100", "UPDATE t SET n = 1 WHERE id = 99")
    with pytest.raises(lakefeed.Error, match="499 of 600 rows would be deleted"):
        cluster.load(db.url, "t", target, slices=3, max_deletes=10)
    with pytest.raises(lakefeed.Error, match="the key n=1,"):
        cluster.load(db.url, "t", target.with_name("other"), slices=3, key=["n"])
    assert cluster.load(db.url, "t", target, slices=3, dry_run=True).deleted == 499
    assert judge.table_files(target) == before


def test_shaping_and_a_new_key_are_as_on_one_machine(db, target):
    rows = [(i, i, f" name {i} ", "x") for i in range(50)]
    db.create("t", {"id": "int", "n": "int", "name": "text", "extra": "text"}, ["id"], rows)
    options = {"where": "id > 3", "exclude": ["extra"], "rename": {"n": "a b"}, "trim": True}
    options |= {"mask": {"name": "hash"}, "mask_key": "a long enough secret"}
    twin = target.with_name("twin")
    for more in [{}, {"key": ["n"], "accept_changes": True}]:
        cluster.load(db.url, "t", target, slices=3, **options, **more)
        lakefeed.load(db.url, "t", twin, **options, **more)
        assert loads_of(target) == loads_of(twin)


def test_a_query_is_read_in_slices(db, target):
    fill(db)
    options = {"query": "SELECT id, n FROM t WHERE id > 9", "key": ["id"], "slices": 3}
    assert cluster.load(db.url, target, partition_column="id", **options).rows == 590
    db.run("DELETE FROM t WHERE id = 50")
    result = cluster.load(db.url, target, **options)
    assert (result.deleted, "one slice" in result.notices[0]) == (1, True)


def test_another_writers_commit_makes_the_load_start_again(pg, target):
    fill(pg)
    cluster.load(pg.url, "t", target, mode="mirror")
    pg.run("UPDATE t SET n = -1 WHERE id = 1")
    stray = pa.table({"id": pa.array([9000], pa.int32())})
    meddle = once("comparing", 0, lambda: lakefeed.write(target, stray))
    cluster.load(pg.url, "t", target, meddle, mode="mirror")
    assert judge.bag(judge.query(target)) == judge.bag(pg.rows("SELECT * FROM t"))
    assert_no_litter(target)


def test_a_target_in_an_object_store_moves_between_both_ways_to_load(sqlite, store, place):
    fill(sqlite)
    options = {"storage_options": store.options}
    cluster.load(sqlite.url, "t", place.url, slices=3, **options)
    for number, load in enumerate([cluster.load, lakefeed.load, cluster.load]):
        sqlite.run(f"DELETE FROM t WHERE id = {number}", f"UPDATE t SET n = {number} WHERE id = 9")
        result = load(sqlite.url, "t", place.url, **options)
        assert (result.updated, result.deleted) == (1, 1)
        assert not [notice for notice in result.notices if "index" in notice]
    assert_exact(sqlite, place.download())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detect": "log"}, "use lakefeed.load"),
        ({"workers": 2}, "give slices"),
        ({"slices": 0}, "from 1 to 4096"),
        ({"partition_column": "name"}, "cannot be cut into ranges"),
        ({"partition_column": "nome"}, "nome"),
    ],
)
def test_what_a_cluster_cannot_do_is_refused(pg, target, options, message):
    pg.create("t", {"id": "int", "name": "text"}, ["id"], [(1, "a")])
    with pytest.raises(lakefeed.UsageError, match=message):
        cluster.load(pg.url, "t", target, **options)
