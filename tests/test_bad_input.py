"""Each mistake gets a clear error and the right exit status, and changes nothing."""

import resource
from urllib.parse import quote

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from support.feed import Feed, finish, run
from support.servers import free_port
from support.tables import many_rows, three_rows

SECRET = "p@ss;word/1?#"


def assert_hidden(text):
    for form in [SECRET, quote(SECRET, safe=""), "ss;word", "ss%3Bword"]:
        assert form not in text


def test_a_missing_database(pg, target):
    assert '"nope" does not exist' in Feed(pg, target, url=pg.server.url("nope")).refused(2)


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("postgresql://me:{secret}@127.0.0.1:{port}/db", 75),
        ("postgres://me:{encoded}@127.0.0.1:{port}/db?application_name=a@b", 75),
        ("postgresql://127.0.0.1:{port}/db?password={encoded}", 75),
        ("host=127.0.0.1 port={port} password='{secret}'", 75),
        ("host=127.0.0.1 port={port} password=two {secret}", 2),
        ("postgresql://me:{secret}@127.0.0.1:{port}/db?no_such_option=1", 2),
        ("postgresql://me:{secret}@127.0.0.1:{port}/db?sslmode=maybe", 2),
        ("oracle://me:{secret}@127.0.0.1:{port}/db", 2),
        ("me:{secret}@127.0.0.1", 2),
    ],
)
def test_no_secret_reaches_an_error(target, source, status):
    source = source.format(secret=SECRET, encoded=quote(SECRET, safe=""), port=free_port())
    for command in [("load", source, "t", target, "--json"), ("doctor", source)]:
        done = run(*command)
        assert done.returncode == status, done.stderr
        assert_hidden(done.stdout + done.stderr)


def test_no_secret_is_echoed_from_a_misplaced_argument(sqlite, target):
    url = f"postgresql://me:{SECRET}@127.0.0.1/db"
    for arguments in [(sqlite.url, url, target), ("t", target, url), ("a", "b", "c", url)]:
        done = run("load", *arguments)
        assert done.returncode == 2
        assert_hidden(done.stderr)


def test_an_unescaped_password_works_and_reaches_no_file(pg, target):
    three_rows(pg)
    role, _ = pg.role("SELECT ON t", password=SECRET)
    url = f"postgresql://{role}:{SECRET}@127.0.0.1:{pg.server.port}/{pg.name}"
    Feed(pg, target, url="SHOP_URL").load(env={"SHOP_URL": url})
    for path in target.rglob("*"):
        text = path.read_text("latin-1") if path.is_file() else ""
        assert_hidden(text)
        assert "127.0.0.1" not in text
        assert role not in text


def test_a_missing_table_suggests_the_likely_one(pg, target):
    pg.run("CREATE SCHEMA sales", 'CREATE TABLE sales."Order Items" (id int)')
    assert 'did you mean sales."Order Items"?' in Feed(pg, target, "order items").refused(2)
    assert "no table or view 'a.b.c.d; --'" in Feed(pg, target, "a.b.c.d; --").refused(2)
    for spelling in ["sales.Order Items", 'SALES."Order Items"']:
        assert Feed(pg, target, spelling).load()["source"] == 'sales."Order Items"'


def test_a_missing_sqlite_table_lists_the_others(sqlite, target):
    three_rows(sqlite)
    assert Feed(sqlite, target, "u").refused(2) == "the database has no table or view 'u'; it has t"


@pytest.mark.parametrize("flags", [(), ("--detect", "compare"), ("--mode", "force_full")])
@pytest.mark.parametrize(
    ("value", "words"),
    [("1", "more than one row has the key n=1"), ("NULL", "key column 'n' is NULL")],
)
def test_duplicate_and_null_keys(feed, value, words, flags):
    three_rows(feed.db)
    feed.load("--key", "n")
    feed.db.run(f"INSERT INTO t VALUES (4, 'd', {value})")
    assert words in feed.refused(1, *flags)
    fresh = Feed(feed.db, feed.target.with_name("fresh"))
    assert words in fresh.refused(1, "--key", "n")
    assert not fresh.target.exists()


@pytest.mark.parametrize("mode", ["history", "overwrite"])
def test_a_target_that_is_another_sources_table(feed, mode):
    three_rows(feed.db)
    feed.load()
    feed.db.run("CREATE TABLE u AS SELECT * FROM t")
    other = Feed(feed.db, feed.target, "u")
    assert "holds the history of" in other.refused(2, "--mode", mode)
    assert other.load("--accept-changes")["inserted"] == 0
    other.assert_exact()


def test_a_target_that_is_something_else(sqlite, tmp_path):
    three_rows(sqlite)
    write_deltalake(tmp_path / "plain", pa.table({"id": [1]}))
    assert "did not load" in Feed(sqlite, tmp_path / "plain").refused(2, "--mode", "overwrite")
    assert "folder of its own" in Feed(sqlite, tmp_path).refused(2)
    assert "is a file" in Feed(sqlite, sqlite.path).refused(2)
    assert "give a folder, or an s3://" in Feed(sqlite, "ftp://127.0.0.1/t").refused(2)


def test_a_file_that_cannot_grow(feed):
    many_rows(feed.db, 50_000)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    assert "File too large" in feed.refused(1, preexec_fn=limit_file_size)
    assert not feed.target.exists()


def test_no_room_for_temporary_files(sqlite_feed, tmp_path):
    many_rows(sqlite_feed.db, 200_000)
    env = {"TMPDIR": str(tmp_path / "missing")}
    assert "TMPDIR" in sqlite_feed.refused(1, "--memory", "16MB", env=env)


@pytest.mark.parametrize("victim", ["_delta_log/*0.json", "*.parquet"])
def test_a_damaged_table_names_the_file(sqlite_feed, victim):
    three_rows(sqlite_feed.db)
    sqlite_feed.load()
    [path] = sqlite_feed.target.glob(victim)
    path.write_bytes(path.read_bytes()[:-20])
    for done in [run("read", sqlite_feed.target), finish(sqlite_feed.start(command="verify"))]:
        assert done.returncode == 1
        assert f"{path.name} is damaged" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Usage"),
        (["lode"], "lode"),
        (["load", "a", "b"], "TARGET is missing"),
        (["load", "a", "b", "c", "--query", "SELECT 1"], "either a table or a query"),
        (["load", "a", "b", "c", "--memory", "lots"], "512MB"),
        (["load", "a", "b", "c", "--memory", "1MB"], "at least 16MB"),
        (["load", "a", "b", "c", "--workers", "0"], "--workers"),
        (["load", "a", "b", "c", "--max-deletes", "150%"], "a share such as 5%"),
        (["load", "UNSET_VARIABLE", "b", "c"], "environment variable"),
        (["read", "nowhere"], "no Delta table at nowhere"),
        (["read", "nowhere", "-o", "rows.xyz"], "--format"),
    ],
)
def test_bad_usage(tmp_path, arguments, words):
    done = run(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert list(tmp_path.iterdir()) == []
