"""Loads from SQL Server while others write, with and without snapshots, and in slices."""

import re
import signal
import uuid

import pytest

from support.feed import Feed, counts, finish, result_of, run
from support.servers import wait_until
from support.tables import one_change_of_each_kind, three_rows

COLUMNS = {"id": "int", "v": "text", "n": "int"}
FETCH = r"\[id\] IN \("
SLICE = r"\[id\] >= "


@pytest.fixture
def db(plain_mssql):
    return plain_mssql


def ten_rows(db, key=("id",)):
    db.create("t", COLUMNS, key, [(number, "v", number) for number in range(10)])


def start_until_blocked(feed, *flags):
    """A load that has reached row 5, and the transaction that keeps it there."""
    feed.db.need("read locks")
    writer = feed.db.transaction("UPDATE t SET v = 'uncommitted' WHERE id = 5")
    process = feed.start(*flags)
    wait_until(lambda: feed.db.waiting_loads() or process.poll() is not None)
    assert process.poll() is None, finish(process)
    return process, writer


def markers(feed):
    return sorted(row["id"] for row in feed.history() if row["__is_deleted"])


def test_with_a_snapshot_all_reads_of_a_load_see_one_moment(mssql, target):
    three_rows(mssql)
    feed = Feed(mssql, target)
    feed.load()
    mssql.run("UPDATE t SET n = 8")
    expected = mssql.content(mssql.rows("SELECT * FROM t ORDER BY id"))
    mssql.stand_in().before(FETCH, lambda: one_change_of_each_kind(mssql))
    feed.load()
    assert mssql.content(feed.current()) == expected
    assert counts(feed.load()) == (1, 1, 1)


def test_a_table_that_is_altered_under_a_load_is_read_again(mssql, target):
    three_rows(mssql)
    feed = Feed(mssql, target)
    feed.load()
    mssql.run("UPDATE t SET n = 8")
    mssql.stand_in().before(FETCH, lambda: mssql.add_column("t", "seven", "int", 7))
    feed.load()
    feed.assert_exact()


def test_read_committed_snapshot_alone_does_not_wait(feed):
    three_rows(feed.db)
    option = "READ_COMMITTED_SNAPSHOT ON WITH ROLLBACK IMMEDIATE"
    feed.db.need(f"ALTER DATABASE {feed.db.name} SET {option}")
    assert "read committed snapshot" in run("doctor", feed.url).stdout
    writer = feed.db.transaction("DELETE FROM t WHERE id = 1")
    assert feed.load()["inserted"] == 3
    writer.execute("COMMIT")
    assert counts(feed.load()) == (0, 0, 1)


def test_without_snapshots_a_load_waits_and_never_reads_uncommitted_rows(feed):
    ten_rows(feed.db)
    process, writer = start_until_blocked(feed)
    writer.execute("ROLLBACK")
    result_of(finish(process))
    assert [row["v"] for row in feed.history()] == ["v"] * 10
    assert "with locks" in run("doctor", feed.url).stdout
    assert not re.search("(?i)nolock|uncommitted|readpast", " ".join(feed.db.stand_in().requests))


@pytest.mark.parametrize("flags", [(), ("--delta-column", "n"), ("--where", "n < 100")])
@pytest.mark.parametrize(("row", "place"), [(8, -1), (1, 99)])
@pytest.mark.parametrize("clustered", ["id", "n"])
def test_a_row_that_moves_past_the_scan_is_neither_deleted_nor_doubled(
    feed, flags, row, place, clustered
):
    db = feed.db
    db.create("t", COLUMNS | {"id": "int NOT NULL"}, rows=[(n, "v", n) for n in range(10)])
    db.run(
        f"CREATE UNIQUE CLUSTERED INDEX place ON t ({clustered})",
        "ALTER TABLE t ADD PRIMARY KEY (id)" if clustered == "n" else "CREATE INDEX i ON t (n, v)",
    )
    feed.load(*flags)
    process, writer = start_until_blocked(feed, *flags)
    writer.execute(f"UPDATE t SET n = {place} WHERE id = {row}")
    writer.execute("UPDATE t SET v = 'v' WHERE id = 5")
    writer.execute("COMMIT")
    result_of(finish(process))
    feed.load(*flags)
    assert markers(feed) == []
    assert len(feed.history()) == 11
    feed.assert_exact(*flags)


@pytest.mark.parametrize("place", [-1, 99])
@pytest.mark.parametrize("mode", ["history", "force_full"])
def test_a_full_load_does_not_miss_or_repeat_a_row_that_moves(feed, mode, place):
    ten_rows(feed.db, key=["n"])
    flags = ("--key", "id", "--mode", mode)
    if mode == "force_full":
        feed.load(*flags)
    process, writer = start_until_blocked(feed, *flags)
    writer.execute(f"UPDATE t SET n = {place} WHERE id = {8 if place < 0 else 1}")
    writer.execute("COMMIT")
    result_of(finish(process))
    feed.load()
    assert markers(feed) == []
    feed.assert_exact()


def test_rows_that_change_between_listing_and_fetching_are_put_right_by_the_next_load(feed):
    db, flags = feed.db, ("--delta-column", "n")
    three_rows(db)
    feed.load(*flags)
    db.run("UPDATE t SET n = n + 10")
    db.stand_in().before(FETCH, lambda: one_change_of_each_kind(db))
    feed.load(*flags)
    assert set(markers(feed)) <= {2}
    # The version that was listed comes back, with the content that went with it.
    db.run("UPDATE t SET v = 'a', n = 11 WHERE id = 1")
    feed.load(*flags)
    assert markers(feed) == [2]
    feed.assert_exact(*flags)


def test_a_killed_session_gives_no_delete_markers(feed):
    ten_rows(feed.db)
    feed.load()
    process, writer = start_until_blocked(feed)
    [killed] = feed.db.waiting_loads()
    feed.db.run(f"KILL {killed}")
    writer.execute("ROLLBACK")
    assert result_of(finish(process))["kind"] == "none"


def test_an_interrupt_cancels_a_waiting_read(feed):
    ten_rows(feed.db)
    process, _ = start_until_blocked(feed)
    process.send_signal(signal.SIGINT)
    assert finish(process).returncode == 130
    wait_until(lambda: not feed.db.waiting_loads())
    assert not (feed.target / "_delta_log").exists()
    assert feed.db.stand_in().attentions > 0


@pytest.mark.parametrize("kind", ["mssql", "plain_mssql"])
def test_keys_that_move_between_slices_are_put_right_by_the_next_load(request, kind, target):
    db = request.getfixturevalue(kind)
    db.create("t", COLUMNS, ["id"], [(number, "v", number) for number in range(-20, 41, 3)])
    feed = Feed(db, target)
    db.stand_in().before(SLICE, lambda: db.run("UPDATE t SET id = -id"), skip=3)
    feed.load("--workers", "2")
    feed.load("--workers", "2")
    feed.assert_exact()


GUIDS = ["01000000-0000-0000-0000-000000000000", "00000000-0000-0000-0000-000000000001"]
GUIDS += [str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in range(40)]
WORDS = ["a", "Z", " a", "é", "E2", "_", "", *(f"{c}{n}" for c in "bCdE" for n in range(3, 9))]


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("uniqueidentifier", GUIDS),
        ("caseless_text", WORDS),
        ("varchar(9) COLLATE Cyrillic_General_CI_AS", [*"аБвГдЕжЗиКлМ", "z"]),
        ("datetime", [f"2024-01-02T00:00:00.{n:02}{d}" for n in range(9) for d in "037"]),
        ("decimal(38,0)", [n * 10**36 + 1 for n in range(-20, 20)]),
        ("varbinary(2)", [bytes([n * 8, 1]) for n in range(32)]),
        ("tinyint", [0, 1, 254, 255]),
    ],
)
def test_slices_follow_the_servers_order_of_keys(mssql, target, kind, keys):
    mssql.create("t", {"id": kind, "n": "int"}, ["id"], [(key, n) for n, key in enumerate(keys)])
    feed, flags = Feed(mssql, target), ("--workers", "3")
    assert feed.load(*flags)["inserted"] == len(keys)
    assert sorted(row["n"] for row in feed.history()) == list(range(len(keys)))
    if mssql.server:
        assert len([text for text in mssql.server.requests if re.search(SLICE, text)]) > 2
    mssql.run("DELETE FROM t WHERE n = 0", "UPDATE t SET n = -n")
    result = feed.load(*flags)
    assert (result["method"], counts(result)) == ("version", (0, len(keys) - 1, 1))
    assert feed.verify()["ok"]
