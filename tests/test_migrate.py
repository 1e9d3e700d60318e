"""`migrate`: one commit, all history kept, and then a load of only the real changes."""

from decimal import Decimal

import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge
from support.feed import Feed, counts, result_of, run
from support.job_lake import JobLake
from support.old_folder import Job
from support.tables import one_change_of_each_kind, three_rows


@pytest.fixture
def loaded(feed):
    three_rows(feed.db)
    feed.load()
    one_change_of_each_kind(feed.db)
    feed.load()
    return feed


def migrate(feed, *flags):
    version = DeltaTable(feed.target).version()
    (table,) = result_of(run("migrate", feed.target, "--json", *flags))["tables"]
    assert table["version"] == DeltaTable(feed.target).version() == version + 1
    assert not result_of(run("migrate", feed.target, "--json", *flags))["tables"][0]["committed"]
    return table


def refused(feed, status, *flags):
    before = judge.table_files(feed.target)
    for trial in [["--dry-run"], []]:
        error = result_of(run("migrate", feed.target, "--json", *flags, *trial), status)["error"]
    assert judge.table_files(feed.target) == before
    return error


def renamed(rows, old, new):
    return judge.bag({new if k == old else k: v for k, v in row.items()} for row in rows)


@pytest.mark.parametrize("column", ["id", "v"])
def test_a_rename_suits_the_source_before_and_after_its_own(loaded, column):
    history = loaded.history()
    migrate(loaded, "--rename", f"{column}=better")
    assert judge.bag(loaded.history()) == renamed(history, column, "better")
    assert DeltaTable(loaded.target).protocol().min_reader_version == 1
    assert loaded.load()["kind"] == "none"
    loaded.db.rename_column("t", column, "better")
    loaded.db.run("UPDATE t SET n = 40 WHERE n = (SELECT max(n) FROM t)")
    assert counts(loaded.load()) == (0, 1, 0)
    loaded.assert_exact()
    migrate(loaded, "--rename", f"better={column}")
    assert loaded.load()["kind"] == "none"


def test_the_options_of_a_column_follow_it(pg_feed, monkeypatch):
    feed = pg_feed
    monkeypatch.setenv("LAKEFEED_MASK_KEY", "secret")
    columns = {"id": "int", "e mail": "text", "n": "int", "m": "int", "hidden": "int"}
    feed.db.create("t", columns, ["id"], [(1, "a@b", 2, 3, 4)])
    shaping = ["--mask", "e mail=hash", "--type", "n=string", "--rename", "m=em"]
    feed.load("--columns", "id,e mail,n,m", *shaping)
    migrate(feed, "--rename", "e_mail=mail", "--rename", "n=number", "--rename", "em=amount")
    history = feed.history()
    assert feed.load()["kind"] == "none"
    for old, new in [('"e mail"', "mail"), ("n", "number"), ("m", "amount")]:
        feed.db.rename_column("t", old, new)
    assert counts(feed.load()) == (0, 0, 0)
    assert feed.history() == history
    assert "stays a string" in refused(feed, 2, "--type", "mail=binary")


def test_an_old_name_can_come_back_for_another_column(loaded):
    migrate(loaded, "--rename", "n=number")
    loaded.db.rename_column("t", "n", "number")
    loaded.db.add_column("t", "n", "int", 5)
    assert "would both be stored as 'number'" in loaded.refused(2)
    assert counts(loaded.load("--rename", "n=n", "--accept-changes")) == (0, 3, 0)
    loaded.assert_exact()


@pytest.mark.parametrize(
    ("declared", "literal", "kind", "value", "altered"),
    [
        ("text", "'12'", "long", 12, "bigint USING v::bigint"),
        ("bigint", "12", "short", 12, "smallint"),
        ("int", "12", "decimal(9,2)", Decimal("12.00"), "numeric(9,2)"),
        ("numeric", "1.5", "string", "1.5", "text"),
        ("boolean", "true", "string", "true", "text"),
        ("timestamp", "'2024-01-02 03:04:05.5'", "string", "2024-01-02 03:04:05.5", "text"),
        ("float8", "0.1", "string", "0.1", "text"),
    ],
)
def test_a_new_type_changes_no_row_at_the_next_load(
    pg_feed, declared, literal, kind, value, altered
):
    feed = pg_feed
    feed.db.create("t", {"id": "int", "v": declared}, ["id"], [(2, None)])
    feed.db.run(f"INSERT INTO t VALUES (1, {literal})")
    feed.load()
    migrate(feed, "--type", f"v={kind}")
    assert judge.types(feed.target)["v"] == kind
    assert feed.column("v") == [value, None]
    assert feed.load()["kind"] == "none"
    feed.db.run(f"ALTER TABLE t ALTER v TYPE {altered}")
    assert feed.load("--schema-drift", "fail")["kind"] == "none"


def test_an_old_name_is_not_given_to_another_column(loaded):
    migrate(loaded, "--rename", "n=spare")
    assert "an old name of 'spare'" in refused(loaded, 2, "--rename", "v=n")


def test_text_that_became_a_number_is_read_as_one(feed):
    feed.db.create("t", {"id": "int", "code": "text"}, ["id"], [(1, "8")])
    feed.load()
    migrate(feed, "--type", "code=long")
    feed.db.run("INSERT INTO t VALUES (2, '9')")
    assert counts(feed.load()) == (1, 0, 0)
    assert feed.column("code") == [8, 9]


def test_a_value_that_does_not_fit_is_refused_or_counted(loaded):
    assert "in its history" in refused(loaded, 1, "--type", "v=long")
    result = lakefeed.migrate(loaded.target, types={"v": "long"}, on_misfit="null")
    assert "5 values did not fit" in result.notices[0]


def test_keys_that_would_merge_are_refused(sqlite_feed):
    feed = sqlite_feed
    feed.db.create("t", {"id": "text"}, ["id"], [("7",), ("07",)])
    feed.load()
    feed.db.run("DELETE FROM t WHERE id = '07'")
    feed.load()
    assert "'07'" in refused(feed, 1, "--type", "id=long")


def test_a_new_key(loaded):
    history, current = loaded.history(), loaded.current()
    migrate(loaded, "--key", "v")
    assert judge.recorded_key(loaded.target) == ["v"]
    assert judge.bag(loaded.history()[:6]) == judge.bag(history)
    assert judge.bag(loaded.current()) == judge.bag(current)
    assert loaded.load()["kind"] == "none"
    loaded.db.run("UPDATE t SET id = 50 WHERE id = 4")
    assert counts(loaded.load()) == (0, 1, 0)
    migrate(loaded, "--key", "")
    loaded.assert_exact()


def test_a_key_must_tell_the_current_rows_apart(loaded):
    loaded.db.run("UPDATE t SET v = 'same', n = NULL")
    loaded.load()
    assert "more than one row has the key v='same'" in refused(loaded, 1, "--key", "v")
    assert "is NULL" in refused(loaded, 1, "--key", "id,n")


def test_mistakes(loaded):
    lakefeed.Table(loaded.target).alter(add_constraints={"small": "id < 100"})
    for flags, words in [
        ([], "say what to change"),
        (["--rename", "nope=x"], "no column 'nope'"),
        (["--rename", "n=V"], "another column"),
        (["--rename", "n=x", "--rename", "v=x"], "another column"),
        (["--rename", "n=__timestamp"], "cannot be a column's name"),
        (["--rename", "id=x"], "small"),
        (["--type", "n=array<long>"], "cannot become"),
        (["--type", "n=nope"], "--type"),
    ]:
        assert words in refused(loaded, 2, *flags)


def test_a_mirror(feed):
    three_rows(feed.db)
    feed.load("--mode", "mirror")
    migrate(feed, "--key", "label", "--rename", "v=label", "--type", "n=decimal(5,0)")
    assert feed.load("--mode", "mirror")["kind"] == "none"
    assert judge.bag(judge.query(feed.target)) == renamed(
        feed.db.rows("SELECT * FROM t"), "v", "label"
    )


def test_the_log_loses_no_change_to_it(log_feed):
    feed = log_feed
    three_rows(feed.db)
    feed.load()
    feed.db.run("UPDATE t SET n = 8 WHERE id = 1", "UPDATE t SET n = 9 WHERE id = 1")
    migrate(feed, "--rename", "n=number", "--type", "number=long")
    feed.load()
    assert feed.versions("number") == [[(1, 8)], [(1, 9)]]
    assert feed.catch_up()["kind"] == "none"


def test_a_root_and_its_job(sqlite, tmp_path):
    three_rows(sqlite)
    sqlite.create("u", {"id": "int"}, ["id"])
    lake = JobLake(sqlite, tmp_path)
    tables = {"t": {"current": True, "columns": ["id", "v"]}, "u": {}}
    lake.run(tables)
    result = lakefeed.migrate(lake.root, rename={"v": "label"})
    assert [t.table for t in result.tables if not t.skipped] == ["t"]
    assert list(judge.types(lake.root / "t_current")) == ["id", "label"]
    assert lake.run(tables)["t"]["load"]["kind"] == "none"
    assert Feed(sqlite, lake.root / "t").verify()["ok"]


def test_the_folder_of_the_drop_in(pg, target):
    three_rows(pg)
    job = Job(pg, target)
    job.load()
    lakefeed.migrate(target, rename={"id": "number"})
    pg.rename_column("t", "id", "number")
    job.key = ["number"]
    job.assert_latest_keys()
    job.load()
    assert len(job.history()) == 3
