"""The options that shape rows, and how the table remembers them."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge
from support.feed import counts
from support.tables import three_rows


def test_options_are_recorded_and_applied_without_flags(feed):
    three_rows(feed.db)
    flags = ("--where", "n < 3", "--exclude", "v", "--rename", "n=count", "--type", "n=string")
    feed.load(*flags)
    feed.db.run("UPDATE t SET v = 'secret'", "UPDATE t SET n = 4 - n WHERE id <> 2")
    assert feed.verify("--repair")["repaired"]
    expected = "SELECT id, CAST(n AS text) AS count FROM t WHERE n < 3"
    assert judge.types(feed.target).keys() == {"id", "count"}
    feed.assert_exact(expected=expected)
    feed.assert_settled(*flags)


@pytest.mark.parametrize(
    "flags",
    [
        ("--where", "n > 1"),
        ("--exclude", "v"),
        ("--columns", "id,n"),
        ("--rename", "v=w"),
        ("--type", "n=string"),
        ("--trim",),
        ("--key", "n"),
    ],
)
def test_changing_an_option_takes_accept_changes(feed, flags):
    three_rows(feed.db)
    feed.load()
    assert "--accept-changes" in feed.refused(2, *flags)
    assert feed.load(*flags, "--accept-changes")["version"] == 1
    feed.assert_settled()
    assert feed.verify()["ok"]


def test_an_excluded_column_cannot_slip_back_in(feed):
    three_rows(feed.db)
    feed.load("--exclude", "v")
    assert "'v' was left out" in feed.refused(2, "--exclude", "")
    feed.db.run("ALTER TABLE t RENAME v TO w")
    assert "may be a rename" in feed.refused(2, "--exclude", "v")
    feed.load("--exclude", "w")
    assert judge.types(feed.target).keys() == {"id", "n"}


def test_columns_sets_the_order_and_ignores_later_additions(feed):
    three_rows(feed.db)
    feed.load("--columns", "n, ID")
    feed.db.run("ALTER TABLE t ADD extra int DEFAULT 1")
    feed.assert_exact(expected="SELECT n, id FROM t")
    assert list(judge.types(feed.target)) == ["n", "id"]


def test_mistaken_options_name_what_there_is(sqlite_feed):
    feed = sqlite_feed
    three_rows(feed.db)
    for flags in [
        ("--key", "x"),
        ("--columns", "x"),
        ("--exclude", "x"),
        ("--delta-column", "x"),
        ("--rename", "x=y"),
        ("--type", "x=long"),
    ]:
        assert feed.refused(2, *flags) == f"t: {flags[0]} names 'x', but the columns are id, v, n"
    assert "decimal(P,S)" in feed.refused(2, "--type", "n=decimal(40,2)")
    assert "COLUMN=VALUE" in feed.refused(2, "--rename", "n")
    assert "left out" in feed.refused(2, "--exclude", "id")
    assert "cannot be a column's name" in feed.refused(2, "--rename", "n=__is_deleted")
    assert "no such column" in feed.refused(2, "--where", "x = 1")


def test_trimmed_keys_are_fetched_by_their_raw_value(feed):
    flags = ("--trim", "--delta-column", "n")
    feed.db.run(
        "CREATE TABLE t (id text PRIMARY KEY, v text, n int)",
        "INSERT INTO t VALUES (' a ', ' x\t ', 1), ('b', 'y', 1)",
    )
    feed.load(*flags)
    feed.db.run("UPDATE t SET n = 2")
    result = feed.load(*flags)
    assert (result["method"], counts(result)) == ("version", (0, 2, 0))
    assert feed.current() == [{"id": "a", "v": "x\t", "n": 2}, {"id": "b", "v": "y", "n": 2}]
    feed.db.run("INSERT INTO t VALUES ('a', 'z', 1)")
    assert "id='a'" in feed.refused(1, *flags)


def test_keys_that_collide_after_conversion_are_refused(feed):
    feed.db.run("CREATE TABLE t (id text PRIMARY KEY)", "INSERT INTO t VALUES ('1'), ('01')")
    assert "id=1" in feed.refused(1, "--type", "id=integer")


def test_names_are_made_safe_and_collisions_refused(pg_feed):
    pg_feed.db.run(
        'CREATE TABLE t ("a b" int PRIMARY KEY, "a.b" int, "a--b" int, "A" int, a int, '
        '"__timestamp" int, "x,;{}()=""y" int, "É" int, "é" int)',
        "INSERT INTO t VALUES (1, 2, 3, 4, 5, 6, 7, 8, 9)",
    )
    assert "'A' and 'a'" in pg_feed.refused(2)
    assert "--rename" in pg_feed.refused(2, "--rename", "A=upper")
    pg_feed.load("--rename", "A=upper", "--rename", "É=accent")
    names = ["a_b", "a.b", "a--b", "upper", "a", "__source__timestamp", 'x_______"y', "accent", "é"]
    assert pg_feed.current() == [dict(zip(names, range(1, 10), strict=True))]
    assert lakefeed.Table(pg_feed.target).current().to_arrow().to_pylist() == pg_feed.current()
    pg_feed.assert_settled()


def test_conversions_are_exact_or_refused_or_counted(pg_feed):
    pg_feed.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, a numeric(25,2), b text, c bigint, d timestamp)",
        "INSERT INTO t VALUES (1, 0.10, '2024-02-29', 5, '2024-01-01'), "
        "(2, 12345678901234567890.12, '2023-02-29', 40000, '2024-01-01 12:00')",
    )
    for override, value in [("b=date", "2023-02-29"), ("c=short", "40000"), ("d=date", "12:00")]:
        message = pg_feed.refused(1, "--type", override)
        assert all(part in message for part in ["public.t", f"'{override[0]}'", "id=2", value])
    assert "id=2" in pg_feed.refused(1, "--type", "a=decimal(25,1)")
    result = pg_feed.load("--type", "a=double,b=date,c=decimal(4,0)", "--on-misfit", "null")
    assert (result["rounded"], result["misfits"]) == (1, 2)
    assert pg_feed.column("a") == [0.1, 12345678901234567890.12]
    assert pg_feed.column("b") == [date(2024, 2, 29), None]
    assert pg_feed.column("c") == [Decimal(5), None]
    assert pg_feed.verify()["ok"]


def test_naive_timestamps_can_be_stored_as_utc(feed):
    feed.db.run("CREATE TABLE t (id int PRIMARY KEY, at timestamp)")
    feed.db.run("INSERT INTO t VALUES (1, '2024-01-01 10:00:00')")
    feed.load("--naive-timestamps", "utc")
    assert DeltaTable(feed.target).protocol().min_reader_version == 1
    assert feed.column("at") == [datetime(2024, 1, 1, 10, tzinfo=UTC)]
    feed.assert_settled()
    assert counts(feed.load("--naive-timestamps", "ntz", "--accept-changes")) == (0, 0, 0)
    assert feed.column("at") == [datetime(2024, 1, 1, 10)]
    feed.assert_settled()


def test_a_new_key_starts_with_a_full_load_and_leaves_the_past_readable(feed):
    feed.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t VALUES (1, 'a'), (2, 'a')"
    )
    feed.load()
    feed.db.run("INSERT INTO t VALUES (3, 'a')")
    then = feed.load()["timestamp"]
    feed.db.run("DELETE FROM t WHERE id > 1")
    assert feed.load("--key", "v", "--accept-changes")["kind"] == "full"
    feed.assert_exact()
    table = lakefeed.Table(feed.target)
    assert sorted(table.as_of(then).to_arrow()["id"].to_pylist()) == [1, 2, 3]
    assert table.validity().to_arrow()["__valid_to"].null_count == 1


def test_an_excluded_column_that_is_renamed_and_replaced_stops_the_load(feed):
    three_rows(feed.db)
    feed.load("--exclude", "v")
    feed.db.run("ALTER TABLE t RENAME v TO old_v", "ALTER TABLE t ADD v text")
    assert "add old_v to --exclude" in feed.refused(2)
    feed.load("--exclude", "v,old_v")
    assert judge.types(feed.target).keys() == {"id", "n"}


def test_a_chosen_column_that_is_renamed_stops_the_load(feed):
    three_rows(feed.db)
    feed.load("--columns", "id,v")
    feed.db.run("ALTER TABLE t RENAME v TO w")
    assert "--rename NEW=v" in feed.refused(2, "--columns", "id,v")
    result = feed.load("--columns", "id,w", "--rename", "w=v", "--accept-changes")
    assert counts(result) == (0, 0, 0)


def test_a_query_with_a_repeated_name_or_a_password(pg_feed):
    assert "alias" in pg_feed.refused(2, "--query", "SELECT 1 AS id, 2 AS id", "--exclude", "id")
    pg_feed.load("--query", "SELECT length('host=h password=hunter2 user=u') AS n")
    assert "hunter2" not in str(judge.commits(pg_feed.target))
