"""What is particular to odbc://, through the drivers of PostgreSQL and MariaDB."""

import signal
from datetime import date, datetime
from decimal import Decimal

import pytest

from support import judge
from support.feed import Feed, counts, finish, result_of, run
from support.postgres import PASSWORD
from support.servers import free_port, wait_until
from support.story import Story
from support.tables import one_change_of_each_kind, three_rows

# The declared type, a value, and the type and value that are stored.
VALUES = [
    ("boolean", "true", "boolean", True),
    ("smallint", "-32768", "short", -32768),
    ("integer", "2147483647", "integer", 2147483647),
    ("bigint", "-9223372036854775808", "long", -(2**63)),
    ("real", "1.5", "float", 1.5),
    ("float8", "0.30000000000000004", "double", 0.1 + 0.2),
    ("numeric(12,2)", "-0.05", "decimal(12,2)", Decimal("-0.05")),
    ("numeric(38,0)", "9" * 38, "decimal(38,0)", Decimal("9" * 38)),
    ("numeric(50,2)", "1" * 48, "string", "1" * 48 + ".00"),
    ("date", "0001-01-01", "date", date(1, 1, 1)),
    (
        "timestamp",
        "2024-02-29 23:00:00.000001",
        "timestamp_ntz",
        datetime(2024, 2, 29, 23, 0, 0, 1),
    ),
    ("time", "10:00:00.5", "string", "10:00:00.5"),
    ("char(4)", "é😀", "string", "é😀  "),
    ("text", "a\r\nb\nc", "string", "a\r\nb\nc"),
    ("bytea", "\\x00ff", "binary", b"\0\xff"),
    ("int[]", "{1,NULL}", "string", "{1,NULL}"),
    ("jsonb", '{"a": 1}', "string", '{"a": 1}'),
]


@pytest.fixture
def feed(odbc, target):
    return Feed(odbc, target)


def test_every_type_keeps_its_value(feed):
    columns = {"id": "int"} | {f"c{i}": entry[0] for i, entry in enumerate(VALUES)}
    rows = [(1, *(entry[1] for entry in VALUES)), (2, *[None] * len(VALUES))]
    feed.db.create("t", columns, ["id"], rows)
    feed.load()
    types = judge.types(feed.target)
    for i, (declared, _, kind, value) in enumerate(VALUES):
        assert (types[f"c{i}"], feed.column(f"c{i}")) == (kind, [value, None]), declared
    feed.assert_settled()


def test_a_time_with_a_zone_keeps_its_instant(feed):
    feed.db.run(f"ALTER DATABASE {feed.db.name} SET timezone = 'Asia/Kolkata'")
    feed.db.create("t", {"id": "int", "at": "timestamptz"}, ["id"], [(1, "2024-01-01 00:00+02")])
    feed.load()
    (text,) = feed.column("at")
    assert datetime.fromisoformat(text) == datetime.fromisoformat("2024-01-01 00:00+02:00")


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("numeric(8,3)", "NaN"),
        ("numeric", "0.123456789012345678901"),
        ("date", "infinity"),
        ("date", "0044-03-15 BC"),
        ("timestamp", "-infinity"),
        ("timestamp", "12000-01-01 00:00:00"),
    ],
)
def test_a_value_beyond_the_reported_type_is_refused_or_kept_as_text(feed, declared, value):
    feed.db.create("t", {"id": "int", "v": declared}, ["id"], [(7, value)])
    message = feed.refused(1)
    assert "'v'" in message
    assert "id=7" in message
    feed.load("--type", "v=string")
    assert feed.column("v") == [value]


def test_each_form_of_the_source_connects(feed, tmp_path):
    three_rows(feed.db)
    port, name = feed.db.server.port, feed.db.name
    ini, secret = tmp_path / "odbc.ini", tmp_path / "secret"
    ini.write_text(
        f"[shop]\nDriver = PostgreSQL Unicode\nServername = 127.0.0.1\nPort = {port}\n"
        f"Database = {name}\nUsername = admin\n"
    )
    secret.write_text(PASSWORD + "\n")
    text = f"Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={port};Database={name};Uid=admin"
    forms = [
        f"odbc://{text};Pwd={{{PASSWORD}}}",
        f"{text};password_file={secret}",
        f"DSN=shop;password_command=cat {secret}",
        f"odbc://shop?password_file={secret}",
    ]
    kinds = [Feed(feed.db, feed.target, url=form).load(env={"ODBCINI": str(ini)}) for form in forms]
    assert [result["kind"] for result in kinds] == ["full", "none", "none", "none"]


@pytest.mark.parametrize("password", ["a;b}c{d+e%41 é=", '"quoted'])
def test_a_password_with_odd_characters_logs_in(feed, password):
    three_rows(feed.db)
    name, _ = feed.db.role("SELECT ON t", password=password)
    quoted = "{" + password.replace("}", "}}") + "}"
    url = (
        f"Driver=PostgreSQL Unicode;Server=127.0.0.1;Port={feed.db.server.port};"
        f"Database={feed.db.name};Uid={name};Pwd={quoted}"
    )
    assert Feed(feed.db, feed.target, url=url).load()["inserted"] == 3


def test_a_missing_driver_names_those_that_are_installed(target):
    done = run("load", "odbc://Driver={Db9};Pwd=hunter2", "t", target)
    assert done.returncode == 2
    assert "PostgreSQL Unicode" in done.stderr
    assert "hunter2" not in done.stderr


def test_a_name_in_two_schemas_must_be_qualified(feed):
    three_rows(feed.db)
    feed.db.run("CREATE SCHEMA s", "CREATE TABLE s.t (code int PRIMARY KEY)")
    assert "write it with its schema" in feed.refused(2)
    Feed(feed.db, feed.target, "s.t").load()
    assert judge.recorded_key(feed.target) == ["code"]


def test_a_result_that_fails_midway_marks_nothing_as_deleted(feed):
    feed.db.run(
        "CREATE TABLE base AS SELECT id, 1 AS n FROM generate_series(1, 5000) id",
        "CREATE VIEW t AS SELECT id, 1 / (n * 9000 - id)::float8 AS v FROM base",
    )
    feed.load("--key", "id")
    feed.db.run("INSERT INTO base VALUES (9000, 1)")
    assert "division by zero" in feed.refused(1)


def test_a_query_that_writes_leaves_the_source_as_it_was(feed):
    three_rows(feed.db)
    feed.db.run("CREATE FUNCTION purge() RETURNS int AS 'DELETE FROM t; SELECT 1' LANGUAGE sql")
    feed.load("--query", "SELECT purge() AS id", "--key", "id")
    assert feed.db.value("SELECT count(*) FROM t") == 3


def test_a_missing_database_is_bad_usage_and_a_closed_port_is_worth_retrying(feed):
    missing = feed.url.replace(feed.db.name, "nowhere")
    assert "nowhere" in Feed(feed.db, feed.target, url=missing).refused(2)
    closed = feed.url.replace(f":{feed.db.server.port}/", f":{free_port()}/")
    Feed(feed.db, feed.target, url=closed).refused(75)


def test_ctrl_c_stops_a_slow_query(feed):
    process = feed.start("--query", "SELECT 1 AS id FROM pg_sleep(100)", "--key", "id")
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    wait_until(lambda: feed.db.value(f"{waiting} AND datname = '{feed.db.name}'"))
    process.send_signal(signal.SIGINT)
    assert finish(process).returncode == 130


def test_doctor_names_the_server_and_the_driver(odbc):
    facts = result_of(run("doctor", odbc.url, "--json"))
    assert "PostgreSQL" in facts["server"]
    assert "psqlodbc" in facts["driver"]


def test_sqlites_driver_is_refused(sqlite, target):
    url = f"odbc://Driver=SQLite3;Database={sqlite.path}"
    assert "sqlite:///" in Feed(sqlite, target, url=url).refused(2)


def test_another_driver_keeps_values_and_follows_changes(odbc_mariadb, target):
    feed = Feed(odbc_mariadb, target)
    three_rows(odbc_mariadb)
    odbc_mariadb.run(
        "ALTER TABLE t ADD f double, ADD u bigint unsigned, ADD ts datetime(6), ADD b blob",
        "UPDATE t SET f = 0.1e0 + 0.2e0, u = 18446744073709551615, v = 'é😀', b = x'00ff', "
        "ts = '2024-01-01 00:00:00.000001' WHERE id = 3",
    )
    feed.load()
    one_change_of_each_kind(odbc_mariadb)
    assert counts(feed.load()) == (1, 1, 1)
    feed.assert_exact()


def test_another_driver_tells_a_random_history(odbc_mariadb, mysql, target):
    three_rows(mysql)  # The driver lists this database's table too.
    Story(odbc_mariadb, target, 1003).tell(steps=8)
