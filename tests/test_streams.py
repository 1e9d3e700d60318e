"""What a stream does beside computing: its state, its output's table, and its command."""

import json
import shutil
import signal
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lakefeed
from lakefeed.sql import Catalog, Session, Stream
from lakefeed.sql import stream as stream_module
from support import changes, judge, lakes
from support.feed import finish, result_of, run, start
from support.http_mock import xml_error
from support.store_fixtures import on

COPY = "INSERT INTO out SELECT id, v FROM t"


def write(target, ids, v="a", mode="append", **options):
    ids = list(ids)
    lakefeed.write(target, pa.table({"id": ids, "v": [v] * len(ids)}), mode, **options)


@pytest.fixture
def lake(tmp_path):
    write(tmp_path / "t", [1, 2, 3])
    return tmp_path


def step(lake, sql=COPY, **options):
    with Stream(sql, {"lake": lake}, **options) as stream:
        return stream.step()


def ids(lake):
    return sorted(row["id"] for row in judge.query(lake / "out"))


def test_a_step_without_news_writes_nothing(lake):
    sql = f"{COPY} WHERE id < 9"
    step(lake, sql)
    before = judge.table_files(lake / "out")
    assert step(lake, sql.replace("SELECT", "/* the same */ select")).kind == "none"
    write(lake / "t", [10])
    lakefeed.Table(lake / "t").optimize()
    done = step(lake, sql)
    assert (done.kind, done.committed, done.inputs) == ("incremental", False, {"lake.t": 2})
    assert judge.table_files(lake / "out") == before


def test_positions_are_recorded_once_they_lag(lake, monkeypatch):
    monkeypatch.setattr(stream_module, "MAX_UNRECORDED", 3)
    committed = []
    with Stream(f"{COPY} WHERE id < 9", {"lake": lake}) as stream:
        for number in range(10, 15):
            committed.append(stream.step().committed)
            write(lake / "t", [number])
    assert committed == [True, False, False, True, False]
    assert ids(lake) == [1, 2, 3]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT t.id, u.v FROM t JOIN u ON t.id = u.id",
        "SELECT t.id, u.v FROM t LEFT JOIN u ON t.id = u.id",
        "SELECT id, count(*) AS n FROM t GROUP BY id",
        "SELECT id, count(DISTINCT v) AS n FROM t GROUP BY id",
    ],
)
@pytest.mark.parametrize("count", [3, 1000], ids=["listed keys", "ranges of keys"])
def test_files_of_other_keys_are_not_read(query, count, lake):
    recent = range(100, 100 + count)
    write(lake / "u", [1, 2, 3])
    write(lake / "u", recent)
    step(lake, f"INSERT INTO out {query}")
    for name in ["t", "u"]:
        [old] = lakefeed.Table(lake / name).files("id < 100")
        Path(old.location).unlink()
    write(lake / "t", recent)
    done = step(lake, f"INSERT INTO out {query}")
    assert (done.kind, ids(lake)) == ("incremental", [1, 2, 3, *recent])


@pytest.mark.parametrize(
    "into",
    ["INSERT INTO out", "CREATE TABLE out (total INT, d DATE, v STRING); INSERT INTO out BY NAME"],
    ids=["own columns", "declared"],
)
def test_totals_read_no_old_row_of_their_groups(into, lake):
    sql = f"{into} SELECT v, sum(id) AS total FROM t GROUP BY v"
    step(lake, sql)
    [old] = lakefeed.Table(lake / "t").files()
    Path(old.location).unlink()
    write(lake / "t", [10])
    assert step(lake, sql).kind == "incremental"
    assert judge.query(lake / "out", "SELECT v, total FROM t") == [{"v": "a", "total": 16}]


def vacuumed(lake):
    write(lake / "t", [2, 3, 4], mode="overwrite")
    lakefeed.Table(lake / "t").vacuum("0s", force=True)


def made_anew(lake):
    shutil.rmtree(lake / "t")
    write(lake / "t", [2, 3, 4])


def widened(lake):
    rows = pa.table({"id": [2, 3, 4], "v": ["a"] * 3, "more": [1] * 3})
    lakefeed.write(lake / "t", rows, "overwrite", schema_mode="merge")


def edited(lake):
    write(lake / "t", [2, 3, 4], mode="overwrite")
    lakefeed.Table(lake / "out").delete("id = 2")


def restored(lake):
    write(lake / "t", [2, 3, 4], mode="overwrite")
    step(lake)
    lakefeed.Table(lake / "out").restore(0)


@pytest.mark.parametrize(
    ("upset", "reason"),
    [
        (vacuumed, "vacuum"),
        (made_anew, "made anew"),
        (widened, "columns"),
        (edited, "another writer"),
        (restored, "another writer"),
    ],
)
def test_what_cannot_be_followed_is_recomputed_once(upset, reason, lake):
    step(lake)
    upset(lake)
    done = step(lake)
    assert (done.kind, ids(lake)) == ("recompute", [2, 3, 4])
    assert reason in done.reason
    write(lake / "t", [5])
    lakefeed.Table(lake / "out").optimize()
    assert (step(lake).kind, ids(lake)) == ("incremental", [2, 3, 4, 5])


def added_again(table):
    lakefeed.Table(table).alter(drop=["v"])
    lakefeed.Table(table).alter(add={"v": "string"})


def overwritten_and_restored(table):
    lakefeed.write(table, pa.table({"id": [7]}), "overwrite", schema_mode="overwrite")
    lakefeed.Table(table).restore(1)


def overwritten_twice(table):
    lakefeed.write(table, pa.table({"id": [7]}), "overwrite", schema_mode="overwrite")
    write(table, [5], mode="overwrite", schema_mode="overwrite")


def compacted_without_and_restored(table):
    lakefeed.Table(table).alter(drop=["v"])
    lakefeed.Table(table).optimize()
    lakefeed.Table(table).restore(1)


MAPPED = {"delta.columnMapping.mode": "name"}


@pytest.mark.parametrize(
    ("upset", "properties", "expected"),
    [
        (added_again, MAPPED, []),
        (overwritten_and_restored, {}, [1, 2]),
        (overwritten_twice, {}, [5]),
        (compacted_without_and_restored, MAPPED, [1, 2]),
    ],
)
def test_a_column_that_went_and_came_back(upset, properties, expected, tmp_path):
    write(tmp_path / "t", [1], properties=properties)
    write(tmp_path / "t", [2])
    with Stream(f"{COPY} WHERE v = 'a'", {"lake": tmp_path}) as stream:
        stream.step()
        upset(tmp_path / "t")
        assert (stream.step().kind, ids(tmp_path)) == ("recompute", expected)
        write(tmp_path / "t", [9])
        assert (stream.step().kind, ids(tmp_path)) == ("incremental", [*expected, 9])


def test_a_column_of_the_output_that_was_added_again_is_filled(lake):
    write(lake / "out", [0], properties=MAPPED)
    step(lake, rebuild=True)
    added_again(lake / "out")
    assert step(lake).kind == "recompute"
    assert lakefeed.Table(lake / "out").to_arrow()["v"].to_pylist() == ["a"] * 3


@pytest.mark.parametrize("replay", [False, True])
def test_a_copy_of_a_folder_is_another_input(replay, lake):
    shutil.copytree(lake / "t", lake / "u")
    sql = "INSERT INTO out FROM t UNION ALL FROM u"
    step(lake, sql)
    for number in (4, 5, 6):
        write(lake / "t", [number])
        done = step(lake, sql, replay=replay)
        assert (done.kind, done.caught_up) == ("incremental", True)
    assert ids(lake) == [1, 1, 2, 2, 3, 3, 4, 5, 6]


def test_tables_may_have_the_columns_of_a_change_feed(tmp_path):
    sql = "INSERT INTO out SELECT id, _commit_version FROM t WHERE _change_type = 'delete'"
    kinds = []
    for number in (1, 2, 3):
        row = {"id": [number], "_change_type": ["delete"], "_commit_version": [number]}
        lakefeed.write(tmp_path / "t", pa.table(row))
        kinds.append(step(tmp_path, sql).kind)
        lakefeed.Table(tmp_path / "out").optimize()
    assert (kinds[1:], ids(tmp_path)) == (["incremental"] * 2, [1, 2, 3])


@pytest.mark.parametrize(
    ("query", "reason", "at_every_step"),
    [
        ("SELECT id, v.string_agg('|') FROM t GROUP BY id", "in place of string_agg(x)", False),
        ("SELECT id, v.min() FROM t GROUP BY id", "in place of min(x)", False),
        ("SELECT d.age() FROM (SELECT make_timestamp(id) AS d FROM t)", "age()", True),
    ],
)
def test_a_function_that_is_called_as_a_method(query, reason, at_every_step, lake):
    with Stream(f"INSERT INTO out {query}", {"lake": lake}) as stream:
        found = stream.explain()
    assert (found["kind"], found["at_every_step"]) == ("recompute", at_every_step)
    assert reason in found["reason"]


def test_the_rows_of_others_are_replaced_only_on_request(lake):
    write(lake / "out", [9])
    with pytest.raises(lakefeed.UsageError, match="something other than a stream"):
        step(lake)
    step(lake, COPY.replace("INTO", "OVERWRITE"))
    other = "INSERT INTO out SELECT id + 1, upper(v) FROM t"
    with pytest.raises(lakefeed.UsageError, match="another query"):
        step(lake, other)
    assert ids(lake) == [1, 2, 3]
    step(lake, other, rebuild=True)
    assert ids(lake) == [2, 3, 4]


def test_an_output_that_the_stream_made_follows_its_columns(lake):
    step(lake, "INSERT INTO out FROM t")
    widened(lake)
    step(lake, "INSERT INTO out FROM t")
    assert judge.query(lake / "out", "SELECT sum(more) AS n FROM t") == [{"n": 3}]


def test_a_declared_output_keeps_its_columns(lake):
    sql = (
        "CREATE TABLE out (note STRING, id SHORT, s STRUCT<v STRING>) PARTITIONED BY (id);"
        " INSERT INTO out (s, id) SELECT MAP('v', v), id FROM t"
    )
    step(lake, sql)
    lakefeed.Table(lake / "t").delete("id > 1")
    assert step(lake, sql).kind == "incremental"
    assert judge.query(lake / "out") == [{"note": None, "id": 1, "s": {"v": "a"}}]
    write(lake / "t", [70_000])
    with pytest.raises(lakefeed.Error, match="70000"):
        step(lake, sql)


def test_replay_commits_each_version(lake):
    write(lake / "t", [4])
    lakefeed.Table(lake / "t").delete("id < 3")
    with Stream(COPY, {"lake": lake}, replay=True) as stream:
        assert [each.inputs["lake.t"] for each in stream.catch_up()] == [0, 1, 2]
    for version in range(3):
        both = [judge.bag(judge.query(lake / name, version=version)) for name in ["t", "out"]]
        assert both[0] == both[1]


def test_a_query_that_changes_by_itself_is_recomputed_at_every_step(lake):
    sql = "INSERT INTO out SELECT id, uuid() AS u FROM t"
    step(lake, sql)
    assert step(lake, sql).inserted == 3


def test_of_two_streams_that_race_one_applies_the_changes(lake, monkeypatch):
    step(lake)
    write(lake / "t", [4])
    apply = stream_module.DeltaOutput.apply

    def after_a_rival(*arguments):
        monkeypatch.undo()
        assert step(lake).committed
        return apply(*arguments)

    monkeypatch.setattr(stream_module.DeltaOutput, "apply", after_a_rival)
    assert (step(lake).kind, ids(lake)) == ("none", [1, 2, 3, 4])


@pytest.mark.parametrize("vectors", [True, False])
def test_deltalake_reads_the_change_feed(vectors, tmp_path):
    query = "SELECT id, item, name FROM lake.orders LEFT JOIN lake.customers USING (customer)"
    lake, out, before = lakes.RandomLake(tmp_path, seed=4), tmp_path / "out", changes.bag([])
    options = {"change_feed": True, "deletion_vectors": vectors}
    with Stream(f"INSERT INTO out {query}", {"lake": tmp_path}, **options) as stream:
        for _ in range(6):
            done, after = stream.step(), changes.bag(lake.model().sql(query).to_arrow_table())
            if done.committed:
                feed = DeltaTable(out).load_cdf(done.version, done.version)
                changes.assert_net(feed.read_all(), before, after)
            assert done.committed == (after != before)
            before = after
            lake.change()
    assert any(judge.actions(commit, "cdc") for commit in judge.commits(out))
    assert ("deletionVectors" in (DeltaTable(out).protocol().reader_features or [])) == vectors


@on("azure")
def test_an_outage_is_worth_retrying_and_causes_no_recompute(place, gateway, tmp_path):
    options = gateway.options | {"max_retries": "1"}
    catalogs = {"far": Catalog(place.url, options), "lake": tmp_path}
    sql = "INSERT INTO lake.out FROM far.t"
    with Session(catalogs) as session, Stream(sql, catalogs) as stream:
        session.sql("INSERT INTO far.t SELECT 1 AS id")
        stream.step()
        session.sql("INSERT INTO far.t SELECT 2")
        gateway.rule = lambda request: (
            xml_error(503, "ServerBusy") if request.names(".parquet") else gateway.pass_on(request)
        )
        with pytest.raises(lakefeed.RetryableError):
            stream.step()
        gateway.rule = gateway.pass_on
        assert (stream.step().kind, ids(tmp_path)) == ("incremental", [1, 2])


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("FROM t", "one INSERT"),
        (f"{COPY}; {COPY}", "one INSERT"),
        ("INSERT OVERWRITE t FROM t", "both an input and the output"),
        ("INSERT INTO out FROM lake.missing", "no Delta table"),
        ("INSERT INTO out SELECT 1 AS _weight", "rename it"),
    ],
)
def test_mistakes(sql, message, lake):
    with pytest.raises(lakefeed.UsageError, match=message):
        step(lake, sql)


def command(lake, sql, *flags):
    return ["stream", sql, "--catalog", f"lake={lake}", *flags]


def test_explain_says_which_way_applies_and_writes_nothing(lake):
    joined = "INSERT INTO out SELECT a.v, count(*) FROM t a JOIN t b ON a.id = b.id GROUP BY 1"
    assert run(*command(lake, joined, "--explain")).stdout.splitlines() == [
        "incremental",
        "  aggregate, from the changes and the output's rows: a.v",
        "    join, from the keys that changed: a.id = b.id",
        "      changes of lake.t (id, v)",
        "      changes of lake.t (id, v)",
    ]
    explained = result_of(run(*command(lake, f"{COPY} LIMIT 1", "--explain", "--json")))
    assert (explained["kind"], explained["reason"]) == ("recompute", "it has a LIMIT or OFFSET")
    assert not (lake / "out").exists()


def test_the_command_makes_the_table_that_its_flags_ask_for(lake):
    flags = ["--once", "--change-feed", "--no-deletion-vectors", "--partition-by", "v"]
    done = run(*command(lake, COPY, *flags))
    assert done.stdout.startswith("version 0: 3 inserted, 0 deleted in "), done.stderr
    metadata = DeltaTable(lake / "out").metadata()
    assert metadata.partition_columns == ["v"]
    assert metadata.configuration == {"delta.enableChangeDataFeed": "true"}
    assert run(*command(lake, COPY, *flags)).stdout == "up to date\n"


def test_the_command_follows_until_stopped_and_shows_no_secret(lake):
    unused = ["--catalog", "far=az://box", "--storage-option", "far.account_key=hunter2"]
    sql = "INSERT INTO lake.out FROM lake.t"
    process = start(*command(lake, sql, "--interval", "20ms", "--json", *unused))
    try:
        assert json.loads(process.stdout.readline())["inserted"] == 3
        for name in ["cmdline", "environ"]:
            assert b"hunter2" not in Path(f"/proc/{process.pid}/{name}").read_bytes()
        write(lake / "t", [4])
        assert json.loads(process.stdout.readline())["kind"] == "incremental"
    finally:
        process.send_signal(signal.SIGTERM)
        done = finish(process)
    assert (done.returncode, done.stderr, ids(lake)) == (0, "", [1, 2, 3, 4])


@pytest.mark.parametrize("flags", [["--interval", "0s"], ["--interval", "1s", "--once"]])
def test_a_wrong_interval(flags, lake):
    assert "--interval" in result_of(run(*command(lake, COPY, "--json", *flags)), 2)["error"]
