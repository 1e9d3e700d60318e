"""The ways in which a PostgreSQL table can change without saying so."""

import signal

import pytest

from support import judge
from support.feed import Feed, counts, finish, result_of, wait_until_stopped
from support.servers import wait_until
from support.tables import many_rows, three_rows

GATE = 4711


@pytest.fixture
def parallel(pg):
    if pg.main.info.server_version < 140000:
        pytest.skip("parallel reads need PostgreSQL 14")


def close_gate(db):
    """A filter that holds each slice at its first row, and the connection that can release them."""
    db.run(
        f"CREATE FUNCTION gate() RETURNS boolean VOLATILE LANGUAGE sql "
        f"AS 'SELECT pg_advisory_xact_lock_shared({GATE}) IS NOT NULL'"
    )
    keeper = db.connect()
    keeper.execute(f"SELECT pg_advisory_lock({GATE})")
    return ("--where", "gate()"), keeper


def wait_for_blocked(db, count=1):
    wait_until(lambda: len(db.loader_sessions("wait_event_type = 'Lock'")) >= count)


@pytest.mark.parametrize("mode", ["history", "simple_delta", "append_inserts"])
@pytest.mark.parametrize("savepoint", ["", "SAVEPOINT s;"])
def test_a_transaction_left_open_across_a_load_is_not_lost(pg_feed, mode, savepoint):
    three_rows(pg_feed.db)
    pg_feed.load("--mode", mode)
    slow = pg_feed.db.connect()
    slow.execute(
        f"BEGIN; {savepoint} INSERT INTO t VALUES (4, 'slow', 4); UPDATE t SET n = 0 WHERE id = 1"
    )
    pg_feed.db.run("INSERT INTO t VALUES (5, 'fast', 5)")
    assert counts(pg_feed.load("--mode", mode)) == (1, 0, 0)
    slow.execute("COMMIT")
    result = pg_feed.load("--mode", mode)
    assert counts(result) == (1, 1, 0)
    assert result["method"] != "compare"
    pg_feed.assert_exact("--mode", mode)


def test_parallel_slices_share_one_snapshot(pg_feed, parallel):
    db = pg_feed.db
    many_rows(db, 5000)
    expected = db.rows("SELECT * FROM t")
    flags, keeper = close_gate(db)
    load = pg_feed.start(*flags, "--workers", "3")
    wait_for_blocked(db, 3)
    db.run("UPDATE t SET id = -id", "VACUUM t")
    keeper.close()
    assert result_of(finish(load))["inserted"] == 5000
    assert len(judge.actions(judge.commits(pg_feed.target)[0], "add")) == 3
    assert judge.bag(pg_feed.current()) == judge.bag(expected)
    assert counts(pg_feed.load("--workers", "3")) == (5000, 0, 5000)


def test_a_rewrite_waits_for_the_load_and_blocks_no_worker(pg_feed):
    db = pg_feed.db
    many_rows(db, 5000)
    pg_feed.load()
    db.run("UPDATE t SET n = 0", "ALTER TABLE t ADD c numeric")
    # The new column makes the leader scan once before its workers connect.
    flags, keeper = close_gate(db)
    load = pg_feed.start(*flags, "--accept-changes", "--workers", "3")
    wait_for_blocked(db)
    db.run("DELETE FROM t WHERE id < 1000")
    rewriter = db.connect()
    rewriter.pgconn.send_query(b"VACUUM FULL t")
    wait_until(
        lambda: db.value(
            "SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND NOT granted"
        )
    )
    keeper.close()
    assert counts(result_of(finish(load))) == (0, 5000, 0)
    assert counts(pg_feed.load()) == (0, 0, 999)
    pg_feed.assert_exact()


REWRITES = [
    "TRUNCATE t; INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'new', 3)",
    "UPDATE t SET v = 'new' WHERE id = 3; ALTER TABLE t ALTER v TYPE text USING v || ''",
    "CREATE TABLE u (LIKE t); INSERT INTO u SELECT * FROM t; UPDATE u SET v = 'new' WHERE id = 3; "
    "ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t",
]


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("subject", [(), ("--query", "SELECT * FROM t")])
def test_a_snapshot_never_sees_a_rewritten_table_as_empty(pg_feed, rewrite, subject):
    three_rows(pg_feed.db)
    flags = (*subject, "--key", "id")
    pg_feed.load(*flags)
    writer = pg_feed.db.connect()
    writer.execute(f"BEGIN; {rewrite}")
    load = pg_feed.start(*flags)
    wait_for_blocked(pg_feed.db)
    writer.execute("COMMIT")
    assert counts(result_of(finish(load))) == (0, 1, 0)
    pg_feed.assert_exact(*flags)


def test_a_refreshed_materialized_view_is_never_seen_as_empty(pg, target):
    three_rows(pg)
    pg.run("CREATE MATERIALIZED VIEW m AS SELECT * FROM t")
    feed = Feed(pg, target, "m")
    feed.load("--key", "id")
    writer = pg.connect()
    writer.execute("BEGIN; UPDATE t SET v = 'new' WHERE id = 3; REFRESH MATERIALIZED VIEW m")
    load = feed.start()
    wait_for_blocked(pg)
    writer.execute("COMMIT")
    assert counts(result_of(finish(load))) == (0, 1, 0)


@pytest.mark.parametrize(
    ("declared", "literal", "change"),
    [
        ("e", "x", "ALTER TYPE e RENAME VALUE 'x' TO 'y'"),
        ("e[]", "{x}", "ALTER TYPE e RENAME VALUE 'x' TO 'y'"),
        ("pair", "(1,x)", "ALTER TYPE e RENAME VALUE 'x' TO 'y'"),
        ("span", "[x,x]", "ALTER TYPE e RENAME VALUE 'x' TO 'y'"),
        ("pair", "(1,x)", "ALTER TYPE pair ADD ATTRIBUTE c int"),
        ("regtype", "pair", "ALTER TYPE pair RENAME TO couple"),
        ("int", "1", "ALTER TABLE t DROP x, ADD x int DEFAULT 2"),
        ("int", "1", "ALTER TABLE t DROP x, ADD x int GENERATED ALWAYS AS (id * 2) STORED"),
        (
            "int",
            "1",
            "ALTER TABLE t RENAME x TO z; ALTER TABLE t RENAME y TO x; ALTER TABLE t RENAME z TO y",
        ),
    ],
)
def test_content_that_changes_while_versions_do_not(pg_feed, declared, literal, change):
    pg_feed.db.run(
        "CREATE TYPE e AS ENUM ('x'); CREATE TYPE pair AS (a int, b e)",
        "CREATE TYPE span AS RANGE (subtype = e)",
        f"CREATE TABLE t (id int PRIMARY KEY, x {declared}, y int)",
        f"INSERT INTO t VALUES (1, '{literal}', 5)",
    )
    pg_feed.load()
    pg_feed.db.run(change)
    result = pg_feed.load()
    assert (result["method"], counts(result)) == ("compare", (0, 1, 0))
    pg_feed.assert_settled()


def test_a_changed_generation_expression_is_noticed(pg_feed):
    db = pg_feed.db
    version = db.main.info.server_version
    storage = "VIRTUAL" if version >= 180000 else "STORED"
    db.run(f"CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) {storage})")
    db.run("INSERT INTO t VALUES (1)")
    pg_feed.load()
    if version >= 170000:
        db.run("ALTER TABLE t ALTER g SET EXPRESSION AS (id * 3)")
    else:
        db.run("ALTER TABLE t DROP g, ADD g int GENERATED ALWAYS AS (id * 3) STORED")
    assert pg_feed.load()["method"] == "compare"
    assert pg_feed.column("g") == [3]


def test_two_tables_with_equal_versions_are_swapped(pg_feed):
    pg_feed.db.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE u (LIKE t INCLUDING ALL);"
        "INSERT INTO t VALUES (1, 'first'); INSERT INTO u VALUES (1, 'second')"
    )
    pg_feed.load()
    pg_feed.db.run("ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t")
    assert counts(pg_feed.load()) == (0, 1, 0)


def test_a_dump_and_restore_appends_nothing(pg_feed):
    three_rows(pg_feed.db)
    pg_feed.load()
    dump = pg_feed.db.server.folder / f"{pg_feed.db.name}.dump"
    pg_feed.db.server.tool("pg_dump", "-Fc", "-f", dump, pg_feed.url)
    pg_feed.db.server.tool("pg_restore", "--clean", "-d", pg_feed.url, dump)
    pg_feed.assert_exact()
    assert pg_feed.load()["method"] == "version"


def test_children_are_included_and_their_duplicates_refused(pg_feed):
    three_rows(pg_feed.db)
    pg_feed.db.run("CREATE TABLE c (extra int) INHERITS (t)", "INSERT INTO c (id) VALUES (4)")
    pg_feed.load("--workers", "2")
    pg_feed.assert_exact()
    pg_feed.db.run("INSERT INTO c (id) VALUES (1)")
    assert "more than one row has the key id=1" in pg_feed.refused(1)


def partitioned(db):
    db.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);"
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (3000);"
        "CREATE TABLE high PARTITION OF t FOR VALUES FROM (3000) TO (5000) PARTITION BY HASH (id);"
        "CREATE TABLE even PARTITION OF high FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
        "CREATE TABLE odd PARTITION OF high FOR VALUES WITH (MODULUS 2, REMAINDER 1);"
        "INSERT INTO t SELECT i, 'a' FROM generate_series(0, 4999) i;"
        "CREATE TABLE twin (v text, id int PRIMARY KEY);"
        "INSERT INTO twin SELECT 'b', i FROM generate_series(0, 9) i"
    )


def test_partitions_come_and_go_with_rights_on_the_parent_alone(pg, target):
    partitioned(pg)
    feed = Feed(pg, target, url=pg.role("SELECT ON t")[1])
    assert feed.load("--workers", "3")["inserted"] == 5000
    pg.run("ALTER TABLE t DETACH PARTITION low")
    pg.run("ALTER TABLE t ATTACH PARTITION twin FOR VALUES FROM (0) TO (3000)")
    assert counts(feed.load("--workers", "3")) == (0, 10, 2990)
    pg.run("UPDATE t SET id = 100 WHERE id = 4000")
    result = feed.load("--workers", "3")
    assert (result["method"], counts(result)) == ("version", (1, 0, 1))
    feed.assert_exact()


def test_a_partition_attached_in_mid_load_is_loaded_whole_or_not_at_all(pg_feed, parallel):
    db = pg_feed.db
    partitioned(db)
    db.run(
        "CREATE TABLE late AS SELECT id + 5000 AS id, v FROM t",
        "ALTER TABLE late ALTER id SET NOT NULL",
    )
    flags, keeper = close_gate(db)
    load = pg_feed.start(*flags, "--workers", "2")
    wait_for_blocked(db, 2)
    db.run("ALTER TABLE t ATTACH PARTITION late FOR VALUES FROM (5000) TO (10000)")
    keeper.close()
    assert result_of(finish(load))["inserted"] == 5000
    assert counts(pg_feed.load()) == (5000, 0, 0)


def test_row_security_is_refused_and_not_taken_for_deletes(pg, target):
    three_rows(pg)
    feed = Feed(pg, target, url=pg.role("SELECT ON t")[1])
    feed.load()
    pg.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    message = feed.refused(2)
    assert "public.t" in message
    assert "BYPASSRLS" in message


def test_rights_on_some_columns_are_enough(pg, target):
    three_rows(pg)
    feed = Feed(pg, target, url=pg.role("SELECT (id, n) ON t")[1])
    assert "permission denied" in feed.refused(2)
    feed.load("--exclude", "v")
    feed.assert_exact(expected="SELECT id, n FROM t")


def test_the_source_cannot_be_written_through_a_query(pg_feed):
    three_rows(pg_feed.db)
    pg_feed.db.run("CREATE SEQUENCE s")
    assert "read-only" in pg_feed.refused(2, "--query", "SELECT nextval('s') AS id")
    pg_feed.refused(2, "--where", "true)) TO STDOUT; COMMIT; DELETE FROM t; COPY (SELECT (1")
    assert pg_feed.db.value("SELECT count(*) FROM t") == 3


@pytest.mark.parametrize("victim", [0, 1])
def test_a_connection_that_dies_in_mid_read_restarts_the_load(pg_feed, parallel, victim):
    db = pg_feed.db
    many_rows(db, 5000)
    flags, keeper = close_gate(db)
    load = pg_feed.start(*flags, "--workers", "2")
    wait_for_blocked(db, 2)
    db.terminate(db.loader_sessions()[victim])
    keeper.close()
    result = result_of(finish(load))
    assert result["notices"][0].startswith("started over")
    assert len(pg_feed.history()) == 5000
    assert len(list(pg_feed.target.glob("*.parquet"))) <= 2


def test_a_stream_that_is_always_cut_ends_in_75_and_deletes_nothing(pg_feed):
    many_rows(pg_feed.db, 50_000)
    pg_feed.load()
    cut = "CASE WHEN id = 40000 THEN pg_terminate_backend(pg_backend_pid()) ELSE true END"
    assert "public.t" in pg_feed.refused(75, "--where", cut, "--accept-changes")


def test_the_roles_timeouts_are_lifted(pg, target):
    three_rows(pg)
    role, url = pg.role("SELECT ON t")
    for setting in ["statement_timeout", "idle_in_transaction_session_timeout"]:
        pg.run(f"ALTER ROLE {role} SET {setting} = '1s'")
    feed = Feed(pg, target, url=url)
    flags = ("--where", "pg_sleep(0.4) IS NOT NULL")
    load = feed.start(*flags, env=feed.faults("stop", match="part-"))
    wait_until_stopped(load)
    wait_until(lambda: pg.loader_sessions("now() - state_change > '1200ms'"))
    load.send_signal(signal.SIGCONT)
    assert result_of(finish(load))["notices"] == []
    feed.assert_exact()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_stops_the_load_and_its_queries(pg_feed, parallel, stop):
    db = pg_feed.db
    many_rows(db, 5000)
    flags, _keeper = close_gate(db)
    load = pg_feed.start(*flags, "--workers", "2")
    wait_for_blocked(db, 2)
    load.send_signal(stop)
    assert result_of(finish(load), 130)["error_kind"] == "cancelled"
    assert not pg_feed.target.exists()
    wait_until(lambda: not db.loader_sessions())


def test_a_filter_that_moves_a_key_to_a_row_with_the_same_version(pg_feed):
    pg_feed.db.run(
        "CREATE TABLE setting AS SELECT 1 AS active",
        "CREATE TABLE t (id text, edition int, price int, PRIMARY KEY (id, edition))",
        "INSERT INTO t VALUES ('a', 1, 10), ('a', 2, 20)",
    )
    pg_feed.load("--key", "id", "--where", "edition = (SELECT active FROM setting)")
    pg_feed.db.run("UPDATE setting SET active = 2")
    pg_feed.load()
    assert pg_feed.column("price") == [20]


def test_views_and_filters_mean_what_they_do_in_the_databases_zone(pg, target):
    pg.run(
        f"ALTER DATABASE {pg.name} SET TimeZone = 'Asia/Tokyo'",
        "CREATE TABLE t AS SELECT 1 AS id, timestamptz '2024-01-02 03:00+09' AS at",
        "CREATE VIEW days AS SELECT id, at::date::text AS day FROM t",
    )
    view = Feed(pg, target.with_name("view"), "days")
    view.load()
    assert view.column("day") == ["2024-01-02"]
    assert Feed(pg, target).load("--where", "at >= '2024-01-02'")["inserted"] == 1


def test_a_querys_xmin_can_be_the_column_of_a_cursor_mode(pg_feed):
    flags = ("--query", "SELECT id, v, xmin AS seen FROM t", "--key", "id")
    flags += ("--mode", "simple_delta", "--delta-column", "seen")
    three_rows(pg_feed.db)
    pg_feed.load(*flags)
    pg_feed.db.run("UPDATE t SET v = 'x' WHERE id = 1")
    assert counts(pg_feed.load(*flags)) == (0, 1, 0)
