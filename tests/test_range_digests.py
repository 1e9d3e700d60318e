"""Loads that list only the key ranges whose digest has changed."""

import random

import pytest

from support import judge
from support.feed import Feed, counts
from support.relay import Relay
from support.tables import many_rows

ALWAYS = ("--range-digests", "always")


def with_digests(feed, *flags):
    feed.load(*flags)
    assert feed.load(*ALWAYS, *flags)["method"] == "version"


def test_a_recent_range_costs_a_fraction_of_the_key_list(pg, target):
    many_rows(pg, 200_000)
    with Relay(pg.server.port) as relay:
        feed = Feed(pg, target, url=relay.url(pg.url))

        def load(*flags):
            before = relay.sent_bytes
            result = feed.load(*flags)
            return result["method"], counts(result), relay.sent_bytes - before

        with_digests(feed)
        *unchanged, unchanged_bytes = load(*ALWAYS)
        pg.run(
            "INSERT INTO t VALUES (200001, 'new', 1)",
            "UPDATE t SET n = 0 WHERE id = 199999",
            "DELETE FROM t WHERE id = 199998",
        )
        *recent, recent_bytes = load(*ALWAYS)
        *listed, listed_bytes = load("--range-digests", "never")
    assert unchanged == ["digest", (0, 0, 0)]
    assert recent == ["digest", (1, 1, 1)]
    assert listed == ["version", (0, 0, 0)]
    assert max(unchanged_bytes, recent_bytes) < 0.02 * listed_bytes
    assert Feed(pg, target).verify()["ok"]


@pytest.mark.parametrize(
    ("key", "flags"),
    [("id", ()), ("id, v", ()), ("id", ("--delta-column", "n")), ("id", ("--where", "n % 3 <> 0"))],
)
def test_random_changes_in_random_ranges(pg_feed, key, flags):
    generator = random.Random(key + str(flags))
    pg_feed.db.run(
        f"CREATE TABLE t (id bigint, v text, n int, PRIMARY KEY ({key}))",
        "INSERT INTO t SELECT i, 'v', 1 FROM generate_series(-6000, 6000) AS i",
    )
    with_digests(pg_feed, *flags)
    extremes = [-(2**63), 2**63 - 1]
    for step in range(2, 14):
        at = generator.randrange(-7000, 7000)
        pg_feed.db.run(
            [
                f"DELETE FROM t WHERE id BETWEEN {at} AND {at + generator.choice([0, 2500])}",
                f"UPDATE t SET n = {step} WHERE id BETWEEN {at} AND {at + 5}",
                f"INSERT INTO t VALUES ({extremes[step % 2]}, 'v', {step}) ON CONFLICT DO NOTHING",
                f"UPDATE t SET id = id + {step * 50_000}, n = {step} WHERE id = {at}",
                f"UPDATE t SET n = NULL WHERE id = {at}",
            ][step % 5]
        )
        assert pg_feed.load(*ALWAYS, *flags)["method"] == "digest"
        assert pg_feed.verify()["ok"]


@pytest.mark.parametrize("kind", ["uuid", "text", "bytea"])
def test_a_key_without_ranges_is_one_range(pg_feed, kind):
    pg_feed.db.run(
        f"CREATE TABLE t (id {kind} PRIMARY KEY, n int)",
        f"INSERT INTO t SELECT md5(i::text)::{kind}, i FROM generate_series(1, 50) AS i",
    )
    with_digests(pg_feed)
    assert pg_feed.load(*ALWAYS)["method"] == "digest"
    pg_feed.db.run("DELETE FROM t WHERE n = 1")
    result = pg_feed.load(*ALWAYS)
    assert (result["method"], counts(result)) == ("version", (0, 0, 1))
    assert pg_feed.load(*ALWAYS)["method"] == "digest"


@pytest.mark.parametrize(
    "other", [("--range-digests", "never"), ("--detect", "compare"), ("--mode", "simple_delta")]
)
def test_digests_do_not_outlive_a_load_that_took_none(pg_feed, other):
    many_rows(pg_feed.db, 5000)
    with_digests(pg_feed)
    pg_feed.db.run("INSERT INTO t VALUES (0, 'brief', 0)")
    pg_feed.load(*other)
    pg_feed.db.run("DELETE FROM t WHERE id = 0")
    result = pg_feed.load(*ALWAYS)
    assert (result["method"], counts(result)) == ("version", (0, 0, 1))


def test_a_transaction_that_commits_late_dirties_its_range(pg_feed):
    many_rows(pg_feed.db, 5000)
    pg_feed.load()
    late = pg_feed.db.connect()
    late.execute("BEGIN; UPDATE t SET v = 'late' WHERE id = 7")
    pg_feed.db.run("UPDATE t SET v = 'early' WHERE id = 4000")
    pg_feed.load(*ALWAYS)
    late.execute("COMMIT")
    result = pg_feed.load(*ALWAYS)
    assert (result["method"], counts(result)) == ("digest", (0, 1, 0))
    pg_feed.assert_exact()


def test_a_slow_link_turns_them_on_and_changes_all_over_turn_them_off(pg, target):
    many_rows(pg, 50_000)
    Feed(pg, target).load()
    with Relay(pg.server.port) as relay:
        relay.bits_per_second = 24e6
        feed = Feed(pg, target, url=relay.url(pg.url))
        assert [feed.load()["method"] for _ in range(2)] == ["version", "digest"]
        for _ in range(2):
            pg.run("UPDATE t SET n = n + 1 WHERE id % 500 = 0")
            assert feed.load()["method"] == "version"
        assert feed.load()["method"] == "version"
    assert judge.query(target, "SELECT count(*) AS n FROM t") == [{"n": 50_200}]


def test_a_source_without_digests_lists_its_keys(sqlite_feed):
    many_rows(sqlite_feed.db, 10)
    with_digests(sqlite_feed, "--delta-column", "n")
    assert sqlite_feed.load(*ALWAYS, "--delta-column", "n")["method"] == "version"
