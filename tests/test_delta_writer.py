"""Statistics, checkpoints and file sizes, judged by other readers with filters on."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge
from support.feed import counts, finish, result_of
from support.tables import many_rows, three_rows


def load_values(feed, declared, *literals):
    rows = ", ".join(f"({i}, {literal})" for i, literal in enumerate(literals))
    feed.db.run(
        f"CREATE TABLE t (id int PRIMARY KEY, x {declared})", f"INSERT INTO t VALUES {rows}"
    )
    feed.load()


def stats(target):
    """Numbers stay text, to show exactly what is in the log."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    [add] = judge.actions(judge.commits(target)[-1], "add")
    return json.loads(add["stats"], parse_float=str, parse_constant=refuse)


def bounds(target):
    found = stats(target)
    return found["minValues"].get("x"), found["maxValues"].get("x")


def matches(target, condition):
    """How many rows are found through the log's statistics, and through the footers'."""
    [by_log] = judge.query(target, f"SELECT count(*) AS n FROM t WHERE {condition}")
    with judge.offline_duckdb() as connection:
        query = f"SELECT count(*) FROM read_parquet(?) WHERE {condition}"
        [by_footer] = connection.execute(query, [f"{target}/*.parquet"]).fetchone()
    assert by_log["n"] == by_footer
    return by_footer


@pytest.mark.parametrize(
    ("declared", "text"),
    [
        ("numeric(18,0)", "9007199254740993"),
        ("numeric(38,16)", "0.0000000000000000"),
        ("numeric(38,16)", "-0.0000000000000001"),
        ("numeric(38,2)", "-123456789012345678901234567890123456.78"),
        ("numeric(5,2)", "-0.50"),
    ],
)
def test_decimal_bounds_have_exact_digits(pg_feed, declared, text):
    load_values(pg_feed, declared, text)
    assert tuple(map(str, bounds(pg_feed.target))) == (text, text)
    assert matches(pg_feed.target, f"x = CAST('{text}' AS {declared})") == 1


@pytest.mark.parametrize(("declared", "zone"), [("timestamp", ""), ("timestamptz", "Z")])
def test_timestamp_bounds_are_widened_to_milliseconds(pg_feed, declared, zone):
    load_values(pg_feed, declared, "'2024-01-01 00:00:00.0007Z'", "'1969-12-31 23:59:59.9993Z'")
    assert bounds(pg_feed.target) == (
        f"1969-12-31T23:59:59.999{zone}",
        f"2024-01-01T00:00:00.001{zone}",
    )
    assert matches(pg_feed.target, f"x > '2024-01-01T00:00:00.0003{zone}'") == 1
    assert matches(pg_feed.target, f"x < '1969-12-31T23:59:59.9995{zone}'") == 1


def test_a_timestamp_bound_that_would_reach_year_10000_is_left_out(pg_feed):
    load_values(pg_feed, "timestamp", "'9999-12-31 23:59:59.9999'")
    assert bounds(pg_feed.target) == (None, None)
    assert matches(pg_feed.target, "x > '2200-01-01T00:00:00'") == 1


@pytest.mark.parametrize(
    "text",
    [
        "z" * 32 + "😀",
        "z" * 63 + "😀",
        "z" * 64 + "😀",
        "\ud7ff" * 40,
        "\U0010ffff" * 40,
        "é" * 5000,
        '"\\\n',
    ],
    ids=range(7),
)
def test_string_bounds_hold_in_byte_order(pg_feed, text):
    load_values(pg_feed, "text", f"'{text}'", "' '")
    low, high = bounds(pg_feed.target)
    assert (low, high) == (None, None) or low.encode() <= b" " <= text.encode() <= high.encode()
    assert len((high or "").encode()) <= 68
    assert matches(pg_feed.target, f"x = '{text}'") == 1
    assert matches(pg_feed.target, f"x >= '{text}'") == 1


@pytest.mark.parametrize("declared", ["float8", "real"])
@pytest.mark.parametrize("odd", [["'NaN'"], ["'Infinity'"], ["'NaN'", "'Infinity'"]])
def test_float_bounds_are_left_out_beside_nan_and_infinity(pg_feed, declared, odd):
    load_values(pg_feed, declared, "1", *odd)
    assert bounds(pg_feed.target) == (None, None)
    assert matches(pg_feed.target, "x > 5") == len(odd)


def test_ordinary_float_bounds_are_exact(pg_feed):
    load_values(pg_feed, "real", "0.1", "-2.5", "NULL")
    assert bounds(pg_feed.target) == ("-2.5", "0.10000000149011612")
    assert matches(pg_feed.target, "x = CAST(0.1 AS real)") == 1


def test_old_dates_keep_their_day(pg_feed):
    load_values(pg_feed, "date", "'0001-01-01'", "'1582-10-10'")
    assert bounds(pg_feed.target) == ("0001-01-01", "1582-10-10")
    assert matches(pg_feed.target, "x = DATE '0001-01-01'") == 1


def test_bounds_combine_row_groups_that_are_all_null_or_have_no_bounds(pg_feed):
    pg_feed.db.run(
        "CREATE TABLE t AS SELECT i AS id, CASE WHEN i > 190000 THEN i END AS x, "
        "repeat(CASE i WHEN 5 THEN 'z' ELSE 'a' END, CASE i WHEN 5 THEN 9000 ELSE 50 END) AS s "
        "FROM generate_series(1, 200000) i"
    )
    pg_feed.load("--memory", "16MB")
    footer = pq.read_metadata(next(pg_feed.target.glob("*.parquet")))
    assert footer.num_row_groups > 1
    assert footer.row_group(0).column(1).statistics.null_count == footer.row_group(0).num_rows
    assert footer.row_group(0).column(1).compression == "ZSTD"
    found = stats(pg_feed.target)
    assert (found["numRecords"], found["nullCount"]["x"]) == (200_000, 190_000)
    assert bounds(pg_feed.target) == (190_001, 200_000)
    assert matches(pg_feed.target, "x IS NULL") == 190_000
    assert matches(pg_feed.target, "x = 190001") == 1
    assert matches(pg_feed.target, "s > 'y'") == 1


def test_key_and_timestamp_have_statistics_in_a_wide_table(sqlite_feed):
    columns = ", ".join(f"c{i} int DEFAULT 1" for i in range(40))
    sqlite_feed.db.run(
        f"CREATE TABLE t ({columns}, id int PRIMARY KEY)", "INSERT INTO t (id) VALUES (1)"
    )
    sqlite_feed.load()
    assert list(stats(sqlite_feed.target)["maxValues"])[31:] == ["c31", "id", "__timestamp"]


def test_files_end_near_the_target_size(pg_feed):
    pg_feed.db.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    pg_feed.load()
    DeltaTable(pg_feed.target).alter.set_table_properties({"delta.targetFileSize": str(2**21)})
    pg_feed.db.run("INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 400000) i")
    pg_feed.load("--mode", "force_full", "--memory", "16MB")
    sizes = [add["size"] for add in judge.actions(judge.commits(pg_feed.target)[-1], "add")]
    assert len(sizes) >= 3
    assert all(0.9 < size / 2**21 < 1.1 for size in sizes[:-1])
    assert sizes == [path.stat().st_size for path in sorted(pg_feed.target.glob("*.parquet"))]


def test_a_checkpoint_alone_holds_the_table(pg_feed):
    three_rows(pg_feed.db)
    pg_feed.load()
    pg_feed.load("--mode", "overwrite")
    for number in range(2, 11):
        pg_feed.db.run(f"UPDATE t SET n = {number} WHERE id = 1")
        pg_feed.load()
    before = pg_feed.history()
    [txn] = judge.actions(judge.commits(pg_feed.target)[-1], "txn")
    log = pg_feed.target / "_delta_log"
    for version in range(10):
        (log / f"{version:020}.json").unlink()
    checkpoint = pq.read_table(log / f"{10:020}.checkpoint.parquet")
    assert json.loads((log / "_last_checkpoint").read_text())["size"] == checkpoint.num_rows == 14
    assert len(checkpoint["remove"].drop_null()) == 1
    assert judge.bag(pg_feed.history()) == judge.bag(before)
    assert DeltaTable(pg_feed.target).transaction_version(txn["appId"]) == txn["version"]
    (log / "_last_checkpoint").write_text('{"version":3,"size":1}')
    assert pg_feed.load()["method"] == "version"
    (log / "_last_checkpoint").unlink()
    pg_feed.assert_exact()


def test_a_thousand_small_loads_compact_themselves(sqlite_feed):
    feed = sqlite_feed
    feed.db.run("CREATE TABLE t (id int PRIMARY KEY)")
    for number in range(1000):
        feed.db.run(f"INSERT INTO t VALUES ({number})")
        assert counts(feed.load()) == (1, 0, 0)
    assert [row["id"] for row in feed.history()] == list(range(1000))
    assert len(DeltaTable(feed.target).file_uris()) < 40
    assert len(list((feed.target / "_lakefeed" / "index").iterdir())) < 12
    compactions = [
        commit for commit in judge.commits(feed.target) if judge.actions(commit, "remove")
    ]
    assert len(compactions) >= 30
    for commit in compactions:
        files = judge.actions(commit, "add") + judge.actions(commit, "remove")
        assert not any(file["dataChange"] for file in files)


def test_huge_rows_are_cut_into_batches_by_bytes(pg_feed):
    query = ("--query", "SELECT i AS id, repeat('x', 1000000) AS v FROM generate_series(1, 2200) i")
    # More than 2 GiB of text in one batch would overflow its offsets.
    assert result_of(finish(pg_feed.start(*query, "--key", "id")))["inserted"] == 2200
    sizes = [batch.nbytes for batch in lakefeed.Table(pg_feed.target).current().batches()]
    assert sum(sizes) > 2200 * 10**6
    assert max(sizes) < 8 * 2**20


def test_a_small_load_writes_a_small_index_segment(feed):
    many_rows(feed.db, 50_000)
    feed.load()
    index = feed.target / "_lakefeed" / "index"
    [base] = index.glob("*.keys")
    feed.db.run("UPDATE t SET n = 0 WHERE id = 1")
    feed.load()
    [small] = set(index.glob("*.keys")) - {base}
    assert small.stat().st_size < 100 < 500_000 < base.stat().st_size


def test_a_moved_table_carries_on(feed, tmp_path):
    three_rows(feed.db)
    feed.load()
    feed.target = tmp_path / "a b%20é" / "t"
    shutil.copytree(tmp_path / "lake" / "t", feed.target)
    assert feed.load()["notices"] == []
