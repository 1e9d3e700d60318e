"""A job's tables in one replication slot."""

import pytest

from support import judge
from support.job_lake import JobLake
from support.servers import wait_until

LOG = {"detect": "log"}
STRICT = LOG | {"expect": {"not_null": ["v"]}}


@pytest.fixture
def lake(log_feed, tmp_path):
    for name in "abc":
        log_feed.db.create(name, {"id": "int", "v": "int"}, ["id"], [(1, 1)])
    return JobLake(log_feed.db, tmp_path)


def logged(names):
    return dict.fromkeys(names, LOG)


def methods(results):
    return {name: table["load"] and table["load"]["method"] for name, table in results.items()}


def published(lake):
    return sorted(row["tablename"] for row in lake.db.rows("TABLE pg_publication_tables"))


def values(lake, table):
    return [row["v"] for row in judge.history(lake.root / table)]


def fill_log(lake):
    """Writes about 2 MB of log, and gives the position after it."""
    lake.db.run("SELECT pg_logical_emit_message(true, 'other', repeat('x', 2000000))")
    return lake.db.value("SELECT (pg_current_wal_lsn() - '0/0')::bigint")


def test_tables_share_a_slot_and_an_unchanged_run_commits_nothing(lake, log_feed):
    assert all(table["table_created"] for table in lake.run(logged("abc")).values())
    lake.db.run("UPDATE a SET v = 2", "UPDATE a SET v = 3", "ALTER TABLE b ADD w int")
    results = lake.run(logged("abc"))
    assert methods(results) == {"a": "log", "b": "compare", "c": "log"}
    assert results["b"]["columns_added"] == ["w"]
    assert results["b"]["notices"]
    assert not results["a"]["notices"]
    assert values(lake, "a") == [1, 2, 3]
    before = judge.table_files(lake.root)
    lake.run(logged("abc"))
    assert judge.table_files(lake.root) == before
    assert log_feed.slot()


def test_a_failing_table_holds_the_slot_and_loses_nothing(lake):
    tables = logged("ab") | {"c": STRICT}
    lake.run(tables)
    lake.db.run("UPDATE c SET v = NULL", "UPDATE a SET v = 2")
    fill_log(lake)
    for _ in range(2):
        results = lake.run(tables, status=1, max_retained_wal="1GB")
        assert results["c"]["expectations_failed"]
    assert (values(lake, "a"), values(lake, "c")) == ([1, 2], [1])
    lake.db.run("UPDATE c SET v = 3")
    assert methods(lake.run(tables))["c"] == "log"
    assert values(lake, "c") == [1, None, 3]


def test_a_filter_cannot_write_and_its_failure_stops_no_other(lake):
    lake.db.run(
        "CREATE FUNCTION touch() RETURNS bool AS 'UPDATE c SET v = 9 RETURNING true' LANGUAGE sql",
        "CREATE FUNCTION sly(v int) RETURNS bool IMMUTABLE LANGUAGE plpgsql "
        "AS 'BEGIN RETURN CASE WHEN v = 1 THEN true ELSE touch() END; END'",
    )
    tables = {"a": LOG | {"filter": "sly(v)"}, "b": LOG | {"filter": "v > 0"}}
    lake.run(tables)
    lake.db.run("UPDATE a SET v = 2", "UPDATE b SET v = 2")
    assert "read-only transaction" in lake.run(tables, status=1)["a"]["error"]
    assert lake.db.value("SELECT v FROM c") == 1
    assert values(lake, "b") == [1, 2]


def test_a_check_runs_when_nothing_changed(lake):
    lake.run(logged("a"))
    result = lake.run({"a": LOG | {"expect": {"min_rows": 2}}}, status=1)["a"]
    assert result["expectations_failed"]


@pytest.mark.parametrize("healthy", ["ab", ""])
@pytest.mark.parametrize(
    ("spoil", "mend"),
    [
        ("UPDATE c SET v = NULL", "UPDATE c SET v = 5"),
        ("ALTER TABLE c RENAME v TO w; UPDATE c SET w = 5", "ALTER TABLE c RENAME w TO v"),
    ],
)
def test_past_the_limit_a_failing_table_leaves_and_rejoins(lake, log_feed, healthy, spoil, mend):
    tables = logged(healthy) | {"c": STRICT}
    lake.run(tables)
    lake.db.run(spoil, "INSERT INTO c VALUES (2, 2)", "UPDATE a SET v = 2")
    end = fill_log(lake)
    results = lake.run(tables, status=1, max_retained_wal="1MB")
    assert "so public.c has left it" in " ".join(results["c"]["notices"])
    assert published(lake) == list(healthy)
    assert log_feed.slot()["confirmed"] >= end

    end = fill_log(lake)
    lake.run(tables, status=1, max_retained_wal="1MB")
    assert log_feed.slot()["confirmed"] >= end

    lake.db.run(mend, "UPDATE a SET v = 3")
    assert methods(lake.run(tables)) == dict.fromkeys(healthy, "log") | {"c": "compare"}
    assert judge.bag(judge.current(lake.root / "c")) == judge.bag(lake.db.rows("TABLE c"))
    assert not healthy or values(lake, "a") == [1, 2, 3]


def test_a_table_that_cannot_be_logged_stops_no_other(lake, log_feed):
    lake.db.run("CREATE TABLE keyless (v int)")
    tables = logged(["a", "keyless"])
    assert lake.run(tables, status=1)["keyless"]["error"]
    end = fill_log(lake)
    lake.db.run("UPDATE a SET v = 2")
    lake.run(tables, status=1)
    assert values(lake, "a") == [1, 2]
    assert log_feed.slot()["confirmed"] >= end


def test_a_table_that_cannot_be_published_stops_no_other(lake):
    grants = ("SELECT ON a, b", f"CREATE ON DATABASE {lake.db.name}")
    role, lake.url = lake.db.role(*grants)
    lake.db.run(f"ALTER ROLE {role} REPLICATION", f"ALTER TABLE b OWNER TO {role}")
    assert "owner" in lake.run(logged("ab"), status=1)["a"]["error"]
    assert lake.ids("b") == [1]


def test_a_time_out_fails_one_table(lake):
    tables = logged("ab") | {"c": LOG | {"timeout": "1s"}}
    lake.run(logged("abc"))
    lake.db.run("UPDATE a SET v = 2", "UPDATE c SET v = 2")
    locker = lake.db.connect()
    locker.execute("BEGIN; LOCK c")
    results = lake.run(tables, status=1)
    assert [name for name, table in results.items() if table["error"]] == ["c"]
    assert values(lake, "a") == [1, 2]
    locker.execute("ROLLBACK")
    assert methods(lake.run(logged("abc")))["c"] == "log"
    assert values(lake, "c") == [1, 2]


def test_time_outs_end_the_wait_for_a_first_snapshot(lake, log_feed):
    lake.db.connect().execute("BEGIN; SELECT txid_current()")
    results = lake.run({"a": LOG | {"timeout": "500ms"}}, status=1)
    assert results["a"]["error"]
    wait_until(lambda: not log_feed.slots())


def test_tables_that_a_run_leaves_out_keep_their_changes(lake):
    lake.run(logged("ab"))
    lake.db.run("UPDATE b SET v = 2", "UPDATE b SET v = 3")
    fill_log(lake)
    lake.db.run("UPDATE a SET v = 2")
    for selected in "ac":
        lake.run(logged("abc"), "--select", selected, max_retained_wal="1MB")
    assert methods(lake.run(logged("abc"))) == dict.fromkeys("abc", "log")
    assert values(lake, "b") == [1, 2, 3]


def test_tables_that_left_the_job_leave_the_slot(lake, log_feed):
    lake.run(logged("abc"))
    lake.db.run("DROP TABLE b", "UPDATE c SET v = 2")
    end = fill_log(lake)
    lake.db.run("UPDATE a SET v = 2")
    lake.run(logged("a"))
    assert "public.c is no longer in the job" in lake.errors + str(lake.result)
    assert published(lake) == ["a"]
    assert log_feed.slot()["confirmed"] >= end
    assert methods(lake.run(logged("ac"))) == {"a": "log", "c": "compare"}
    assert values(lake, "c") == [1, 2]


@pytest.mark.parametrize("tables", ["ab", "a", "c"])
def test_another_job_cannot_take_the_slot(lake, tmp_path, tables):
    lake.run(logged("ab"), slot="shop")
    lake.db.run("UPDATE a SET v = 2")
    results = JobLake(lake.db, tmp_path / "other").run(logged(tables), status=1, slot="shop")
    assert all("the slot shop serves another" in table["error"] for table in results.values())
    assert methods(lake.run(logged("ab"), slot="shop")) == {"a": "log", "b": "log"}


def test_a_lake_that_moved_takes_its_slot_along_when_told_to(lake, tmp_path):
    lake.run(logged("ab"), slot="shop")
    moved = JobLake(lake.db, tmp_path / "moved")
    moved.folder.mkdir()
    lake.root.rename(moved.root)
    moved.run(logged("ab"), status=1, slot="shop")
    moved.run({"a": LOG | {"accept_changes": True}, "b": LOG}, slot="shop")
    assert methods(moved.run(logged("ab"), slot="shop")) == {"a": "log", "b": "log"}


def test_many_tables_stay_within_the_connections(lake):
    names = [f"t{number}" for number in range(40)]
    for name in names:
        lake.db.create(name, {"id": "int", "v": "int"}, ["id"], [(1, 1)])
    log = lake.db.server.folder / "log"
    role, lake.url = lake.db.role(f"CREATE ON DATABASE {lake.db.name}")
    # Three for the tables, and one for the slot. Replication connections do not count.
    lake.db.run(f"ALTER ROLE {role} REPLICATION CONNECTION LIMIT 4")
    lake.db.run(*(f"ALTER TABLE {name} OWNER TO {role}" for name in names))
    lake.run(logged(names), connections=4)
    wait_until(lambda: not lake.db.loader_sessions())
    lake.db.run(*(f"UPDATE {name} SET v = 2" for name in names))
    results = lake.run(logged(names), connections=4)
    assert {table["rows_written"] for table in results.values()} == {1}
    assert "too many connections" not in log.read_text()
