"""What holds for every source. To add one, name the fixture of its Database in SOURCES."""

import re
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
from deltalake import DeltaTable

from support import judge
from support.feed import Feed, counts, result_of, run
from support.postgres import PASSWORD
from support.story import Story
from support.tables import one_change_of_each_kind, three_rows

SOURCES = [
    "pg",
    "sqlite",
    "mysql",
    "mssql",
    "plain_mssql",
    "odbc",
]
DETECTIONS = [("--detect", "compare"), ("--delta-column", "n"), ()]
CURSOR_MODES = ["append_inserts", "simple_delta", "simple_delta_check"]
COLUMNS = ["id", "v", "n"]
TIMED = {"id": "int", "v": "text", "ts": "timestamp"}
NEW_YEAR = "2024-01-01 00:00:00"


@pytest.fixture(params=SOURCES)
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def loaded(feed):
    three_rows(feed.db)
    feed.load()
    return feed


@pytest.mark.parametrize("flags", DETECTIONS)
def test_later_loads_append_only_changes(feed, flags):
    three_rows(feed.db)
    first = feed.load(*flags)
    assert (first["kind"], first["version"], counts(first)) == ("full", 0, (3, 0, 0))
    one_change_of_each_kind(feed.db)
    second = feed.load(*flags)
    assert (second["kind"], second["version"], counts(second)) == ("incremental", 1, (1, 1, 1))
    by_version = "--delta-column" in flags or (not flags and feed.db.has_row_version)
    assert second["method"] == feed.db.method("version" if by_version else "compare")
    history = feed.db.content(feed.history())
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
    assert table.metadata().configuration == {
        "lakefeed.formatVersion": "1",
        "lakefeed.source": feed.db.source_name("t"),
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
    feed.db.insert("t", COLUMNS, [(1, "a", 1)])
    feed.load(*flags)
    assert [row["__is_deleted"] for row in feed.history() if row["id"] == 1] == [False, True, False]
    feed.assert_exact(*flags)


def test_an_empty_table_loads_and_fills_and_is_truncated(feed):
    feed.db.create("t", {"id": "int", "v": "text"}, ["id"])
    assert feed.load()["kind"] == "full"
    feed.assert_exact()
    feed.db.insert("t", ["id", "v"], [(1, ""), (2, None)])
    assert counts(feed.load()) == (2, 0, 0)
    assert feed.column("v") == ["", None]
    feed.db.truncate("t")
    assert counts(feed.load()) == (0, 0, 2)
    feed.assert_exact()


def test_a_composite_text_key_keeps_blanks_case_and_odd_characters(feed):
    keys = [("a", "bc"), ("ab", "c"), (" a", "bc"), ("A", "bc"), ("a ", "d"), ("", "")]
    keys += [("NULL", '{"\\,}'), ("it's", "é😀"), ("%_?", "\\")]
    columns = {"a": "key_text", "b": "key_text", "n": "int"}
    feed.db.create("t", columns, ["b", "a"], [(*key, 1) for key in keys])
    feed.load("--delta-column", "n")
    assert judge.recorded_key(feed.target) == ["b", "a"]
    assert {(row["a"], row["b"]) for row in feed.current()} == set(keys)
    feed.db.run("UPDATE t SET n = 2", "DELETE FROM t WHERE a = ' a'")
    result = feed.load("--delta-column", "n")
    assert (result["method"], counts(result)) == (feed.db.method("version"), (0, 8, 1))
    feed.assert_exact()


@pytest.mark.parametrize("flags", DETECTIONS)
def test_a_key_that_changes_only_its_case_leaves_one_live_row(feed, flags):
    feed.db.create(
        "t", {"id": "caseless_text", "n": "int"}, ["id"], [("a", 1), (" a", 1), ("Z", 1)]
    )
    feed.load(*flags)
    feed.db.run("UPDATE t SET id = 'A' WHERE id = 'a'")
    assert counts(feed.load(*flags)) == (1, 0, 1)
    assert feed.column("id") == [" a", "A", "Z"]
    feed.assert_exact(*flags)


def test_a_unique_index_on_a_not_null_column_serves_as_key(feed):
    if feed.db.kind == "odbc":
        pytest.skip("drivers do not tell which indexes are partial")
    feed.db.create("t", {"loose": "int", "code": "key_text NOT NULL"}, rows=[(None, "a")])
    feed.db.run("CREATE UNIQUE INDEX a ON t (loose)", "CREATE UNIQUE INDEX b ON t (code)")
    feed.load()
    assert judge.recorded_key(feed.target) == ["code"]


def test_a_table_without_a_key_is_reloaded_only_when_it_changed(feed):
    feed.db.create("t", {"v": "text"}, rows=[("a",), ("a",), (None,)])
    feed.load()
    feed.assert_exact()
    feed.db.run("INSERT INTO t (v) VALUES ('a')")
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


@pytest.mark.parametrize("flags", DETECTIONS)
def test_rows_that_enter_and_leave_a_filter(feed, flags):
    three_rows(feed.db)
    assert feed.load("--where", "n > 1 AND v <> '?' -- small ones", *flags)["inserted"] == 2
    feed.db.run("UPDATE t SET n = 7 WHERE id = 1", "UPDATE t SET n = 0 WHERE id = 2")
    assert counts(feed.load(*flags)) == (1, 0, 1)
    feed.assert_exact(*flags, expected="SELECT * FROM t WHERE n > 1")


def test_a_missing_table_or_a_faulty_filter_is_bad_usage(loaded):
    assert "nowhere" in Feed(loaded.db, loaded.target.with_name("u"), "nowhere").refused(2)
    assert "nothing" in loaded.refused(2, "--where", "nothing > 1", "--accept-changes")


def test_force_full_appends_a_copy_and_markers_for_vanished_keys(feed):
    three_rows(feed.db)
    feed.load()
    one_change_of_each_kind(feed.db)
    result = feed.load("--mode", "force_full")
    assert (result["kind"], counts(result)) == ("full", (3, 0, 1))
    assert len(feed.history()) == 7
    feed.assert_exact()
    feed.db.run("DELETE FROM t")
    feed.load("--mode", "force_full")
    assert feed.current() == []
    feed.assert_exact()


def test_overwrite_discards_history_and_takes_the_new_schema(feed):
    three_rows(feed.db)
    feed.load()
    feed.db.run("DROP TABLE t")
    feed.db.create("t", {"code": "key_text", "v": "int"}, ["code"], [("k", 1)])
    assert feed.load("--mode", "overwrite")["version"] == 1
    assert len(feed.history()) == 1
    assert list(*feed.db.content([judge.types(feed.target)])) == ["code", "v"]
    feed.assert_exact()


def test_a_mirror_holds_the_current_rows_alone(feed):
    three_rows(feed.db)
    feed.load("--mode", "mirror")
    one_change_of_each_kind(feed.db)
    assert counts(feed.load("--mode", "mirror")) == (1, 1, 1)
    stored = feed.db.content(judge.query(feed.target))
    assert judge.bag(stored) == judge.bag(feed.db.rows("SELECT id, v, n FROM t"))


@pytest.mark.parametrize("mode", CURSOR_MODES)
def test_a_cursor_mode_reads_from_its_watermark_and_only_its_check_sees_deletes(feed, mode):
    flags = ("--mode", mode, "--delta-column", "n")
    three_rows(feed.db)
    feed.load(*flags)
    feed.db.run("UPDATE t SET v = 'unseen' WHERE id = 2", "UPDATE t SET n = 10 WHERE id = 1")
    result = feed.load(*flags)
    assert (result["method"], counts(result)) == ("cursor", (0, 1, 0))
    feed.db.run("DELETE FROM t WHERE id = 2")
    checks = mode == "simple_delta_check"
    assert counts(feed.load(*flags)) == (0, 0, int(checks))
    assert counts(feed.load()) == (0, 0, int(not checks))
    feed.assert_exact()


def test_append_inserts_keeps_purged_rows_even_without_its_cache(feed):
    flags = ("--mode", "append_inserts", "--delta-column", "id")
    three_rows(feed.db)
    feed.load(*flags)
    feed.db.run("DELETE FROM t", "INSERT INTO t (id, v, n) VALUES (4, 'd', 4)")
    assert feed.load(*flags)["method"] == "cursor"
    shutil.rmtree(feed.target / "_lakefeed")
    feed.db.run("INSERT INTO t (id, v, n) VALUES (5, 'e', 5)")
    assert counts(feed.load(*flags)) == (1, 0, 0)
    assert feed.column("id") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("mode", ["history", *CURSOR_MODES])
def test_a_row_with_an_equal_cursor_is_appended_alone(feed, mode):
    flags = ("--mode", mode, "--delta-column", "ts")
    feed.db.create("t", TIMED, ["id"], [(1, "a", NEW_YEAR)])
    feed.load(*flags)
    feed.db.insert("t", TIMED, [(2, "b", NEW_YEAR)])
    result = feed.load(*flags)
    assert counts(result) == (1, 0, 0)
    assert result["method"] == (feed.db.method("version") if mode == "history" else "cursor")
    feed.assert_settled(*flags)


def test_a_change_that_keeps_its_cursor_is_seen_by_default_and_by_verify(feed):
    feed.db.create("t", TIMED, ["id"], [(1, "a", NEW_YEAR)])
    feed.load()
    feed.db.run("UPDATE t SET v = 'b'")
    assert counts(feed.load()) == (0, 1, 0)
    feed.load("--delta-column", "ts")
    feed.db.run("UPDATE t SET v = 'c'")
    assert feed.load("--delta-column", "ts")["kind"] == "none"
    assert feed.verify(status=3)["examples"] == [
        {"kind": "different", "key": "id=1", "columns": ["v"]}
    ]


@pytest.mark.parametrize("mode", ["history", *CURSOR_MODES])
def test_a_null_cursor_is_loaded_and_tracked(feed, mode):
    flags = ("--mode", mode, "--delta-column", "ts", "--workers", "2")
    feed.db.create("t", TIMED, ["id"], [(1, "a", NEW_YEAR)])
    feed.load(*flags)
    feed.db.insert("t", TIMED, [(3, "c", None)])
    assert counts(feed.load(*flags)) == (1, 0, 0)
    feed.db.run("UPDATE t SET v = 'd' WHERE id = 3")
    assert counts(feed.load(*flags)) == (0, 1, 0)
    feed.assert_settled(*flags)


@pytest.mark.parametrize("flags", DETECTIONS)
def test_a_transaction_left_open_across_a_load_is_not_lost(feed, flags):
    if not feed.db.reads_past_writers:
        pytest.skip("the load would wait for the transaction")
    three_rows(feed.db)
    writer = feed.db.connect()
    writer.execute(feed.db.begin)
    feed.db.insert("t", COLUMNS, [(4, "slow", 0)], writer)
    writer.execute("UPDATE t SET n = 0 WHERE id = 1")
    assert feed.load(*flags)["inserted"] == 3
    assert feed.column("n") == [1, 2, 3]
    writer.execute("COMMIT")
    assert counts(feed.load(*flags)) == (1, 1, 0)
    feed.assert_exact(*flags)


def test_a_new_column_appends_only_rows_that_have_a_value(loaded):
    loaded.db.add_column("t", "extra", "int")
    result = loaded.load()
    assert (result["version"], counts(result)) == (1, (0, 0, 0))
    assert result["schema_changes"] == ["column 'extra' was added"]
    loaded.db.add_column("t", "more", "text")
    loaded.db.run("UPDATE t SET more = 'x' WHERE id = 1")
    assert counts(loaded.load()) == (0, 1, 0)
    loaded.db.add_column("t", "seven", "int", default=7)
    assert counts(loaded.load()) == (0, 3, 0)
    loaded.assert_exact()


def test_a_dropped_column_stays_and_is_null_from_then_on(loaded):
    loaded.db.drop_column("t", "v")
    loaded.load()
    assert loaded.column("v") == [None] * 3
    assert sorted(row["v"] for row in loaded.history()[:3]) == ["a", "b", "c"]
    loaded.db.add_column("t", "later", "int")
    assert counts(loaded.load()) == (0, 0, 0)
    loaded.assert_exact()


@pytest.mark.parametrize("column", ["v", "id"])
def test_a_possible_rename_stops_and_asks(loaded, column):
    loaded.db.rename_column("t", column, "w")
    assert f"--rename w={column}" in loaded.refused(2)
    assert counts(loaded.load("--rename", f"w={column}")) == (0, 0, 0)
    assert loaded.column("v") == ["a", "b", "c"]
    loaded.assert_settled()


def test_a_rename_can_be_accepted_as_a_drop_and_an_add(loaded):
    loaded.db.rename_column("t", "v", "w")
    assert counts(loaded.load("--accept-changes")) == (0, 3, 0)
    loaded.assert_exact()


def test_a_change_of_letter_case_is_no_change(loaded):
    loaded.db.rename_column("t", "v", "V")
    loaded.assert_settled()


def test_odd_identifiers_are_quoted_everywhere(db, target):
    table, key, cursor = "Order it's `a` [b]", 'The "Key"?', "select"
    columns = {key: "int", cursor: "int", "größe`]%s": "text"}
    db.create(table, columns, [key], [(1, 1, "a"), (2, 2, "b")])
    feed = Feed(db, target, table)
    feed.load("--delta-column", cursor)
    for number, mode in enumerate(["history", "simple_delta", "simple_delta_check"], start=3):
        db.insert(table, columns, [(number, number, "c")])
        assert counts(feed.load("--delta-column", cursor, "--mode", mode)) == (1, 0, 0)
    assert feed.column("größe`]%s", order='The_"Key"?') == ["a", "b", "c", "c", "c"]
    assert feed.verify()["ok"]


@pytest.mark.parametrize("flags", DETECTIONS[:2])
def test_long_values_arrive_whole(feed, flags):
    columns = {"id": "int", "n": "int", "v": "long_text", "b": "binary"}
    text, data = "é😀x" * 40_000, bytes(range(256)) * 400
    rows = [(1, 1, "short", b"\0"), (2, 1, text, data), (3, 1, "", b""), (4, 1, None, None)]
    feed.db.create("t", columns, ["id"], rows)
    feed.load(*flags)
    assert feed.column("v") == ["short", text, "", None]
    assert feed.column("b") == [b"\0", data, b"", None]
    feed.db.run(f"UPDATE t SET n = 2, v = {feed.db.literal(text[:-1] + 'y')} WHERE id = 2")
    assert counts(feed.load(*flags)) == (0, 1, 0)
    assert feed.column("v")[1] == text[:-1] + "y"


@pytest.mark.parametrize("flags", DETECTIONS[1:])
def test_parallel_workers_give_each_row_once(feed, flags):
    flags = (*flags, "--workers", "3")
    ids = [-(2**63), 2**63 - 1, *range(-1000, 2000)]
    rows = [(number, f"value {number}", 1) for number in ids]
    feed.db.create("t", {"id": "bigint", "v": "text", "n": "int"}, ["id"], rows)
    assert feed.load(*flags)["inserted"] == len(feed.history()) == len(ids)
    feed.db.run("UPDATE t SET n = 2 WHERE id > 1500", "DELETE FROM t WHERE id < -900")
    assert counts(feed.load(*flags)) == (0, 500, 101)
    feed.assert_exact(*flags)


def test_verify_names_differences_and_repairs_them(feed):
    three_rows(feed.db)
    feed.load()
    assert feed.verify()["ok"]
    one_change_of_each_kind(feed.db)
    before = judge.table_files(feed.target)
    result = feed.verify(status=3)
    assert (result["missing"], result["different"], result["extra"]) == (1, 1, 1)
    assert sorted(result["examples"], key=lambda example: example["key"]) == [
        {"kind": "different", "key": "id=1", "columns": ["v", "n"]},
        {"kind": "extra", "key": "id=2", "columns": []},
        {"kind": "missing", "key": "id=4", "columns": []},
    ]
    assert judge.table_files(feed.target) == before
    assert "1 missing, 1 different, 1 extra" in run("verify", feed.url, "t", feed.target).stdout
    assert feed.verify("--repair")["version"] == 1
    assert not feed.verify("--repair")["repaired"]
    feed.assert_exact()


def test_verify_counts_copies_in_a_table_without_a_key(feed):
    feed.db.create("t", {"v": "text"}, rows=[("a",), ("a",), ("b",)])
    feed.load()
    feed.db.run("DELETE FROM t", "INSERT INTO t (v) VALUES ('a'), ('b'), ('b')")
    result = feed.verify(status=3)
    assert (result["missing"], result["extra"]) == (1, 1)
    feed.verify("--repair")
    feed.assert_exact()


def test_doctor_says_how_a_table_would_be_loaded(db):
    three_rows(db)
    assert db.kind == "odbc" or "can read 1 of 1" in run("doctor", db.url).stdout
    table = result_of(run("doctor", db.url, "t", "--json"))["table"]
    assert table["key"] == ["id"]
    assert table["detect"] == ("version" if db.has_row_version else "compare")
    assert table["columns"][1]["type"] == "string"
    assert re.search("detect +version", run("doctor", db.url, "t", "--delta-column", "n").stdout)


def test_a_wrong_password_is_bad_usage_and_is_not_shown(db, target):
    secret = "p@ss;word/1?#"
    url = db.url_with_password(secret)
    if url is None:
        pytest.skip("it has no logins")
    for command in [("load", url, "t", target, "--json"), ("doctor", url)]:
        done = run(*command)
        assert done.returncode == 2, done.stderr
        assert "password" in done.stderr
        for form in [secret, quote(secret, safe=""), "ss;word", "word/1"]:
            assert form not in done.stdout + done.stderr
    assert not target.parent.exists()


def test_a_password_inside_a_query_is_not_recorded(db, target):
    three_rows(db)
    Feed(db, target).load("--query", "SELECT id FROM t WHERE v <> 'Uid=me;Pwd=hunter2'")
    assert "hunter2" not in DeltaTable(target).metadata().configuration["lakefeed.source"]
    assert "hunter2" not in "".join(path.read_text() for path in target.glob("_delta_log/*.json"))


def test_no_file_of_the_target_tells_how_to_connect(loaded):
    for path in filter(Path.is_file, loaded.target.rglob("*")):
        text = path.read_text("latin-1")
        assert not any(word in text for word in [loaded.url, "127.0.0.1", PASSWORD])


@pytest.mark.parametrize("seed", [1001, 1002, 1003])
def test_a_short_random_history(db, target, seed):
    Story(db, target, seed).tell(steps=8)
