"""What a load appends, on every kind of source."""

import pytest
from deltalake import DeltaTable

from support import judge
from support.feed import Feed, counts
from support.tables import many_rows, one_change_of_each_kind, three_rows

DETECTIONS = [("--detect", "compare"), ("--delta-column", "n"), ()]


@pytest.mark.parametrize("flags", DETECTIONS)
def test_later_loads_append_only_changes(feed, flags):
    three_rows(feed.db)
    first = feed.load(*flags)
    assert (first["kind"], first["version"], counts(first)) == ("full", 0, (3, 0, 0))
    one_change_of_each_kind(feed.db)
    second = feed.load(*flags)
    assert (second["kind"], second["version"], counts(second)) == ("incremental", 1, (1, 1, 1))
    by_version = "--delta-column" in flags or (not flags and feed.db.kind == "postgres")
    assert second["method"] == ("version" if by_version else "compare")
    history = feed.history()
    assert list(history[0]) == ["id", "v", "n", *judge.SYSTEM]
    assert [row["__is_full_load"] for row in history] == [True] * 3 + [False] * 3
    assert sorted((r["id"], r["v"], r["n"], r["__is_deleted"]) for r in history[3:]) == [
        (1, "x", 5, False),
        (2, None, None, True),
        (4, "d", 4, False),
    ]
    assert len({row["__timestamp"] for row in history}) == 2
    feed.assert_exact(*flags)


def test_table_has_the_lowest_protocol_and_no_host_in_it(feed):
    three_rows(feed.db)
    feed.load()
    table = DeltaTable(feed.target)
    assert (table.protocol().min_reader_version, table.protocol().min_writer_version) == (1, 2)
    name = f"{feed.db.name}.public.t" if feed.db.kind == "postgres" else "shop.t"
    assert table.metadata().configuration == {
        "lakefeed.formatVersion": "1",
        "lakefeed.source": name,
        "lakefeed.key": '["id"]',
        "lakefeed.options": "{}",
    }


def test_an_update_that_changes_nothing_appends_nothing(feed):
    three_rows(feed.db)
    feed.load()
    feed.db.run("UPDATE t SET v = v")
    feed.assert_exact()


@pytest.mark.parametrize("flags", DETECTIONS)
def test_key_update_gives_a_marker_and_a_new_row(feed, flags):
    three_rows(feed.db)
    feed.load(*flags)
    feed.db.run("UPDATE t SET id = 9 WHERE id = 1")
    assert counts(feed.load(*flags)) == (1, 0, 1)
    feed.assert_exact(*flags)


@pytest.mark.parametrize("flags", DETECTIONS)
def test_a_row_that_returns_is_live_again(feed, flags):
    three_rows(feed.db)
    feed.load(*flags)
    feed.db.run("DELETE FROM t WHERE id = 1")
    feed.load(*flags)
    feed.db.run("INSERT INTO t VALUES (1, 'a', 1)")
    feed.load(*flags)
    assert [row["__is_deleted"] for row in feed.history() if row["id"] == 1] == [False, True, False]
    feed.assert_exact(*flags)


def test_a_value_that_changes_back_is_appended_again(feed):
    many_rows(feed.db, 100)
    feed.load("--detect", "compare")
    for value in ["x", "value 1", "x"]:
        feed.db.run(f"UPDATE t SET v = '{value}' WHERE id = 1")
        assert counts(feed.load("--detect", "compare")) == (0, 1, 0)


def test_values_that_trade_places_are_a_change(feed):
    feed.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, a text, b text)",
        "INSERT INTO t VALUES (1, 'x', 'y'), (2, '', NULL), (3, 'ab', 'c')",
    )
    feed.load()
    feed.db.run(
        "UPDATE t SET a = b, b = a WHERE id < 3", "UPDATE t SET a = 'a', b = 'bc' WHERE id = 3"
    )
    assert counts(feed.load()) == (0, 3, 0)


def test_an_empty_table_loads_and_fills_and_empties(feed):
    feed.db.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    assert feed.load()["kind"] == "full"
    feed.assert_exact()
    for change in ["INSERT INTO t VALUES (1, 'a')", "UPDATE t SET v = 'b'", "DELETE FROM t"]:
        feed.db.run(change)
        feed.load()
        feed.assert_exact()


def test_composite_text_key_keeps_blanks_case_and_odd_characters(feed):
    feed.db.run(
        "CREATE TABLE t (a text, b text, n int, PRIMARY KEY (b, a))",
        """INSERT INTO t VALUES ('a', 'bc', 1), ('ab', 'c', 1), (' a', 'bc', 1), ('A', 'bc', 1),
           ('', '', 1), ('NULL', '{"\\,}', 1), ('it''s', 'é😀', 1)""",
    )
    feed.load("--delta-column", "n")
    assert judge.recorded_key(feed.target) == ["b", "a"]
    feed.db.run("UPDATE t SET n = 2", "DELETE FROM t WHERE a = ' a'")
    result = feed.load("--delta-column", "n")
    assert (result["method"], counts(result)) == ("version", (0, 6, 1))
    feed.assert_exact()


def test_a_unique_index_on_not_null_columns_serves_as_key(feed):
    feed.db.run(
        "CREATE TABLE t (loose int UNIQUE, part int NOT NULL, code text NOT NULL)",
        "CREATE UNIQUE INDEX a_partial ON t (part) WHERE part > 0",
        "CREATE UNIQUE INDEX b_expression ON t ((part + 1))",
        "CREATE UNIQUE INDEX c_whole ON t (code)",
    )
    feed.load()
    assert judge.recorded_key(feed.target) == ["code"]


def test_a_table_without_a_key_is_reloaded_only_when_it_changed(feed):
    feed.db.run("CREATE TABLE t (v text)", "INSERT INTO t VALUES ('a'), ('a'), (NULL)")
    feed.load()
    feed.assert_exact()
    feed.db.run("INSERT INTO t VALUES ('a')")
    assert feed.load()["kind"] == "full"
    feed.assert_exact()
    feed.db.run("DELETE FROM t")
    feed.load()
    last = feed.history()[-1]
    assert (last["v"], last["__is_deleted"], last["__is_full_load"]) == (None, True, True)
    feed.assert_exact()


def test_views_and_queries_load_with_a_given_key(db, target):
    three_rows(db)
    db.run("CREATE VIEW big AS SELECT id, upper(v) AS v, n FROM t WHERE n > 1")
    view = Feed(db, target, "big")
    query = Feed(db, target.with_name("query"))
    sql = ("--query", "SELECT id, n * 2 AS twice FROM t -- doubled\n;", "--key", "ID")
    view.load("--key", "id", "--delta-column", "n")
    query.load(*sql)
    one_change_of_each_kind(db)
    assert counts(view.load("--delta-column", "n")) == (2, 0, 1)
    assert counts(query.load(*sql)) == (1, 1, 1)
    view.assert_exact()
    query.assert_exact(*sql, expected="SELECT id, n * 2 AS twice FROM t")


def test_dry_run_reports_and_writes_nothing(feed):
    three_rows(feed.db)
    result = feed.load("--dry-run")
    assert (result["kind"], result["version"], result["inserted"]) == ("full", None, 3)
    assert not feed.target.parent.exists()
    feed.load()
    one_change_of_each_kind(feed.db)
    before = {path: path.stat().st_mtime_ns for path in feed.target.rglob("*")}
    assert counts(feed.load("--dry-run")) == (1, 1, 1)
    assert {path: path.stat().st_mtime_ns for path in feed.target.rglob("*")} == before
    assert counts(feed.load()) == (1, 1, 1)


@pytest.mark.parametrize(("tight", "enough"), [("9", "10"), ("9.9%", "10%"), ("0.05", "0.1")])
@pytest.mark.parametrize("mode", ["history", "force_full", "overwrite"])
def test_max_deletes_stops_a_mass_delete(sqlite_feed, mode, tight, enough):
    feed = sqlite_feed
    many_rows(feed.db, 100)
    feed.load()
    feed.db.run("DELETE FROM t WHERE id <= 10")
    assert "10 of 100 rows" in feed.refused(3, "--mode", mode, "--max-deletes", tight)
    assert feed.load("--mode", mode, "--max-deletes", enough)["deleted"] == 10
    feed.assert_exact()


def test_max_deletes_guards_a_table_without_a_key(feed):
    feed.db.run("CREATE TABLE t (v int)", "INSERT INTO t VALUES (1), (2)")
    feed.load()
    feed.db.run("UPDATE t SET v = NULL")
    assert "2 of 2 rows" in feed.refused(3, "--max-deletes", "50%")


@pytest.mark.parametrize("flags", DETECTIONS[:2])
def test_a_table_far_larger_than_the_memory_budget_stays_exact(feed, flags):
    many_rows(feed.db, 300_000)
    flags = (*flags, "--memory", "16MB")
    feed.load(*flags)
    feed.db.run("UPDATE t SET n = -n WHERE id % 50 = 0", "DELETE FROM t WHERE id % 7 = 0")
    assert counts(feed.load(*flags)) == (0, 6000 - 857, 42_857)
    feed.db.run("UPDATE t SET n = n + 1")
    assert counts(feed.load(*flags)) == (0, 257_143, 0)
    assert feed.verify("--memory", "16MB")["rows"] == 257_143
    newest = "SELECT * FROM t WHERE __timestamp = (SELECT max(__timestamp) FROM t)"
    sums = "SELECT count(*) AS c, sum(id) AS i, sum(n) AS n FROM"
    assert judge.query(feed.target, f"{sums} ({newest})") == feed.db.rows(f"{sums} t")
