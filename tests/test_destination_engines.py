"""What is particular to one database as a destination."""

import signal
import sqlite3
from datetime import datetime
from urllib.parse import unquote, urlsplit

import pytest

from support import feed
from support.destination_fixtures import (
    FIRST,
    SECOND,
    after,
    every_mode,
    marked,
    on,
    refill,
    remake,
)


@on("mysql")
@pytest.mark.parametrize("key", [["id"], ["id", "at"]], ids=len)
def test_a_column_that_follows_updates_keeps_the_sources_time(to, source, key):
    to.db.run("CREATE TABLE t (id int, at datetime ON UPDATE CURRENT_TIMESTAMP, v text)")
    then = datetime(2020, 1, 1)
    for rows in FIRST, SECOND:
        columns = {"id": "integer", "v": "text", "at": "text"}
        remake(source, columns, key, [(*row, str(then)) for row in rows])
        to.sync("soft_delete")
    assert (marked(to), to.pairs("at")) == ([1], [(then,)] * 4)


@on("pg")
def test_unchanged_rows_are_not_rewritten_and_grants_stay(to, source):
    to.sync("append")
    role, _ = to.db.role("SELECT ON t")
    versions = "SELECT id, xmin::text FROM t ORDER BY id"
    before = to.db.rows(versions)
    refill(source, [(1, "ash"), (2, "Elm")])
    to.sync("append")
    assert [a == b for a, b in zip(before, to.db.rows(versions), strict=True)] == [
        True,
        False,
        True,
    ]
    to.sync("full_refresh")
    assert to.db.value(f"SELECT has_table_privilege('{role}', 't', 'SELECT')")


@on("pg")
@every_mode
def test_a_user_who_may_only_write_rows_fills_a_partitioned_table(to, source, mode):
    to.db.run(
        "CREATE TABLE t (id int, v text, _synced_at timestamptz, deleted_at timestamptz) "
        "PARTITION BY RANGE (id)",
        "CREATE TABLE rest PARTITION OF t DEFAULT",
    )
    to.sync(mode)
    refill(source, SECOND)
    to.sync(mode, url=to.db.role("SELECT, INSERT, UPDATE, DELETE ON t")[1])
    assert to.pairs() == after(mode, FIRST, SECOND)


@on("mysql")
def test_a_watermark_is_void_until_its_new_table_is_renamed_into_place(to):
    with to.stalled(to.job("append", incremental_column="id"), "RENAME TABLE") as run:
        run.kill()
    feed.finish(run)
    assert (to.state(), to.pairs("wm_value", table="__syncdb_watermarks")) == (None, [("3",)])
    to.sync("append", incremental_column="id")
    assert (to.pairs(), to.names()) == (FIRST, ["__syncdb_watermarks", "t"])


@on("mysql")
def test_a_kill_after_columns_were_added_leaves_them_empty(to, source):
    to.sync("upsert")
    remake(source, {"id": "integer", "v": "text", "w": "text"}, ["id"], [(1, "fir", "new")])
    assert to.killed(to.job("upsert"), "commit").returncode == -signal.SIGKILL
    assert to.pairs("id", "v", "w") == [(*row, None) for row in FIRST]
    to.sync("upsert")
    assert to.pairs("id", "v", "w")[0] == (1, "fir", "new")


@on("mysql")
def test_a_row_too_large_for_a_packet_is_refused(to, source):
    remake(source, {"c": "blob"})
    source.run(
        f"INSERT INTO s VALUES (zeroblob({to.db.value('SELECT @@max_allowed_packet') // 2}))"
    )
    assert "max_allowed_packet" in to.refusal("append")
    assert to.names() == []


@on("mysql")
def test_an_engine_without_transactions_is_refused(to):
    to.db.run("CREATE TABLE t (id int, v text) ENGINE = MyISAM")
    assert "ENGINE = InnoDB" in to.refusal("append")


@on("sqlite")
def test_sqlite_keeps_two_schemas_from_sharing_a_table(to):
    to.sync("append", destination="a.t")
    assert "SQLite has no schemas" in to.refusal("full_refresh", destination="b.t")
    to.sync("append", destination="a.t")
    assert to.pairs() == FIRST


@on("sqlite")
def test_a_missing_sqlite_file_is_created_but_not_by_a_dry_run(to, tmp_path):
    assert to.sync("append", url="sqlite:///new.db", settings={"dry_run": True})["table_created"]
    assert not (tmp_path / "new.db").exists()
    to.sync("append", url="sqlite:///new.db")
    assert sqlite3.connect(tmp_path / "new.db").execute("SELECT * FROM t").fetchall() == FIRST


@on("sqlite")
def test_odbc_is_no_destination(to):
    done = feed.finish(to.start(to.job("append"), url="odbc://nowhere"))
    assert done.returncode != 0
    assert "odbc://" in done.stdout + done.stderr


@on("sqlite")
@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("sqlite:///new.db?timeout=30", "takes no options"),
        ("sqlite+pysqlcipher://:hunter22@/new.db", "cannot be at this"),
        ("mysql://127.0.0.1:99999/shop", "the target's URL"),
    ],
)
def test_a_malformed_target_is_refused(to, tmp_path, url, words):
    done = feed.finish(to.start(to.job("append"), url=url))
    assert words in done.stdout + done.stderr
    assert "hunter22" not in done.stdout + done.stderr
    assert not list(tmp_path.glob("new.db*"))


@on("sqlite")
@pytest.mark.parametrize("exists", [False, True])
def test_sqlite_keeps_text_in_a_column_of_any_type(to, source, exists):
    create = "CREATE TABLE {} (id INTEGER PRIMARY KEY, v ANY) STRICT"
    source.run("DROP TABLE s", create.format("s"), "INSERT INTO s VALUES (1, '007'), (2, '123')")
    if exists:
        to.db.run(create.format("t"))
    to.sync("append")
    assert to.pairs() == [(1, "007"), (2, "123")]


@on("sqlite")
def test_sqlite_takes_a_bare_word_for_a_default(to):
    to.db.run("CREATE TABLE t (id INTEGER PRIMARY KEY, v text, state text DEFAULT active)")
    for _ in range(2):
        to.sync("append")
    assert to.pairs("id", "state") == [(1, "active"), (2, "active"), (3, "active")]


@on("pg")
def test_syncdbs_switches_for_bulk_writes_are_accepted(to):
    url = urlsplit(to.db.url)
    parts = {"host": url.hostname, "port": url.port, "database": url.path[1:]}
    login = {"user": url.username, "password": unquote(url.password)}
    options = {"use_copy": True, "fast_executemany": True}
    to.sync("append", url={"engine": "postgresql", **parts, **login, "options": options})
    assert to.pairs() == FIRST
