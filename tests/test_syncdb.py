"""Programs written for SyncDB, with only their import changed."""

import io
import json
import sqlite3
from decimal import Decimal

import pytest

import lakefeed
from lakefeed.compat import syncdb
from lakefeed.compat.syncdb import DatabaseConfig, ParallelSyncError, SyncDB, TransferMode
from support import judge
from support.postgres import PASSWORD

COLUMNS = {"id": "int", "mail": "text", "price": "numeric(6,2)"}
ROWS = [(1, "a@x", 1.5), (2, "b@x", 2.5), (3, None, 3.5)]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def make(pg, sqlite):
    """From SQLite to PostgreSQL."""
    for name in ("orders", "items", "tmp_1"):
        sqlite.create(name, COLUMNS, ["id"], ROWS)
    source = DatabaseConfig("sqlite3", database=str(sqlite.path))
    login = {"user": "admin", "password": PASSWORD, "database": pg.name}
    target = DatabaseConfig(engine="PG", host="127.0.0.1", port=pg.server.port, **login)
    return lambda **settings: SyncDB(source=source, target=target, **settings)


def orders(**spec):
    return {"o": {"source": "orders", "destination": "shop.orders"} | spec}


def ids(pg, table="shop.orders"):
    return [row["id"] for row in pg.rows(f"SELECT id FROM {table} ORDER BY id")]


def test_append_is_the_default_and_replaces_by_key(make, pg):
    first, second = (make().sync_tables(orders())[0] for _ in range(2))
    assert (first.mode, first.table_created, second.table_created) == ("append", True, False)
    assert (second.name, second.destination, ids(pg)) == ("o", "shop.orders", [1, 2, 3])


@pytest.mark.parametrize("mode", TransferMode)
def test_each_transfer_mode_is_taken(make, pg, mode):
    assert make().sync_tables(orders(mode=mode))[0].mode == mode
    assert ids(pg) == [1, 2, 3]


def test_the_keys_of_a_table_work_together(make, pg):
    def hide(rows):
        for row in rows:
            row["mail"] = "***"

    # It can be used only on the thread that made it.
    log = sqlite3.connect(":memory:")
    log.execute("CREATE TABLE log (rows)")
    spec = orders(
        primary_key=["id"],
        order_by=["id"],
        batch_size=1,
        filter={"where": "id IN (?, ?)", "params": [1, 3]},
        rename={"mail": "address"},
        type_overrides={"price": "numeric(18,4)"},
        transform=hide,
        on_batch=lambda result: log.execute("INSERT INTO log VALUES (?)", [result.rows_written]),
        expect={"not_null": ["address"], "unique": ["id"], "min_rows": 2},
        use_transaction=True,
        count_source_rows=False,
    )
    make().sync_tables(spec)
    assert [tuple(map(str, row.values())) for row in pg.rows("TABLE shop.orders ORDER BY 1")] == [
        ("1", "***", "1.5000"),
        ("3", "***", "3.5000"),
    ]
    assert log.execute("SELECT * FROM log").fetchall() == [(1,), (2,)]
    log.close()


def test_sync_schema(make, pg):
    options = {"table_prefix": "raw_", "table_suffix": "_1", "order_by": ["id"], "batch_size": 2}
    results = make().sync_schema(None, "shop", ["tmp_*"], "snapshot", **options)
    assert [(r.destination, r.batches) for r in results] == [
        ("shop.raw_items_1", 2),
        ("shop.raw_orders_1", 2),
    ]
    assert pg.value("SELECT count(_synced_at) FROM shop.raw_items_1") == 3


def test_no_tables_give_no_results(make):
    assert make().sync_tables({}) == []


def test_without_a_destination_schema_tables_go_to_the_targets_own(pg, mysql):
    pg.run("CREATE SCHEMA sales", "CREATE TABLE sales.t AS SELECT 1 AS id")
    SyncDB(pg.url, mysql.url).sync_schema("sales", None)
    assert ids(mysql, "t") == [1]


def test_the_nearest_batch_size_wins(make):
    sync = make(batch_size="50%")
    assert sync.sync_tables(orders())[0].batches == 2
    assert sync.sync_tables(orders(), batch_size=1)[0].batches == 3
    assert sync.sync_tables(orders(batch_size=3), batch_size=1)[0].batches == 1


def test_a_dry_run_reports_what_the_real_one_does(make, pg, sqlite):
    assert make(dry_run=True).sync_tables(orders())[0].table_created
    assert pg.value("SELECT to_regnamespace('shop')") is None
    make().sync_tables(orders())
    sqlite.run("ALTER TABLE orders ADD note text", "ALTER TABLE orders DROP mail")
    for dry_run, columns in (True, ["id", "mail", "price"]), (False, ["id", "price", "note"]):
        (result,) = make(dry_run=dry_run, drop_extra_columns=True).sync_tables(orders())
        assert (result.columns_added, result.columns_dropped) == (["note"], ["mail"])
        assert (result.dry_run, list(pg.rows("TABLE shop.orders")[0])) == (dry_run, columns)


def test_verbose_and_progress(make, capsys):
    def shown(**settings):
        make(**settings).sync_tables(orders())
        return capsys.readouterr().out

    assert shown(verbose=None, progress_mode="none") == ""
    assert shown(verbose=None) != ""
    standard = shown(progress_mode=syncdb.ProgressMode.NONE)
    assert "shop.orders" in standard
    stream = io.StringIO()
    assert shown(verbose="detailed", verbose_stream=stream, progress_mode="none") == ""
    assert len(stream.getvalue()) > len(standard)


def test_it_goes_on_from_syncdbs_watermark_file(make, pg, tmp_path):
    store, key = tmp_path / ".syncdb_watermarks.json", "orders->shop.orders:id"
    make().sync_tables(orders(filter="id = 1"))
    store.write_text(json.dumps({key: 2}))
    (result,) = make().sync_tables(orders(incremental_column="id"))
    assert (result.watermark_value, ids(pg), json.loads(store.read_text())) == (3, [1, 3], {key: 3})


def test_failed_expectations_are_in_the_result(make, pg):
    with pytest.warns(lakefeed.ExpectationWarning, match="mail") as caught:
        (result,) = make().sync_tables(orders(expect={"not_null": ["mail"]}))
    assert (len(result.expectations_failed), caught[0].filename) == (1, __file__)
    assert pg.value("SELECT to_regclass('shop.orders')") is None


def test_a_functions_own_exception_comes_through(make, pg):
    tables = orders(transform=lambda rows: 1 / 0) | {"items": {"source": "items"}}
    with pytest.raises(ZeroDivisionError):
        make().sync_tables(tables)
    assert ids(pg, "items") == [1, 2, 3]
    with pytest.raises(ParallelSyncError) as caught:
        make(max_workers=2).sync_tables(tables)
    assert [result.name for result in caught.value.results] == ["items"]
    assert [type(error) for error in caught.value.errors] == [ZeroDivisionError]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda make: make(batch_size=0), "batch_size"),
        (lambda make: make(verbose="loud"), "detailed"),
        (lambda make: make(source_connector=object()), "DatabaseConfig"),
        (lambda make: make().sync_tables(orders(mode="apend")), "append"),
        (lambda make: make().sync_tables(orders(filter="1 = 1; DROP TABLE items")), "semicolon"),
        (lambda make: make().export_query_to_file("SELECT 1", "a.pkl"), "Pickle"),
        (lambda make: make(dry_run=True).import_file_to_table("a.csv", "t"), "dry run"),
        (lambda _: SyncDB().sync_tables(orders()), "needs a source"),
        (lambda _: DatabaseConfig("oracle", "x"), "mssql"),
        (lambda _: DatabaseConfig("sqlite"), "database"),
        (lambda _: DatabaseConfig.from_env("NOT_SET"), "NOT_SET_ENGINE"),
    ],
)
def test_mistakes_are_value_errors(make, mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake(make)


def test_a_config_from_the_environment_shows_no_password(make, pg, monkeypatch):
    monkeypatch.setenv("SYNCDB_ENGINE", "postgres")
    monkeypatch.setenv("SYNCDB_CONNECTION_STRING", pg.url)
    monkeypatch.setenv("SYNCDB_DEFAULT_SCHEMA", "shop")
    sync = SyncDB(make().source, DatabaseConfig.from_env())
    sync.sync_tables(orders(destination="orders"))
    assert ids(pg) == [1, 2, 3]
    assert PASSWORD not in repr([sync, sync.target, make().target, SyncDB(pg.url)])


def test_job_configs_and_files(make, pg, tmp_path):
    ends = {"source": make().source._as_endpoint(), "target": make().target._as_endpoint()}
    job = ends | {"settings": {"dry_run": True, "batch_size": 1}, "tables": orders()}
    assert SyncDB.from_job_config(job).sync_tables(job["tables"])[0].dry_run
    (tmp_path / "job.json").write_text(json.dumps(job))
    assert SyncDB.run_config_file("job.json")[0].dry_run
    assert SyncDB.run_config_file("job.json", dry_run=False)[0].batches == 3
    assert ids(pg) == [1, 2, 3]
    with pytest.raises(FileNotFoundError):
        SyncDB.run_config_file("absent.yaml")


def test_the_target_may_be_delta(make, tmp_path):
    (result,) = SyncDB(make().source, tmp_path / "lake").sync_tables(orders())
    assert (result.mode, len(judge.current(tmp_path / "lake/shop/orders"))) == ("history", 3)


@pytest.mark.parametrize(
    ("name", "file_format"), [("a.csv", None), ("a.parquet", None), ("a.dat", "excel")]
)
def test_files_go_out_and_come_in(make, pg, name, file_format):
    sync, path = make(), f"new/folder/{name}"
    query = "SELECT * FROM orders WHERE price > ?"
    assert sync.export_query_to_file(query, path, [Decimal(2)], file_format) == 2
    for fresh_insert, expected in (False, [2, 3]), (False, [2, 2, 3, 3]), (True, [2, 3]):
        assert sync.import_file_to_table(path, "shop.orders", file_format, fresh_insert) == 2
        assert ids(pg) == expected


def test_what_is_not_carried_over_names_its_replacement():
    with pytest.raises(ImportError, match="type_overrides"):
        from lakefeed.compat.syncdb import SchemaMapper  # noqa: F401
