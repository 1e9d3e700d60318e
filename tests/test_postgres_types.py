"""Every built-in PostgreSQL type, and the values that do not fit."""

import math
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support import judge
from support.databases import Postgres
from support.feed import Feed, counts


def one_column(feed, declared, *literals):
    rows = ", ".join(f"({i}, {literal})" for i, literal in enumerate(literals, start=1))
    feed.db.run(
        f"CREATE TABLE t (id int PRIMARY KEY, x {declared})", f"INSERT INTO t VALUES {rows}"
    )


def array_of(element):
    return {"type": "array", "elementType": element, "containsNull": True}


NATIVE = {
    "boolean": ("true", "boolean", True),
    "smallint": ("-32768", "short", -32768),
    "integer": ("2147483647", "integer", 2**31 - 1),
    "bigint": ("-9223372036854775808", "long", -(2**63)),
    "oid": ("4294967295", "long", 2**32 - 1),
    "real": ("1.5", "float", 1.5),
    "float8": ("1e-300", "double", 1e-300),
    "numeric(12,2)": ("-1234.5", "decimal(12,2)", Decimal("-1234.50")),
    "numeric(38,0)": ("9" * 38, "decimal(38,0)", Decimal("9" * 38)),
    "numeric(4,-2)": ("123456", "decimal(6,0)", Decimal(123500)),
    "numeric(2,6)": ("0.000012", "decimal(6,6)", Decimal("0.000012")),
    "numeric(40,1)": ("1e38", "string", "1" + "0" * 38 + ".0"),
    "numeric": ("1.5", "decimal(38,18)", Decimal("1.5")),
    "money": ("1234.5", "decimal(19,2)", Decimal("1234.50")),
    "date": ("0001-01-01", "date", date(1, 1, 1)),
    "timestamp": ("9999-12-31 23:59:59.999999", "timestamp_ntz", datetime.max),
    "timestamptz": ("2024-01-01 00:00+02", "timestamp", datetime(2023, 12, 31, 22, tzinfo=UTC)),
    "bytea": (r"\x00ff", "binary", b"\x00\xff"),
    "char(4)": ("é", "string", "é   "),
    "varchar(9)": (" a ", "string", " a "),
    "text": ("😀", "string", "😀"),
    "uuid": ("A0EEBC999C0B4EF8BB6D6BB9BD380A11", "string", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    "jsonb": ('{"b":1,"a":null}', "string", '{"a": null, "b": 1}'),
}

# Each of these prints as it was written.
PRINTED = {
    "json": '{"n":9007199254740993,"n":1}', "time": "24:00:00", "timetz": "10:00:00+05:30",
    "interval": "1 mon -1 days", "xml": "<a>b</a>", "inet": "192.0.2.1", "cidr": "192.0.2.0/24",
    "macaddr": "08:00:2b:01:02:03", "macaddr8": "08:00:2b:01:02:03:04:05", "bit(3)": "101",
    "varbit": "1", "point": "(0.1,2)", "line": "{1,2,3}", "lseg": "[(0,0),(1,1)]",
    "box": "(1,1),(0,0)", "path": "[(0,0),(1,1)]", "polygon": "((0,0),(1,1),(1,0))",
    "circle": "<(0,0),1>", "tsvector": "'a':1", "tsquery": "'a' & 'b'", "int4range": "[1,3)",
    "int8range": "[1,3)", "numrange": "[1.5,3)", "daterange": "[2024-01-01,2024-02-01)",
    "tsrange": '["2024-01-01 00:00:00",)', "tstzrange": '["2024-01-01 00:00:00+00",)',
    "pg_lsn": "16/B374D848", "name": "n", '"char"': "c", "jsonpath": '$."a"', "tid": "(1,2)",
    "xid": "7", "xid8": "7", "cid": "7", "pg_snapshot": "10:20:12", "txid_snapshot": "10:20:12",
    "int2vector": "1 2", "oidvector": "1 2", "refcursor": "c", "regtype": "integer",
}  # fmt: skip


def test_every_built_in_type_and_its_array(pg_feed):
    db = pg_feed.db
    cases = NATIVE | {name: (text, "string", text) for name, text in PRINTED.items()}
    if db.main.info.server_version >= 140000:
        cases["int4multirange"] = ("{[1,3)}", "string", "{[1,3)}")
    if db.main.info.server_version < 150000:
        del cases["numeric(4,-2)"], cases["numeric(2,6)"]
    db.run("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    expected_types, expected_row = {"id": "integer"}, {"id": 1}
    for i, (declared, (literal, stored, value)) in enumerate(cases.items()):
        quoted = literal.replace("'", "''")
        db.run(f"ALTER TABLE t ADD c{i} {declared}", f"UPDATE t SET c{i} = '{quoted}' WHERE id = 1")
        expected_types[f"c{i}"], expected_row[f"c{i}"] = stored, value
        if declared not in ["int2vector", "oidvector", "inet", "char(4)", "numeric"]:
            db.run(f"ALTER TABLE t ADD a{i} {declared}[]")
            db.run(f"UPDATE t SET a{i} = ARRAY[c{i}, NULL] WHERE id = 1")
            expected_types[f"a{i}"], expected_row[f"a{i}"] = array_of(stored), [value, None]
    # The role's own ways of printing must not reach the table.
    for setting in [
        "TimeZone = 'Asia/Tokyo'",
        "DateStyle = German",
        "IntervalStyle = iso_8601",
        "extra_float_digits = -5",
        "bytea_output = escape",
    ]:
        db.run(f"ALTER DATABASE {db.name} SET {setting}")
    pg_feed.load()
    assert judge.types(pg_feed.target) == expected_types
    assert pg_feed.current() == [expected_row, dict.fromkeys(expected_row) | {"id": 2}]
    pg_feed.assert_settled()
    assert pg_feed.verify()["ok"]


@pytest.mark.parametrize(
    ("declared", "first", "second"),
    [
        ("uuid", "md5('a')::uuid", "md5('b')::uuid"),
        ("char(3)", "'a'", "'abc'"),
        ("bytea", r"'\x00'", r"'\x5c22'"),
        ("numeric(20,3)", "-0.001", "1e16"),
        ("numeric", "1.10", "1e40"),
        ("float8", "'NaN'", "0.1"),
        ("real", "0.1", "'-Infinity'"),
        ("date", "'0001-01-01'", "'2024-01-01'"),
        ("timestamptz", "'2024-01-01 00:00:00.000001+09'", "'1969-01-01'"),
        ("timestamp", "'2024-01-01 00:00:00.1'", "'1969-01-01'"),
        ("boolean", "true", "false"),
        ("inet", "'192.0.2.1'", "'::1'"),
        ("bit(2)", "'01'", "'10'"),
        ("interval", "'1 day'", "'1 mon'"),
        ("money", "1", "2"),
        ("text[]", "'{a,NULL}'", "'{}'"),
    ],
)
def test_keys_of_every_kind_are_fetched_and_marked(pg_feed, declared, first, second):
    db = pg_feed.db
    db.run(f"CREATE TABLE t (k {declared} PRIMARY KEY, v int)")
    db.run(f"INSERT INTO t VALUES ({first}, 1), ({second}, 2)")
    pg_feed.load()
    db.run("UPDATE t SET v = v + 10")
    result = pg_feed.load()
    assert counts(result) == (0, 2, 0)
    assert result["method"] == ("compare" if declared in ["money", "text[]"] else "version")
    db.run("DELETE FROM t WHERE v = 11")
    assert counts(pg_feed.load()) == (0, 0, 1)
    assert [row["v"] for row in pg_feed.current()] == [12]


def test_random_decimals_keep_every_digit(pg_feed):
    generator = random.Random(7)
    shapes = [(p, generator.randint(0, p)) for p in range(1, 39)]
    columns = ", ".join(f"c{p} numeric({p},{s})" for p, s in shapes)
    pg_feed.db.run(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    for row in range(60):
        digits = [generator.randint(0, p) for p, _ in shapes]
        values = [
            f"{generator.randrange(1 - 10**d, 10**d)}e{generator.randint(0, p - d) - s}"
            for d, (p, s) in zip(digits, shapes, strict=True)
        ]
        pg_feed.db.run(f"INSERT INTO t VALUES ({row}, {', '.join(values)})")
    pg_feed.load()
    pg_feed.assert_exact()


def test_unconstrained_numeric_is_decided_from_the_whole_column(pg_feed):
    pg_feed.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, x numeric)",
        "INSERT INTO t SELECT i, i FROM generate_series(1, 20000) i",
        "INSERT INTO t VALUES (20001, 1e-130), (20002, 1e40), (20003, 1 / 3.0)",
    )
    assert "stored as string" in pg_feed.load()["notices"][0]
    assert pg_feed.column("x")[-3:] == ["0." + "0" * 129 + "1", "1" + "0" * 40, "0." + "3" * 20]
    pg_feed.assert_settled()


@pytest.mark.parametrize("misfit", ["1e20", "1e-19"])
def test_a_later_numeric_that_does_not_fit_is_refused(pg_feed, misfit):
    one_column(pg_feed, "numeric", "99999999999999999999.999999999999999999")
    pg_feed.load()
    pg_feed.assert_exact()
    pg_feed.db.run(f"INSERT INTO t VALUES (2, {misfit})")
    assert "at id=2" in pg_feed.refused(1)
    pg_feed.load("--type", "x=string", "--accept-changes")
    pg_feed.assert_exact(expected="SELECT id, x::text FROM t")


@pytest.mark.parametrize(
    ("declared", "text", "reason"),
    [
        ("numeric(8,3)", "NaN", "NaN"),
        ("numeric", "NaN", "NaN"),
        ("date", "infinity", "infinity"),
        ("date", "0044-03-15 BC", "outside the years"),
        ("date", "10000-01-01", "outside the years"),
        ("timestamp", "294276-06-01 00:00:00", "outside the years"),
        ("timestamptz", "-infinity", "-infinity"),
        ("int[]", "{{1},{2}}", "more than one dimension"),
        ("int[]", "[0:0]={7}", "first index"),
        ("date[]", "{2024-01-01,infinity}", "infinity"),
    ],
)
def test_a_misfit_is_refused_or_kept_as_text_or_counted(pg_feed, declared, text, reason):
    one_column(pg_feed, declared, "NULL", f"'{text}'")
    message = pg_feed.refused(1)
    assert all(part in message for part in ["public.t", "'x'", "id=2", reason, "--type x=string"])
    assert not pg_feed.target.exists()
    assert pg_feed.load("--on-misfit", "null")["misfits"] == 1
    assert pg_feed.column("x") == [None, None]
    pg_feed.assert_settled()
    pg_feed.load("--type", "x=string", "--accept-changes")
    assert pg_feed.column("x") == [None, text]


def test_a_misfit_in_the_key_is_never_nulled(pg_feed):
    pg_feed.db.run("CREATE TABLE t (d date PRIMARY KEY)", "INSERT INTO t VALUES ('infinity')")
    assert "column 'd' has infinity" in pg_feed.refused(1, "--on-misfit", "null")


def test_float_nan_and_infinities_survive_and_do_not_count_as_changes(pg_feed):
    one_column(pg_feed, "float8", "'NaN'", "'Infinity'", "'-Infinity'", "0")
    pg_feed.load()
    pg_feed.db.run("UPDATE t SET x = x + 1 WHERE id < 4")
    pg_feed.assert_exact()
    assert math.isnan(pg_feed.column("x")[0])
    pg_feed.db.run("UPDATE t SET x = '-0' WHERE id = 4")
    assert counts(pg_feed.load()) == (0, 1, 0)


def test_empty_null_and_null_holding_arrays_stay_distinct(pg_feed):
    one_column(pg_feed, "int[]", "'{}'", "'{NULL}'", "NULL", "'{1,2}'")
    pg_feed.load()
    assert pg_feed.column("x") == [[], [None], None, [1, 2]]
    pg_feed.db.run(
        "UPDATE t SET x = CASE id WHEN 1 THEN '{NULL}' "
        "WHEN 3 THEN '{}' WHEN 4 THEN '{2,1}'::int[] END"
    )
    assert counts(pg_feed.load()) == (0, 4, 0)


def test_enums_domains_and_composites_resolve_by_oid(pg_feed):
    pg_feed.db.run(
        "CREATE SCHEMA s; CREATE TYPE s.e AS ENUM ('x'); CREATE DOMAIN d AS s.e[]",
        "CREATE DOMAIN s.int4 AS numeric(5,1); CREATE DOMAIN outer_domain AS s.int4",
        "CREATE TYPE pair AS (a int, b text)",
        "CREATE TABLE t (id s.e PRIMARY KEY, a d, b outer_domain, c outer_domain[], p pair, q d[])",
        """INSERT INTO t VALUES ('x', '{x}', 1.5, '{2.5}', '(,)', '{"{x}"}')""",
    )
    pg_feed.load()
    assert judge.types(pg_feed.target)["b"] == "decimal(5,1)"
    assert pg_feed.current() == [
        {
            "id": "x",
            "a": ["x"],
            "b": Decimal("1.5"),
            "c": [Decimal("2.5")],
            "p": "(,)",
            "q": ["{x}"],
        }
    ]


def test_json_null_differs_from_sql_null(pg_feed):
    one_column(pg_feed, "json", "'null'", "NULL")
    pg_feed.load()
    assert pg_feed.column("x") == ["null", None]


def test_invalid_utf8_is_never_stored_as_a_string(server, target):
    feed = Feed(Postgres(server, options="ENCODING SQL_ASCII TEMPLATE template0"), target)
    one_column(feed, "text", "'é'", r"E'\xe9'")
    message = feed.refused(1)
    assert all(part in message for part in ["'x'", "id=2", "UTF-8", "--type x=binary"])
    feed.load("--type", "x=binary")
    assert feed.column("x") == ["é".encode(), b"\xe9"]
    feed.db.close()


def test_other_encodings_are_converted(server, target):
    feed = Feed(Postgres(server, options="ENCODING LATIN1 TEMPLATE template0"), target)
    one_column(feed, "text", "'é'")
    feed.load()
    assert feed.column("x") == ["é"]
    feed.db.close()


def test_numeric_keys_that_become_text_keep_their_rows(pg_feed):
    pg_feed.db.run(
        "CREATE TABLE t (id numeric PRIMARY KEY)", "INSERT INTO t VALUES (10), (0), (1.5)"
    )
    pg_feed.load()
    pg_feed.db.run("INSERT INTO t VALUES (1e30)")
    assert counts(pg_feed.load("--type", "id=string", "--accept-changes")) == (1, 0, 0)


def test_a_key_that_breaks_its_domains_new_constraint_is_still_fetched(pg_feed):
    pg_feed.db.run(
        "CREATE DOMAIN code AS text; CREATE TABLE t (id code PRIMARY KEY, n int)",
        "INSERT INTO t VALUES ('x', 1); ALTER DOMAIN code ADD CHECK (length(value) > 2) NOT VALID",
    )
    pg_feed.load()
    pg_feed.db.run("UPDATE t SET n = 2")
    assert counts(pg_feed.load()) == (0, 1, 0)


def test_a_character_split_between_two_rows_is_not_taken_for_valid_text(server, target):
    database = Postgres(server, options="ENCODING 'SQL_ASCII' TEMPLATE template0")
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text)",
        r"INSERT INTO t VALUES (1, E'caf\xC3'), (2, E'\xA9'), (3, E'caf\xC3\xA9')",
    )
    feed = Feed(database, target)
    assert feed.load("--on-misfit", "null")["misfits"] == 2
    assert feed.column("v") == [None, None, "café"]
    database.close()
