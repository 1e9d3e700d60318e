"""`catalog` for DuckDB. Spark and dbt run what it prints for them in their own tests."""

import re

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

import lakefeed
from support import judge, odd_lake
from support.feed import run


def connect_to(script):
    """DuckDB's delta extension is a download, so `deltalake` reads the tables for a macro."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("CREATE MACRO delta_scan(path) AS TABLE FROM query_table('t' || md5(path))")
    for literal in set(re.findall(r"delta_scan\(('(?:[^']|'')*')\)", script)):
        [(path, name)] = connection.sql(f"SELECT {literal}, 't' || md5({literal})").fetchall()
        rows = QueryBuilder().register("t", DeltaTable(path)).execute("SELECT * FROM t").read_all()
        connection.register(name, pa.table(rows))
    connection.execute(script)
    return connection


def test_the_views_give_the_current_rows(sqlite, tmp_path):
    root = tmp_path / "lake"
    odd_lake.fill(sqlite, root)
    script = run("catalog", root, "--format", "duckdb").stdout
    with connect_to(script) as connection:
        connection.execute(script)

        def rows(view):
            return judge.bag(pa.table(connection.sql(f"FROM {view}")).to_pylist())

        for name in ["t", "It's here", "it_s_here"]:
            assert rows(f'shop."{name}_current"') == odd_lake.current(root / "shop" / name)
        assert rows("kept_current") == rows("shop.mirror") == odd_lake.current(root / "kept")
        assert rows("plain") == judge.bag([{"x": 1}])
        assert len(connection.sql("FROM kept").fetchall()) == 6
    assert "kept_current_2" not in script


def test_names_and_choices(sqlite, tmp_path):
    root = tmp_path / "lake"
    odd_lake.fill(sqlite, root)
    schema, table, view = lakefeed.catalog(root / "shop" / "t", catalog="main", schema="Raw Data")
    assert schema == "CREATE SCHEMA IF NOT EXISTS `main`.`raw_data`"
    assert table.endswith(f"`main`.`raw_data`.`t` USING DELTA LOCATION '{root}/shop/t'")
    assert view.startswith("CREATE OR REPLACE VIEW `main`.`raw_data`.`t_current`")
    assert len(lakefeed.catalog(root, select=["shop.m*"])) == 2
    for mistake in [[root, "--format", "hive"], [root, "--select", "nope"], [tmp_path / "none"]]:
        assert run("catalog", *mistake).returncode == 2
