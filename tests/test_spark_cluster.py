"""Loads, the data source and data frames on real Spark, with two executor processes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import psutil
import pyarrow as pa
import pytest

import lakefeed
import lakefeed.spark
from lakefeed.compat.sql2deltalake import spark as drop_in
from lakefeed.compat.sql2deltalake import write_db_to_delta
from lakefeed.compat.sql2deltalake.reader.spark_reader import SparkReader
from lakefeed.spark import FORMAT, StalePlanError, commit, prepare
from support import judge
from support import spark as sparks
from support.postgres import PASSWORD
from support.servers import free_port, wait_until
from support.story import CURSOR_MODES
from support.twins import Twins, assert_exact, loads_of

pytestmark = pytest.mark.xdist_group("spark cluster")


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return tmp_path_factory.mktemp("events")


@pytest.fixture(scope="module")
def spark(tmp_path_factory, events):
    settings = sparks.FOR_SMALL_TABLES | {
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": str(events),
        "spark.eventLog.compress": "false",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(free_port()),
    }
    with sparks.started(tmp_path_factory.mktemp("spark"), sparks.TWO_EXECUTORS, settings) as one:
        yield one


@pytest.fixture
def shop(pg):
    pg.create("t", {"id": "int", "name": "text"}, ["id"], [(i, f" n{i}") for i in range(600)])
    return pg


def change(db, number):
    db.run(f"DELETE FROM t WHERE id = {number}", f"UPDATE t SET name = '{number}' WHERE id = 500")


def sizes(target):
    return [rows.total() for rows in loads_of(target)]


def read(spark, **options):
    return spark.read.format(FORMAT).options(**options).load()


def appending(frame):
    return frame.write.format("delta").mode("append").option("mergeSchema", "true")


def test_the_format_is_found_without_being_registered(spark, shop):
    frame = read(spark, url=shop.url, TABLE="t", numPartitions=3, partition_column="id")
    rows = frame.toArrow().to_pylist()
    assert judge.bag(judge.live_rows(rows, ["id"])) == judge.bag(shop.rows("SELECT * FROM t"))
    assert (len(rows), len({row["__timestamp"] for row in rows})) == (600, 1)
    assert frame.rdd.getNumPartitions() == 3


def test_a_random_history_is_that_of_one_machine_in_every_mode(spark, pg, target):
    story = Twins(pg, target, 0, partial(lakefeed.spark.load, spark), moves=0)
    for mode in ["history", "overwrite", "history", "force_full", *CURSOR_MODES, "history"]:
        story.change()
        story.load(mode)
    while lakefeed.Table(target).version < 12:
        story.step()
    assert list((target / "_delta_log").glob("*.checkpoint.parquet"))
    story.tell(steps=0)


@pytest.mark.parametrize("seed", [1, 2], ids=["a key of two columns", "no key"])
def test_other_random_histories_are_those_of_one_machine(spark, pg, target, seed):
    Twins(pg, target, seed, partial(lakefeed.spark.load, spark), moves=0).tell(steps=12)


def test_a_random_mirror_is_that_of_one_machine(spark, pg, target):
    Twins(pg, target, 1, partial(lakefeed.spark.load, spark), moves=0).tell_of_mirror(steps=4)


def executors(spark):
    found = []
    for process in psutil.Process(spark.sparkContext._gateway.proc.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if any("ExecutorBackend" in word for word in process.cmdline()):
                found.append(process)
    return found


def test_a_killed_executor_loses_and_repeats_nothing(spark, shop, target):
    # The last rows of each half wait for a lock, by when the first slices have been written.
    shop.run(
        "CREATE VIEW slow AS SELECT * FROM t WHERE id NOT IN (450, 598) "
        "OR pg_advisory_xact_lock_shared(id / 1000)::text = ''",
        "SELECT pg_advisory_lock(0)",
    )
    options = {"key": ["id"], "slices": 6, "partition_column": "id"}
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(lakefeed.spark.load, spark, shop.url, "slow", target, **options)
        try:
            waiting = partial(shop.loader_sessions, "wait_event = 'advisory'")
            wait_until(lambda: len(waiting()) >= 2 or load.done(), seconds=300)
            assert list(target.glob("*.parquet"))
            victim, _ = executors(spark)
            for process in [victim, *victim.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            change(shop, 451)
        finally:
            shop.run("SELECT pg_advisory_unlock(0)")
        assert load.result().inserted == 600
    assert sizes(target) == [600]
    assert lakefeed.spark.load(spark, shop.url, "slow", target, **options).deleted == 1
    assert sizes(target) == [600, 2]
    assert_exact(shop, target)


def test_spark_appends_what_was_prepared(spark, shop, target):
    def prepared():
        return prepare(spark, url=shop.url, table="t", target=str(target), numPartitions=2)

    def append(options):
        appending(read(spark, **options)).save(str(target))

    append(first := prepared())
    assert commit(spark, first)
    before = judge.table_files(target)
    assert commit(spark, first)
    assert judge.table_files(target) == before
    with pytest.raises(Exception, match="appended already"):
        append(first)

    change(shop, 1)
    failed = prepared()
    assert not commit(spark, failed)
    shop.run("ALTER TABLE t ADD more int", "ALTER TABLE t ALTER id TYPE bigint")
    append(prepared())
    with pytest.raises(StalePlanError):
        commit(spark, failed)

    change(shop, 2)
    append(third := prepared())
    assert commit(spark, third)
    assert read(spark, **prepared()).count() == 0
    assert sizes(target) == [600, 2, 2]
    assert judge.types(target)["id"] == "long"
    assert_exact(shop, target)
    after = lakefeed.load(shop.url, "t", target)
    assert (after.kind, after.notices) == ("none", [])


def test_a_plan_that_another_load_overtook_is_stale(spark, shop, target):
    lakefeed.load(shop.url, "t", target)
    change(shop, 1)
    options = prepare(spark, url=shop.url, table="t", target=str(target))
    lakefeed.load(shop.url, "t", target)
    with pytest.raises(Exception, match="overtaken"):
        appending(read(spark, **options)).save(str(target))
    with pytest.raises(StalePlanError):
        commit(spark, options)
    assert sizes(target) == [600, 2]
    assert_exact(shop, target)


def test_the_old_data_sources_options_fill_a_named_table(spark, shop):
    unused = {"batchSize": 99, "utf8Strings": True, "max_inline_deletes": 0, "state": "x"}
    for number in range(2):
        change(shop, number)
        options = drop_in.prepare(
            spark, url=shop.url, table="t", target="named", keys="id", loadMode="append", **unused
        )
        appending(read(spark, **options)).saveAsTable("named")
        assert drop_in.commit(spark, options)
    rows = spark.table("named").orderBy("__timestamp").toArrow().to_pylist()
    assert len(rows) == 601
    source = shop.rows("SELECT id, trim(name) AS name FROM t")
    assert judge.bag(judge.live_rows(rows, ["id"])) == judge.bag(source)
    with pytest.raises(lakefeed.UsageError, match="did you mean 'num_partitions'"):
        prepare(spark, url=shop.url, table="t", target="named", numPartition=2)


def test_the_drop_ins_reader_loads_on_the_cluster(spark, shop, tmp_path, events):
    config = {"host": "127.0.0.1", "port": shop.server.port, "database": shop.name}
    config |= {"user": shop.value("SELECT current_user"), "password": PASSWORD, "numPartitions": 2}
    shop.run("ALTER TABLE t RENAME TO old", "CREATE VIEW t AS SELECT * FROM old")
    for number in range(2):
        change(shop, number)
        write_db_to_delta(SparkReader(spark, config, spark_format="postgresql"), "old", tmp_path)
    assert sizes(tmp_path / "delta") == [599, 2]
    assert len(judge.query(tmp_path / "delta_load" / "latest_pk_version")) == 598
    assert "lakefeed public.old: copying" in logged(spark, events)


def test_tables_and_data_frames_turn_into_each_other(spark, target):
    rows = pa.table(
        {
            "id": range(6),
            "a.b c": ["x/y", None, "é"] * 2,
            "at": [datetime(1500, 1, 1, 0, 0, 0, i, tzinfo=UTC) for i in range(6)],
            "local": [datetime(2024, 3, 31, 2, 30, i) for i in range(6)],
            "day": [date(1, 1, 1 + i) for i in range(6)],
            "amount": [Decimal(f"{10**25 + i}.25") for i in range(6)],
            "nested": [{"list": [i, None], "bytes": b"\0"} for i in range(6)],
        }
    )
    lakefeed.write(target, rows, partition_by=["a.b c"], deletion_vectors=True)
    lakefeed.Table(target).delete("id = 0")
    table, copy = lakefeed.Table(target), target.with_name("copy")
    assert lakefeed.write(copy, table.to_spark(spark), partition_by=["a.b c"]).version == 0
    assert lakefeed.Table(copy).to_arrow().schema == table.to_arrow().schema
    assert judge.bag(judge.query(copy)) == judge.bag(rows.slice(1).to_pylist())
    assert lakefeed.write(copy, table.to_spark(spark, ["id"], "id > 3"), "overwrite").version == 1
    assert judge.bag(judge.query(copy)) == judge.bag([{"id": 4}, {"id": 5}])
    assert table.to_spark(spark, where="false").count() == 0


def test_a_write_that_fails_leaves_the_table_as_it_was(spark, target):
    lakefeed.write(target, spark.range(5))
    before = judge.table_files(target)
    failing = spark.range(0, 8, 1, 4).selectExpr("if(id = 7, raise_error('no seven'), id) AS id")
    with pytest.raises(lakefeed.Error, match="no seven"):
        lakefeed.write(target, failing)
    with pytest.raises(lakefeed.UsageError, match="Spark"):
        lakefeed.write(target, spark.range(5), key=["id"])
    assert judge.table_files(target) == before


CLIENT = """
import sys, lakefeed, lakefeed.spark as ours
from pyspark.sql import SparkSession
remote, url, target = sys.argv[1:]
spark = SparkSession.builder.remote(remote).getOrCreate()
ours.load(spark, url, "t", target, slices=2)
lakefeed.write(target + "-copy", lakefeed.Table(target).to_spark(spark))
options = ours.prepare(spark, url=url, table="t", target=target, mode="force_full")
spark.read.format(ours.FORMAT).options(**options).load().write.save(target, "delta", "append")
assert ours.commit(spark, options)
"""


def test_everything_works_through_spark_connect(spark, shop, target):
    remote = f"sc://127.0.0.1:{spark.conf.get('spark.connect.grpc.binding.port')}"
    subprocess.run([sys.executable, "-c", CLIENT, remote, shop.url, target], check=True)
    assert (sizes(target), sizes(f"{target}-copy")) == ([600, 600], [600])


def logged(spark, events):
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    return "".join(path.read_text() for path in events.rglob("events_*"))


def test_no_secret_shows_in_a_plan_or_the_event_log(spark, shop, target, events, capsys):
    secret = "a long enough secret"
    masked = {"mask": {"name": "hash"}, "mask_key": secret}
    lakefeed.spark.load(spark, shop.url, "t", target, **masked)
    change(shop, 1)
    storage = {"aws_secret_access_key": secret}
    prepared = prepare(
        spark, url=shop.url, table="t", target=str(target), storage_options=storage, **masked
    )
    direct = {"url": shop.url, "table": "t", "mask": '{"name": "hash"}', "mask_secret": secret}
    for options in [prepared, direct]:
        frame = read(spark, **options)
        frame.explain("extended")
        frame.explain("formatted")
        appending(frame).save(f"{target}-other")
    with pytest.raises(lakefeed.Error, match="division by zero") as refusal:
        lakefeed.spark.load(spark, shop.url, "t", f"{target}-2", where="1 / (id - 9) > 0", **masked)
    shown = capsys.readouterr().out + logged(spark, events) + str(refusal.value)
    assert "lakefeed public.t: copying" in shown
    assert PASSWORD in shop.url
    assert PASSWORD not in shown
    assert secret not in shown
