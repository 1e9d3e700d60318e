"""What a project stores, what later runs find, and SQL that reaches tables by itself."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lakefeed
from support import feed, judge
from support.dbt_project import values
from support.store_fixtures import on

ROWS = [(1, "a", 10), (2, "b", 20)]


def test_views_locations_and_catalogs_are_found_again(dbt, tmp_path):
    dbt.profile["catalogs"] = {"gold": {"root_path": str(tmp_path / "gold")}}
    lakefeed.write(tmp_path / "outside", pa.table({"id": [1]}))
    table = {"name": "t", "meta": {"plugin": "duckrun", "delta_table_path": "outside"}}
    dbt.write("models/sources.yml", {"sources": [{"name": "s", "tables": [table]}]})
    dbt.model("placed", values(*ROWS), "table", location=str(tmp_path / "else where"))
    dbt.model("golden", values(*ROWS), "table", database="gold", schema="x")
    joined = "from {{ ref('placed') }} join {{ source('s', 't') }} using (id)"
    joined += " semi join {{ ref('golden') }} using (id)"
    dbt.model("z_inner", joined, "view", schema="staging")
    dbt.model("a_outer", "from {{ ref('z_inner') }}", "view", schema="staging")
    assert dbt.run() == {}
    assert (
        len(judge.query(tmp_path / "else where"))
        == len(judge.query(tmp_path / "gold/main_x/golden"))
        == 2
    )

    lakefeed.write(tmp_path / "outside", pa.table({"id": [2]}))
    dbt.model("later", "from {{ ref('a_outer') }}", "table")
    dbt.model(
        "scanned",
        "from delta_scan('outside', version = 0) union all from delta_scan('outside')",
        "table",
    )
    assert dbt.run("-s", "later", "scanned", "--no-populate-cache") == {}
    assert dbt.rows("later") == ROWS
    assert dbt.rows("scanned") == [(1,), (1,), (2,)]


def test_a_model_changes_its_materialization_and_a_failure_changes_nothing(dbt):
    dbt.model("m", values(*ROWS), "table")
    dbt.run()
    dbt.model("m", "select error('no') as id", "table")
    assert "no" in dbt.run()["m"]
    dbt.model("m", "from nowhere", "view")
    assert "nowhere" in dbt.run()["m"]
    assert (dbt.rows("m"), dbt.commits("m")) == (ROWS, 1)
    dbt.model("m", values(ROWS[0]), "view")
    assert dbt.run() == {}
    assert not dbt.path("m").exists()
    dbt.model("m", values(ROWS[1]))
    assert dbt.run() == {}
    assert dbt.rows("m") == [ROWS[1]]
    assert not list(dbt.root.rglob("m.json"))


def test_a_damaged_table_is_not_taken_for_a_missing_one(dbt):
    dbt.model("m", values(*ROWS))
    dbt.model("reader", "from {{ ref('m') }}", "table")
    dbt.model("other", values(*ROWS))
    dbt.run()
    (dbt.path("m") / "_delta_log" / f"{0:020}.json").write_text("{")
    assert list(dbt.run()) == ["m"]
    assert "cannot be read" in dbt.run("-s", "reader")["reader"]
    assert dbt.commits("other") == 2


def test_docs_land_in_the_tables_commit_and_in_the_catalog(dbt):
    def describe(text):
        columns = [{"name": "ID", "description": f"it's {text}"}]
        models = [{"name": name, "description": text, "columns": columns} for name in "tiv"]
        dbt.write("models/schema.yml", {"models": models})
        assert dbt.run() == {}

    docs = {"persist_docs": {"relation": True, "columns": True}}
    for name, kind in {"t": "table", "i": "incremental", "v": "view"}.items():
        dbt.model(name, values(*ROWS), kind, **docs)
    describe("old")
    assert dbt.commits("t") == dbt.commits("i") == 1
    describe("new")
    for name in "ti":
        table = DeltaTable(dbt.path(name))
        assert table.metadata().description == "new"
        assert table.schema().fields[0].metadata["comment"] == "it's new"
    dbt.invoke("docs", "generate")
    nodes = json.loads((dbt.folder / "target/catalog.json").read_text())["nodes"].values()
    found = {
        (n["metadata"]["type"], n["metadata"]["comment"], n["columns"]["id"]["comment"])
        for n in nodes
    }
    assert found == {("BASE TABLE", "new", "it's new"), ("VIEW", "new", "it's new")}


def test_hooks_change_tables_with_plain_sql(dbt):
    start = "create table if not exists main.audit (model text not null, n int)"
    note = "insert into audit select '{{ this.name }}', count(*) from {{ this }}"
    dbt.write("dbt_project.yml", {"name": "p", "profile": "p", "on-run-start": [start]})
    for number in range(4):
        dbt.model(f"m{number}", values(*ROWS), "table", post_hook=note)
    hooks = [
        "with one as (select 1 as id) update {{ this }} "
        "set v = 'x;' from one where one.id = edited.id",
        "delete from {{ this }} as e where e.n > (select min(n) from {{ this }}); -- Done.",
        "alter table {{ this }} rename column n to amount",
        "create temp table audit (a int); insert into audit values (1); drop table audit",
    ]
    dbt.model("edited", values(*ROWS), "table", post_hook=hooks)
    dbt.model("refused", values(*ROWS), "table", post_hook="insert into audit values (null, 1)")
    assert list(dbt.run()) == ["refused"]
    assert dbt.rows("audit") == [(f"m{number}", 2) for number in range(4)]
    assert judge.query(dbt.path("edited")) == [{"id": 1, "v": "x;", "amount": 10}]


def test_seeds_and_snapshots_make_one_commit_or_none(dbt):
    config = "{{ config(unique_key='id', strategy='check', check_cols='all', "
    config += "hard_deletes='invalidate') }}"
    dbt.write(
        "snapshots/s.sql",
        f"{{% snapshot s %}} {config} from {{{{ ref('people') }}}} {{% endsnapshot %}}",
    )
    dbt.write("seeds/people.csv", "id,v\n1,a\n2,b\n")
    assert dbt.run() == dbt.run() == {}
    assert (dbt.commits("people"), dbt.commits("s")) == (2, 1)
    dbt.write("seeds/people.csv", "id,v,extra\n1,A,7\n")
    assert dbt.run() == {}
    assert dbt.rows("s", "id, v, extra, dbt_valid_to IS NULL") == [
        (1, "A", 7, True),
        (1, "a", None, False),
        (2, "b", None, False),
    ]
    assert dbt.commits("s") == 2
    dbt.write(
        "seeds/types.yml", {"seeds": [{"name": "people", "config": {"column_types": {"v": "int"}}}]}
    )
    assert list(dbt.run()) == ["people"]
    assert dbt.rows("people") == [(1, "A", 7)]


def test_a_history_table_is_read_in_three_ways_and_never_replaced(dbt, sqlite):
    sqlite.create("t", {"id": "int", "v": "text"}, ["id"], [(1, "a"), (2, "b")])
    lakefeed.load(sqlite.url, "t", dbt.path("loaded"))
    sqlite.run("DELETE FROM t WHERE id = 2")
    lakefeed.load(sqlite.url, "t", dbt.path("loaded"))
    meta = {"delta_table_path": str(dbt.root / "main/{identifier}"), "rows": "current"}
    dbt.write(
        "models/sources.yml",
        {"sources": [{"name": "s", "tables": [{"name": "loaded", "meta": meta}]}]},
    )
    dbt.model("now", "from {{ source('s', 'loaded') }}", "table")
    dbt.model("ranges", "from {{ validity_ranges(source('s', 'loaded')) }}", "table")
    dbt.model("as_table", "select 1 as id", "table", alias="loaded")
    assert "dbt may only read it" in dbt.run()["as_table"]
    dbt.model("as_table", "select 1 as id", "view", alias="loaded")
    assert "dbt may only read it" in dbt.run("-s", "as_table")["as_table"]
    assert dbt.rows("now") == [(1, "a")]
    assert dbt.rows("ranges", "id, __valid_to IS NULL") == [(1, True), (2, False)]
    assert dbt.commits("loaded") == 2


def test_dbt_duckdbs_plugins_files_and_databases_keep_working(dbt, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pyarrow as pa\nfrom dbt.adapters.duckdb.plugins import BasePlugin\n"
        "class Plugin(BasePlugin):\n"
        "    def load(self, source):\n        return pa.table({'id': [1]})\n"
    )
    (tmp_path / "in.csv").write_text("id\n2\n")
    dbt.profile |= {"module_paths": [str(tmp_path)], "plugins": [{"module": "mine"}]}
    dbt.profile["attach"] = [{"path": "side.duckdb"}]
    tables = [
        {"name": "plugged", "meta": {"plugin": "mine"}},
        {"name": "filed", "meta": {"plugin": "duckrun", "location": "in.csv"}},
    ]
    dbt.write("models/sources.yml", {"sources": [{"name": "s", "tables": tables}]})
    dbt.model(
        "both_",
        "from {{ source('s', 'plugged') }} union all from {{ source('s', 'filed') }}",
        "view",
    )
    dbt.model("out", "from {{ ref('both_') }}", "external", location="out.parquet")
    dbt.model("beside", "from {{ ref('out') }}", "table", database="side")
    assert dbt.run() == {}
    assert [path.name for path in dbt.root.glob("*/*")] == ["_lakefeed_views"]
    sql = (
        "from {{ ref('both_') }} union all from {{ ref('out') }} union all from {{ ref('beside') }}"
    )
    dbt.model("later", sql, "table")
    assert dbt.run("-s", "later") == {}
    assert dbt.rows("later") == [(1,)] * 3 + [(2,)] * 3


@pytest.mark.parametrize("name", ["bearer_token", "token", "access_token"])
@on("azure")
def test_a_token_reaches_the_store_under_each_of_its_names(dbt, place, gateway, name, capsys):
    token = gateway.issue()["access_token"]
    dbt.profile |= {"root_path": place.url, "storage_options": gateway.address | {name: token}}
    dbt.model("m", values(*ROWS))
    assert dbt.run("--debug") == {}
    assert len(judge.query(place.download() / "main/m")) == 2
    assert token not in capsys.readouterr().out
    files = [path for path in (dbt.folder / "target").rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files if token.encode() in path.read_bytes()]


@pytest.mark.parametrize("remote", [False, True])
@on("s3")
def test_the_shop_goes_from_a_database_through_two_builds(pg, place, tmp_path, remote):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples/dbt_shop", tmp_path / "shop")
    env = os.environ | {"SHOP_URL": pg.url}
    if remote:
        env |= {"LAKE": place.url} | {k.upper(): v for k, v in place.store.options.items()}

    def build():
        for command in [
            [feed.COMMAND, "sync", "job.yaml"],
            [feed.COMMAND.with_name("dbt"), "build"],
        ]:
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
        marts = (place.download() if remote else folder / "lake") / "marts"
        orders = "SELECT id, customer_id, day, amount FROM {} ORDER BY id"
        assert judge.query(marts / "orders", orders.format("t")) == pg.rows(orders.format("orders"))
        rows = judge.query(marts / "revenue", "SELECT * FROM t ORDER BY country, day")
        return [(row["country"], row["day"].day, row["revenue"]) for row in rows]

    pg.run(
        "CREATE TABLE customers (id int PRIMARY KEY, name text, country_code text)",
        "CREATE TABLE orders (id int PRIMARY KEY, customer_id int, day date, amount numeric(9,2))",
        "INSERT INTO customers VALUES (1, 'a', 'NL'), (2, 'b', 'NO')",
        "INSERT INTO orders VALUES (1, 1, '2025-01-01', 10), (2, 2, '2025-01-02', 20)",
        "INSERT INTO orders VALUES (3, 2, '2025-01-02', 5)",
    )
    assert build() == [("Netherlands", 1, 10), ("Norway", 2, 25)]
    pg.run(
        "UPDATE orders SET amount = 12 WHERE id = 1",
        "DELETE FROM orders WHERE id = 3",
        "INSERT INTO orders VALUES (4, 2, '2025-01-01', 7)",
    )
    assert build() == [("Netherlands", 1, 12), ("Norway", 1, 7), ("Norway", 2, 20)]
