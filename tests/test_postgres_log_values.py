"""Values under `--detect log`: those that the log leaves out, and those that it prints."""

import signal
from pathlib import Path

import pytest

from support import judge
from support.databases import Postgres
from support.feed import counts, finish, result_of, wait_until_stopped
from support.log_feed import DELETED, LogFeed, large_text

A, B, C = (large_text(seed, 100_000) for seed in range(3))


def named(versions):
    names = {A: "A", B: "B", C: "C"}
    return [[tuple(names.get(value, value) for value in row) for row in rows] for rows in versions]


@pytest.fixture
def feed(log_feed):
    log_feed.db.run(
        "CREATE TABLE t(id int PRIMARY KEY, n int, big text)",
        f"INSERT INTO t VALUES (1, 0, '{A}'), (2, 0, '{B}')",
    )
    return log_feed


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_an_unchanged_large_value_is_that_of_the_version_before(feed, identity):
    feed.db.run(f"ALTER TABLE t REPLICA IDENTITY {identity}")
    feed.load()
    feed.db.run(
        "UPDATE t SET n = 1 WHERE id = 1",
        f"UPDATE t SET big = '{C}' WHERE id = 1",
        "UPDATE t SET n = 2 WHERE id = 1",
        f"INSERT INTO t VALUES (3, 0, '{A}'); UPDATE t SET n = 3 WHERE id = 3",
        "UPDATE t SET id = 4 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 3",
        "UPDATE t SET n = 4 WHERE id = 4",
        "UPDATE t SET n = n",
        "DELETE FROM t WHERE id = 4",
    )
    feed.catch_up()
    assert named(feed.versions("n", "big")) == [
        [(1, 1, "A")],
        [(1, 1, "C")],
        [(1, 2, "C")],
        [(3, 3, "A")],
        [(2, 3, "A"), (3, DELETED), (4, 0, "B")],
        [(4, 4, "B")],
        [(4, DELETED)],
    ]
    feed.assert_exact()


def test_a_later_value_in_the_source_is_not_taken_for_an_unchanged_one(feed):
    feed.load()
    feed.db.run("UPDATE t SET n = 1 WHERE id = 1", f"UPDATE t SET big = '{C}' WHERE id = 1")
    feed.db.run("UPDATE t SET n = 2 WHERE id = 1", f"UPDATE t SET big = '{B}' WHERE id = 1")
    feed.catch_up("--commit-size", "1")
    assert named(feed.versions("n", "big")) == [
        [(1, 1, "A")],
        [(1, 1, "C")],
        [(1, 2, "C")],
        [(1, 2, "B")],
    ]


def test_a_value_that_the_source_still_has_is_not_searched_for_in_the_table(feed):
    feed.load()
    [file] = feed.target.glob("*.parquet")
    content = file.read_bytes()
    file.write_bytes(b"")
    feed.db.run("UPDATE t SET n = 1", "UPDATE t SET n = 2")
    assert counts(feed.catch_up()) == (0, 4, 0)
    file.write_bytes(content)
    feed.assert_exact()


def test_large_keys_arrays_and_bytes_are_filled_too(log_feed):
    feed = log_feed
    feed.db.run(
        "CREATE TABLE t(id text PRIMARY KEY, n int, b bytea, a float8[], j jsonb)",
        f"INSERT INTO t SELECT k, 0, '\\x{A}', '-0'::float8 || ARRAY(SELECT random() FROM "
        f"generate_series(1, 2000)), to_jsonb('{B}'::text) "
        f"FROM unnest(ARRAY['{large_text(7, 2_400)}', E'it''s \\\\']) AS k",
    )
    feed.load()
    feed.db.run("BEGIN; SAVEPOINT s; UPDATE t SET n = 1; COMMIT")
    assert counts(feed.catch_up()) == (0, 2, 0)
    assert feed.verify()["ok"]


def test_generated_columns_have_the_value_of_their_own_version(feed):
    feed.db.run(
        "ALTER TABLE t ADD g numeric(6, 1) GENERATED ALWAYS AS (id + n / 4.0) STORED",
        "ALTER TABLE t ADD tail text GENERATED ALWAYS AS (right(big, 4) || n::text) STORED",
    )
    feed.load()
    feed.db.run("UPDATE t SET n = 1 WHERE id = 1", "UPDATE t SET n = 2, big = 'tiny' WHERE id = 1")
    feed.db.run("DELETE FROM t WHERE id = 1", "UPDATE t SET id = 3")
    feed.catch_up()
    assert [[tuple(map(str, row)) for row in rows] for rows in feed.versions("g", "tail")] == [
        [("1", "1.3", A[-4:] + "1")],
        [("1", "1.5", "tiny2")],
        [("1", DELETED)],
        [("2", DELETED), ("3", "3.0", B[-4:] + "0")],
    ]
    feed.db.run("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) STORED")
    feed.load()
    assert feed.column("twice") == [6]
    feed.assert_exact()


def test_a_full_identity_with_a_generated_column_can_still_be_updated(feed):
    feed.db.run("ALTER TABLE t ADD g int GENERATED ALWAYS AS (n + 1) STORED, REPLICA IDENTITY FULL")
    feed.load()
    feed.db.run("UPDATE t SET n = 5")
    feed.catch_up()
    assert feed.column("g") == [6, 6]


def test_a_value_that_cannot_be_recovered_leads_to_a_comparison_and_never_to_null(feed):
    feed.db.run("ALTER TABLE t ADD size int GENERATED ALWAYS AS (length(big) + n) STORED")
    feed.load("--exclude", "big")
    feed.db.run("INSERT INTO t VALUES (3, 0, 'abc')", "UPDATE t SET n = 1 WHERE id = 1")
    result = feed.load()
    assert (result["method"], "REPLICA IDENTITY FULL" in result["notices"][0]) == ("compare", True)
    assert feed.versions("size") == [[(3, 3)], [(1, 100_001)]]


def test_rows_enter_and_leave_a_filter(feed):
    feed.db.run("ALTER TABLE t ADD day date", "UPDATE t SET n = 1 WHERE id = 1")
    feed.load("--where", "t.n > 0 AND big <> ''")
    feed.db.run(
        "UPDATE t SET n = 2 WHERE id = 2",
        "UPDATE t SET n = 0 WHERE id = 1",
        "INSERT INTO t VALUES (3, NULL, 'x', 'infinity'), (4, 4, 'y', NULL)",
        "DELETE FROM t WHERE id = 3",
    )
    feed.catch_up()
    assert named(feed.versions("n", "big")) == [[(2, 2, "B")], [(1, DELETED)], [(4, 4, "y")]]
    assert [row["big"] for row in feed.history() if row["__is_deleted"]] == [None]
    feed.assert_exact(expected="SELECT * FROM t WHERE n > 0")


def test_a_misfit_is_refused_until_an_option_lets_it_through(feed):
    feed.db.run("ALTER TABLE t ADD d numeric(5, 2)")
    feed.load()
    feed.db.run("UPDATE t SET d = 'NaN' WHERE id = 2", "UPDATE t SET d = 1.5 WHERE id = 2")
    assert "column 'd' has NaN at id=2" in feed.refused(1)
    feed.load("--type", "d=string", "--accept-changes")
    assert feed.versions("d") == [[(2, "NaN")], [(2, "1.50")]]


def test_keys_that_collide_when_trimmed_are_refused(log_feed):
    log_feed.db.run("CREATE TABLE t(id text PRIMARY KEY)", "INSERT INTO t VALUES ('a')")
    log_feed.load("--trim")
    log_feed.db.run("INSERT INTO t VALUES (' a')")
    assert "more than one row has the key" in log_feed.refused(1)


BINARY_VALUES = {
    "bool": ["true", "false"],
    "smallint": ["-32768"],
    "bigint": ["9223372036854775807"],
    "oid": ["4294967295"],
    "real": ["1.1", "NaN", "-Infinity", "1e-45"],
    "float8": ["0.1", "-0", "Infinity", "5e-324", "1.7976931348623157e308"],
    "numeric(38, 10)": ["-1234567890123456789012345678.0000000001", "0", "0.0001", "NaN"],
    "money": ["-1234567.89", "0.05"],
    "date": ["0001-01-01", "1999-12-31", "9999-12-31", "infinity", "0044-03-15 BC", "10000-01-01"],
    "timestamp": ["1969-12-31 23:59:59.999999", "-infinity", "294276-06-01"],
    "timestamptz": ["2024-03-31 02:30:00.5+05:30", "1800-01-01 00:00+00"],
    "text": ["", "é\t\\ 😀"],
    "char(4)": ["ab"],
    "bytea": ["\\x00ff7f", ""],
    "uuid": ["01020304-0506-0708-090a-0b0c0d0e0f10"],
    "json": ['{"n": 1,  "n": 2}'],
    "jsonb": ['{"b": [1.0], "a": null}', "null"],
    "mood": ["ok"],
    "positive": ["5"],
    "int[]": ["{}", "{NULL,1}", "{{1},{2}}", "[0:0]={7}"],
    "text[]": ['{"a,b","","NULL",NULL,"q\\"\\\\","{x}"}'],
    "bytea[]": ['{"\\\\x0102"}'],
    "timestamptz[]": ['{"2024-01-01 00:00+02"}'],
    "numeric(6, 2)[]": ["{1.5,-0.01}"],
    "uuid[]": ["{01020304-0506-0708-090a-0b0c0d0e0f10}"],
}
PRINTED_VALUES = {
    "numeric(60, 2)": ["1e50"],
    "interval": ["1 mon -1 day 00:00:00.5"],
    "timetz": ["10:00+05:30"],
    "inet": ["10.0.0.1"],
    "tstzrange": ["[2024-01-01 00:00+02,)"],
    "pair": ["(1,)", "(,)"],
}
CAST_VALUES = {"inet[]": ["{10.0.0.1}"], "box[]": ["{(1,1),(0,0);(2,2),(1,1)}"]}


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        (BINARY_VALUES, []),
        (BINARY_VALUES | PRINTED_VALUES, []),
        (BINARY_VALUES | PRINTED_VALUES | CAST_VALUES, ["as text"]),
        (BINARY_VALUES | PRINTED_VALUES, ["--where", "id > 0"]),
    ],
    ids=["binary", "printed", "cast", "filtered"],
)
def test_the_log_gives_each_value_as_a_copy_does(log_feed, tmp_path, values, flags):
    feed = log_feed
    if flags == ["as text"]:
        flags = [f"--type=c{i}=string" for i in range(len(values))]
    flags = [*flags, "--on-misfit", "null"]
    columns = ", ".join(f"c{i} {name}" for i, name in enumerate(values))
    feed.db.run(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (a int, b text)",
        "CREATE DOMAIN positive AS int CHECK (VALUE > 0)",
        f"CREATE TABLE t(id int PRIMARY KEY, {columns})",
        f"ALTER DATABASE {feed.db.name} SET TimeZone = 'Asia/Kolkata'",
        f"ALTER DATABASE {feed.db.name} SET DateStyle = 'German'",
        f"ALTER DATABASE {feed.db.name} SET bytea_output = 'escape'",
        f"ALTER DATABASE {feed.db.name} SET extra_float_digits = -5",
    )
    feed.load(*flags)
    for row in range(7):
        cells = [own[row] if row < len(own) else None for own in values.values()]
        feed.db.main.execute(f"INSERT INTO t VALUES ({row + 1}{', %s' * len(cells)})", cells)
    logged = feed.catch_up(*flags)
    copy = LogFeed(feed.db, tmp_path / "copy")
    copied = copy.load("--detect", "compare", *flags)
    assert (logged["inserted"], logged["misfits"]) == (7, copied["misfits"])
    assert repr(feed.current()) == repr(copy.current())


def test_bytes_that_are_not_text_are_refused_by_name(log_server, target):
    database = Postgres(log_server, options="ENCODING 'SQL_ASCII' TEMPLATE template0")
    feed = LogFeed(database, target)
    database.run("CREATE TABLE t(id int PRIMARY KEY, v text)")
    feed.load()
    database.run(r"INSERT INTO t VALUES (1, convert_from('\xe9', 'SQL_ASCII'))")
    assert "column 'v' has text that is not valid UTF-8 at id=1" in feed.refused(1)
    feed.load("--type", "v=binary", "--accept-changes")
    assert feed.column("v") == [b"\xe9"]
    database.close()


def test_a_transaction_larger_than_memory_is_one_commit(log_feed):
    feed = log_feed
    feed.db.run(
        "CREATE TABLE t(id int PRIMARY KEY, n int, big text)",
        "ALTER TABLE t ALTER big SET STORAGE EXTERNAL",
    )
    feed.load()
    feed.db.run(
        "INSERT INTO t SELECT i, 0, repeat(md5(i::text), 200) FROM generate_series(1, 15000) i;"
        "UPDATE t SET id = -id; UPDATE t SET n = 1 WHERE id % 5 = 0"
    )
    flags = ["--memory", "16MB", "--commit-size", "1MB"]
    load = feed.start(*flags, env=feed.faults("stop", match=f"link {feed.target}/_delta_log"))
    wait_until_stopped(load)
    peak_kb = int(Path(f"/proc/{load.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    load.send_signal(signal.SIGCONT)
    assert result_of(finish(load))["inserted"] == 15_000
    assert peak_kb < 100_000  # The changes take 210 MB.
    assert len(judge.commits(feed.target)) == 2
    assert feed.verify()["ok"]
