"""The commands that write and maintain tables, and `load --mode mirror`."""

import shutil
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge
from support.changes import listed
from support.feed import counts, finish, result_of, run
from support.tables import one_change_of_each_kind, three_rows

MIRROR = ("--mode", "mirror")


def test_a_day_in_the_life_of_a_table(tmp_path, target):
    def command(name, *arguments):
        return result_of(run(name, *arguments, "--json", cwd=tmp_path))

    def values():
        return [row["v"] for row in judge.query(target, "SELECT v FROM t ORDER BY id")]

    (tmp_path / "first.csv").write_bytes("id;code;v\r\n1;007;é\r\n2;010;b\r\n".encode("utf-16"))
    (tmp_path / "feed.jsonl").write_text(
        '{"id":1,"op":"D"}\n{"id":2,"v":"B","op":"U"}\n{"id":3,"v":"c"}\n'
    )
    assert command("write", "first.csv", target, "--property", "owner=a,b=c")["inserted"] == 2
    assert judge.query(target, "SELECT code FROM t WHERE id = 1") == [{"code": "007"}]
    clauses = [
        "--when-matched",
        "delete if s.op = 'D'",
        "--when-matched",
        "update",
        "--when-not-matched",
        "insert",
    ]
    assert counts(command("merge", "feed.jsonl", target, "--on", "id", *clauses)) == (1, 1, 1)
    assert command("update", target, "--set", "v=v || ',x=y'", "--where", "id = 3")["updated"] == 1
    assert values() == ["B", "c,x=y"]
    assert run("delete", target).returncode == run("delete", target, "--where", "").returncode == 2
    assert run("delete", target, "--where", "id = 2").stdout.startswith(
        "1 row deleted (version 3, "
    )
    command(
        "alter", target, "--add", "price=decimal(9,2)", "--add-constraint", "known=id IN (1, 2, 3)"
    )
    command("restore", target, "--version", "0")
    command("checkpoint", target)
    assert command("optimize", target, "--sort-by", "v")["files_added"] == 1
    assert "would delete" in run("vacuum", target, "--retain", "0", "--force", "--dry-run").stdout
    assert (values(), command("info", target)["properties"]) == (["é", "b"], {"owner": "a,b=c"})
    assert run("read", target, "--where", "id > 1", "--columns", "v").stdout == "v\nb\n"


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.parquet"])
def test_what_read_exports_write_takes_back(tmp_path, target, name):
    columns = {"s": ["", None, 'a,"b"\n'], "d": [Decimal("1.10"), None, Decimal("-0.01")]}
    columns |= {"f": [float("inf"), 0.1, None], "b": [b"\0", b"", None], "l": [[1, None], [], None]}
    lakefeed.write(target, pa.table(columns))
    before = judge.bag(judge.query(target))
    result_of(run("read", target, "-o", tmp_path / name, "--json"))
    result_of(run("write", tmp_path / name, target, "--mode", "overwrite", "--json"))
    assert judge.bag(judge.query(target)) == before


def test_where_picks_among_current_rows_and_not_among_old_ones(sqlite_feed):
    three_rows(sqlite_feed.db)
    sqlite_feed.load()
    one_change_of_each_kind(sqlite_feed.db)
    sqlite_feed.load()
    table = lakefeed.Table(sqlite_feed.target)
    assert table.current(["v"], "n < 4").to_arrow().to_pydict() == {"v": ["c"]}
    assert table.validity(["v"], "__valid_to IS NOT NULL").to_arrow()["v"].to_pylist() == ["a", "b"]


def assert_mirrors(feed):
    assert judge.bag(judge.query(feed.target)) == judge.bag(feed.db.rows("SELECT * FROM t"))
    feed.assert_settled(*MIRROR)


@pytest.mark.parametrize("vectors", [False, True])
def test_a_mirror_has_only_the_current_rows(feed, vectors):
    three_rows(feed.db)
    feed.load(*MIRROR)
    assert lakefeed.Table(feed.target).schema.names == ["id", "v", "n"]
    lakefeed.Table(feed.target).alter(set={"delta.enableDeletionVectors": vectors})
    one_change_of_each_kind(feed.db)
    feed.verify(status=3)
    assert counts(feed.load(*MIRROR)) == (1, 1, 1)
    assert_mirrors(feed)
    shutil.rmtree(feed.target / "_lakefeed")
    feed.db.run("ALTER TABLE t ADD extra int", "UPDATE t SET extra = 1 WHERE id = 3")
    assert counts(feed.load(*MIRROR)) == (0, 1, 0)
    assert_mirrors(feed)
    assert lakefeed.Table(feed.target).current().to_arrow().num_rows == 3
    assert feed.load(*MIRROR, "--type", "n=double", "--accept-changes")["kind"] == "full"
    feed.db.run("DELETE FROM t")
    feed.load(*MIRROR)
    assert_mirrors(feed)


@pytest.mark.parametrize("stray", [1, None])
def test_a_mirror_is_mended_after_another_writer(sqlite_feed, stray):
    three_rows(sqlite_feed.db)
    sqlite_feed.load(*MIRROR)
    lakefeed.write(sqlite_feed.target, pa.table({"id": [stray], "v": ["a"], "n": [1]}))
    assert sqlite_feed.verify("--repair")["extra"] == 1
    assert_mirrors(sqlite_feed)


def test_a_mirror_notes_the_rows_that_it_only_copied(sqlite_feed):
    feed = sqlite_feed
    feed.db.create("t", {"id": "int", "v": "int"}, ["id"], [(n, 0) for n in range(11_000)])
    feed.load("--mode", "mirror")
    feed.db.run("UPDATE t SET v = 1 WHERE id = 5", "DELETE FROM t WHERE id = 7")
    feed.load("--mode", "mirror")
    assert "lakefeed.copiedRows" in (feed.target / f"_delta_log/{1:020}.json").read_text()
    assert listed(lakefeed.Table(feed.target).changes(1, 1, net=True), "id", "v") == [
        (1, "delete", 5, 0),
        (1, "delete", 7, 0),
        (1, "insert", 5, 1),
    ]


def test_a_mirror_without_a_key_and_switching_to_or_from_one(sqlite_feed):
    feed = sqlite_feed
    feed.db.run("CREATE TABLE t (v text)", "INSERT INTO t VALUES ('a'), ('a')")
    feed.load(*MIRROR)
    feed.db.run("DELETE FROM t")
    feed.load(*MIRROR)
    assert_mirrors(feed)
    assert "add --mode mirror" in feed.refused(2, "--mode", "overwrite")
    shutil.rmtree(feed.target)
    feed.load()
    assert "leave out --mode mirror" in feed.refused(2, *MIRROR)


def test_a_mirror_load_killed_at_each_step_stays_exact(sqlite_feed):
    three_rows(sqlite_feed.db)
    sqlite_feed.load(*MIRROR)
    for step in range(1, 25):
        sqlite_feed.db.run(
            f"UPDATE t SET n = {step}, id = id + 10 WHERE id = (SELECT min(id) FROM t)"
        )
        finish(sqlite_feed.start(*MIRROR, env=sqlite_feed.faults("kill", at=step)))
        sqlite_feed.load(*MIRROR)
        assert_mirrors(sqlite_feed)


def test_a_history_table_honours_what_others_turn_on(feed):
    three_rows(feed.db)
    feed.load()
    table = lakefeed.Table(feed.target)
    table.alter(set={"delta.columnMapping.mode": "name", "delta.enableDeletionVectors": True})
    table.delete("id = 3")
    feed.db.run("ALTER TABLE t ADD extra int DEFAULT 1")
    assert counts(feed.load()) == (1, 2, 0)
    assert (
        DeltaTable(feed.target)
        .schema()
        .fields[3]
        .metadata["delta.columnMapping.physicalName"]
        .startswith("col-")
    )
    feed.assert_exact()
