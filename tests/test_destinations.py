"""What must hold for every destination of `lakefeed sync`, in each of the seven modes."""

import random
import signal
import uuid

import pytest

from support import feed
from support.destination_fixtures import (
    FIRST,
    KEYED,
    REPLACING,
    RETRIES,
    SECOND,
    after,
    every_mode,
    keyed_modes,
    marked,
    on,
    refill,
    remake,
    spec_for,
)
from support.destinations import MARKER


@every_mode
def test_a_mode_means_the_same_everywhere(to, source, mode):
    first = to.sync(mode, **spec_for(mode))
    assert (first["table_created"], first["rows_read"], first["rows_written"]) == (True, 3, 3)
    assert to.pairs() == FIRST
    refill(source, SECOND)
    second = to.sync(mode, **spec_for(mode))
    assert (second["table_created"], second["rows_written"]) == (False, 3)
    assert to.pairs() == after(mode, FIRST, SECOND)
    own = {"snapshot": ["_synced_at"], "soft_delete": ["deleted_at"]}.get(mode, [])
    assert to.columns() == ["id", "v", *own]
    if mode == "snapshot":
        assert len(set(to.pairs("_synced_at"))) == 2
    if mode == "soft_delete":
        assert (marked(to), second["rows_soft_deleted"]) == ([1], 1)
    refill(source, [])
    to.sync(mode, **spec_for(mode))
    assert to.pairs() == ([] if mode in REPLACING else after(mode, FIRST, SECOND))


@every_mode
def test_a_kill_leaves_the_table_as_it_was(to, source, mode):
    job = to.job(mode, **spec_for(mode))
    first, second = [*FIRST, (9, MARKER)], [*SECOND, (8, MARKER)]
    for rows in first, second:
        refill(source, rows)
        before = to.state()
        for when in ["commit"] if to.kind == "sqlite" else ["rows", "commit"]:
            assert to.killed(job, when).returncode == -signal.SIGKILL
            assert to.state() == before
        to.sync_all(job)
    assert to.pairs() == after(mode, first, second)
    assert to.kind == "delta" or to.names() == ["t"]


@every_mode
def test_a_failed_expectation_undoes_rows_and_columns(to, source, mode):
    expect = {"not_null": ["v"], "unique": ["v"], "range": {"id": {"min": 2, "max": 4}}}
    assert to.sync(mode, 1, expect={"min_rows": 4})["expectations_failed"] == [
        "min_rows: expected at least 4 rows, found 3"
    ]
    assert to.state() is None
    assert to.kind == "delta" or to.names() == []
    refill(source, [(2, "elm")])
    to.sync(mode, expect=expect)
    before = to.state()
    rows = [(1, "fir", 0), (3, None, 0), (4, None, 0), (5, "fir", 0), (6, "Fir", 0)]
    remake(source, {"id": "integer", "v": "text", "new": "integer"}, ["id"], rows)
    assert to.sync(mode, 1, expect=expect)["expectations_failed"] == [
        "not_null: 'v' is NULL in 2 rows",
        "unique: 'v' has 1 duplicate",
        "range: 'id' is below 2 or above 4 in 3 rows",
    ]
    assert to.state() == before


@every_mode
def test_columns_are_added_and_dropped_and_a_dry_run_only_says_so(to, source, mode):
    dry = {"dry_run": True}
    assert to.sync(mode, settings=dry)["table_created"]
    assert to.state() is None
    to.sync(mode)
    before = to.state()
    remake(source, {"ID": "integer", "w": "text"}, ["ID"], [(7, "new")])
    for settings in dry, None:
        assert to.state() == before
        result = to.sync(mode, settings=settings, drop_extra_columns=True)
        assert (result["columns_added"], result["columns_dropped"]) == (["w"], ["v"])
    assert "v" not in to.columns()
    older = [] if mode in REPLACING else [(1, None), (2, None), (3, None)]
    assert to.pairs("id", "w") == [*older, (7, "new")]


def test_random_runs_of_changing_modes_follow_a_model(to, source):
    chance, model = random.Random(8), {}
    remake(source, {"n": "integer", "a": "integer", "b": "text", "v": "text"})
    for mode in ["soft_delete", *chance.choices([*KEYED * 2, *REPLACING], k=12)]:
        keys = chance.choices([(a, b) for a in range(4) for b in "xXy"], k=chance.randrange(12))
        keys = dict.fromkeys(keys) if mode in REPLACING else keys
        rows = [(n, *key, chance.choice([None, "", "p", "P", "p "])) for n, key in enumerate(keys)]
        source.run("DELETE FROM s")
        source.insert("s", ["n", "a", "b", "v"], rows)
        to.sync(mode, primary_key=["a", "b"], order_by=["n"], batch_size=5, exclude_columns=["n"])
        older = {} if mode in REPLACING else model
        model = {key: (v, gone or mode == "soft_delete") for key, (v, gone) in older.items()}
        for _, a, b, v in rows:
            model[a, b] = v, mode == "upsert" and older.get((a, b), (v, False))[1]
        read = [((r["a"], r["b"]), (r["v"], r["deleted_at"] is not None)) for r in to.rows()]
        assert sorted(read) == sorted(model.items()), mode


def test_rows_that_fill_many_messages_all_arrive(to, source):
    for mode, letter in ("full_refresh", "a"), ("soft_delete", "'"):
        rows = [(id, f"{id}{letter}é" * 30_000) for id in range(10, 24)]
        refill(source, rows)
        to.sync(mode, filter="id > 0")
        assert to.pairs() == rows


@keyed_modes
def test_the_last_of_two_rows_with_one_key_wins(to, source, mode):
    remake(source, {"n": "integer", "id": "integer", "v": "text"})
    for word in "first", "second":
        source.run("DELETE FROM s")
        source.insert("s", ["n", "id", "v"], [(n, n % 3, f"{word} {n}") for n in range(10)])
        to.sync(mode, primary_key=["id"], order_by=["n"], batch_size=4)
        assert to.pairs() == [(0, f"{word} 9"), (1, f"{word} 7"), (2, f"{word} 8")]


@keyed_modes
def test_only_upsert_keeps_the_columns_that_are_not_written(to, source, mode):
    to.sync(mode)
    refill(source, SECOND[:1])
    to.sync(mode, exclude_columns=["v"])
    assert to.pairs() == [(1, "ash"), (2, "elm" if mode == "upsert" else None), (3, "oak")]


@pytest.mark.parametrize("mode", ["soft_delete", *REPLACING])
def test_a_cap_on_deletes_stops_the_commit(to, source, mode):
    to.sync(mode)
    before = to.state()
    refill(source, FIRST[:1])
    (failure,) = to.sync(mode, 1, expect={"max_deletes": "50%"})["expectations_failed"]
    assert "2 of 3 rows" in failure
    assert to.state() == before
    to.sync(mode, expect={"max_deletes": 2})
    assert marked(to) == [2, 3] if mode == "soft_delete" else to.pairs() == FIRST[:1]


@pytest.mark.parametrize("partial", [{"filter": "id > 2"}, {"incremental_column": "id"}], ids=str)
def test_soft_delete_marks_only_what_is_gone_and_clears_what_returns(to, source, partial):
    to.sync("soft_delete", incremental_column="id")
    refill(source, SECOND)
    assert to.sync("soft_delete", **partial)["rows_soft_deleted"] == 1
    stamps = to.pairs("id", "deleted_at")
    assert to.sync("soft_delete", **partial)["rows_soft_deleted"] == 0
    assert (marked(to), to.pairs("id", "deleted_at")) == ([1], stamps)
    refill(source, FIRST)
    to.sync("soft_delete")
    assert marked(to) == [4]


@pytest.mark.parametrize("mode", REPLACING)
def test_a_watermark_does_not_shrink_a_replaced_table(to, source, mode):
    to.sync(mode, incremental_column="id")
    refill(source, SECOND)
    to.sync(mode, incremental_column="id")
    assert to.pairs() == SECOND


@pytest.mark.parametrize("mode", REPLACING)
def test_a_refresh_moves_the_watermark_up_to_its_rows(to, source, mode):
    spec = {"incremental_column": "id", "primary_key": []}
    to.sync("insert_only", **spec)
    refill(source, SECOND)
    to.sync(mode, **spec)
    source.insert("s", ["id", "v"], [(5, "box")])
    to.sync("insert_only", **spec)
    assert to.pairs() == [*SECOND, (5, "box")]


def test_a_watermark_lands_with_the_rows_or_not_at_all(to, source):
    spec = {"incremental_column": "id", "watermark_key": "ключ" * 200, "primary_key": []}
    to.sync("insert_only", **spec)
    source.insert("s", ["id", "v"], [(4, "fir")])
    to.sync("insert_only", 1, expect={"min_rows": 9}, **spec)
    assert to.killed(to.job("insert_only", **spec), "commit").returncode == -signal.SIGKILL
    assert [to.sync("insert_only", **spec)["rows_written"] for _ in range(2)] == [1, 0]
    assert to.pairs() == [*FIRST, (4, "fir")]


@every_mode
def test_odd_names_work(to, source, mode):
    table, names = "Зал 'a' \"b\" `c` [d]; 漢", ['the "id"', "a.b c", "select", "名`]'?$1%s"]
    remake(source, dict.fromkeys(names, "text"), names[:1], [("k", "x", "y", "z")])
    spec = {"destination": '"' + table.replace('"', '""') + '"', **spec_for(mode)}
    expect = {"not_null": names, "range": {names[3]: {"min": "a"}}}
    for _ in range(2):
        to.sync(mode, expect=expect, **spec)
    if to.kind == "delta":
        (table,) = {log.parent.name for log in to.root.glob("*/_delta_log")} - {"_lakefeed_runs"}
    copies = 2 if mode in ("insert_only", "snapshot") else 1
    assert to.pairs(*names, table=table) == [("k", "x", "y", "z")] * copies


@keyed_modes
def test_null_in_a_key_is_refused(to, source, mode):
    remake(source, {"id": "integer", "v": "text"}, rows=[(1, "a"), (None, "b")])
    error = to.refusal(mode, primary_key=["id"])
    assert "'id'" in error
    assert "NULL" in error
    assert to.state() is None


def test_keys_that_differ_a_little_never_merge(to, source):
    keys = ["a", "A", "á", "", "\U0001f600", "\U0001f601"]
    remake(source, {"id": "text", "v": "text"}, ["id"], [(key, key) for key in keys])
    for _ in range(2):
        to.sync("upsert")
        assert to.pairs() == sorted(((key, key) for key in keys), key=repr)
    refill(source, [("a ", "blank")])
    if to.kind == "sqlserver":
        assert "takes the key id='a ' for another" in to.refusal("upsert")
    else:
        to.sync("upsert")
        assert {("a", "a"), ("a ", "blank")} < set(to.pairs())


def test_tables_in_parallel_share_a_new_schema_and_the_watermarks(to):
    schema = f"raw_{uuid.uuid4().hex[:8]}"
    spec = {"source": "s", "mode": "upsert", "incremental_column": "id"}
    tables = {f"t{n}": spec | {"destination": f"{schema}.t{n}"} for n in range(6)}
    settings = {"max_workers": 6, "connections": 6}
    results = to.sync_all(tables, settings=settings)
    assert to.kind in ("sqlite", "delta") or sum(r["schema_created"] for r in results) == 1
    assert [result["rows_read"] for result in to.sync_all(tables, settings=settings)] == [0] * 6
    table = {"delta": f"{schema}/t5", "sqlite": "t5"}.get(to.kind, (schema, "t5"))
    assert to.pairs(table=table) == FIRST


@on("pg", "mysql", "plain_mssql")
def test_two_runs_stay_off_one_table(to, source):
    refill(source, [(1, MARKER)])
    with to.stalled(to.job("snapshot"), MARKER) as first:
        second = to.sync("snapshot", 1)
        first.kill()
    feed.finish(first)
    assert second["error_kind"] == "retryable"
    assert "another run is writing" in second["error"]


@on("pg", "mysql", "plain_mssql")
def test_a_commit_whose_reply_is_lost_is_not_repeated(to):
    to.sync("snapshot")
    with to.stalled(to.job("snapshot"), "COMMIT(?![T ])", forward=True, settings=RETRIES) as run:
        pass
    (result,) = feed.result_of(feed.finish(run), 1)["tables"]
    assert "may or may not have landed" in result["error"]
    assert (result["attempts"], to.pairs()) == (1, sorted(FIRST * 2))


@on("pg", "mysql", "plain_mssql")
@pytest.mark.parametrize("mode", ["upsert", "full_refresh"])
def test_a_connection_lost_in_mid_write_is_retried(to, source, mode):
    to.sync(mode)
    refill(source, [(1, MARKER)])
    with to.stalled(to.job(mode), MARKER, settings=RETRIES) as run:
        to.trap.disarm()
        (result,) = feed.result_of(feed.finish(run), 0)["tables"]
    assert (result["attempts"], result["rows_written"]) == (2, 1)
    assert to.pairs() == after(mode, FIRST, [(1, MARKER)])
