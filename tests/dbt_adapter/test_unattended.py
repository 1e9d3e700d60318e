"""What could cost rows, or fail only now and then, in a project that nobody watches."""

import duckdb
import pyarrow as pa

import lakefeed
from lakefeed.dbt.warehouse import Root
from lakefeed.sql.binding import Version
from support import judge
from support.dbt_project import twice, values

ROWS = [(1, "a", 10), (2, "b", 20)]
AGAIN = ["--vars", "again: true"]


def declare(dbt, schema, **paths):
    tables = [{"name": name, "meta": {"delta_table_path": str(paths[name])}} for name in paths]
    dbt.write("models/sources.yml", {"sources": [{"name": schema, "tables": tables}]})


def test_a_model_with_the_name_of_a_source_loses_no_rows(dbt, tmp_path):
    lakefeed.write(tmp_path / "raw", pa.table({"id": [1]}))
    declare(dbt, "main", clash=tmp_path / "raw", own=dbt.path("own"))
    dbt.model("clash", "select 2 as id", "table")
    dbt.model("own", twice(values(ROWS[0]), values(ROWS[1])))
    first, second = dbt.run(), dbt.run(*AGAIN)
    assert lakefeed.Table(tmp_path / "raw").version == 0
    assert dbt.rows("own") == ROWS
    assert list(first) == list(second) == ["clash"]
    assert "is also a source" in first["clash"]


def test_sql_that_duckdb_would_refuse_drops_and_replaces_nothing(dbt):
    hooks = {
        "as_view": "drop view if exists {{ this }}",
        "two": "drop table {{ this }}, other",
        "schema_": "drop schema main cascade",
    }
    for name, hook in hooks.items():
        dbt.model(name, values(*ROWS), "table", post_hook=hook)
    assert sorted(dbt.run()) == sorted(hooks)
    assert [dbt.rows(name) for name in hooks] == [ROWS] * len(hooks)


def test_hooks_are_understood_however_they_are_written(dbt):
    hooks = {
        "qualified": "delete from {{ this }} where {{ this }}.id = 2",
        "correlated": "delete from {{ this }} where exists "
        "(from (select 2 as id) o where o.id = main.correlated.id)",
        "commented": '/* é; */ DELETE -- ;\n FROM /* x */ Main."COMMENTED" -- y\n WHERE id = 2',
        "absent": "alter table if exists nothing rename to other; delete from absent where id = 2",
    }
    for name, hook in hooks.items():
        dbt.model(name, values(*ROWS), "table", post_hook=hook)
    assert dbt.run() == {}
    assert [dbt.rows(name) for name in hooks] == [ROWS[:1]] * len(hooks)


def test_each_statement_of_a_strategy_runs_once(dbt):
    lakefeed.write(dbt.path("m"), pa.table({"n": [8]}))
    lakefeed.write(dbt.path("other"), pa.table({"n": [1]}))
    dbt.write(
        "macros/halved.sql",
        """{% macro get_incremental_halved_sql(given) %}
        update {{ given.target_relation }} set n = n // 2;
        insert into {{ given.target_relation }} from main.other
        {% endmacro %}""",
    )
    dbt.model("m", "select 0 as n", incremental_strategy="halved")
    assert dbt.run() == {}
    assert dbt.rows("m") == [(1,), (4,)]


def test_threads_that_need_a_source_at_once_all_find_it(dbt, tmp_path):
    lakefeed.write(tmp_path / "raw", pa.table({"id": [1]}))
    declare(dbt, "s", **{f"raw{number}": tmp_path / "raw" for number in range(60)})
    for number in range(4):
        dbt.model(f"m{number}", f"from {{{{ source('s', 'raw{number}') }}}}", "table")
    assert dbt.run() == {}


def test_a_view_comes_back_once_what_it_needs_is_there(dbt):
    start = "create macro doubled(x) as 2 * x"
    dbt.write("dbt_project.yml", {"name": "p", "profile": "p", "on-run-start": [start]})
    dbt.model("t", twice("select 1 as n", "select 2 as n, 'x' as more"), "table")
    dbt.model("inner_", "select doubled(n) as d, * from {{ ref('t') }}", "view")
    dbt.model("outer_", "from {{ ref('inner_') }}", "view")
    dbt.model("reader", "from {{ ref('outer_') }}", "table")
    assert dbt.run() == {}
    assert dbt.run("-s", "t", "reader", *AGAIN) == {}
    assert dbt.rows("reader") == [(4, 2, "x")]


def test_a_database_file_keeps_no_old_paths_and_its_own_tables(dbt, tmp_path):
    dbt.profile["path"] = str(tmp_path / "state.duckdb")
    with duckdb.connect(dbt.profile["path"]) as file:
        for name in ["grown", "moved", "rebuilt", "sown"]:
            file.execute(f"create table {name} as select 0 as id")
    dbt.model("grown", "select 2 as id")
    move = "create or replace table moved as from moved"
    dbt.model("moved", "select 2 as id", unique_key="id", pre_hook=move)
    dbt.model("rebuilt", "select 2 as id", "table")
    dbt.write("seeds/sown.csv", "id\n2\n")
    dbt.model("m", "from {{ source('s', 't') }}")
    for number in (1, 2):
        lakefeed.write(tmp_path / f"raw{number}", pa.table({"id": [number]}))
        declare(dbt, "s", t=tmp_path / f"raw{number}")
        failures = dbt.run()
    assert dbt.rows("m") == [(1,), (2,)]
    assert dbt.rows("rebuilt") == dbt.rows("sown") == [(2,)]
    assert dbt.rows("moved") == [(0,), (2,)]
    assert not dbt.path("grown").exists()
    assert list(failures) == ["grown"]
    assert "DuckDB's own" in failures["grown"]


def test_a_first_build_that_fails_late_leaves_nothing_in_the_way(dbt):
    late = "select if(range < 2900000, range, error('late')) as id from range(3000000)"
    dbt.model("m", twice(late, "select 1::bigint as id"), target_file_size_mb=1)
    assert "late" in dbt.run()["m"]
    assert dbt.run(*AGAIN) == {}
    assert "late" in dbt.run()["m"]
    assert (dbt.rows("m"), dbt.commits("m")) == ([(1,)], 1)


def test_snapshots_take_their_options_and_round_nothing(dbt):
    odd = "'00000000-0000-0000-0000-000000000001'::uuid as u, {'a': [1]} as s, 'nan'::double as f"
    old, new = (f"select *, {odd} from ({values(*rows)})" for rows in (ROWS, [(1, "A", 10)]))
    cases = {
        "recorded": ("hard_deletes='new_record'", new),
        "dated": ("dbt_valid_to_current=\"timestamp '9999-12-31'\", timestamp_ntz=false", new),
        "renamed": ("snapshot_meta_column_names={'dbt_scd_id': 'sid'}", new),
        "indexed": ("indexes=[{'columns': ['id']}]", new),
        "rounded": ("", new.replace("10", "10.5")),
    }
    for name, (options, sql) in cases.items():
        config = f"config(unique_key=['id'], strategy='check', check_cols='all', {options})"
        body = f"{{{{ {config} }}}} {twice(old, sql)}"
        dbt.write(f"snapshots/{name}.sql", f"{{% snapshot {name} %}} {body} {{% endsnapshot %}}")
    assert dbt.run() == {}
    failures = dbt.run(*AGAIN)
    assert list(failures) == ["rounded"]
    assert "10.5 does not fit" in failures["rounded"]
    is_open = "v, coalesce(date_part('year', dbt_valid_to) = 9999, true)"
    assert dbt.rows("recorded", is_open) == [("A", True), ("a", False), ("b", False), ("b", True)]
    for name in ["dated", "renamed"]:
        assert dbt.rows(name, is_open) == [("A", True), ("a", False), ("b", True)]


def test_empty_and_full_refresh(dbt):
    dbt.model("t", twice(values(ROWS[0]), values(ROWS[1])), "table")
    dbt.model("kept", "from {{ ref('t') }}", full_refresh=False)
    dbt.model("current_", "from {{ current_rows(ref('t')) }} as c", "table")
    dbt.write(
        "models/snake.py",
        "def model(dbt, session):\n    dbt.config(materialized='incremental', unique_key='id')\n"
        "    session.sql('create table if not exists notes (n int); insert into notes select 1')\n"
        "    return dbt.ref('t').filter('id > 0')\n",
    )
    assert dbt.run() == dbt.run("--full-refresh", *AGAIN) == {}
    assert (dbt.rows("kept"), dbt.rows("snake")) == (ROWS, ROWS[1:])
    assert dbt.rows("notes") == [(1,), (1,)]
    assert dbt.run("--empty", "-s", "kept", "current_") == {}
    assert (dbt.rows("kept"), dbt.rows("current_")) == (ROWS, [])


def test_a_model_finds_and_drops_only_its_own_table(dbt, tmp_path):
    lakefeed.write(dbt.path("moved"), pa.table({"id": [0]}))
    lakefeed.write(dbt.path("owner"), pa.table({"id": [0]}))
    (dbt.path("killed") / "_delta_log").mkdir(parents=True)
    dbt.model("killed", "select 1 as id")
    dbt.model("moved", "select 1 as id", location=str(tmp_path / "new"))
    dbt.model("owner", "select 1 as id")
    dbt.model("copied", "select 1 as id", "view", location=str(dbt.path("owner")))
    failures = dbt.run()
    assert list(failures) == ["copied"]
    assert "main.owner has the same location" in failures["copied"]
    assert (dbt.rows("killed"), dbt.rows("moved")) == ([(1,)], [(0,)])
    assert dbt.rows("owner") == [(0,), (1,)]
    assert judge.query(tmp_path / "new") == [{"id": 1}]


def test_a_first_build_does_not_replace_a_table_that_came_meanwhile(dbt):
    dbt.write(
        "models/m.py",
        "import lakefeed, pyarrow as pa\n"
        "def model(dbt, session):\n    dbt.config(materialized='incremental')\n"
        f"    lakefeed.write({str(dbt.path('m'))!r}, pa.table({{'id': [7]}}))\n"
        "    return pa.table({'id': [1]})\n",
    )
    assert "another writer changed" in dbt.run()["m"]
    assert dbt.rows("m") == [(7,)]


def test_an_outage_after_the_commit_does_not_fail_the_model(dbt, monkeypatch):
    outages = [lakefeed.RetryableError("no reply")]

    def version(table):
        if table.version == 1 and outages:
            raise outages.pop()
        return Version(table)

    monkeypatch.setattr("lakefeed.dbt.session.Version", version)
    lakefeed.write(dbt.path("m"), pa.table({"id": [0]}))
    dbt.model("m", "select 1 as id")
    dbt.model("reader", "from {{ ref('m') }}", "table")
    assert dbt.run() == {}
    assert not outages
    assert dbt.rows("reader") == [(0,), (1,)]


def test_the_history_macros_keep_to_a_sources_version(dbt, tmp_path):
    for number in (1, 2):
        lakefeed.write(tmp_path / "raw", pa.table({"id": [number]}))
    table = {"name": "t", "meta": {"delta_table_path": "raw", "as_of_version": 0}}
    dbt.write("models/sources.yml", {"sources": [{"name": "s", "tables": [table]}]})
    dbt.model("m", "from {{ current_rows(source('s', 't')) }}", "table")
    assert dbt.run() == {}
    assert dbt.rows("m") == [(1,)]


def test_a_roots_credentials_stay_in_its_cloud():
    shared = {"google_service_account": "key.json", "proxy_url": "p", "read_timeout": "1s"}
    options = shared | {"bearer_token": "t", "ENDPOINT": "e"}
    assert Root("az://lake", options).options_for("gs://raw/t") == shared
    assert Root("az://lake", options).options_for("abfss://raw@a/t") == options
    assert Root("lake", options).options_for("gs://raw/t") == options
