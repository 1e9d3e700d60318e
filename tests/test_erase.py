"""After `erase`, no file has the values, and no load brings them back."""

import json
import shutil
import subprocess

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lakefeed
from support import cluster, judge
from support.faults import each_kill, each_pause
from support.feed import Feed, counts, finish, result_of, run, start
from support.job_lake import JobLake
from support.old_folder import Job
from support.stores import flags
from support.traces import traces

# The key sorts first and the notes last, so that statistics have them too.
KEY, SECRETS = "AAforget", ["AAforget", "zz-first-secret", "zz-later-secret"]
WHERE = "note = 'zz-first-secret'"
OTHERS = f"SELECT * FROM t WHERE id <> '{KEY}'"


def people(db):
    rows = [(KEY, SECRETS[1], 0), *((f"k{i}", f"note {i}", i) for i in range(1, 6))]
    db.create("t", {"id": "key_text", "note": "text", "n": "int"}, ["id"], rows)


def lived_in(feed, *options):
    """The key has two versions and a marker, and is live again."""
    people(feed.db)
    feed.load(*options)
    for change in [
        f"UPDATE t SET note = '{SECRETS[2]}' WHERE id IN ('{KEY}')",
        f"DELETE FROM t WHERE id IN ('{KEY}', 'k5')",
        f"INSERT INTO t VALUES ('{KEY}', '{SECRETS[2]}', 7), ('k6', 'new', 6)",
    ]:
        feed.db.run(change)
        feed.load(*options)


def erase(target, where=WHERE, *more, status=0, **options):
    done = run("erase", target, "--where", where, "--yes", "--json", *more, **options)
    return result_of(done, status)


def assert_stays_out(feed, *options):
    feed.db.run("UPDATE t SET n = n + 1")
    result = feed.load(*options)
    assert counts(result) == (0, len(feed.db.rows(OTHERS)), 0)
    feed.assert_exact(*options, expected=OTHERS)
    assert feed.verify()["ok"]


@pytest.mark.parametrize("layout", [(), ("--partition-by", "load_month")])
def test_no_file_has_the_values_and_they_stay_out(feed, layout):
    lived_in(feed, *layout)
    lakefeed.Table(feed.target).optimize()
    run("checkpoint", feed.target)
    kept = [row for row in feed.history() if row["id"] != KEY]
    found = traces(feed.target, *SECRETS)
    for kind in ["part-", "0.json", "checkpoint.parquet", ".keys"]:
        assert any(kind in name for name in found)

    result = erase(feed.target)
    assert (result["keys"], result["rows_removed"]) == (1, 4)
    assert not traces(feed.target, *SECRETS)
    assert judge.bag(feed.history()) == judge.bag(kept)
    assert run("read", feed.target, "--version", 0).returncode == 1
    assert feed.verify()["ok"]
    assert_stays_out(feed)
    assert feed.load("--mode", "force_full")["inserted"] == 5
    assert feed.load("--mode", "overwrite")["inserted"] == 5
    assert not traces(feed.target, *SECRETS)


def test_on_a_store_and_in_its_local_cache(store_feed, tmp_path):
    feed = store_feed
    lived_in(feed)
    # So many keys that the index has a file, of which this machine keeps a copy.
    feed.db.insert("t", ["id", "n"], [(f"more than a few bytes {i}", i) for i in range(2000)])
    feed.db.run(f"UPDATE t SET n = 8 WHERE id = '{KEY}'")
    feed.load()
    assert traces(feed.place.download(), *SECRETS)
    assert traces(tmp_path / "cache", KEY)
    assert erase(feed.target, WHERE, *flags(feed.options))["rows_removed"] == 5
    for _ in range(2):
        assert not traces(feed.place.download(), *SECRETS)
        assert not traces(tmp_path / "cache", *SECRETS)
        assert_stays_out(feed)
    root = feed.target.removesuffix("/t")
    assert erase(root, "id = 'k1'", *flags(feed.options))["tables"][0]["table"] == "t"


@pytest.mark.parametrize("checkpoints", ["classic", "v2"])
def test_change_files_and_hidden_rows_of_a_mirror(sqlite_feed, checkpoints):
    feed, mirror = sqlite_feed, ("--mode", "mirror")
    people(feed.db)
    feed.load(*mirror)
    features = dict.fromkeys(["delta.enableChangeDataFeed", "delta.enableDeletionVectors"], "true")
    lakefeed.Table(feed.target).alter(set=features | {"delta.checkpointPolicy": checkpoints})
    feed.db.run(f"UPDATE t SET note = '{SECRETS[2]}' WHERE id = '{KEY}'")
    feed.load(*mirror)
    run("checkpoint", feed.target)
    assert any("_change_data" in name for name in traces(feed.target, *SECRETS))
    assert erase(feed.target, f"id = '{KEY}'")["rows_removed"] == 1
    assert feed.load(*mirror)["kind"] == "none"
    assert not traces(feed.target, *SECRETS)
    assert judge.bag(judge.query(feed.target)) == judge.bag(feed.db.rows(OTHERS))


def test_a_partition_goes_with_its_name(target):
    lakefeed.write(target, pa.table({"who": [KEY, "b"], "n": [1, 2]}), partition_by=["who"])
    assert lakefeed.erase(target, f"who = '{KEY}'", yes=True).rows_removed == 1
    assert not traces(target, KEY)
    assert judge.query(target) == [{"who": "b", "n": 2}]


def test_it_warns_and_asks(sqlite_feed):
    feed = sqlite_feed
    lived_in(feed)
    before = judge.table_files(feed.target)

    def answer(text):
        process = start("erase", feed.target, "--where", WHERE, stdin=subprocess.PIPE)
        errors = process.communicate(text, timeout=60)[1]
        assert "1 key erased, 4 rows removed" in errors
        assert "ends time travel" in errors
        return process.returncode

    assert [answer(text) for text in ["", "\n", "no\n"]] == [2, 2, 2]
    with pytest.raises(lakefeed.UsageError, match="yes=True"):
        lakefeed.erase(feed.target, WHERE)
    assert lakefeed.erase(feed.target, WHERE, dry_run=True).rows_removed == 4
    for mistake in [[], ["--where", ""], ["--where", "nope = 1"], ["--where", "id ="]]:
        assert run("erase", feed.target, "--yes", *mistake).returncode == 2
    assert judge.table_files(feed.target) == before
    assert answer("Yes\n") == 0
    assert not traces(feed.target, *SECRETS)


def test_the_nulls_of_a_marker_match_nothing(sqlite_feed):
    lived_in(sqlite_feed)
    assert erase(sqlite_feed.target, "note IS NULL")["keys"] == 0
    assert erase(sqlite_feed.target, "__is_deleted AND id LIKE 'k%'")["rows_removed"] == 2


def test_a_secret_keys_the_hashes(sqlite_feed, monkeypatch):
    feed = sqlite_feed
    lived_in(feed)
    monkeypatch.setenv("LAKEFEED_ERASE_KEY", "open sesame")
    assert erase(feed.target)["notices"] == []
    assert "no row of" in erase(feed.target, "id = 'k9'")["notices"][0]
    assert not traces(feed.target, "open sesame")
    assert "a secret; set LAKEFEED_ERASE_KEY" in feed.refused(2, env={"LAKEFEED_ERASE_KEY": ""})
    assert "another secret" in feed.refused(2, env={"LAKEFEED_ERASE_KEY": "wrong one"})
    assert_stays_out(feed)
    assert cluster.load(feed.url, "t", feed.target, mode="force_full").inserted == 5


def test_a_list_of_this_format_keeps_its_meaning(sqlite_feed):
    people(sqlite_feed.db)
    sqlite_feed.load("--where", "n > 0")
    # Worked out with the openssl command, as docs/table-format.md describes it.
    listed = {
        "columns": ["id"],
        "types": ["string"],
        "salt": "00ff",
        "hashes": "HKlbvLc2GMkJt4Xo4GtqxA==",
    }
    lakefeed.Table(sqlite_feed.target).alter(set={"lakefeed.erased.00": json.dumps(listed)})
    assert counts(sqlite_feed.load("--where", "", "--accept-changes")) == (0, 0, 0)
    lakefeed.Table(sqlite_feed.target).alter(unset=["lakefeed.erased.00"])
    assert counts(sqlite_feed.load()) == (1, 0, 0)


@pytest.mark.parametrize(
    "options",
    [
        ("--detect", "compare"),
        ("--range-digests", "always"),
        ("--mode", "simple_delta_check", "--delta-column", "n"),
    ],
)
def test_every_way_to_detect_leaves_them_out(pg_feed, options):
    lived_in(pg_feed)
    erase(pg_feed.target)
    assert counts(pg_feed.load(*options)) == (0, 0, 0)
    pg_feed.db.run("UPDATE t SET n = n + 100")
    assert counts(pg_feed.load(*options)) == (0, 5, 0)
    pg_feed.assert_exact(*options, expected=OTHERS)


def test_the_log_goes_on_without_them(log_feed):
    feed = log_feed
    lived_in(feed)
    feed.db.run("UPDATE t SET n = 20", "UPDATE t SET n = 21")
    erase(feed.target)
    assert counts(feed.load()) == (0, 10, 0)
    feed.db.run("UPDATE t SET n = 22", f"DELETE FROM t WHERE id = '{KEY}'")
    feed.db.run(f"INSERT INTO t VALUES ('{KEY}', '{SECRETS[1]}', 0)")
    assert counts(feed.catch_up()) == (0, 5, 0)
    assert not traces(feed.target, *SECRETS)
    assert feed.verify()["ok"]


def test_a_spread_load_leaves_them_out(pg_feed):
    feed = pg_feed
    lived_in(feed)
    erase(feed.target)
    for load in [cluster.load, cluster.load, cluster.prepare_and_append]:
        feed.db.run("UPDATE t SET n = n + 1")
        load(feed.url, "t", feed.target, slices=2)
        assert judge.bag(feed.current()) == judge.bag(feed.db.rows(OTHERS))
    assert not traces(feed.target, *SECRETS)


def test_they_stay_out_through_migrations(pg_feed):
    feed = pg_feed
    feed.db.create("t", {"id": "int", "code": "text"}, ["id"], [(1, "a"), (2, "b"), (3, "c")])
    feed.load()
    erase(feed.target, "id = 2")
    for change in [
        {"types": {"id": "decimal(12,2)"}},
        {"rename": {"id": "number"}},
        {"key": ["code"]},
        {"types": {"number": "decimal(20,4)"}},
    ]:
        lakefeed.migrate(feed.target, **change)
        assert counts(feed.load()) == (0, 0, 0)
        feed.db.run("UPDATE t SET code = code")
        assert feed.load()["kind"] == "none"
        assert feed.column("code", "code") == ["a", "c"]
    with pytest.raises(lakefeed.UsageError, match="narrower type, so they would come back"):
        lakefeed.migrate(feed.target, types={"number": "long"})
    assert "narrower type" in feed.refused(2, "--type", "id=long", "--accept-changes")
    message = feed.refused(2, "--exclude", "id", "--accept-changes")
    assert "'number', which is no longer loaded" in message
    assert "masked otherwise" in feed.refused(2, "--mask", "id=null", "--accept-changes")


def test_versions_under_a_former_key_go_too(sqlite_feed):
    feed = sqlite_feed
    lived_in(feed)
    feed.load("--key", "n", "--accept-changes")
    assert erase(feed.target, "n = 7")["rows_removed"] == 5
    assert not traces(feed.target, *SECRETS)


@pytest.mark.parametrize(
    ("where", "left"),
    [
        ("id = 1", {2: ["b@x", "shared@x", "shared@x"], 3: ["old@x", "new@x", "new@x"]}),
        ("email = 'old@x'", {1: ["shared@x", None], 2: ["b@x", "shared@x", "shared@x"]}),
        ("id = 2 AND __is_full_load", {1: ["shared@x", None], 3: ["old@x", "new@x", "new@x"]}),
    ],
)
def test_a_change_of_key_confuses_no_two_people(sqlite_feed, where, left):
    feed = sqlite_feed
    rows = [(1, "shared@x"), (2, "b@x"), (3, "old@x")]
    feed.db.create("t", {"id": "int", "email": "text"}, ["id"], rows)
    feed.load()
    feed.db.run(
        "DELETE FROM t WHERE id = 1",
        "UPDATE t SET email = CASE id WHEN 2 THEN 'shared@x' ELSE 'new@x' END",
    )
    feed.load()
    lakefeed.migrate(feed.target, key=["email"])
    erase(feed.target, where)
    assert feed.load()["inserted"] == 0
    emails = {}
    for row in feed.history():
        emails.setdefault(row["id"], []).append(row["email"])
    assert emails == left


def test_a_null_or_a_mask_names_nobody(sqlite_feed):
    feed = sqlite_feed
    feed.db.create("t", {"who": "text", "email": "text"}, rows=[("a", None), ("b", None)])
    feed.load("--mask", "email=null")
    assert (
        "has NULL in (email)"
        in erase(feed.target, "who = 'a'", "--key", "email", status=2)["error"]
    )
    assert "'email' is masked" in erase(feed.target, "email = 'a@x'", status=2)["error"]
    assert len(feed.history()) == 2


def test_a_copied_table_goes_by_its_key(sqlite, tmp_path):
    people(sqlite)
    lake, tables = JobLake(sqlite, tmp_path), {"t": {"mode": "upsert"}}
    lake.run(tables)
    assert erase(lake.root)["tables"][0]["changes"] == ["rows known by (id)"]
    sqlite.run("UPDATE t SET note = 'changed'", f"INSERT INTO t VALUES ('k7', '{SECRETS[1]}', 7)")
    lake.run(tables)
    assert judge.bag(judge.query(lake.root / "t")) == judge.bag(sqlite.rows(OTHERS))


def test_a_current_table_that_lost_its_history_is_erased_by_itself(sqlite_feed):
    feed = sqlite_feed
    lived_in(feed, "--current-table", feed.target.with_name("now"))
    feed.target.rename(feed.target.with_name("moved"))
    erase(feed.target.parent, f"id = '{KEY}'")
    assert not traces(feed.target.parent, *SECRETS)


def test_an_emptied_full_load_still_ends_what_was_before(sqlite_feed):
    feed = sqlite_feed
    feed.db.create("t", {"who": "text", "n": "int"}, rows=[("earlier", 1)])
    feed.load()
    feed.db.run(f"UPDATE t SET who = '{KEY}'")
    feed.load()
    assert "add --key" in erase(feed.target, "__is_full_load", status=2)["error"]
    assert erase(feed.target, f"who = '{KEY}'")["rows_removed"] == 1
    assert feed.current() == []
    feed.db.run("UPDATE t SET n = 2")
    assert feed.load()["kind"] == "none"
    assert not traces(feed.target, KEY)


def test_a_whole_root(pg, tmp_path):
    people(pg)
    orders = [(1, KEY), (2, "k1")]
    pg.create("orders", {"number": "int", "id": "text"}, ["number"], orders)
    pg.create("other", {"x": "int"}, ["x"], [(1,)])
    tables = {
        "t": {"current": True},
        "orders": {"destination": "shop.orders"},
        "copy": {"source": "t", "mode": "upsert"},
        "other": {},
    }
    lake = JobLake(pg, tmp_path)
    lake.run(tables)
    other = judge.table_files(lake.root / "other")
    lakefeed.Table(lake.root / "t_current").alter(set={"delta.enableDeletionVectors": "true"})
    pg.run(f"UPDATE t SET n = 50 WHERE id = '{KEY}'")
    lake.run(tables)

    result = lakefeed.erase(lake.root, f"id = '{KEY}'", key=["id"], yes=True)
    assert {t.table: t.rows_removed for t in result.tables if not t.skipped} == {
        "copy": 1,
        "shop.orders": 1,
        "t": 2,
    }
    assert judge.table_files(lake.root / "other") == other
    assert not traces(lake.root, *SECRETS)
    pg.insert("orders", ["number", "id"], [(3, KEY), (4, "k2")])
    lake.run(tables)
    assert not traces(lake.root, *SECRETS)
    assert [row["number"] for row in judge.history(lake.root / "shop/orders")] == [2, 4]
    for name in ["copy", "t_current"]:
        assert judge.bag(judge.query(lake.root / name)) == judge.bag(pg.rows(OTHERS))
    assert "erasing them there" in erase(lake.root / "t_current", status=2)["error"]
    assert "nothing to erase" in erase(lake.root, "nope = 1", status=2)["error"]


def test_a_failure_in_a_root_spares_no_other_table(sqlite, tmp_path):
    people(sqlite)
    for name in "ab":
        Feed(sqlite, tmp_path / "lake" / name).load()
    lakefeed.Table(tmp_path / "lake" / "a").alter(set={"delta.appendOnly": "true"})
    first, second = erase(tmp_path / "lake", status=1)["tables"]
    assert "appendOnly" in first["error"]
    assert second["rows_removed"] == 1
    with pytest.raises(lakefeed.UsageError, match=r"a: .*appendOnly"):
        lakefeed.erase(tmp_path / "lake", WHERE, yes=True)


def test_the_folder_of_the_drop_in(pg, target):
    people(pg)
    job = Job(pg, target)
    job.load()
    assert any("latest_pk_version" in name for name in traces(target, KEY))
    assert erase(target.parent)["tables"][0]["table"] == "t"
    job.load()
    assert not traces(target, *SECRETS)
    job.assert_matches(pg, OTHERS)


def test_a_killed_erasure_is_finished_by_the_next(sqlite_feed):
    feed = sqlite_feed
    root = feed.target.parent
    lived_in(feed, "--current-table", root / "now")
    whole = judge.bag(feed.history())
    kept = judge.bag(row for row in feed.history() if row["id"] != KEY)
    for _ in each_kill(feed, ["erase", feed.target, "--where", WHERE, "--yes"], root):
        assert judge.bag(feed.history()) in (whole, kept)
        lakefeed.erase(feed.target, WHERE, yes=True)
        assert not traces(root, *SECRETS)
        assert lakefeed.load(feed.url, "t", feed.target).kind == "none"
        assert judge.bag(lakefeed.Table(root / "now").to_arrow().to_pylist()) == judge.bag(
            feed.db.rows(OTHERS)
        )


def test_another_writer_loses_no_file_to_it(sqlite_feed):
    feed = sqlite_feed
    lived_in(feed)
    kept = judge.bag(row for row in feed.history() if row["id"] != KEY)
    for done in each_pause(feed, ["optimize", feed.target], lambda: erase(feed.target)):
        assert done.returncode in (0, 1), done.stderr
        assert judge.bag(feed.history()) == kept
        assert not traces(feed.target, *SECRETS)


def test_a_copy_of_the_table_is_no_concern_of_the_original(sqlite_feed):
    feed = sqlite_feed
    lived_in(feed, "--current-table", feed.target.with_name("now"))
    copy = shutil.copytree(feed.target, feed.target.with_name("copy"))
    done = finish(start("erase", copy, "--where", WHERE, "--yes"))
    assert "was left alone" in done.stderr
    assert DeltaTable(feed.target.with_name("now")).version() == 3


def test_a_copied_table_knows_its_masks(sqlite, tmp_path, monkeypatch):
    monkeypatch.setenv("LAKEFEED_MASK_KEY", "test-only-mask-key")
    people(sqlite)
    lake, spec = JobLake(sqlite, tmp_path), {"mode": "full_refresh", "mask": {"note": "hash"}}
    lake.run({"t": spec})
    assert "'note' is masked" in erase(lake.root / "t", status=2)["error"]
    erase(lake.root / "t", f"id = '{KEY}'")
    failed = lake.run({"t": spec | {"mask": {"id": "hash"}}}, status=1)["t"]
    assert "'id', which is now masked otherwise" in failed["error"]
    lake.run({"t": spec | {"mask": {}}})
    assert judge.bag(judge.query(lake.root / "t")) == judge.bag(sqlite.rows(OTHERS))


def test_a_copied_table_forgets_a_key_that_it_no_longer_has(sqlite, tmp_path):
    people(sqlite)
    lake = JobLake(sqlite, tmp_path)
    for mode in ["full_refresh", "snapshot"]:
        lake.run({"t": {"mode": mode}})
    assert erase(lake.root)["tables"][0]["changes"] == ["rows known by (note)"]


def test_a_table_that_lacks_the_given_key_is_not_passed_over(tmp_path):
    lakefeed.write(tmp_path / "a", pa.table({"id": [1], "note": [SECRETS[1]]}))
    lakefeed.write(tmp_path / "b", pa.table({"note": [SECRETS[1]]}))
    a, b = erase(tmp_path, WHERE, "--key", "id", status=1)["tables"]
    assert a["rows_removed"] == 1
    assert "'id'" in b["error"]
