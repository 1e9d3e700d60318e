"""Masked columns: what is stored, what is recorded, and where no plain value may be found."""

import hashlib
import hmac
import json

import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge
from support.feed import Feed, counts
from support.job_lake import JobLake
from support.log_feed import DELETED, large_text

KEY = "a-key-for-tests"
MASKS = ("--mask", "email=hash", "--mask", "phone=null")
COLUMNS = {"id": "int", "email": "key_text", "phone": "bigint", "city": "text"}
PEOPLE = [(1, "ann@plain.example", 5550001, "Oslo"), (2, None, 5550002, "Rome")]


def hashed(text, key=KEY):
    return hmac.new(key.encode(), str(text).encode(), hashlib.sha256).hexdigest()


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("LAKEFEED_MASK_KEY", KEY)


def people(feed, key="id", rows=PEOPLE):
    feed.db.create("t", COLUMNS, [key], rows)
    return feed


def assert_hidden(target, *texts):
    """Neither in the rows, which are compressed, nor in any file as it stands."""
    stored = [repr(judge.query(target)).encode()]
    stored += [path.read_bytes() for path in target.rglob("*") if path.is_file()]
    for text in (KEY, *texts):
        assert not any(text.encode() in content for content in stored), text


@pytest.mark.parametrize("source", ["pg", "sqlite", "mysql", "mssql", "odbc"])
def test_masks_are_recorded_and_applied_by_every_later_command(source, request, target):
    feed = people(Feed(request.getfixturevalue(source), target))
    feed.load(*MASKS)
    assert feed.column("email") == [hashed("ann@plain.example"), None]
    options = json.loads(DeltaTable(str(target)).metadata().configuration["lakefeed.options"])
    assert options["mask"] == {"email": "hash", "phone": "null"}

    feed.db.run("UPDATE t SET phone = 5550009")
    feed.assert_settled()
    feed.db.run("UPDATE t SET email = 'bob@plain.example' WHERE id = 2")
    assert counts(feed.load()) == (0, 1, 0)
    assert feed.verify()["ok"]
    feed.db.run("UPDATE t SET email = 'cat@plain.example' WHERE id = 1")
    assert feed.verify("--repair")["examples"][0]["columns"] == ["email"]
    assert feed.column("email") == [hashed("cat@plain.example"), hashed("bob@plain.example")]
    assert feed.column("phone") == [None, None]
    assert judge.types(target)["phone"] == "long"
    assert_hidden(target, "plain.example", "5550001")


def test_a_hashed_key_finds_its_rows_and_stays_out_of_the_index(pg_feed):
    feed = people(pg_feed, "email", [(n, f"{n}@plain.example", n, "Oslo") for n in range(9)])
    feed.load(*MASKS)
    feed.db.run("UPDATE t SET city = 'Bern' WHERE id = 1", "DELETE FROM t WHERE id = 2")
    result = feed.load("--range-digests", "always")
    assert (result["method"], counts(result)) == ("version", (0, 1, 1))
    assert feed.load("--range-digests", "always")["method"] == "version"
    markers = [row["email"] for row in feed.history() if row["__is_deleted"]]
    assert markers == [hashed("2@plain.example")]
    assert_hidden(feed.target, "plain.example")


def test_a_number_is_hashed_alike_from_every_source_and_without_a_key(feed):
    people(feed).load("--mask", "phone=hash", "--key", "")
    assert feed.column("phone") == [hashed(5550001), hashed(5550002)]
    feed.assert_settled()


@pytest.mark.parametrize(
    ("flags", "key", "email"),
    [
        ((), "another-key", hashed("ann@plain.example", "another-key")),
        (("--mask", "email=null"), KEY, None),
        (("--mask", "email=none"), KEY, "ann@plain.example"),
    ],
)
def test_another_key_or_mask_must_be_accepted(pg_feed, monkeypatch, flags, key, email):
    feed = people(pg_feed)
    feed.load(*MASKS)
    monkeypatch.setenv("LAKEFEED_MASK_KEY", key)
    assert "earlier history keeps the values that it has" in feed.refused(2, *flags)
    assert counts(feed.load(*flags, "--accept-changes")) == (0, 1, 0)
    assert feed.column("email") == [email, None]
    feed.assert_settled()


def test_a_column_that_is_masked_later_keeps_its_history(feed):
    people(feed).load()
    assert "--mask phone was 'none' and is now 'hash'" in feed.refused(2, "--mask", "phone=hash")
    feed.load("--mask", "phone=hash", "--accept-changes")
    phones = [row["phone"] for row in feed.history() if row["id"] == 1]
    assert phones == ["5550001", hashed(5550001)]
    feed.assert_settled()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--mask", "email=blur"), "COL=null, COL=hash"),
        (("--mask", "emial=hash"), "--mask names 'emial'"),
        (("--mask", "id=null"), "cannot be NULL"),
        (("--mask", "phone=hash", "--delta-column", "phone"), "'phone', which is masked"),
        (("--mask", "phone=hash", "--type", "phone=date"), "stored as string"),
    ],
)
def test_masks_that_cannot_work_are_refused(pg_feed, flags, words):
    assert words in people(pg_feed).refused(2, *flags)


def test_a_masked_column_is_never_the_cursor(sqlite_feed):
    flags = ("--mode", "append_inserts", "--mask", "id=hash")
    assert "needs a column that grows" in people(sqlite_feed).refused(2, *flags)


def test_a_hash_needs_its_key_at_every_load(sqlite_feed, monkeypatch):
    people(sqlite_feed).load(*MASKS)
    monkeypatch.delenv("LAKEFEED_MASK_KEY")
    assert "LAKEFEED_MASK_KEY" in sqlite_feed.refused(2)


def test_errors_quote_no_masked_value(sqlite_feed):
    feed = people(sqlite_feed, rows=[(n, "ann@plain.example", "plain", "Oslo") for n in (1, 2)])
    misfit = feed.refused(1, "--mask", "phone=hash", "--type", "phone=long")
    repeat = feed.refused(1, *MASKS, "--key", "email")
    assert "column 'phone' has a value" in misfit
    assert hashed("ann@plain.example")[:20] in repeat
    assert "plain" not in misfit + repeat


@pytest.mark.parametrize("type_name", ["int", "date"])
def test_nor_do_those_of_the_database(pg_feed, type_name):
    feed = people(pg_feed, rows=[])
    feed.load(*MASKS, "--where", f"email::{type_name} IS NOT NULL")
    feed.db.insert("t", COLUMNS, PEOPLE)
    error = feed.refused(2 if type_name == "int" else 1)
    assert "invalid input syntax for type" in error
    assert "plain" not in error


def test_nor_under_the_log(log_feed):
    feed = people(log_feed, rows=[])
    feed.load(*MASKS, "--where", "email::int > 0")
    feed.db.insert("t", COLUMNS, PEOPLE)
    assert feed.refused(2).endswith("for type integer (hidden, as the table has masks)")


@pytest.mark.parametrize("mode", ["history", "overwrite"])
def test_a_renamed_column_does_not_lose_its_mask(pg_feed, mode):
    feed = people(pg_feed)
    feed.load(*MASKS)
    feed.db.rename_column("t", "email", "mail")
    assert "masked column 'email'" in feed.refused(2, "--mode", mode)
    feed.load("--rename", "mail=email", "--mode", mode)
    feed.db.run("UPDATE t SET mail = 'bob@plain.example' WHERE id = 2")
    feed.load()
    assert feed.column("email") == [hashed("ann@plain.example"), hashed("bob@plain.example")]
    assert_hidden(feed.target, "plain.example")


def test_a_column_that_makes_way_for_one_of_its_name_is_noticed(pg_feed):
    feed = people(pg_feed)
    feed.load(*MASKS)
    feed.db.run("ALTER TABLE t RENAME email TO old_email", "ALTER TABLE t ADD email text")
    assert "add --mask old_email=hash" in feed.refused(2)
    feed.load("--mask", "old_email=hash")
    assert_hidden(feed.target, "plain.example")


def test_the_log_is_masked_also_where_it_leaves_large_values_out(log_feed):
    feed, note, scan = log_feed, large_text(1), large_text(2)
    columns = {"id": "int", "note": "text", "scan": "text", "n": "int"}
    feed.db.create("t", columns, ["id"], [(1, note, scan, 0)])
    feed.load("--mask", "note=hash", "--mask", "scan=null")
    # Once the row is gone, only the table has what its updates left out.
    feed.db.run("UPDATE t SET n = 1", "UPDATE t SET n = 2", "DELETE FROM t")
    feed.db.run("INSERT INTO t VALUES (2, 'plain note', 'plain scan', 3)")
    feed.catch_up()
    assert feed.versions("note", "scan", "n") == [
        [(1, hashed(note), None, 1)],
        [(1, hashed(note), None, 2)],
        [(1, DELETED)],
        [(2, hashed("plain note"), None, 3)],
    ]
    feed.db.run("UPDATE t SET note = 'plain last'", "ALTER TABLE t DROP note")
    feed.load()
    assert_hidden(feed.target, "plain", note[:40], scan[:40])


@pytest.mark.parametrize("mode", ["history", "mirror"])
def test_the_log_follows_a_hashed_key_that_moves(log_feed, mode):
    feed, note = log_feed, large_text(1)
    columns = {"email": "text", "note": "text", "n": "int"}
    feed.db.create("t", columns, ["email"], [(f"{n}@plain.example", note, n) for n in range(3)])
    feed.load("--mask", "email=hash", "--mode", mode)
    feed.db.run(
        "UPDATE t SET email = 'new@plain.example' WHERE n = 0",
        "UPDATE t SET n = 7 WHERE n = 1",
        "DELETE FROM t WHERE n = 2",
    )
    assert feed.load("--mode", mode)["method"] == "log"
    rows = (judge.query if mode == "mirror" else judge.current)(feed.target)
    assert {row["email"]: (row["note"], row["n"]) for row in rows} == {
        hashed("new@plain.example"): (note, 0),
        hashed("1@plain.example"): (note, 7),
    }
    assert_hidden(feed.target, "plain.example")


def test_a_new_mask_under_the_log_copies_no_stored_value(log_feed):
    feed, note = log_feed, large_text(1)
    feed.db.create("t", {"id": "int", "note": "text", "n": "int"}, ["id"], [(1, note, 0)])
    feed.load()
    feed.db.run("UPDATE t SET n = 1", "UPDATE t SET id = 2")
    feed.load("--mask", "note=hash", "--accept-changes")
    assert feed.versions("note") == [[(1, DELETED), (2, hashed(note))]]


def test_python_takes_masks_and_a_key(sqlite_feed):
    feed = people(sqlite_feed)
    subject = (feed.url, "t", feed.target)
    lakefeed.load(*subject, mask={"email": "hash", "phone": None}, mask_key="from-python")
    assert feed.column("email") == [hashed("ann@plain.example", "from-python"), None]
    assert feed.column("phone") == [None, None]
    assert lakefeed.verify(*subject, mask_key="from-python").ok
    with pytest.raises(lakefeed.Error, match="the key of the hashes is another"):
        lakefeed.verify(*subject, repair=True)


@pytest.mark.parametrize("mode", ["history", "upsert"])
def test_a_job_hashes_alike_in_each_mode_and_shows_no_key_or_value(feed, tmp_path, mode):
    lake = JobLake(people(feed).db, tmp_path)
    spec = {"mode": mode, "mask": {"email": "hash", "phone": "hash"}, "mask_key": "from-the-job"}
    lake.run({"t": spec})
    stored = {row["id"]: (row["email"], row["phone"]) for row in judge.query(lake.root / "t")}
    assert stored[1] == tuple(hashed(value, "from-the-job") for value in PEOPLE[0][1:3])
    assert_hidden(lake.root / "t", "from-the-job", "plain.example", "5550001")
    assert "from-the-job" not in lake.errors + str(lake.result)
    if feed.db.kind == "postgres":
        lake.run({"u": spec | {"source": "t", "filter": "email::int > 0"}}, status=1)
        assert "for type integer (hidden" in lake.errors
        assert "plain" not in lake.errors + str(lake.result)


def test_a_transformed_table_refuses_plain_rows(sqlite_feed):
    feed = people(sqlite_feed)
    feed.load()
    options = {"lakefeed.options": json.dumps({"transformed": True})}
    DeltaTable(str(feed.target)).alter.set_table_properties(options, raise_if_not_exists=False)
    assert "its rows were transformed; run its job" in feed.refused(2)
    assert "its rows were transformed" in feed.verify("--repair", status=2)["error"]
    feed.load("--accept-changes")
    feed.assert_settled()
