"""Plain commands on folders that sql2deltalake wrote."""

import json
import os
import shutil
import time
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import lakefeed
from support import judge
from support.feed import Feed, counts, finish, result_of, run
from support.old_folder import Folder, Job
from support.outside_data import DATA, need, writable_copy

MEMBERS = DATA / "fixtures" / "odbc2deltalake-members"


@pytest.fixture
def members(pg, target):
    need(MEMBERS)
    writable_copy(MEMBERS / "target", target)
    pg.run((MEMBERS / "source.sql").read_text())
    return Folder(target, ["Member_-_ID"])


def write_old(path, rows, tracked=("id", "rv"), zone=None, **types):
    """Rows are (minute, kind, values). Like SQL Server's, the clock has no zone by default."""
    types = {"id": pa.int32(), "name": pa.string(), "rv": pa.int64()} | types
    system = [pa.timestamp("us", zone), pa.bool_(), pa.bool_()]
    schema = pa.schema(
        [*(item for item in types.items() if item[1]), *zip(judge.SYSTEM, system, strict=True)]
    )
    for minute, kind, values in rows:
        stamp = [datetime(2024, 1, 1, 0, minute), kind == "marker", kind == "full"]
        batch = [value | dict(zip(judge.SYSTEM, stamp, strict=True)) for value in values]
        write_deltalake(path / "delta", pa.Table.from_pylist(batch, schema), mode="append")
    folder = Folder(path)
    if tracked:
        write_deltalake(folder.latest, schema.empty_table().select(list(tracked)))
    (path / "meta").mkdir()
    listed = [{"column_name": name} for name, kind in types.items() if kind]
    (path / "meta" / "schema.json").write_text(json.dumps(listed))
    return folder


def row(number, name=None, rv=None, **more):
    return {"id": number, "name": name, "rv": rv, **more}


def read(target, *flags):
    done = run("read", target, "--format", "jsonl", *flags)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("inside", ["", "delta"])
def test_the_old_folder_or_its_history_is_read_and_carried_on(pg, members, inside):
    target = members.path / inside
    columns, rows, listed = members.columns(), members.history(), members.listed()
    untouched = judge.table_files(members.path)
    feed = Feed(pg, target, "members")
    assert len(read(target, "--current")) == 20
    assert len(lakefeed.Table(target).to_arrow()) == len(rows) == 24
    assert result_of(run("info", target, "--json"))["key"] == members.key
    assert feed.verify()["ok"]
    assert feed.load("--dry-run")["kind"] == "none"
    assert judge.table_files(members.path) == untouched

    result = feed.load()
    assert (result["kind"], result["method"], result["rows"]) == ("none", "compare", 20)
    assert (members.columns(), members.history(), members.listed()) == (columns, rows, listed)
    feed.assert_settled()

    pg.run(
        "UPDATE members SET visits = visits",
        """UPDATE members SET city = ' Chur ' WHERE "Member - ID" = 1""",
        'DELETE FROM members WHERE "Member - ID" = 2',
    )
    result = feed.load()
    assert (result["method"], counts(result)) == ("version", (0, 1, 1))
    assert members.column("city")[0] == "Chur"
    assert members.column("xmin")[0] == int(
        pg.value('SELECT xmin FROM members WHERE "Member - ID" = 1')
    )
    members.assert_latest_keys()
    shutil.rmtree(members.delta / "_lakefeed")
    feed.assert_settled()
    assert feed.verify()["ok"]
    assert not members.lock.exists()


def test_maintenance_takes_the_folder_before_its_first_load(members):
    rows = members.current()
    for command in ["history", "optimize", "checkpoint", "vacuum"]:
        result_of(run(command, members.path, "--json"))
    assert members.current() == rows
    assert len(DeltaTable(members.delta).file_uris()) == 1
    result_of(run("restore", members.path, "--json", "--version", 0))
    assert members.column("Member_-_ID") == list(range(1, 21))


def test_the_drop_in_carries_on_in_the_old_folder(pg, members):
    job = Job(pg, members.path, members.key)
    before = job.columns(), job.history(), job.listed()
    assert job.writer("members").check_delta_consistency() == ([], False)
    result = job.load("members")
    assert (result.executed_type, result.details.method) == ("none", "compare")
    assert (job.columns(), job.history(), job.listed()) == before
    pg.run('DELETE FROM members WHERE "Member - ID" = 1')
    assert job.kind("members") == "delta"
    job.assert_latest_keys()
    Feed(pg, job.path, "members").assert_settled()


def test_another_table_is_not_mixed_into_the_folder(pg, members):
    pg.run("CREATE TABLE t (a int PRIMARY KEY, b text)")
    assert "may be a rename" in Feed(pg, members.path).refused(2)


def test_the_first_load_mends_what_the_old_tool_got_wrong(sqlite_feed):
    feed = sqlite_feed
    folder = write_old(
        feed.target,
        [
            (0, "full", [row(1, "a", 1), row(9, "before the next full load", 2)]),
            (1, "full", [row(1, "a", 1), row(1, "a", 1), row(2, "b", 2), row(3, "lost", 3)]),
            (2, "delta", [row(2, "newer", 6), row(2, "older", 5), row(4, "stale", 7)]),
            (3, "marker", [row(5)]),
        ],
    )
    assert [each["name"] for each in read(feed.target, "--current")] == [
        "a",
        "lost",
        "newer",
        "stale",
    ]
    assert lakefeed.Table(feed.target).validity(
        ["name"], "id = 2 AND __valid_to IS NULL"
    ).to_arrow()["name"].to_pylist() == ["newer"]
    view = result_of(run("info", feed.target, "--view-sql", "--json"))["duckdb"]
    history = pa.Table.from_pylist(folder.history())
    database = judge.offline_duckdb()
    database.register("history", history)
    database.execute(view.replace(f"delta_scan('{folder.delta}')", "history"))
    assert database.sql("SELECT name FROM t_current WHERE id = 2").fetchall() == [("newer",)]

    feed.db.run(
        "CREATE TABLE t (id integer PRIMARY KEY, name text, rv integer)",
        "INSERT INTO t VALUES (1, 'a', 1), (2, 'newer', 6), (4, 'fresh', 7), (5, 'missed', 4)",
    )
    assert not feed.verify(status=3)["ok"]
    assert counts(feed.load()) == (1, 1, 1)
    assert sorted(read(feed.target, "--current"), key=repr) == feed.db.rows("SELECT * FROM t")
    assert judge.bag(judge.query(folder.latest)) == judge.bag(feed.db.rows("SELECT id, rv FROM t"))
    assert dict(folder.columns())["__timestamp"] == "timestamp_ntz"
    newest = folder.history()[-1]["__timestamp"].replace(tzinfo=UTC)
    assert abs(newest.timestamp() - time.time()) < 600
    feed.assert_settled()


def test_old_types_stay_until_the_declaration_changes(pg_feed):
    feed = pg_feed
    values = {"price": "1.50", "seen": datetime(2024, 5, 1, tzinfo=UTC), "ratio": Decimal("0.5")}
    folder = write_old(
        feed.target,
        [(0, "full", [row(1, "a", 1, **values)])],
        zone="UTC",
        price=pa.string(),
        seen=pa.timestamp("us", "UTC"),
        ratio=pa.decimal128(4, 2),
    )
    feed.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, name text, rv int8, price numeric(8,2), "
        "seen timestamp, ratio numeric(4,2))",
        "INSERT INTO t VALUES (1, 'a', 1, 1.5, '2024-05-01', 0.5)",
    )
    columns = folder.columns()
    assert feed.load("--schema-drift", "fail")["kind"] == "none"
    feed.assert_settled("--schema-drift", "fail")
    assert folder.columns() == columns

    feed.db.run(
        "ALTER TABLE t ALTER ratio TYPE numeric(10,4), ADD later timestamp DEFAULT '2024-06-01'",
        "UPDATE t SET ratio = 1234.5678",
    )
    assert feed.load()["kind"] == "incremental"
    assert folder.columns()[5] == ("ratio", "decimal(38,18)")
    assert folder.columns()[-2:] == [("__is_full_load", "boolean"), ("later", "timestamp")]
    assert [each["ratio"] for each in folder.history()] == [Decimal("0.5"), Decimal("1234.5678")]
    assert folder.listed()[-1]["column_name"] == "later"


def test_an_integer_that_the_source_has_outgrown_is_widened(pg_feed):
    folder = write_old(pg_feed.target, [(0, "full", [row(1, "a", 1)])])
    pg_feed.db.run(
        "CREATE TABLE t (id int8 PRIMARY KEY, name text, rv int8)",
        "INSERT INTO t VALUES (1, 'a', 1), (5000000000, 'b', 2)",
    )
    assert counts(pg_feed.load()) == (1, 0, 0)
    assert folder.column("id") == [1, 5000000000]
    folder.assert_latest_keys("rv")


def test_flags_decide_where_the_folder_cannot(pg_feed):
    feed = pg_feed
    folder = write_old(feed.target, [(0, "full", [row(1, "a", 1)])])
    feed.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, label text, rv int8)",
        "INSERT INTO t VALUES (1, 'a', 1), (2, ' b ', 2)",
    )
    assert "--rename label=name" in feed.refused(2)
    assert "--accept-changes" in feed.refused(2, "--rename", "label=name", "--key", "rv")
    assert counts(feed.load("--rename", "label=name", "--no-trim")) == (1, 0, 0)
    assert folder.column("name") == ["a", " b "]
    feed.assert_settled()


def test_the_key_can_come_from_primary_keys_ts(members):
    shutil.rmtree(members.latest)
    assert result_of(run("info", members.path, "--json"))["key"] == members.key


def test_the_log_cannot_fill_a_wire_format(log_feed, target):
    rows = [(0, "full", [row(1, "a", 1, guid=bytes(16))])]
    write_old(target, rows, guid=pa.binary())
    log_feed.db.run("CREATE TABLE t (id int PRIMARY KEY, name text, rv int8, guid uuid)")
    assert "--exclude guid" in log_feed.refused(2)


def test_without_its_key_table_the_key_is_the_sources(pg_feed):
    feed = pg_feed
    rows = [(0, "full", [row(1, "a", 1)]), (1, "delta", [row(1, "b", 2)])]
    folder = write_old(feed.target, rows, tracked=())
    done = run("read", feed.target, "--current")
    assert (done.returncode, "load it once" in done.stderr) == (2, True)
    feed.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, name text, rv int8)",
        "INSERT INTO t VALUES (1, 'b', 2)",
    )
    assert feed.load()["kind"] == "none"
    assert read(feed.target, "--current") == [row(1, "b", 2)]
    assert len(folder.history()) == 2


def test_a_history_on_its_own_is_taken_over_without_a_folder_around_it(pg, members, tmp_path):
    alone = tmp_path / "elsewhere" / "delta"
    shutil.copytree(members.delta, alone)
    assert Feed(pg, alone, "members").load()["kind"] == "none"
    assert [path.name for path in alone.parent.iterdir()] == ["delta"]


def test_a_folder_that_only_has_a_table_named_delta_is_not_one(sqlite, tmp_path):
    sqlite.run("CREATE TABLE t (id integer PRIMARY KEY)")
    Feed(sqlite, tmp_path / "lake" / "delta").load()
    assert "a folder of its own" in Feed(sqlite, tmp_path / "lake").refused(2)


def test_a_fresh_lock_of_the_old_tool_turns_a_load_away(pg, members):
    feed = Feed(pg, members.path, "members")
    members.lock.write_text("")
    assert "meta/lock.txt" in feed.refused(75)
    os.utime(members.lock, (time.time() - 3700,) * 2)
    assert "was replaced" in " ".join(feed.load()["notices"])
    assert not members.lock.exists()


@pytest.mark.parametrize("action", ["kill", "error"])
def test_latest_keys_that_were_cut_short_are_written_by_the_next_load(pg, members, action):
    feed = Feed(pg, members.path, "members")
    feed.load()
    pg.run('DELETE FROM members WHERE "Member - ID" = 1')
    done = finish(feed.start(env=feed.faults(action, match="latest_pk_version/part-")))
    assert len(members.current()) == 19
    assert len(judge.query(members.latest)) == 20
    if action == "error":
        assert "latest_pk_version is not" in " ".join(result_of(done)["notices"])
    assert feed.load()["kind"] == "none"
    members.assert_latest_keys()
    assert not members.lock.exists()


def test_latest_keys_follow_a_repair_and_a_restore(pg, members):
    feed = Feed(pg, members.path, "members")
    pg.run('DELETE FROM members WHERE "Member - ID" = 1')
    assert feed.verify("--repair")["repaired"]
    members.assert_latest_keys()
    DeltaTable(members.delta).restore(0)
    assert counts(feed.load()) == (1, 2, 2)
    members.assert_latest_keys()


def test_the_log_cannot_fill_xmin_but_can_follow_without_it(log_feed, target):
    feed = log_feed
    rows = [(0, "full", [{"id": 1, "name": "a", "xmin": 5}])]
    folder = write_old(target, rows, tracked=("id", "xmin"), rv=None, xmin=pa.int64())
    feed.db.run("CREATE TABLE t (id int PRIMARY KEY, name text)", "INSERT INTO t VALUES (1, 'a')")
    assert "--exclude xmin" in feed.refused(2)
    feed.load("--exclude", "xmin", "--accept-changes")
    feed.db.run("INSERT INTO t VALUES (2, ' b')", "DELETE FROM t WHERE id = 1")
    result = feed.load()
    assert (result["method"], counts(result)) == ("log", (1, 0, 1))
    assert folder.current() == [{"id": 2, "name": "b"}]
    folder.assert_latest_keys()
