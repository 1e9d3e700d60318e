"""`lakefeed import` and `export`. Other libraries read the files, and other drivers the tables."""

import csv
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakefeed
from support import feed, judge
from support.store_fixtures import on

FORMATS = ["csv", "jsonl", "parquet", "xlsx"]
COLUMNS = {"id": "int", "code": "text", "price": "numeric(6,2)", "day": "date"}
ROWS = [(1, "007", 1.25, "2024-02-29"), (2, '=1+1,"é"\n', None, None), (3, None, -2, "1999-12-31")]


@pytest.fixture
def shop(pg):
    pg.create("t", COLUMNS, ["id"], ROWS)
    return pg


def test_exported_files_have_the_tables_values(shop, tmp_path):
    for suffix in ("csv", "parquet", "xlsx"):
        done = feed.run("export", shop.url, "t", tmp_path / f"t.{suffix}", "--json")
        assert feed.result_of(done)["rows"] == 3
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == shop.rows("TABLE t")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file))[1:3] == [
            ["1", "007", "1.25", "2024-02-29"],
            ["2", ROWS[1][1], "", ""],
        ]
    assert list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)[:3] == [
        tuple(COLUMNS),
        (1, "007", 1.25, datetime(2024, 2, 29)),
        ROWS[1],
    ]


@pytest.mark.parametrize("suffix", FORMATS)
def test_values_come_back_into_a_table_of_the_same_types(pg, tmp_path, suffix):
    pg.run(
        """CREATE TABLE t AS SELECT 9007199254740993 a, 0.1::real b, 1e-300::float8 c, true d,
        12345678901234567890.120::numeric(25,3) e, '0001-01-01'::date f, '\\x00ff'::bytea g,
        '9999-12-31 23:59:59.999999'::timestamp h, '2024-01-01 01:02:03+05'::timestamptz i,
        gen_random_uuid() j, '{"a": [1]}'::jsonb k, ARRAY[1, NULL] l, '' m, NULL::text n,
        '1 day 02:00'::interval o, '01:02:03'::time p, ' 1 ' q, 'NaN'::float8 r, '2024-01-01' s""",
        "CREATE TABLE u (LIKE t)",
    )
    assert lakefeed.export_query(pg.url, "SELECT * FROM t", tmp_path / f"t.{suffix}") == 1
    assert lakefeed.import_file(tmp_path / f"t.{suffix}", pg.url, "u") == 1
    assert pg.value("SELECT u::text FROM u") == pg.value("SELECT t::text FROM t")


@pytest.mark.parametrize("kind", ["pg", "mysql", "sqlite", "plain_mssql"])
def test_an_import_creates_appends_and_replaces(request, tmp_path, kind):
    db, file = request.getfixturevalue(kind), tmp_path / "in.csv"
    file.write_text("Id;the code;price\n1;007;1,5\n2;é;\n")
    once = [{"Id": 1, "the code": "007", "price": 1.5}, {"Id": 2, "the code": "é", "price": None}]
    for flags, times in ([], 1), ([], 2), (["--replace"], 1):
        done = feed.run("import", file, db.url, "my table", *flags)
        assert done.stdout == "2 rows written to my table\n", done.stderr
        assert judge.bag(db.rows(f"SELECT * FROM {db.quote('my table')}")) == judge.bag(
            once * times
        )
    assert feed.run("export", db.url, "my table", tmp_path / "out.parquet").returncode == 0
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == once


def test_sqlites_declarations_say_how_a_file_is_read(sqlite, tmp_path):
    sqlite.run("CREATE TABLE t (a INTEGER, b REAL, c DATE, d NUMERIC, e TIMESTAMP, f TEXT)")
    file = tmp_path / "in.csv"
    file.write_text("a,b,c,d,e,f\n007,02.5,31.01.2024,1.5,2024-01-01T00:00Z,1.50\n")
    lakefeed.import_file(file, sqlite.url, "t")
    expected = [7, 2.5, "2024-01-31", 1.5, "2024-01-01 00:00:00+00:00", "1.50"]
    assert [list(row.values()) for row in sqlite.rows("SELECT * FROM t")] == [expected]
    file.write_text("b\n$5\n")
    with pytest.raises(lakefeed.DataError, match="line 2: column 'b'"):
        lakefeed.import_file(file, sqlite.url, "t")


def test_an_import_into_delta(tmp_path):
    (tmp_path / "in.csv").write_text("id,at\n1,2024-01-01T00:00Z\n")
    for replace in (False, False, True):
        options = {"replace": replace, "types": {"id": "string"}}
        assert lakefeed.import_file(tmp_path / "in.csv", tmp_path / "lake", "s.t", **options) == 1
    assert judge.query(tmp_path / "lake/s/t") == [
        {"id": "1", "at": datetime(2024, 1, 1, tzinfo=UTC)}
    ]


def test_parquet_types_that_databases_lack(pg, tmp_path):
    columns = {
        "big": pa.array([2**63 + 1], pa.uint64()),
        "nanos": pa.array([1000], pa.timestamp("ns")),
        "category": pa.array(["a"]).dictionary_encode(),
        "clock": [time(1, 2, 3, 4)],
        "nothing": [None],
        "record": [{"a": 1}],
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    lakefeed.import_file(tmp_path / "in.parquet", pg.url, "t")
    expected = [2**63 + 1, datetime(1970, 1, 1, 0, 0, 0, 1), "a", "01:02:03.000004", None, {"a": 1}]
    assert list(pg.rows("TABLE t")[0].values()) == expected


@on("s3")
def test_files_and_tables_in_an_object_store(shop, place):
    options, file = {"storage_options": place.store.options}, f"{place.url}/t.xlsx"
    lakefeed.export_query(shop.url, "SELECT id FROM t", file, **options)
    assert lakefeed.import_file(file, shop.url, "back", **options) == 3
    lakefeed.import_file(file, place.url, "back", **options)
    assert lakefeed.Table(f"{place.url}/back", **options).to_arrow()["id"].to_pylist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,price\n7,1\n8,0.125\n", "price"),
        ("id,colour\n7,red\n", "'colour'"),
        ("id\n7\n7\n", "duplicate key"),
        ("id,day\n7,01/02/2024\n", "--date-format"),
    ],
)
def test_a_failed_import_leaves_the_table_as_it_was(shop, tmp_path, text, words):
    before = shop.rows("TABLE t")
    (tmp_path / "in.csv").write_text(text)
    with pytest.raises(lakefeed.Error, match=words):
        lakefeed.import_file(tmp_path / "in.csv", shop.url, "t", replace=True)
    assert shop.rows("TABLE t") == before


def test_a_query_from_a_file_with_parameters(shop, tmp_path):
    query, out = tmp_path / "q.sql", tmp_path / "out.csv"
    query.write_text("-- Why?\r\nSELECT id FROM t WHERE day > ? AND price < ?;\r\n", "utf-8-sig")
    assert lakefeed.export_query(shop.url, query, out, [date(2000, 1, 1), Decimal("1.3")]) == 1
    assert out.read_text() == "id\n1\n"
    done = feed.run("export", shop.url, "--query", query, "--param", "1990-01-01", "--param=0", out)
    assert (done.stderr, out.read_text()) == ("", "id\n3\n")


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failed_export_leaves_the_file_as_it_was(shop, tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    out.write_text("earlier")
    with pytest.raises(lakefeed.Error, match="by zero"):
        lakefeed.export_query(shop.url, "SELECT 1 / (id - 3) AS x FROM t", out)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(out, "earlier")]


def test_an_export_only_reads(shop, tmp_path):
    with pytest.raises(lakefeed.Error):
        lakefeed.export_query(shop.url, "DELETE FROM t RETURNING id", tmp_path / "out.csv")
    assert shop.value("SELECT count(*) FROM t") == 3
