"""Values on their way between engines, as the outside drivers read them at both ends."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from support.destinations import Lake, Tables

ENGINES = ["pg", "mysql", "sqlite", "plain_mssql"]
TEXTS = ["", " a ", 'it\'s "q" \\ \\N \t\r\n ?', "Ünï 漢 \U0001f600", "null", "x" * 9000]
WIDE = Decimal("-1234567890123456789012345678.0123456789")
# For each column, its type in PostgreSQL, MySQL, SQLite and SQL Server, and its values.
COLUMNS = {
    "small": (["smallint"] * 4, [-(2**15), 2**15 - 1]),
    "big": (["bigint"] * 4, [-(2**63), 2**63 - 1, 0]),
    "single": (["real", "float", "real", "real"], [0.5, -1.25]),
    "dbl": (["float8", "double", "real", "float"], [0.1 + 0.2, 1.7976931348623157e308, -1e-300]),
    "cents": (["decimal(12,2)"] * 4, [Decimal(n) for n in ["0", "-0.05", "9999999999.99"]]),
    "wide": (["decimal(38,10)"] * 2 + [None, "decimal(38,10)"], [WIDE, Decimal("1e-10")]),
    "day": (["date"] * 4, [date(1, 1, 1), date(9999, 12, 31), date(1969, 12, 31)]),
    "wall": (
        ["timestamp", "datetime(6)", "timestamp", "datetime2(6)"],
        [datetime(1000, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)],
    ),
    "txt": (["text", "longtext CHARACTER SET utf8mb4", "text", "nvarchar(max)"], TEXTS),
    "bin": (["bytea", "longblob", "blob", "varbinary(max)"], [b"", bytes(range(256)), b"\0"]),
}


def like(value, expected):
    """What a driver read, in the form of what it should be."""
    if value is None or expected is None or type(value) is type(expected):
        return value
    if isinstance(expected, date):
        return type(expected).fromisoformat(value)
    return Decimal(str(value)) if isinstance(expected, Decimal) else value


def open_destination(request, name, source, folder):
    return (
        Lake(source, folder)
        if name == "delta"
        else Tables(source, folder, request.getfixturevalue(name))
    )


@pytest.mark.parametrize("goal", [*ENGINES, "delta"])
@pytest.mark.parametrize("origin", ENGINES)
def test_values_arrive_unchanged(request, tmp_path, origin, goal):
    source, engine = request.getfixturevalue(origin), ENGINES.index(origin)
    columns = {name: entry for name, entry in COLUMNS.items() if entry[0][engine]}
    rows = [
        {"id": id} | {name: ([*values] + [None] * 9)[id] for name, (_, values) in columns.items()}
        for id in range(len(TEXTS) + 1)
    ]
    types = ", ".join(f"{name} {types[engine]}" for name, (types, _) in columns.items())
    source.run(f"CREATE TABLE s (id int PRIMARY KEY, {types})")

    def spelled(value):
        return (
            f"{value:f}"
            if isinstance(value, Decimal)
            else str(value)
            if isinstance(value, date)
            else value
        )

    for row in rows:
        source.insert("s", row, [list(map(spelled, row.values()))])
    to = open_destination(request, goal, source, tmp_path)
    expect = {"range": {"cents": {"min": -0.05}, "day": {"max": "9999-12-31"}}}
    for _ in range(2):  # Straight into a new table, then by way of a stage.
        to.sync("append", expect=expect)
        read = sorted(to.rows(), key=lambda row: row["id"])
        assert [
            {k: like(got[k], row[k]) for k in row} for got, row in zip(read, rows, strict=True)
        ] == rows
        if goal != "delta":
            to.db.run("DELETE FROM t WHERE id < 3", "UPDATE t SET txt = 'x', wall = NULL, dbl = 1")


POSTGRES_TYPES = {
    "numeric": ["1.50", "-0.00001", "12345" * 20 + ".5", "0", "10000", "NaN"],
    "numeric(7,3)": ["0.001", "-9999.999", "0"],
    "numeric(50,25)": ["0." + "1" * 25],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "jsonb": ['{"a": [1, 2.50, "é\\n"]}'],
    "json": ['{"a":1,  "a":2}'],
    "character(3)": ["a"],
    "character varying(2)": ["é "],
    "double precision": ["NaN", "-Infinity", "-0"],
    "boolean": ["t", "f"],
    "text[]": ['{"a\\\\b","\\"",NULL,"NULL",""}', "{}"],
    "numeric(5,2)[]": ["{1.50,NULL}"],
    "bytea[]": ['{"\\\\x00ff"}'],
    "timestamp with time zone[]": ['{"2024-01-01 00:00:00+00"}'],
    "character varying(9000)[]": ["{" + ",".join(["é" * 9000] * 9) + "}", "{NULL}"],
    "boolean[]": ["{t,NULL,f}"],
    "smallint[]": [None, "{}", "{-1,2}"],
    "uuid[]": ["{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"],
    "numeric[]": ["{1.50,NaN}"],
    "time without time zone": ["00:00:00", "24:00:00", "23:59:59.999999", "01:02:03.04"],
    "timestamp(3) with time zone": ["2024-06-01 12:00:00.123+02"],
}
PRINTED_TYPES = {
    "money": ["12.34", "-0.01"],
    "interval": ["1 year -2 days 00:00:00.000001"],
    "time with time zone": ["24:00:00+02"],
    "inet": ["10.0.0.1/8"],
    "bit varying(4)": ["101"],
    "int4range": ["[1,5)"],
    "xml": ["<a>\t</a>"],
    "date": ["infinity", "0044-03-15 BC"],
    "timestamp without time zone": ["-infinity", "2024-01-01 00:00:00.5"],
    "integer[]": ["{{1,2},{3,4}}"],
}


def declared(database, table):
    query = "SELECT format_type(atttypid, atttypmod) AS t FROM pg_attribute "
    query += f"WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum"
    return [row["t"] for row in database.rows(query)]


@pytest.mark.parametrize("more", [{}, PRINTED_TYPES], ids=["binary", "text"])
def test_postgres_keeps_its_own_types(pg, tmp_path, more):
    types = POSTGRES_TYPES | more
    columns = {"id": "int"} | {f"c{n}": type for n, type in enumerate(types)}
    rows = [[id, *(([*values] + [None] * 9)[id] for values in types.values())] for id in range(7)]
    pg.run(f"CREATE TABLE s ({', '.join(map(' '.join, columns.items()))}, PRIMARY KEY (id))")
    pg.insert("s", columns, rows)
    to, printed = Tables(pg, tmp_path, pg), "SELECT x::text FROM {} x ORDER BY id"
    for _ in range(2):
        to.sync("upsert")
        assert pg.rows(printed.format("t")) == pg.rows(printed.format("s"))
        pg.run("UPDATE t SET c0 = 1.5, c5 = '{}'")
    assert declared(pg, "t") == declared(pg, "s")


def test_postgres_types_of_the_users_own_become_plain_or_are_filled(pg, tmp_path):
    pg.run(
        "CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN cents AS numeric(4,2) NOT NULL",
        "CREATE TABLE s (m mood, c cents, l cents[]); INSERT INTO s VALUES ('sad', 1.5, '{2.5}')",
        "CREATE TABLE own (LIKE s)",
    )
    to = Tables(pg, tmp_path, pg)
    to.sync("append")
    assert declared(pg, "t") == ["text", "numeric(4,2)", "numeric(4,2)[]"]
    to.sync("append", destination="own")
    assert to.rows("own") == to.rows("s")
    for query in "SELECT 1.005 AS c", "SELECT 1 AS c, ARRAY[1.005] AS l":
        job = {"own": {"query": query, "destination": "own"}}
        assert "1.005" in to.sync_all(job, 1)[0]["error"]


@pytest.mark.parametrize(
    ("engine", "types"),
    [
        (
            "mysql",
            {
                "bigint unsigned": 2**64 - 1,
                "mediumint": -5,
                "bit(9)": 257,
                "bit(1)": 1,
                "year": 2024,
                "time(6)": "-800:00:00.000001",
                "timestamp(6) NULL": "2024-01-01 00:00:00.000001",
                "decimal(60,25)": "1" * 35 + "." + "2" * 25,
                "date": "0000-00-00",
            },
        ),
        (
            "plain_mssql",
            {
                "tinyint": 255,
                "money": "12.3456",
                "datetime": "2024-01-01T00:00:00.003",
                "smalldatetime": "2024-01-01T00:01:00",
                "datetime2(7)": "2024-01-01 00:00:00.1234567",
                "datetimeoffset(7)": "2024-01-01 00:00:00.1234567 +02:00",
                "time(7)": "10:00:00.1234567",
                "char(3)": "é",
                "binary(2)": b"ab",
                "uniqueidentifier": "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11",
                "xml": "<a>b</a>",
                "ntext": "漢",
            },
        ),
    ],
)
def test_an_engine_keeps_its_own_types(request, tmp_path, engine, types):
    db = request.getfixturevalue(engine)
    if engine == "mysql":
        db.run("SET sql_mode = ''")
    columns = {"id": "int"} | {f"c{n}": type for n, type in enumerate(types)}
    db.run(f"CREATE TABLE s ({', '.join(map(' '.join, columns.items()))}, PRIMARY KEY (id))")
    db.insert("s", columns, [[1, *types.values()]])
    if engine == "mysql":
        values = "*"
        shape = "SELECT column_type FROM information_schema.columns WHERE table_name = '{}' "
        shape += "AND table_schema = DATABASE() ORDER BY ordinal_position"
    else:
        values = ", ".join(
            f"CAST({name} AS nvarchar(50)) AS {name}"
            if "time" in type or type in ("xml", "ntext")
            else name
            for name, type in columns.items()
        )
        shape = "SELECT system_type_id, max_length, scale FROM sys.columns "
        shape += "WHERE object_id = OBJECT_ID('{}') ORDER BY column_id"
    for _ in range(2):
        Tables(db, tmp_path, db).sync("upsert")
        assert db.rows(f"SELECT {values} FROM t") == db.rows(f"SELECT {values} FROM s")
    assert db.rows(shape.format("t")) == db.rows(shape.format("s"))


@pytest.mark.parametrize("goal", ENGINES)
def test_nested_values_and_instants_from_delta(request, tmp_path, goal):
    instant = datetime(2024, 6, 1, 10, 0, 0, 5, UTC)
    columns = {
        "list": pa.array([[1, None]]),
        "lists": pa.array([[["a"], []]]),
        "record": pa.array([{"x": 'q"', "y": 1.5}]),
        "map": pa.array([[("k", 2)]], pa.map_(pa.string(), pa.int64())),
        "flag": pa.array([True]),
        "instant": pa.array([instant], pa.timestamp("us", "UTC")),
    }
    write_deltalake(tmp_path / "lake" / "s", pa.table(columns))
    to = Tables(Lake(None, tmp_path), tmp_path, request.getfixturevalue(goal))
    to.sync("append", expect={"range": {"instant": {"min": "2024-06-01T12:00:00.000005+02:00"}}})
    (row,) = to.db.rows(f"SELECT {', '.join(map(to.db.quote, list(columns)[:5]))} FROM t")
    assert [json.loads(v) if isinstance(v, str) else v for v in row.values()] == [
        *([1, None], [["a"], []], {"x": 'q"', "y": 1.5}, {"k": 2}, True)
    ]
    read = to.db.value(
        f"SELECT {'CAST(instant AS nvarchar(40))' if 'mssql' in goal else 'instant'} FROM t"
    )
    read = like(read.replace(" +", "+") if isinstance(read, str) else read, instant)
    assert (read if read.tzinfo else read.replace(tzinfo=UTC)) == instant


@pytest.mark.parametrize("goal", ["mysql", "sqlite", "plain_mssql"])
def test_nan_is_refused_where_it_cannot_be_stored(request, pg, tmp_path, goal):
    pg.run("CREATE TABLE s AS SELECT 'NaN'::float8 AS c")
    to = Tables(pg, tmp_path, request.getfixturevalue(goal))
    assert "cannot hold NaN" in to.refusal("append")
    to.sync("append", type_overrides={"c": "varchar(9)"})
    assert to.pairs("c") == [("NaN",)]


@pytest.mark.parametrize("goal", [*ENGINES, "delta"])
@pytest.mark.parametrize("overrides", [{}, {"id": "varchar(60)"}], ids=["chosen", "text"])
def test_a_key_of_open_precision_matches_in_the_next_run(request, pg, tmp_path, goal, overrides):
    pg.run("CREATE TABLE s (id numeric PRIMARY KEY); INSERT INTO s VALUES (1.50), (-0.25), (7)")
    to = open_destination(request, goal, pg, tmp_path)
    for _ in range(2):
        to.sync("upsert", type_overrides=overrides)
        assert sorted(Decimal(row["id"]) for row in to.rows()) == [-0.25, 1.5, 7]


@pytest.mark.parametrize(
    ("type", "fitting", "misfits"),
    [
        ("time", {"1:02": "01:02:00", "01:02:03.5000000": "01:02:03.5"},
         ["", "1", "24:00:01", "1:60", "1:2:60", "1:2:3:4", "1:2.5", "1:2:3.4.5", "-1:00"]),
        ("numeric(4,2)", {"-0.5": "-0.50", "99.990": "99.99", "1e1": "10.00", "-0": "0.00"},
         ["", "-", "100", "0.001", "01", "+1", "1.2.3", "--1", "1,5"]),
    ],
)  # fmt: skip
def test_text_is_parsed_for_postgres_or_refused(pg, sqlite, tmp_path, type, fitting, misfits):
    tables = {}
    for n, text in enumerate([*fitting, *misfits]):
        sqlite.create(f"t{n}", {"c": "text"}, rows=[[text]])
        tables[f"t{n}"] = {"source": f"t{n}", "type_overrides": {"c": type}}
    results = Tables(sqlite, tmp_path, pg).sync_all(tables, 1)
    assert [pg.value(f"SELECT c::text FROM t{n}") for n in range(len(fitting))] == [
        *fitting.values()
    ]
    assert all("cannot hold" in result["error"] for result in results[len(fitting) :])


def test_a_value_that_a_delta_column_would_alter_is_refused(sqlite, tmp_path):
    to, tables = Lake(sqlite, tmp_path), {}
    cases = [
        (pa.decimal128(5, 2), "real", 0.125),
        (pa.int16(), "integer", 40000),
        (pa.int32(), "text", "007"),
        (pa.float64(), "integer", 2**53 + 1),
        (pa.date32(), "timestamp", "2024-01-01 00:00:01"),
    ]
    for n, (stored, given, value) in enumerate(cases):
        write_deltalake(to.root / f"t{n}", pa.table({"c": pa.array([None], stored)}))
        sqlite.create(f"t{n}", {"c": given}, rows=[[value]])
        tables[f"t{n}"] = {"source": f"t{n}", "destination": f"t{n}", "mode": "full_refresh"}
    for result in to.sync_all(tables, 1):
        assert "column 'c'" in result["error"]
        assert to.rows(result["name"]) == [{"c": None}]


def test_an_early_error_ends_a_long_copy(pg, tmp_path):
    pg.run(
        "CREATE TABLE s AS SELECT g AS id, repeat('x', 200) AS v FROM generate_series(1, 300000) g",
        "CREATE TABLE t (id int CHECK (id <> 5), v text)",
    )
    result = Tables(pg, tmp_path, pg).sync("insert_only", 1)
    assert "check constraint" in result["error"]
    assert result["rows_written"] < 300000
