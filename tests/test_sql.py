"""`lakefeed sql` and `lakefeed.sql.Session`."""

import json
import signal
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

import lakefeed
from lakefeed.sql import Session
from lakefeed.sql.incremental import functions
from support import judge
from support.feed import finish, result_of, run, start
from support.http_mock import Mock, Reply
from support.tables import one_change_of_each_kind, three_rows

EVERY_TYPE = """
CREATE TABLE test (
  i INT, b BINARY, yes BOOLEAN, d DATE, n DECIMAL(19, 3), x DOUBLE, at_ TIMESTAMP,
  s STRUCT<firstName STRING, lastName STRING>, m MAP<STRING, STRING>, l LIST<STRING>
);
INSERT INTO test
SELECT 1, 'ab'::BLOB, true, '2024-02-29', 1.5, 0.25, TIMESTAMP '2024-01-01 12:00:00',
  MAP('firstName', a, 'lastName', z) AS s, MAP('firstName', a, 'lastName', z), list(a, z)
FROM (SELECT 'Ada' AS a, 'King' AS z);
"""


@pytest.fixture
def session(tmp_path):
    with Session({"lake": tmp_path}) as opened:
        yield opened


def rows(session, sql):
    return session.sql(sql).fetchall()


def test_tables_at_any_depth_of_several_catalogs(tmp_path):
    lakefeed.write(tmp_path / "a/x/y z/é/t", pa.table({"id": [1, 2]}))
    lakefeed.write(tmp_path / "b/t2", pa.table({"id": [2, 3]}))
    with Session({"a": tmp_path / "a", "B": tmp_path / "b"}) as session:
        joined = 'SELECT a.x."y z".é.t.id FROM a.x."y z".é.t JOIN b.t2 ON t.id = b.t2.id'
        assert rows(session, joined) == [(2,)]
        with pytest.raises(lakefeed.UsageError, match="names no catalog; the catalogs are: a, b"):
            session.sql("CREATE TABLE t (id INT)")


def test_ctes_and_temporary_tables_hide_a_table(session):
    session.sql("CREATE TABLE t AS SELECT 1 AS n")
    assert rows(session, "WITH t AS (SELECT n + 1 FROM t) FROM t") == [(2,)]
    assert rows(session, "CREATE TEMP TABLE t AS SELECT n + 5 FROM lake.t; FROM t") == [(6,)]
    assert rows(session, "SELECT ';' /* ; */ FROM lake.t -- ;") == [(";",)]


@pytest.mark.parametrize(
    "name", ['".."', '"../out"', '"/out"', '"."', 'a.".."', '"a\\b"', "_delta_log"]
)
def test_no_name_leads_out_of_the_root(name, tmp_path):
    with Session({"lake": tmp_path / "lake"}) as session:
        for sql in [f"CREATE TABLE lake.{name}.t (id INT)", f"FROM lake.{name}"]:
            with pytest.raises(lakefeed.UsageError, match="not the name of one folder"):
                session.sql(sql)
    assert list(tmp_path.iterdir()) == []


def test_a_name_is_not_decoded_under_a_url(tmp_path):
    with Session({"lake": f"file://{tmp_path}/lake"}) as session:
        session.sql('CREATE TABLE lake."%2e%2e".t (id INT)')
    assert (tmp_path / "lake/%2e%2e/t/_delta_log").is_dir()


def test_flowtides_types_and_functions(session, tmp_path):
    session.sql(EVERY_TYPE)
    kinds = judge.types(tmp_path / "test")
    assert [kind if isinstance(kind, str) else kind["type"] for kind in kinds.values()] == [
        *("long", "binary", "boolean", "date", "decimal(19,3)", "double", "timestamp"),
        *("struct", "map", "array"),
    ]
    assert [list(row.values()) for row in judge.query(tmp_path / "test")] == [
        [
            *(1, b"ab", True, date(2024, 2, 29), Decimal("1.5"), 0.25),
            datetime(2024, 1, 1, 12, tzinfo=UTC),
            {"firstName": "Ada", "lastName": "King"},
            [("firstName", "Ada"), ("lastName", "King")],
            ["Ada", "King"],
        ]
    ]


def test_the_other_types_and_clauses(session, tmp_path):
    session.sql(
        "CREATE TABLE t (a BYTE NOT NULL, b SHORT, c INTEGER, d LONG, e FLOAT, f TIMESTAMP_NTZ,"
        " g ARRAY<STRUCT<x: MAP<STRING, LIST<INT>>>>, h STRUCT(y TEXT[]))"
        " PARTITIONED BY (b) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')"
    )
    kinds = list(judge.types(tmp_path / "t").values())
    assert kinds[:6] == ["byte", "short", "integer", "long", "float", "timestamp_ntz"]
    assert kinds[6]["elementType"]["fields"][0]["type"]["valueType"]["elementType"] == "long"
    metadata = DeltaTable(tmp_path / "t").metadata()
    assert metadata.partition_columns == ["b"]
    assert metadata.configuration["delta.enableChangeDataFeed"] == "true"
    with pytest.raises(lakefeed.Error, match="'a'"):
        session.sql("INSERT INTO t (b) VALUES (1)")


def test_create_insert_and_overwrite(session, tmp_path):
    def stored():
        return sorted(tuple(row.values()) for row in judge.query(tmp_path / "t"))

    session.sql("CREATE TABLE t AS SELECT sum(1) AS n, TIME '10:00:00' AS s")
    session.sql("INSERT INTO t VALUES (2, 'b'); INSERT INTO t (s, n) (SELECT 'c', 3)")
    assert session.sql("INSERT INTO t BY NAME SELECT 4 AS N").inserted == 1
    assert stored() == [(1, "10:00:00"), (2, "b"), (3, "c"), (4, None)]
    session.sql("INSERT OVERWRITE t SELECT n * 10, s FROM t WHERE n = 2")
    assert not session.sql("CREATE TABLE IF NOT EXISTS t (z INT)").committed
    with pytest.raises(lakefeed.Error, match="already"):
        session.sql("CREATE TABLE t (z INT)")
    assert stored() == [(20, "b")]
    assert rows(session, "SELECT count(*) FROM t AT (VERSION => 1)") == [(2,)]
    session.sql("CREATE OR REPLACE TABLE t AS SELECT 'new' AS z")
    assert stored() == [("new",)]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("INT", "1.5"),
        ("DECIMAL(5,1)", "0.25"),
        ("BYTE", "300"),
        ("DATE", "TIMESTAMP '2024-01-01 10:00:00'"),
        ("INT", "'1.5'"),
        ("DECIMAL(5,1)", "'0.25'"),
        ("DATE", "'2024-01-01 10:00:00'"),
        ("TIMESTAMP", "'2024-01-01 10:00:00.1234567'"),
        ("TIMESTAMP_NTZ", "'2024-01-01 10:00:00+02'"),
        ("DATE", "'infinity'::DATE"),
        ("TIMESTAMP", "'-infinity'"),
        ("LIST<INT>", "[1.5]"),
        ("STRUCT<a INT>", "{a: 1, b: 2}"),
        ("STRUCT<a INT>", "MAP('a', 1, 'b', 2)"),
    ],
)
def test_an_insert_changes_no_value(kind, value, session, tmp_path):
    with pytest.raises(lakefeed.Error):
        session.sql(f"CREATE TABLE t (v {kind}); INSERT INTO t SELECT {value}")
    assert DeltaTable(tmp_path / "t").version() == 0


@pytest.mark.parametrize(
    "value",
    [
        f"{2**128 - 1}::UHUGEINT",
        f"[{2**127 - 1}]",
        "'infinity'::DATE",
        "['infinity'::DATE]",
        "{'t': 'infinity'::TIMESTAMP, 'u': uuid()}",
    ],
)
def test_a_new_table_refuses_what_delta_cannot_hold(value, session, tmp_path):
    with pytest.raises(lakefeed.Error, match=r"Conversion Error|infinite"):
        session.sql(f"CREATE TABLE t AS SELECT {value} AS v")
    assert judge.commits(tmp_path / "t") == []


def test_text_that_fits_is_converted(session):
    session.sql(
        "CREATE TABLE t (a INT, b DECIMAL(38,2), c TIMESTAMP_NTZ, d BOOLEAN); INSERT INTO t VALUES"
        " ('1e3', '123456789012345678901234567890.100', '2024-01-01T10:00:00.1234560', 'true')"
    )
    exact = Decimal("123456789012345678901234567890.1")
    assert rows(session, "FROM t") == [(1000, exact, datetime(2024, 1, 1, 10, 0, 0, 123456), True)]


def test_pushdown_changes_no_result(session, tmp_path):
    values = {
        "n": ("BIGINT", ["0", "-1", "9223372036854775807", "(-9223372036854775807 - 1)"]),
        "x": ("DOUBLE", ["0", "'-0.0'", "'nan'", "'inf'", "0.1"]),
        "m": ("DECIMAL(38,3)", ["0", "-0.001", "99999999999999999999999999999999999.999"]),
        '"s `t`"': ("VARCHAR", ["''", "'a'", "'a '", "'A'", "'it''s \\n'", "'é'", "'a' || chr(0)"]),
        "b": ("BLOB", ["''", "'\\x00'", "'\\xFF'"]),
        "d": ("DATE", ["'0001-01-01'", "'2024-02-29'", "'9999-12-31'"]),
        "t": ("TIMESTAMP", ["'1969-12-31 23:59:59.999999'", "'2024-01-01 00:00:00.000001'"]),
        "z": ("TIMESTAMPTZ", ["'1969-12-31 23:59:59.999999Z'", "'2024-01-01 02:00:00+02'"]),
        "y": ("BOOLEAN", ["true", "false"]),
    }
    cast = {name: [f"({v})::{kind}" for v in some] for name, (kind, some) in values.items()}
    for at in range(8):
        row = [
            f"{some[at] if at < len(some) else f'NULL::{values[name][0]}'} AS {name}"
            for name, some in cast.items()
        ]
        session.sql(f"INSERT INTO t SELECT {at} AS id, {', '.join(row)}, {{'f': {at}}} AS r")
    session.sql("CREATE TEMP TABLE plain AS FROM t")
    cast["d"] += ["'infinity'::DATE", "DATE '12000-01-01'"]
    cast["r.f"] = ["3"]
    for name, some in cast.items():
        conditions = [f"{name} {op} {value}" for value in some for op in ["=", ">", "<="]]
        conditions += [f"{name} NOT IN ({', '.join(some[:2])})", f"{name} IS NULL OR id = 1"]
        found = [
            rows(
                session,
                " UNION ALL ".join(
                    f"SELECT {at}, id FROM {table} WHERE {each}"
                    for at, each in enumerate(conditions)
                ),
            )
            for table in ["lake.t", "plain"]
        ]
        assert sorted(found[0]) == sorted(found[1]), name


def test_filters_skip_files(session, tmp_path):
    session.sql("INSERT INTO t SELECT 1 AS id, 'a' AS s; INSERT INTO t VALUES (2, 'b')")
    [skipped] = lakefeed.Table(tmp_path / "t").files("id = 1")
    (tmp_path / "t" / skipped.path).unlink()
    assert rows(session, "SELECT s FROM t WHERE id > 1") == [("b",)]


def test_a_history_table_as_its_current_rows(sqlite_feed):
    three_rows(sqlite_feed.db)
    sqlite_feed.load()
    one_change_of_each_kind(sqlite_feed.db)
    sqlite_feed.load()
    with Session({"lake": sqlite_feed.target.parent}) as session:
        current = session.sql("SELECT t.* FROM current(lake.t)").to_arrow_table().to_pylist()
        assert judge.bag(current) == judge.bag(sqlite_feed.db.rows("SELECT * FROM t"))
        assert rows(session, "SELECT count(*) FROM lake.t") == [(6,)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("", "no statement"),
        ("SELECT FROM WHERE", "syntax error"),
        ("FROM lake.missing", "no Delta table"),
        ("FROM missing", "there is no table missing"),
        ("PIVOT t ON id", "list its values"),
        ("SELECT nope FROM t", "nope"),
        ("FROM current(t)", "not a history table"),
        ("INSERT INTO t SELECT 1, 2", "2 columns"),
        ("INSERT INTO t (z) SELECT 1", "no column 'z'"),
        ("INSERT INTO u SELECT NULL AS z", "has no type"),
        ("CREATE TABLE u (a GEOMETRY)", "not a type"),
        ("CREATE TABLE u (a DECIMAL(50))", "38 digits"),
        ("CREATE TABLE u (a INT PRIMARY KEY)", "found 'PRIMARY'"),
        (f"CREATE TABLE u (a {'LIST<' * 200}INT{'>' * 200})", "nested"),
        ("DELETE FROM t", "not supported"),
        ("INSTALL httpfs", "not supported"),
        ("SET autoinstall_known_extensions = true", "stay off"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes(sql, message, session):
    session.sql("CREATE TABLE t (id INT)")
    with pytest.raises(lakefeed.UsageError, match=message):
        session.sql(sql)


def test_extensions_are_neither_fetched_nor_loaded(session):
    settings = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    assert rows(session, settings) == [("false",), ("false",)]
    sources = rows(session, "SELECT value FROM duckdb_settings() WHERE name LIKE '%_repository'")
    assert [Path(source).is_dir() for (source,) in sources] == [True, True]
    with Mock(lambda _: Reply(404)) as server:
        with pytest.raises(lakefeed.Error, match="httpfs"):
            rows(session, f"FROM read_csv('{server.url}/rows.csv')")
        assert server.take() == []


def test_the_lists_of_functions_are_duckdbs():
    def names(condition):
        found = judge.offline_duckdb().execute(
            f"SELECT function_name FROM duckdb_functions() WHERE {condition}"
        )
        return {name for (name,) in found.fetchall()}

    def macros_over(known):
        pattern = f"(^|[^a-z_''])({'|'.join(known)})\"?\\("
        return names(f"function_type = 'macro' AND regexp_matches(macro_definition, '{pattern}')")

    assert names("function_type = 'aggregate'") <= functions.AGGREGATES
    assert names("stability = 'VOLATILE'") - {"error"} <= functions.CHANGING
    assert macros_over(functions.CHANGING) <= functions.CHANGING
    assert macros_over(functions.SET_RETURNING) <= functions.SET_RETURNING


def test_the_command(tmp_path):
    catalog = ["--catalog", f"lake={tmp_path}"]
    script = tmp_path / "script.sql"
    script.write_text("CREATE TABLE t AS SELECT 1 AS n, 'é' AS s;\r\nFROM t;", encoding="utf-8-sig")
    done = run("sql", "-f", script, *catalog)
    assert (done.stdout, done.stderr) == ("t: 1 row written, version 0\nn,s\n1,é\n", "")

    done = run("sql", "INSERT INTO t VALUES (2, NULL); FROM t WHERE n = 2", "--json", *catalog)
    written, row = map(json.loads, done.stdout.splitlines())
    assert (written["table"], written["version"], row) == ("t", 1, {"n": 2, "s": None})

    saved = result_of(run("sql", "FROM t", "-o", tmp_path / "t.parquet", "--json", *catalog))
    assert saved["rows"] == pq.read_table(tmp_path / "t.parquet").num_rows == 2


def test_types_that_delta_lacks_are_printed_and_stored_as_text(tmp_path):
    query = (
        "SELECT INTERVAL 1 DAY AS i, {'e': ['a'::ENUM('a')], 'n': 1} AS s, [1, 2]::INT[2] AS a,"
        " '101'::BIT AS b, [1]::VARIANT AS v FROM range(1) ORDER BY i"
    )
    expected = {"i": "1 day", "s": {"e": ["a"], "n": 1}, "a": [1, 2], "b": "101", "v": "[1]"}
    done = run("sql", f"CREATE TABLE t AS {query}; {query}", "--json", f"--catalog=a={tmp_path}")
    assert json.loads(done.stdout.splitlines()[1]) == expected
    assert judge.query(tmp_path / "t") == [expected]


@pytest.mark.parametrize("how", ["signal", "closed pipe"])
def test_a_long_query_is_stopped_cleanly(how, tmp_path):
    endless = f"SELECT {'max(hash(n))' if how == 'signal' else 'n'} FROM range(9e15::BIGINT) r(n)"
    process = start("sql", f"SELECT 1 AS n; {endless}", env={"TMPDIR": str(tmp_path)})
    assert process.stdout.readline() == "n\n"
    if how == "signal":
        process.send_signal(signal.SIGINT)
    else:
        process.stdout.close()
    done = finish(process)
    expected = (130, "lakefeed: interrupted\n") if how == "signal" else (141, "")
    assert (done.returncode, done.stderr) == expected
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "give either SQL or --file"),
        (["SELECT '\udcff'"], 2, "not UTF-8"),
        (["-f", "missing.sql"], 2, "cannot read missing.sql"),
        (["SELECT 1", "--format", "parquet"], 2, "needs -o FILE"),
        (["SELECT 1", "--memory", "lots"], 2, "lots"),
        (["SELECT \x1b[2J"], 2, "syntax error"),
        (["SELECT 'postgresql://me:hunter2@db/x'::INT"], 1, "Could not convert"),
        (
            ["FROM a.t", "--catalog", "a=x", "--catalog", "b=y", "--storage-option", "k=v"],
            2,
            "NAME.",
        ),
    ],
)
def test_the_commands_errors(arguments, status, message):
    done = run("sql", *arguments, "--json")
    error = result_of(done, status)["error"]
    assert message in error
    assert done.stderr == f"lakefeed: {error}\n"
    assert "hunter2" not in error
    assert "\x1b" not in error


def test_without_duckdb():
    code = "import sys; sys.modules['duckdb'] = None; import lakefeed.sql"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'lakefeed[sql]'" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("head", ["INSERT OVERWRITE t", "CREATE OR REPLACE TABLE t AS"])
def test_an_overwrite_of_its_input_loses_no_other_commit(session, tmp_path, monkeypatch, head):
    lakefeed.write(tmp_path / "t", pa.table({"a": [1]}))

    def write_second(*arguments, **options):
        lakefeed.write(tmp_path / "t", pa.table({"a": [2]}))
        return lakefeed.write(*arguments, **options)

    monkeypatch.setattr("lakefeed.sql.executor.write", write_second)
    with pytest.raises(lakefeed.RetryableError):
        session.sql(f"{head} SELECT a * 10 AS a FROM t")
    assert rows(session, "FROM t ORDER BY a") == [(1,), (2,)]


def test_an_empty_table_exists(session, tmp_path):
    session.sql("CREATE TABLE t (a INT, p INT) PARTITIONED BY (p)")
    session.sql("CREATE TABLE IF NOT EXISTS t AS SELECT 7 AS a, 1 AS p")
    with pytest.raises(lakefeed.UsageError, match="already exists"):
        session.sql("CREATE TABLE t (a INT, p INT)")
    assert lakefeed.Table(tmp_path / "t").version == 0
    session.sql("CREATE OR REPLACE TABLE t AS SELECT 1 AS b")
    assert judge.query(tmp_path / "t") == [{"b": 1}]
