"""What a job needs of its source: filters, names, watermarks, connections and one snapshot."""

import json
from contextlib import closing

import pytest

from support import judge
from support.databases import Postgres
from support.feed import Feed
from support.job_lake import GATE, Gate, JobLake
from support.postgres import Pooler, Server
from support.servers import wait_until
from support.store_fixtures import on

SOURCES = ["pg", "sqlite", "mysql", "mssql", "odbc"]
OWN_SNAPSHOT = "under a snapshot of its own"
GATED = {"filter": GATE}
ONE_BY_ONE = {"max_workers": 1}


@pytest.fixture(params=SOURCES)
def lake(request, tmp_path):
    return JobLake(request.getfixturevalue(request.param), tmp_path)


def at(*sources):
    return pytest.mark.parametrize("lake", sources, indirect=True)


def make(database, names):
    for name in names:
        database.create(name, {"id": "int", "v": "int"}, ["id"], [(1, 1)])


def copied(lake, table="t"):
    return sorted(row["id"] for row in judge.query(lake.root / table))


def unshared(results):
    return [name for name, table in results.items() if OWN_SNAPSHOT in " ".join(table["notices"])]


# Filters

TEXTS = ["it's", "a?b", "50%s", "x'; DROP TABLE t; --", "Ж字", "back\\", "a\\\nb", "\\' OR 1=1 --"]


def test_parameters_are_values_whatever_they_hold(lake):
    texts = TEXTS[:5] if lake.db.only_compares else TEXTS
    lake.db.create("t", {"id": "int", "v": "key_text"}, ["id"], list(enumerate(texts)))
    tables = {
        f"t{number}": {
            "source": "t",
            "filter": {
                "where": "v <> '?;--' AND v = ? AND id >-?",
                "params": [text, -(number - 1)],
            },
        }
        for number, text in enumerate(texts)
    }
    lake.run(tables)
    assert [lake.ids(name) for name in tables] == [[number] for number in range(len(texts))]


@pytest.mark.parametrize(
    ("lake", "setting"),
    [
        ("pg", "ALTER DATABASE {} SET standard_conforming_strings = off"),
        ("mysql", "SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'"),
    ],
    indirect=["lake"],
)
def test_no_setting_misreads_a_parameter(lake, setting):
    lake.db.create("t", {"id": "int", "v": "key_text"}, ["id"], list(enumerate(TEXTS)))
    lake.db.run(setting.format(lake.db.name))
    escaped = ("E" if lake.db.kind == "postgres" else "") + "'it\\'s'"
    where = f"v IN (%s, {escaped}, %s) AND id %% 1 = 0"
    try:
        lake.run({"t": {"filter": {"where": where, "params": TEXTS[5::2]}}})
    finally:
        if lake.db.kind == "mysql":
            lake.db.run("SET GLOBAL sql_mode = DEFAULT")
    assert lake.ids("t") == [0, 5, 7]


@at("pg")
def test_harmless_filters_pass(lake):
    lake.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, exp_date date, doc jsonb, sp_n int[])",
        """INSERT INTO t VALUES (1, '2024-02-01', '{"k": 1}', '{1}'), (2, NULL, '{}', '{2}')""",
    )
    filters = [
        "exp_date IS NOT NULL",
        "doc ? 'k'",
        "sp_n[1] = 1 AND $x$;)?$x$ <> E'\\';'",
        {"where": "doc ? %s", "params": ["k"]},
        {"where": "exp_date = ?", "params": [{"kind": "date", "value": "2024-02-01"}]},
        {"where": "id < ? AND ?", "params": [{"kind": "decimal", "value": "15E-1"}, True]},
    ]
    tables = {f"t{n}": {"source": "t", "filter": given} for n, given in enumerate(filters)}
    lake.run(tables)
    assert [lake.ids(name) for name in tables] == [[1]] * len(filters)


@at("sqlite")
@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("id = 1; DELETE FROM t", "semicolon"),
        ("id = 1 -- or not", "comments"),
        ("id = 1 /* or not */", "comments"),
        ("id = 1) OR (1 = 1", "closes nothing"),
        ("(id = 1", "lacks a ')'"),
        ("v = 'open", "never closed"),
        ("id = ?", "1 placeholder (?) and 0 parameters"),
        ({"where": "id = ? AND v = '?'", "params": [1, 2]}, "1 placeholder (?) and 2 parameters"),
    ],
)
def test_a_bad_filter_is_refused(lake, given, words):
    make(lake.db, "t")
    process = lake.start({"t": {"filter": given}})
    assert words in process.communicate()[1]
    assert process.returncode == 2


@at("pg", "mysql", "odbc")
def test_a_function_in_a_filter_cannot_write(lake):
    make(lake.db, "tu")
    body = "AS 'UPDATE u SET v = 9 RETURNING 1' LANGUAGE sql"
    if lake.db.kind == "mysql":
        body = "DETERMINISTIC BEGIN UPDATE u SET v = 9; RETURN 1; END"
    lake.db.run(f"CREATE FUNCTION touch() RETURNS int {body}")
    # ODBC has no read-only transactions, so there it is rolled back.
    lake.run({"t": {"filter": "touch() = 1"}}, status=0 if lake.db.only_compares else 1)
    assert lake.db.value("SELECT v FROM u") == 1


@at("odbc")
def test_a_filter_is_one_condition_in_every_dialect_behind_odbc(lake):
    make(lake.db, "t")
    process = lake.start({"t": {"filter": "$$'$$ IS NULL); SELECT ($$'$$"}})
    assert "closes nothing" in process.communicate()[1]
    assert process.returncode == 2


# Names and order


def test_every_listed_table_can_be_opened(lake):
    names = ["a.b", 'say "hi"', "tick`et]", "Счёт 字", "it's"]
    for name in names:
        lake.db.create(name, {"id": "int"}, ["id"], [(1,)])
    results = lake.run({"all": {"source": "*", "destination": "raw.*"}})
    assert [table["rows_written"] for table in results.values()] == [1] * len(names)


def test_rows_are_read_in_the_given_order(lake):
    rows = [(1, 9, "b"), (2, 10, "a"), (3, 100, "b"), (4, 9, "a")]
    lake.db.create("t", {"id": "int", "n": "numeric", "s": "key_text"}, ["id"], rows)
    lake.run({"t": {"mode": "insert_only", "order_by": ["n DESC", "s"], "types": {"n": "string"}}})
    assert [row["id"] for row in judge.query(lake.root / "t")] == [3, 2, 4, 1]


# Watermarks

TIMES = ["'2024-03-31 01:59:59.999999'", "'2024-03-31 02:30:00'", "'2024-03-31 02:30:00.000001'"]
LADDERS = {
    "pg": {
        "bigint": ["-5", "9007199254740992", "9007199254740993"],
        "real": ["0.1", "0.10000001", "0.7"],
        "float8": ["0.1", "0.30000000000000004", "1e300"],
        "numeric": ["9", "10", "10.00000000000000000000001"],
        "timestamptz": TIMES,
        "text": ["'NaN'", "'a''\\'", "'infinity'"],
        "bytea": ["'\\x00'", "'\\x0001'", "'\\xff'"],
    },
    "mysql": {
        "bigint unsigned": ["0", "18446744073709551614", "18446744073709551615"],
        "float": ["0.1", "0.10000001", "0.7"],
        "double": ["0.1", "0.30000000000000004", "1e300"],
        "decimal(38,20)": ["9", "10", "10.00000000000000000001"],
        "timestamp(6) NULL": TIMES,
        "datetime(6)": TIMES,
        "time(1)": ["'-01:00:00'", "'99:00:00'", "'100:00:00.5'"],
        "varchar(9)": ["'10'", "'9'", "'a\\\\'"],
        "varbinary(9)": ["x'00'", "x'0001'", "x'ff'"],
    },
    "mssql": {
        "datetime": [f"'2024-01-02T00:00:00.{part}'" for part in ("003", "007", "997")],
        "datetime2(7)": [f"'2024-01-02T00:00:00.123456{digit}'" for digit in "159"],
        "datetimeoffset": [f"'2024-01-02T10:00:00{zone}'" for zone in ("+05:00", "Z", "-01:00")],
        "real": ["0.1", "0.10000001", "0.7"],
        "float": ["0.1", "0.30000000000000004", "1e300"],
        "money": ["-1", "0.0001", "0.0002"],
        "nvarchar(9)": ["N'10'", "N'9'", "N'Ж'"],
        "varbinary(9)": ["0x01", "0x0102", "0xff"],
    },
    "sqlite": {
        "integer": ["-5", "9007199254740992", "9007199254740993"],
        "real": ["0.1", "0.1 + 0.2", "1.0 / 3"],
        "text": ["'007'", "'1.50'", "'t5'"],
        "clob": ["''", "'''a'''", "'X''00'''"],
        "": ["5", "5.5", "'4'", "'5.5'"],
        "blob": ["x'00'", "x'0001'", "x'ff'"],
    },
    "odbc": {
        "bigint": ["-5", "9007199254740992", "9007199254740993"],
        "timestamp": TIMES,
        "date": ["'2024-01-31'", "'2024-02-01'", "'2025-01-01'"],
        "text": ["'10'", "'9'", "'a''b'"],
    },
}
BY_V = {"mode": "insert_only", "incremental_column": "v", "columns": ["id"]}


@pytest.mark.parametrize(("lake", "ladders"), LADDERS.items(), indirect=["lake"], ids=list(LADDERS))
def test_increments_neither_lose_nor_repeat_a_row(lake, ladders):
    tables = {f"t{number}": BY_V for number in range(len(ladders))}
    for name, kind in zip(tables, ladders, strict=True):
        lake.db.run(f"CREATE TABLE {name} (id int, v {kind})")
    for step in range(5):
        for name, ladder in zip(tables, ladders.values(), strict=True):
            if step < len(ladder):
                lake.db.run(f"INSERT INTO {name} VALUES ({step}, {ladder[step]})")
        lake.run(tables)
        found = {kind: copied(lake, name) for name, kind in zip(tables, ladders, strict=True)}
        assert found == {
            kind: list(range(len(ladder)))[: step + 1] for kind, ladder in ladders.items()
        }


@pytest.mark.parametrize(
    ("lake", "kind", "stray"),
    [("pg", "float8", "'NaN'"), ("sqlite", "real", "9e999"), ("sqlite", "integer", "x'00'")],
    indirect=["lake"],
)
def test_a_value_beyond_all_others_is_read_once_and_hides_none(lake, kind, stray):
    lake.db.run(f"CREATE TABLE t (id int, v {kind})", f"INSERT INTO t VALUES (1, 1), (2, {stray})")
    lake.run({"t": BY_V})
    lake.db.run("INSERT INTO t VALUES (3, 2)")
    lake.run({"t": BY_V})
    assert copied(lake) == [1, 2, 3]


@at("mssql")
def test_a_rowversion_waits_for_open_transactions(lake):
    make(lake.db, "t")
    tables = {"t": BY_V | {"incremental_column": "rv"}}
    lake.run(tables)
    late = lake.db.connect()
    late.execute("BEGIN TRANSACTION; INSERT INTO t (id) VALUES (2)")
    lake.db.run("INSERT INTO t (id) VALUES (3)")
    lake.run(tables)
    late.execute("COMMIT")
    lake.run(tables)
    lake.run(tables)
    assert copied(lake) == [1, 2, 3]


def tagged(kind, value):
    return {"__syncdb_wm__": kind, "value": value}


@pytest.mark.parametrize(
    ("lake", "kind", "seen", "later", "stored"),
    [
        ("pg", "real", "0.1", "0.10000001", 0.1),
        (
            "pg",
            "timestamptz",
            "'2024-01-02 08:00Z'",
            "'2024-01-02 08:01Z'",
            tagged("datetime", "2024-01-02T10:00:00+02:00"),
        ),
        ("mysql", "float", "0.1", "0.10000001", 0.1),
        ("mysql", "decimal(9,2)", "100", "100.01", tagged("decimal", "1E+2")),
        (
            "mssql",
            "datetime",
            "'2024-01-02T00:00:00.003'",
            "'2024-01-02T00:00:00.007'",
            tagged("datetime", "2024-01-02T00:00:00.003000"),
        ),
        (
            "mssql",
            "datetime2",
            "'2024-01-02T00:00:00.1234567'",
            "'2024-01-02T00:00:00.123457'",
            tagged("datetime", "2024-01-02T00:00:00.123456"),
        ),
        ("sqlite", "text", "'today'", "'tomorrow'", "today"),
        ("sqlite", "real", "1e-7", "2e-7", 1e-7),
    ],
    indirect=["lake"],
)
def test_a_watermark_that_python_wrote_is_understood(lake, kind, seen, later, stored):
    resume_from(lake, kind, seen, later, stored)


def resume_from(lake, kind, seen, later, stored):
    lake.db.run(f"CREATE TABLE t (id int, v {kind})", f"INSERT INTO t VALUES (1, {seen})")
    spec = BY_V | {"watermark_store": "marks.json", "watermark_key": "t"}
    lake.run({"t": spec})
    (lake.folder / "marks.json").write_text(json.dumps({"t": stored}))
    lake.db.run(f"INSERT INTO t VALUES (2, {later})")
    lake.run({"t": spec})
    lake.run({"t": spec})
    assert copied(lake) == [1, 2]


@at("mysql")
@pytest.mark.parametrize("zone", ["+05:00", "-05:00"])
def test_a_timestamp_without_a_zone_is_in_the_servers(lake, zone):
    lake.db.run(f"SET GLOBAL time_zone = '{zone}'", f"SET time_zone = '{zone}'")
    try:
        stored = tagged("datetime", "2024-01-02T10:00:00")
        resume_from(lake, "timestamp NULL", "'2024-01-02 10:00'", "'2024-01-02 10:01'", stored)
    finally:
        lake.db.run("SET GLOBAL time_zone = DEFAULT")


# Connections


def logins(database):
    if database.kind == "mysql":
        return int(database.rows("SHOW GLOBAL STATUS LIKE 'Connections'")[0]["Value"])
    wait_until(lambda: not database.loader_sessions())
    return database.value(
        "SELECT sessions FROM pg_stat_database WHERE datname = current_database()"
    )


@at("pg", "mysql")
def test_connections_are_reused(lake):
    names = [f"t{number}" for number in range(8)]
    make(lake.db, names)
    if lake.db.kind == "postgres":
        lake.db.run(
            "SELECT pg_stat_force_next_flush()"
            if lake.db.main.info.server_version >= 150000
            else "SELECT"
        )
    before = logins(lake.db)
    lake.run(names, **ONE_BY_ONE)
    # On PostgreSQL, one more holds the snapshot.
    assert logins(lake.db) - before <= (1 if lake.db.kind == "mysql" else 2)


def test_a_failed_table_leaves_a_usable_connection(lake):
    make(lake.db, "abc")
    lake.db.insert("b", ["id", "v"], [(number, 2**20) for number in range(2, 3000)])
    tables = {
        "a": {"filter": "nothing = 1"},
        "b": {"types": {"v": "short"}, "batch_size": 9},
        "c": {},
    }
    results = lake.run(tables, status=1, connections=1)
    assert [bool(table["error"]) for table in results.values()] == [True, True, False]
    assert lake.ids("c") == [1]


@at("mssql")
def test_a_connection_goes_back_to_its_own_database(lake):
    other = type(lake.db)(lake.db.server)
    make(other, "a")
    make(lake.db, "b")
    try:
        lake.run({"a": {"source": f"{other.name}.dbo.a"}, "b": {}}, connections=1)
    finally:
        other.close()
    assert lake.ids("a") == lake.ids("b") == [1]


@at("pg")
def test_idle_connections_hold_nothing_and_may_die(lake):
    make(lake.db, "abc")
    gate = Gate(lake.db)
    process = lake.start({"a": {}, "b": GATED}, max_workers=2, snapshot_age="0")
    gate.wait()
    wait_until((lake.root / "a/_delta_log").exists)
    lake.db.run("SET lock_timeout = '10s'", "ALTER TABLE a ADD w int")
    gate.open()
    lake.finish(process)

    gate = Gate(lake.db)
    lake.db.run("INSERT INTO b SELECT generate_series(2, 2000)")
    tables = {
        "a": {"source": "b", "destination": "wide", "workers": 2},
        "b": GATED,
        "c": {"workers": 2},
    }
    process = lake.start(tables, **ONE_BY_ONE)
    gate.wait()
    lake.db.terminate(*lake.db.loader_sessions("state LIKE 'idle%'"))
    gate.open()
    results = lake.finish(process)
    assert [table["attempts"] for table in results.values()] == [1, 1, 1]
    assert not any(table["notices"] for table in results.values())


# One snapshot


def meanwhile(lake, tables, action, **settings):
    """Runs `action` while the job's first table waits, and the others have yet to begin."""
    if not lake.db.value("SELECT to_regclass('first')"):
        make(lake.db, ["first"])
    gate = Gate(lake.db)
    process = lake.start({"first": GATED} | tables, **ONE_BY_ONE, **settings)
    try:
        gate.wait()
        action() if callable(action) else lake.db.run(action)
    finally:
        gate.open()
    return lake.finish(process)


@at("pg")
def test_tables_see_one_moment_and_the_next_run_finds_the_rest(lake):
    make(lake.db, "abc")
    tables = {"a": {}, "b": {"mode": "simple_delta"}, "c": BY_V | {"incremental_column": "id"}}
    for number in (2, 3):
        insert = ";".join(f"INSERT INTO {name} VALUES ({number})" for name in "abc")
        assert unshared(meanwhile(lake, tables, insert)) == []
        assert lake.ids("a") == lake.ids("b") == copied(lake, "c") == list(range(1, number))
        assert lake.timestamp("a") == lake.timestamp("b")
    for _ in range(2):
        assert unshared(lake.run(tables)) == []
    assert lake.ids("a") == lake.ids("b") == copied(lake, "c") == [1, 2, 3]


@at("pg")
@pytest.mark.parametrize(
    "change",
    [
        "TRUNCATE t; INSERT INTO t VALUES (5, 5)",
        "ALTER TABLE t ALTER v TYPE bigint",
        "DROP TABLE t; CREATE TABLE t AS SELECT 7 AS id, 7 AS v",
        "ALTER TABLE t DROP v",
        "ALTER TABLE t RENAME v TO x; ALTER TABLE t RENAME w TO v; ALTER TABLE t RENAME x TO w",
        "ALTER TABLE t DETACH PARTITION part",
    ],
)
def test_a_table_that_was_altered_since_gets_its_own_snapshot(lake, change):
    make(lake.db, "z")
    lake.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, v int, w int) PARTITION BY RANGE (id)",
        "CREATE TABLE part PARTITION OF t DEFAULT",
        "INSERT INTO t VALUES (1, 2, 3)",
    )
    results = meanwhile(lake, {"t": {}, "z": {}}, f"{change}; INSERT INTO z VALUES (2)")
    assert unshared(results) == ["t"]
    assert judge.bag(judge.current(lake.root / "t")) == judge.bag(lake.db.rows("TABLE t"))
    assert lake.ids("z") == [1]


@at("pg")
def test_so_does_one_whose_filter_reads_such_a_table(lake):
    make(lake.db, ["t", "wanted"])
    tables = {"t": {"filter": "id IN (SELECT id FROM wanted)"}}
    results = meanwhile(lake, tables, "TRUNCATE wanted; INSERT INTO wanted VALUES (1)")
    assert unshared(results) == ["t"]
    assert lake.ids("t") == [1]


@at("pg")
def test_history_does_not_run_backwards(lake):
    make(lake.db, "t")
    lake.run("t")

    def load_a_later_state():
        lake.db.run("UPDATE t SET v = 2")
        Feed(lake.db, lake.root / "t").load()

    assert unshared(meanwhile(lake, {"t": {}}, load_a_later_state)) == ["t"]
    assert [row["v"] for row in judge.history(lake.root / "t")] == [1, 2]


@at("pg")
def test_an_old_snapshot_is_let_go_during_a_long_table(lake):
    make(lake.db, "t")

    def outlive():
        wait_until(lambda: len(lake.db.loader_sessions("backend_xmin IS NOT NULL")) == 1)
        lake.db.run("INSERT INTO t VALUES (2)")

    assert unshared(meanwhile(lake, {"t": {}}, outlive, snapshot_age="700ms")) == []
    assert lake.ids("t") == [1, 2]


@at("pg")
@pytest.mark.parametrize("size", [1, 3])
def test_through_a_pooler(lake, size):
    make(lake.db, "ab")
    with Pooler(lake.db.server, size) as pooler:
        lake.url = pooler.url(lake.db.name)
        results = lake.run("ab", **ONE_BY_ONE)
    assert unshared(results) == (["a", "b"] if size == 1 else [])
    assert (lake.timestamp("a") == lake.timestamp("b")) == (size > 1)


def test_on_a_standby(own_server, tmp_path):
    with closing(Postgres(own_server, "postgres")) as primary, Server() as standby:
        make(primary, ["first", "t"])
        with closing(Postgres(standby.follow(own_server).start(), "postgres")) as replica:
            lake = JobLake(replica, tmp_path)

            def write():
                primary.run("INSERT INTO t VALUES (2)")
                wait_until(lambda: replica.value("SELECT count(*) FROM t") == 2)

            assert unshared(meanwhile(lake, {"t": {}}, write)) == []
            assert lake.ids("t") == [1]
            assert unshared(lake.run("t")) == []
            assert lake.ids("t") == [1, 2]


# The load's part in a job


@pytest.mark.parametrize(("size", "batches"), [(1000, 6), (5000, 2)])
def test_batches_have_the_given_size(lake, size, batches):
    lake.db.create("t", {"id": "int"}, ["id"], [(number,) for number in range(6000)])
    assert lake.run({"t": {"batch_size": size}})["t"]["batches"] == batches


@at("pg")
@pytest.mark.parametrize("mode", ["history", "mirror", "overwrite"])
def test_a_check_sees_the_table_as_the_load_would_leave_it(lake, mode):
    make(lake.db, "t")
    tables = {"t": {"mode": mode, "expect": {"unique": ["v"], "min_rows": 1}}}
    lake.run(tables)
    lake.db.run("DELETE FROM t", "INSERT INTO t VALUES (2, 1)", "ALTER TABLE t ALTER v TYPE bigint")
    lake.run(tables)
    before = judge.table_files(lake.root)
    for change in ("INSERT INTO t VALUES (3, 1)", "DELETE FROM t"):
        lake.db.run(change)
        assert lake.run(tables, status=1)["t"]["expectations_failed"]
        assert judge.table_files(lake.root) == before
    lake.run(tables, "--dry-run")


@at("pg")
def test_a_refused_first_load_leaves_nothing_to_resume(lake):
    lake.db.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    lake.db.run("INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 200000) n")
    spec = {"target_file_size": "100kB"}
    lake.run({"t": spec | {"expect": {"min_rows": 10**6}}}, status=1, memory="16MB")
    assert not [path for path in (lake.root / "t").rglob("*") if path.is_file()]
    assert lake.run({"t": spec}, memory="16MB")["t"]["load"]["method"] == "full"
    assert len(list(lake.root.glob("t/*.parquet"))) > 1


@at("sqlite")
def test_new_tables_and_columns_are_reported(lake):
    def changes(*flags):
        table = lake.run({"t": {"accept_changes": True}}, *flags)["t"]
        return table["table_created"], table["columns_added"], table["columns_dropped"]

    make(lake.db, "t")
    assert changes("--dry-run") == changes() == (True, [], [])
    lake.db.run('ALTER TABLE t ADD "a b" int', "ALTER TABLE t DROP v")
    assert changes("--dry-run") == changes() == (False, ["a_b"], ["v"])
    assert changes() == (False, [], [])


@on("azure")
@at("sqlite")
def test_an_unchanged_table_in_a_store_takes_four_requests(lake, place, gateway):
    make(lake.db, "ab")
    lake.target = {"path": place.url, "storage_options": gateway.options}
    lake.run("ab")
    gateway.seen.clear()
    assert [table["load"]["kind"] for table in lake.run("ab").values()] == ["none", "none"]
    of_runs = [request for request in gateway.seen if "_lakefeed_runs" in request.target]
    # Two of the run record's requests probe the store, as nothing else commits.
    assert (len(gateway.seen) - len(of_runs), len(of_runs)) == (8, 12), gateway.seen
    lake.db.run("INSERT INTO a VALUES (2, 2)")
    lake.run("ab")
    assert len(judge.current(place.download() / "a")) == 2


@on("azure")
@at("pg")
def test_without_a_lease_the_slower_of_two_jobs_starts_over(lake, place, gateway):
    make(lake.db, "t")
    lake.target = {"path": place.url, "storage_options": gateway.options}
    tables = {"t": {"filter": f"CASE WHEN v = 2 THEN {GATE} ELSE true END"}}
    lake.run(tables)
    lake.db.run("UPDATE t SET v = 2")
    gate = Gate(lake.db)
    slower = lake.start(tables)
    gate.wait()
    lake.db.run("UPDATE t SET v = 3")
    lake.run(tables)
    gate.open()
    assert "started over" in lake.finish(slower)["t"]["notices"][0]
    assert [row["v"] for row in judge.history(place.download() / "t")] == [1, 3]
