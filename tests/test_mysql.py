"""Names, keys, rights and snapshots in MySQL and MariaDB."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest

from support import judge
from support.feed import Feed, counts, finish, result_of, run
from support.mysql import Mysql, MysqlServer
from support.servers import wait_until
from support.tables import three_rows

WAITS_AT_GATE = "state = 'User lock'"
WAITS_FOR_TABLE = "state = 'Waiting for table metadata lock'"


@pytest.fixture
def db(mysql):
    return mysql


@contextmanager
def global_settings(db, **values):
    db.run(*(f"SET GLOBAL {name} = {db.literal(value)}" for name, value in values.items()))
    try:
        yield
    finally:
        db.run(*(f"SET GLOBAL {name} = DEFAULT" for name in values))


def close_gate(db):
    """A filter that holds a read at its second row, and the connection that can release it."""
    keeper = db.connect()
    keeper.execute(f"SELECT GET_LOCK('{db.name}', 0)")
    return ("--where", f"id < 2 OR GET_LOCK('{db.name}', 100 + id)"), keeper


def many_rows(db, count):
    rows = [(number, f"value {number}", number) for number in range(count)]
    db.create("t", {"id": "int", "v": "text", "n": "int"}, ["id"], rows)


def test_the_usual_spellings_of_url_and_table(db, target):
    db.run("CREATE TABLE `a.b c` (id int)")
    elsewhere = db.server.url()
    for url, table in [
        (db.url.replace("mysql:", "mariadb:"), "a.b c"),
        (db.url.replace("mysql:", "mysql+pymysql:") + "?charset=latin1", "`a.b c`"),
        (db.url.replace("@127.0.0.1", "@localhost"), "a.b c"),
        (elsewhere, f"{db.name}.a.b c"),
        (f"{elsewhere}?unix_socket={db.server.socket}", f"`{db.name}`.`a.b c`"),
    ]:
        assert Feed(db, target, table, url).load()["source"] == f"{db.name}.a.b c"
    assert "did you mean" in Feed(db, target, "`A.B C`").refused(2)
    assert "DATABASE.TABLE" in Feed(db, target, "t'\\", elsewhere).refused(2)


def test_the_key_is_the_primary_one_even_if_invisible(feed):
    feed.db.run(
        "CREATE TABLE t (a int NOT NULL, b int NOT NULL DEFAULT 5 INVISIBLE, c int AS (a * 2), "
        "UNIQUE KEY A (a), PRIMARY KEY (b, a))",
        "INSERT INTO t (a) VALUES (1)",
    )
    feed.load()
    assert judge.recorded_key(feed.target) == ["b", "a"]
    assert feed.current() == [{"a": 1, "b": 5, "c": 2}]


def test_without_a_primary_key_the_shortest_unique_index_serves(feed):
    feed.db.run(
        "CREATE TABLE t (a int NOT NULL, b int NOT NULL, c varchar(9) NOT NULL, d int, "
        "UNIQUE KEY k1 (d), UNIQUE KEY k2 (c(3), a, b), UNIQUE KEY k3 (c(4), b))"
    )
    feed.load()
    assert judge.recorded_key(feed.target) == ["c", "b"]


def test_a_key_that_is_only_partly_readable_is_no_key(db, target):
    db.create("t", {"a": "int", "b": "int"}, ["a", "b"], [(1, 1), (1, 2)])
    feed = Feed(db, target, url=db.user("SELECT (a) ON t")[1])
    feed.load()
    feed.assert_exact(expected="SELECT a FROM t")


def test_the_servers_collation_orders_a_cursor(feed):
    flags = ("--mode", "simple_delta", "--delta-column", "id")
    feed.db.create("t", {"id": "caseless_text", "n": "int"}, ["id"], [("a", 1), ("Z", 1)])
    feed.load(*flags)
    feed.db.run("UPDATE t SET n = 2", "INSERT INTO t VALUES ('Za', 2)")
    assert feed.load(*flags)["method"] == "cursor"
    assert {row["id"]: row["n"] for row in feed.current()} == {"a": 1, "Z": 2, "Za": 2}


@pytest.mark.parametrize(
    "period",
    ["", ", s timestamp(6) AS ROW START, e timestamp(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)"],
)
def test_a_system_versioned_table_gives_its_current_rows(feed, period):
    if not feed.db.server.is_mariadb:
        pytest.skip("only MariaDB has them")
    feed.db.run(f"CREATE TABLE t (id int PRIMARY KEY, n int{period}) WITH SYSTEM VERSIONING")
    feed.db.run("INSERT INTO t (id, n) VALUES (1, 1)", "UPDATE t SET n = 2")
    feed.load()
    assert (judge.recorded_key(feed.target), feed.column("n")) == (["id"], [2])


def test_select_is_the_one_right_needed_even_on_some_columns(db, target):
    three_rows(db)
    feed = Feed(db, target, url=db.user("SELECT (id, n) ON t", "INSERT ON t")[1])
    feed.load()
    feed.assert_exact(expected="SELECT id, n FROM t")
    assert judge.recorded_key(target) == ["id"]
    feed.url = db.user("INSERT ON t")[1]
    assert "grant this user SELECT" in feed.refused(2)
    assert "can read 0 of 1" in run("doctor", feed.url).stdout


def test_a_query_can_only_read(feed):
    three_rows(feed.db)
    feed.db.run(
        "CREATE FUNCTION wipe() RETURNS int DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END"
    )
    assert "READ ONLY" in feed.refused(2, "--query", "SELECT wipe() AS n")
    assert "syntax" in feed.refused(2, "--where", "1); DELETE FROM t WHERE (1")
    assert "parameter" in feed.refused(2, "--where", "n > ?")
    assert "alias" in feed.refused(2, "--query", "SELECT 1 AS id, 2 AS id")
    assert feed.db.value("SELECT count(*) FROM t") == 3


def test_the_servers_defaults_change_no_value_and_hide_no_row(feed):
    feed.db.run(
        "CREATE TABLE t (id char(4) PRIMARY KEY, n int, instant timestamp NULL, wall datetime)",
        "INSERT INTO t VALUES ('a\\\\', 1, '2024-01-01', '2024-01-01'), ('', 1, NULL, NULL)",
    )
    feed.load("--delta-column", "n")
    feed.db.run("UPDATE t SET n = 2")
    modes = "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH"
    modes += ",EMPTY_STRING_IS_NULL" if feed.db.server.is_mariadb else ""
    limits = {"sql_select_limit": 1, "max_join_size": 1}
    with global_settings(feed.db, time_zone="+09:00", sql_mode=modes, **limits):
        result = feed.load("--delta-column", "n")
        assert (result["method"], counts(result)) == ("version", (0, 2, 0))
        assert counts(feed.load("--where", '"n" = 2', "--accept-changes")) == (0, 0, 0)
    assert feed.column("instant") == [None, datetime(2024, 1, 1, tzinfo=UTC)]
    assert feed.column("wall") == [None, datetime(2024, 1, 1)]


def test_the_servers_zone_changes_no_view_and_no_filter(db, target):
    db.run(
        "CREATE TABLE t (instant timestamp NULL, wall datetime)",
        "INSERT INTO t VALUES ('2024-01-01', '2024-01-01')",
        "CREATE VIEW hours AS SELECT t.*, hour(instant) AS h FROM t",
    )
    feed = Feed(db, target, "hours")
    feed.load("--where", "instant = '2024-01-01'")
    with global_settings(db, time_zone="+09:00"):
        feed.assert_settled()
    wall = datetime(2024, 1, 1)
    assert feed.current() == [{"instant": wall.replace(tzinfo=UTC), "wall": wall, "h": 0}]


def test_the_servers_time_limits_are_lifted(feed):
    three_rows(feed.db)
    limit = {"max_statement_time": 1} if feed.db.server.is_mariadb else {"max_execution_time": 1000}
    slow = (
        "SELECT id, SLEEP(0.4) AS cut, @@net_write_timeout > 1 AND @@wait_timeout > 9 AS ok FROM t"
    )
    with global_settings(feed.db, net_write_timeout=1, wait_timeout=9, **limit):
        feed.load("--query", slow)
    assert (feed.column("cut"), feed.column("ok")) == ([0] * 3, [1] * 3)


@pytest.mark.parametrize("table", ["t", "seen"])
def test_all_reads_of_a_load_see_one_snapshot(db, target, table):
    three_rows(db)
    db.run("CREATE VIEW seen AS SELECT * FROM t")
    feed = Feed(db, target, table)
    feed.load("--key", "id", "--delta-column", "n")
    flags, keeper = close_gate(db)
    keeper.close()
    feed.load(*flags, "--delta-column", "n", "--accept-changes")
    db.run("UPDATE t SET n = 7")
    expected = db.rows("SELECT * FROM t")
    _, keeper = close_gate(db)
    level = "tx_isolation" if db.server.is_mariadb else "transaction_isolation"
    with global_settings(db, **{level: "READ-UNCOMMITTED"}):
        load = feed.start("--delta-column", "n")
        wait_until(lambda: db.sessions(WAITS_AT_GATE))
    db.run("UPDATE t SET v = 'later'", "DELETE FROM t WHERE id = 3")
    keeper.close()
    assert result_of(finish(load))["method"] == "version"
    assert judge.bag(feed.current()) == judge.bag(expected)


@pytest.mark.parametrize("flags", [(), ("--query", "SELECT * FROM t", "--key", "id")])
def test_a_table_that_is_swapped_in_as_the_load_begins_is_not_seen_as_empty(feed, flags):
    db = feed.db
    three_rows(db)
    feed.load(*flags)
    db.run("CREATE TABLE u LIKE t")
    holder = db.connect()
    holder.execute("BEGIN")
    holder.execute("SELECT * FROM t")
    filler = db.connect()
    filler.execute("BEGIN")
    filler.execute("INSERT INTO u SELECT id, 'new', n FROM t")
    waiting = f"SELECT count(*) FROM information_schema.processlist WHERE {WAITS_FOR_TABLE}"
    with ThreadPoolExecutor() as pool:
        pool.submit(db.connect().execute, "RENAME TABLE t TO old, u TO t")
        wait_until(lambda: db.value(waiting))
        load = feed.start(*flags)
        wait_until(lambda: db.sessions(WAITS_FOR_TABLE))
        filler.execute("COMMIT")
        holder.execute("COMMIT")
    assert counts(result_of(finish(load))) == (0, 3, 0)


def test_a_truncate_waits_for_the_load(feed):
    three_rows(feed.db)
    flags, keeper = close_gate(feed.db)
    load = feed.start(*flags)
    wait_until(lambda: feed.db.sessions(WAITS_AT_GATE))
    feed.db.run("SET lock_wait_timeout = 1")
    with pytest.raises(Exception, match="Lock wait timeout"):
        feed.db.truncate("t")
    keeper.close()
    assert result_of(finish(load))["inserted"] == 3


@pytest.mark.parametrize("change", ["MODIFY e enum('b', 'a')", "MODIFY g int AS (id * 3)"])
def test_a_new_definition_forces_a_comparison(feed, change):
    feed.db.run("CREATE TABLE t (id int PRIMARY KEY, e enum('a'), g int AS (id * 2), n int)")
    feed.db.run("INSERT INTO t (id, e, n) VALUES (1, 'a', 1)")
    feed.load("--delta-column", "n")
    feed.db.run(f"ALTER TABLE t {change}")
    assert feed.load("--delta-column", "n")["method"] == "compare"
    feed.assert_exact()


@pytest.mark.parametrize("engine", ["MyISAM", "MEMORY", "Aria"])
def test_an_engine_without_snapshots(feed, engine):
    if engine == "Aria" and not feed.db.server.is_mariadb:
        pytest.skip("only MariaDB has it")
    three_rows(feed.db)
    feed.db.run(f"ALTER TABLE t ENGINE = {engine}")
    feed.load("--delta-column", "n")
    feed.db.run("UPDATE t SET n = 9 WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert counts(feed.load("--delta-column", "n")) == (0, 1, 1)
    feed.assert_exact()
    assert "none for 1 table" in run("doctor", feed.url).stdout


def test_more_changed_keys_than_one_statement_takes(feed):
    many_rows(feed.db, 1000)
    feed.load("--delta-column", "n")
    feed.db.run("UPDATE t SET n = n + 1")
    result = feed.load("--delta-column", "n")
    assert (result["method"], counts(result)) == ("version", (0, 1000, 0))


@pytest.mark.parametrize(("kill", "status"), [("CONNECTION", 0), ("QUERY", 75)])
def test_a_read_that_is_cut_short_deletes_nothing(feed, kill, status):
    three_rows(feed.db)
    feed.load()
    flags, keeper = close_gate(feed.db)
    load = feed.start(*flags, "--accept-changes")
    [session] = wait_until(lambda: feed.db.sessions(WAITS_AT_GATE))
    feed.db.run(f"KILL {kill} {session}")
    keeper.close()
    result = result_of(finish(load), status)
    assert status or "started over" in result["notices"][0]
    assert len(feed.history()) == 3


def test_ctrl_c_stops_the_load_and_its_query(feed):
    three_rows(feed.db)
    flags, _ = close_gate(feed.db)
    load = feed.start(*flags)
    wait_until(lambda: feed.db.sessions(WAITS_AT_GATE))
    load.send_signal(signal.SIGINT)
    assert finish(load).returncode == 130
    wait_until(lambda: not feed.db.sessions(), seconds=4)
    assert not feed.target.exists()


def test_ctrl_c_after_a_restart_spares_whoever_now_has_the_loads_id(target):
    with MysqlServer() as server, closing(Mysql(server.create().start())) as db:
        many_rows(db, 1000)
        # So that the load's id is still to be given out after the restart.
        for _ in range(20):
            db.connect()
        selects = "SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'"
        # Held to a rate, the load is still busy with rows that it got before the restart.
        load = Feed(db, target).start("--max-rows-per-second", "5")
        wait_until(lambda: db.rows(selects)[0]["Value"] != "0" and db.sessions("command = 'Sleep'"))
        [session] = db.sessions()
        wait_until(lambda: int(db.rows("SHOW GLOBAL STATUS LIKE 'Uptime'")[0]["Value"]))
        server.stop()
        server.start()
        heir = wait_until(lambda: db.connect().thread_id() == session and db.connections[-1], 10)
        load.send_signal(signal.SIGINT)
        assert finish(load).returncode == 130
        assert heir.execute("SELECT 1").fetchone() == (1,)


def test_a_refusal_does_not_read_the_rest_of_the_rows(feed):
    many_rows(feed.db, 1000)
    endless = "SELECT NULLIF(a.id, a.id) AS id FROM t a, t b, t c, t d"
    assert "is NULL" in feed.refused(1, "--query", endless, "--key", "id")


def data_files(feed):
    return len(judge.actions(judge.commits(feed.target)[0], "add"))


def test_slices_share_one_snapshot_while_rows_move_between_them(feed):
    many_rows(feed.db, 3000)
    feed.url += "?lock_tables=true"
    # Held to a rate, each worker has taken one slice when the rows move.
    load = feed.start("--workers", "3", "--max-rows-per-second", "1500")
    wait_until(lambda: len(feed.db.sessions()) >= 3)
    writer = feed.db.connect()
    wait_until(lambda: (writer.execute("UPDATE t SET id = -id - 1"), load.poll() is not None)[1])
    assert result_of(finish(load))["inserted"] == 3000
    assert len({row["id"] < 0 for row in feed.current()}) == 1
    assert data_files(feed) == 3


def test_one_connection_reads_where_sharing_is_not_allowed_or_not_possible(db, target):
    many_rows(db, 3000)
    rights = (f"SELECT, LOCK TABLES ON {db.name}.*",)
    limited = db.user(*rights, options="WITH MAX_USER_CONNECTIONS 2")[1]
    flags = ("--workers", "3", "--max-rows-per-second", "20000")
    feeds = [Feed(db, target / "a"), Feed(db, target / "b", url=f"{limited}?lock_tables=true")]
    for feed in feeds:
        feed.load(*flags)
    writer = db.connect()
    writer.execute("BEGIN")
    writer.execute("DELETE FROM t WHERE id = 1")
    feeds.append(Feed(db, target / "c", url=f"{db.url}?lock_tables=true"))
    feeds[-1].load(*flags)
    assert [(data_files(feed), len(feed.current())) for feed in feeds] == [(1, 3000)] * 3
    reader = db.user("SELECT ON t")[1] + "?lock_tables=true"
    assert "grant this user LOCK TABLES" in Feed(db, target / "d", url=reader).refused(2, *flags)


def test_a_server_that_went_back_is_compared_and_a_lagging_replica_is_refused(feed):
    flags = ("--mode", "simple_delta", "--delta-column", "n")
    three_rows(feed.db)
    feed.db.run("UPDATE t SET n = 100 WHERE id = 1")
    feed.load(*flags)
    is_older = feed.db.server.is_mariadb or feed.db.value("SELECT version()").startswith("8.0")
    reset = "RESET MASTER" if is_older else "RESET BINARY LOGS AND GTIDS"
    feed.db.run(reset, "UPDATE t SET n = 1 WHERE id = 1")
    with global_settings(feed.db, read_only=1):
        assert "replica is behind" in feed.refused(75, *flags)
    assert counts(feed.load(*flags)) == (0, 1, 0)
