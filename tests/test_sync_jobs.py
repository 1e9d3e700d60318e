"""Many tables in one job: patterns, names, the budget, failures and retries."""

import socket

import pytest

from support import feed, judge
from support.databases import Postgres, Sqlite
from support.servers import wait_until
from support.syncing import Syncer, by_name

COLUMNS = {"id": "int", "v": "text"}
ROW = {"id": 1, "v": "a"}


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def job(pg, lake, tmp_path):
    return Syncer(tmp_path, pg.url, lake)


def create(database, *tables):
    for table in tables:
        database.create(table, COLUMNS, ["id"], [(1, "a")])


def sessions_so_far(pg):
    wait_until(lambda: not pg.loader_sessions())
    return pg.value("SELECT sessions FROM pg_stat_database WHERE datname = current_database()")


def test_two_hundred_tables_sync_over_few_connections_and_a_rerun_commits_nothing(pg, lake):
    names = [f"t{number}" for number in range(200)]
    create(pg, *names)
    command = ["sync", pg.url, lake, "--schema", "public", "--json"]
    before = sessions_so_far(pg)
    first = feed.result_of(feed.run(*command))
    assert sorted(by_name(first)) == sorted(names)
    assert all(table["rows_written"] == 1 and table["table_created"] for table in first["tables"])
    assert sessions_so_far(pg) - before <= 9  # One is this test's own, which is counted late.
    assert all(judge.current(lake / "public" / name) == [ROW] for name in names[::20])

    files = judge.table_files(lake)
    again = feed.result_of(feed.run(*command))
    assert {table["load"]["kind"] for table in again["tables"]} == {"none"}
    assert judge.table_files(lake) == files
    assert (again["new_tables"], again["vanished_tables"]) == ([], [])


def test_patterns_take_tables_but_not_views_excluded_ones_or_those_with_an_entry(pg, job, lake):
    create(pg, "orders", "items", "tmp_1", "audit")
    pg.run("CREATE VIEW seen AS SELECT 1 AS id")
    rest = {"source": "public.*", "destination": "raw.*", "exclude": ["TMP_?", "public.audit"]}
    tables = {"rest": rest | {"table_prefix": "a_", "table_suffix": "_z"}, "items": {}}
    result = job.run(tables)
    assert [table["destination"] for table in result["tables"]] == [
        "raw.a_orders_z",
        "public.items",
    ]
    assert sorted(str(path.relative_to(lake)) for path in lake.glob("[!_]*/*")) == [
        "public/items",
        "raw/a_orders_z",
    ]
    assert list(by_name(job.run(tables, "--select", "ord*"))) == ["orders"]
    assert "matches no table" in job.run(tables, "--select", "nothing", status=2)["error"]


@pytest.mark.parametrize("into", ["delta", "sqlite", "postgres"])
def test_new_and_vanished_tables_are_reported(pg, job, tmp_path, into):
    if into != "delta":
        other = Sqlite(tmp_path / "out.db") if into == "sqlite" else Postgres(pg.server)
        create(other, "unrelated")
        other.close()
        job.target = other.url
    create(pg, "a", "b")
    tables = {"all": {"source": "public.*", "table_prefix": "x_"}}
    assert job.run(tables)["new_tables"] == ["public.a", "public.b"]
    pg.run("DROP TABLE a")
    create(pg, "c")
    result = job.run(tables)
    assert result["new_tables"] == ["public.c"]
    assert result["vanished_tables"] == ["main.x_a" if into == "sqlite" else "public.x_a"]


ODD_NAMES = [
    "..",
    ".",
    "../../out",
    "a/b",
    "a.b",
    "a b",
    'q"q',
    "_delta_log",
    "表",
    "%2F",
    "~2F",
    "*",
]


@pytest.mark.parametrize("mode", ["history", "upsert"])
def test_no_name_leads_out_of_the_root_and_all_come_back(pg, job, lake, tmp_path, mode):
    pg.run('CREATE SCHEMA ".."', 'SET search_path = ".."')
    create(pg, *ODD_NAMES)
    result = job.run({"all": {"source": '"..".*', "mode": mode}})
    assert sorted(by_name(result)) == sorted(ODD_NAMES)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.json", "lake"]
    folders = [path for path in lake.glob("*/*") if path.parent.name != "_lakefeed_runs"]
    assert len(folders) == len(ODD_NAMES)
    assert all(judge.query(folder, "SELECT id, v FROM t") == [ROW] for folder in folders)

    back = Sqlite(tmp_path / "back.db")
    Syncer(tmp_path, lake, back.url).run({"all": {"source": "*.*"}})
    assert all(back.rows(f"SELECT * FROM {back.quote(name)}") == [ROW] for name in ODD_NAMES)
    back.close()


def test_patterns_that_meet_in_one_table_are_refused_before_any_is_touched(pg, job, lake):
    create(pg, "t")
    pg.run("CREATE SCHEMA other", "CREATE TABLE other.t (id int)")
    error = job.run({"all": {"source": "*.*", "destination": "raw.*"}}, status=2)["error"]
    assert "other.t and public.t would both go to raw.t" in error
    assert "no schema 'pubic'" in job.run({"all": {"source": "pubic.*"}}, status=2)["error"]
    assert not lake.exists()


def test_a_job_within_one_database_does_not_copy_its_copies(pg, job):
    create(pg, "t")
    job.target = pg.url
    assert "onto itself" in job.run(["*"], status=2)["error"]
    for _ in range(2):
        assert list(by_name(job.run(["*"], defaults={"table_prefix": "raw_"}))) == ["t"]
    assert pg.rows("SELECT * FROM raw_t") == [ROW]


@pytest.mark.parametrize("kind", ["pg", "mysql", "sqlite"])
@pytest.mark.parametrize("name", ["*", "t"])
def test_no_table_is_copied_onto_itself_however_it_is_reached(request, tmp_path, kind, name):
    database = request.getfixturevalue(kind)
    create(database, "t")
    if kind == "sqlite":
        (tmp_path / "link.db").symlink_to(database.path)
        again = "link.db"
    else:
        again = database.url + ("&" if "?" in database.url else "?") + "connect_timeout=9"
    tables = {name: {"mode": "full_refresh", "filter": "id > 1"}}
    for target in [database.url, again]:
        result = Syncer(tmp_path, database.url, target).run(tables, status=2)
        assert "onto itself" in result["error"]
    assert database.rows("SELECT * FROM t") == [ROW]


def test_no_delta_table_is_copied_onto_itself(pg, job, lake, tmp_path):
    create(pg, "t")
    tables = {"public.t": {"mode": "insert_only"}}
    job.run(tables)
    assert "onto itself" in Syncer(tmp_path, lake, "./lake/").run(tables, status=2)["error"]


def test_a_target_with_its_own_default_schema_is_another_place(pg, job):
    create(pg, "t")
    role, job.target = pg.role()
    pg.run(f"CREATE SCHEMA AUTHORIZATION {role}")
    job.run(["*"])
    assert pg.rows(f"SELECT * FROM {role}.t") == [ROW]


def test_a_table_is_read_after_the_entry_that_writes_it(pg, job):
    create(pg, "a")
    job.target = pg.url
    job.run({"a": {"destination": "b"}, "b": {"destination": "c"}})
    assert pg.rows("SELECT * FROM c") == [ROW]


@pytest.mark.parametrize("order", [1, -1])
def test_the_narrower_of_two_patterns_has_the_table(pg, job, lake, order):
    create(pg, "t", "users")
    job.run(dict([("*", {}), ("user*", {"mask": {"v": None}})][::order]))
    assert judge.current(lake / "public" / "users") == [{"id": 1, "v": None}]
    assert judge.current(lake / "public" / "t") == [ROW]


def test_tables_may_not_share_a_watermark(pg, job, lake):
    pg.create("t", COLUMNS, ["id"], [(1, "a"), (2, "b"), (3, "a")])
    create(pg, "u")
    options = {"defaults": {"mode": "insert_only", "incremental_column": "id"}}
    pattern = {"*": {"watermark_key": "k", "watermark_store": "marks.json"}}
    assert "t and u would share the watermark 'k'" in job.run(pattern, status=2, **options)["error"]
    halves = {
        "a": {"source": "t", "filter": "v = 'a'"},
        "b": {"source": "public.t", "filter": "v = 'b'"},
    }
    assert "a watermark_key of its own" in job.run(halves, status=2, **options)["error"]
    halves["b"]["watermark_key"] = "b"
    job.run(halves, **options)
    assert sorted(row["id"] for row in judge.query(lake / "public" / "t")) == [1, 2, 3]


@pytest.mark.parametrize("store", [None, "marks.json"])
def test_a_watermark_follows_its_table_between_a_pattern_and_an_entry(pg, job, lake, store):
    pg.create("t", COLUMNS)
    defaults = {"mode": "insert_only", "incremental_column": "id", "watermark_store": store}
    for number, name in enumerate(["*", "t", "public.t", "*"]):
        pg.run(f"INSERT INTO t VALUES ({number})")
        job.run([name], defaults=defaults)
    assert sorted(row["id"] for row in judge.query(lake / "public" / "t")) == [0, 1, 2, 3]


def test_an_entrys_checks_do_not_lift_those_of_the_defaults(pg, job):
    create(pg, "t")
    defaults = {"mode": "full_refresh", "expect": {"max_deletes": 0, "min_rows": 1}}
    job.run(["t"], defaults=defaults)
    pg.run("DELETE FROM t")
    spec = {"expect": {"min_rows": None}}
    (table,) = job.run({"t": spec}, status=1, defaults=defaults)["tables"]
    assert [failure.split(":")[0] for failure in table["expectations_failed"]] == ["max_deletes"]
    job.run({"t": spec | {"max_deletes": 1}}, defaults=defaults)


def test_a_silent_source_times_out_and_every_reports_the_run(lake, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/shop?connect_timeout=100"
        job = Syncer(tmp_path, url, lake)
        process = job.start({"*": {"timeout": "1s"}}, "--every", "1h", retry_count=0)
        assert "will try again: listing the tables timed out" in process.stderr.readline()
        process.terminate()
        result = feed.result_of(feed.finish(process))
    assert (result["ok"], result["error_kind"]) == (False, "retryable")


def test_a_signal_tells_how_many_tables_had_landed(pg, job):
    create(pg, "first", "locked")
    pg.connect().execute("BEGIN; LOCK locked")
    process = job.start(["first", "locked"], max_workers=1)
    wait_until(lambda: pg.loader_sessions("wait_event_type = 'Lock'"))
    process.terminate()
    assert "after 1 of 2 tables" in feed.result_of(feed.finish(process), 130)["error"]


def test_entries_with_one_destination_run_in_their_order(pg, job, lake):
    for number in range(6):
        pg.create(f"t{number}", COLUMNS, ["id"], [(1, f"from {number}")])
    job.run({f"t{n}": {"destination": "all", "mode": "upsert"} for n in range(6)})
    assert judge.query(lake / "all") == [{"id": 1, "v": "from 5"}]


def test_a_child_waits_for_the_parent_that_the_job_has_first(pg, job):
    other = Postgres(pg.server)
    job.target = other.url
    for database in [pg, other]:
        database.run("CREATE TABLE parent (id int PRIMARY KEY)")
        database.run("CREATE TABLE child (id int PRIMARY KEY REFERENCES parent)")
    pg.run("INSERT INTO parent VALUES (1)", "INSERT INTO child VALUES (1)")
    holder = pg.connect()
    holder.execute("BEGIN; LOCK parent")
    log = pg.server.folder / "log"
    earlier = log.stat().st_size
    process = job.start({"parent": {}, "child": {}}, retry_count=0)
    wait_until(lambda: b"violates foreign key" in log.read_bytes()[earlier:])
    holder.execute("COMMIT")
    assert by_name(feed.result_of(feed.finish(process)))["child"]["attempts"] == 2
    assert other.rows("SELECT * FROM child") == [{"id": 1}]
    other.close()


@pytest.mark.parametrize("mode", ["history", "upsert"])
def test_a_failure_and_a_time_out_leave_the_other_tables_to_finish(pg, job, lake, mode):
    create(pg, "locked", "good")
    pg.connect().execute("BEGIN; LOCK locked")
    tables = {"missing": {}, "locked": {"timeout": "200ms"}, "good": {}}
    result = by_name(job.run(tables, status=1, defaults={"mode": mode}, max_workers=1))
    assert "no table or view" in result["missing"]["error"]
    assert result["missing"]["attempts"] == 1
    assert "timed out after 0.2 s" in result["locked"]["error"]
    assert result["good"]["error"] is None
    assert [path.parent.name for path in lake.glob("*/*/_delta_log")] == ["good"]


@pytest.mark.parametrize(("retries", "status"), [(0, 1), (2, 0)])
def test_a_lost_connection_is_retried(pg, job, retries, status):
    create(pg, "t")
    holder = pg.connect()
    holder.execute("BEGIN; LOCK t")
    process = job.start({"t": {"mode": "upsert"}}, retry_count=retries)
    wait_until(lambda: pg.loader_sessions("wait_event_type = 'Lock'"))
    (waiting,) = pg.loader_sessions("wait_event_type = 'Lock'")
    pg.terminate(waiting)
    holder.execute("COMMIT")
    (table,) = feed.result_of(feed.finish(process), status)["tables"]
    assert (table["attempts"], table["rows_written"]) == ((2, 1) if retries else (1, 0))


def test_tables_run_in_parallel_within_the_connections_and_a_signal_stops_all(pg, job, lake):
    names = [f"t{number}" for number in range(8)]
    create(pg, *names)
    pg.connect().execute(f"BEGIN; LOCK {', '.join(names)}")
    process = job.start(names, connections=4)
    # The fourth connection holds the snapshot.
    wait_until(lambda: len(pg.loader_sessions("wait_event_type = 'Lock'")) == 3)
    assert len(pg.loader_sessions()) <= 4
    process.terminate()
    assert feed.finish(process).returncode == 130
    assert not list(lake.glob("*/*/_delta_log"))


@pytest.mark.parametrize("mode", ["history", "full_refresh"])
def test_a_dry_run_reports_tables_and_columns_and_writes_nothing(pg, job, lake, mode):
    pg.create("old", COLUMNS | {"gone": "int"}, ["id"], [(1, "a", 2)])
    options = {"defaults": {"mode": mode, "accept_changes": True}, "drop_extra_columns": True}
    job.run(["old"], **options)
    pg.run("ALTER TABLE old DROP gone, ADD extra int")
    create(pg, "new")
    before = {path: path.stat().st_mtime_ns for path in lake.rglob("*")}
    result = by_name(job.run(["old", "new"], "--dry-run", **options))
    assert (result["old"]["columns_added"], result["old"]["columns_dropped"]) == (
        ["extra"],
        ["gone"],
    )
    assert (result["old"]["table_created"], result["new"]["table_created"]) == (False, True)
    assert all(table["dry_run"] and not table["rows_written"] for table in result.values())
    assert {path: path.stat().st_mtime_ns for path in lake.rglob("*")} == before
