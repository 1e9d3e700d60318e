"""What must hold for every destination of `lakefeed sync`, in each of the seven modes."""

import random
import signal
import sqlite3
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support import feed
from support.databases import Sqlite
from support.destinations import MARKER, Lake, Tables

KEYED = ["append", "upsert", "soft_delete"]
REPLACING = ["append_staging", "full_refresh"]
MODES = [*KEYED, "insert_only", "snapshot", *REPLACING]
DATABASES = ["pg", "mysql", "sqlite", "plain_mssql"]
FIRST = [(1, "ash"), (2, "elm"), (3, "oak")]
SECOND = [(2, "elm"), (3, "yew"), (4, "fir")]
RETRIES = {"retry_count": 2, "retry_delay_seconds": 0}

every_mode = pytest.mark.parametrize("mode", MODES)
keyed_modes = pytest.mark.parametrize("mode", KEYED)
databases = pytest.mark.parametrize("to", DATABASES, indirect=True)


def on(*names):
    return pytest.mark.parametrize("to", names, indirect=True)


@pytest.fixture
def source(tmp_path):
    database = Sqlite(tmp_path / "source.db")
    database.create("s", {"id": "integer", "v": "text"}, ["id"], FIRST)
    yield database
    database.close()


@pytest.fixture(params=[*DATABASES, "delta"])
def to(request, source, tmp_path):
    if request.param == "delta":
        return Lake(source, tmp_path)
    database = request.getfixturevalue(request.param)
    if database.kind == "sqlite":
        database.run("PRAGMA journal_mode = delete")
    return Tables(source, tmp_path, database)


def refill(source, rows):
    source.run("DELETE FROM s")
    source.insert("s", ["id", "v"], rows)


def remake(source, columns, key=(), rows=()):
    source.run("DROP TABLE s")
    source.create("s", columns, key, rows)


def after(mode, first, second):
    """The model: (id, v) of all rows after two runs."""
    if mode in REPLACING:
        rows = second
    else:
        rows = list((dict(first) | dict(second)).items()) if mode in KEYED else first + second
    return sorted(rows, key=repr)


def spec_for(mode):
    """A table that `insert_only` makes has the source's key, which a second run would break."""
    return {"primary_key": []} if mode == "insert_only" else {}


def marked(to):
    return sorted(row["id"] for row in to.rows() if row["deleted_at"] is not None)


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
        (table,) = (path.name for path in to.root.iterdir() if (path / "_delta_log").is_dir())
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


# What follows is about tables that someone else made, which Delta has no variety of.


@databases
@keyed_modes
def test_a_table_without_a_key_is_matched_all_the_same(to, mode):
    columns = {"id": "bigint", "v": "long_text", "note": "text DEFAULT 'none'"}
    to.db.create("t", columns, rows=[(1, "old", "x"), (1, "twin", "y"), (5, "other", "z")])
    to.sync(mode)
    ones = [(1, "ash", "x"), (1, "ash", "y")] if mode == "upsert" else [(1, "ash", "none")]
    rest = [(2, "elm", "none"), (3, "oak", "none"), (5, "other", "z")]
    assert to.pairs("id", "v", "note") == ones + rest


@on("mysql", "sqlite", "plain_mssql")
@pytest.mark.parametrize("rows", [[("A", "new")], [("b", "1"), ("B", "2")]], ids=["old", "new"])
def test_a_key_that_ignores_case_is_refused_when_it_would_merge(to, source, rows):
    to.db.create("t", {"id": "caseless_text", "v": "text"}, ["id"], [("a", "old")])
    remake(source, {"id": "text", "v": "text"}, ["id"], rows)
    assert "differs in letter case" in to.refusal("upsert")
    assert to.pairs() == [("a", "old")]


SECONDS = {"postgres": "timestamp(0)", "mysql": "datetime", "sqlserver": "datetime2(0)"}
# The column's type, the source's, a value that fits with what it reads as, and some that do not.
NARROW = [
    ("smallint", "real", (2.0, 2), [2.5, 40000]),
    ("int", "text", ("7", 7), ["007", "seven"]),
    ("numeric(5,2)", "real", (123.25, Decimal("123.25")), [0.125, 1000]),
    ("varchar(3)", "text", ("äbc", "äbc"), ["abcd", "abc "]),
    ("float(24)", "real", (0.5, 0.5), [0.123456789, 1e300]),
    ("float(53)", "integer", (2**53, 2.0**53), [2**53 + 1]),
    ("date", "text", ("2024-02-29", date(2024, 2, 29)), ["2024-01-01 00:00:01", "today"]),
    (
        SECONDS,
        "text",
        ("2024-01-01 03:00:00+02:00", datetime(2024, 1, 1, 1)),
        ["2024-01-01 00:00:00.5"],
    ),
    ("time(0)", "text", None, ["10:00:00.5", "2024-01-01 10:00:00", "10:00:00+02"]),
    ({"sqlserver": "varchar(9)", "mysql": "text CHARACTER SET latin1"}, "text", ("é", "é"), ["ő"]),
    ({"sqlserver": "datetime"}, "text", None, ["2024-01-01 00:00:00.001", "1700-01-01"]),
    ({"sqlserver": "binary(2)", "mysql": "binary(2)"}, "blob", (b"ab", b"ab"), [b"a"]),
    ({"mysql": "enum('a','b')"}, "text", ("b", "b"), ["A", "1"]),
    ({"mysql": "year"}, "integer", (2024, 2024), [24]),
    ({"postgres": "text"}, "blob", None, [b"a"]),
    ({"postgres": "uuid"}, "text", ("0" * 32, uuid.UUID(int=0)), ["g" * 32]),
]
NARROW_SQLITE = [
    ("integer", "text", ("7", 7), ["007", " 7", "9" * 20]),
    ("real", "integer", (2**53, 2.0**53), [2**53 + 1]),
    ("text", "real", (0.1 + 0.2, "0.30000000000000004"), []),
]


@databases
def test_a_value_that_a_column_would_alter_is_refused(to, source):
    tables, expected = {}, {}
    for declared, given, fitting, misfits in NARROW_SQLITE if to.kind == "sqlite" else NARROW:
        if not (type := declared if isinstance(declared, str) else declared.get(to.kind)):
            continue
        for value, read in [fitting] * bool(fitting) + [(misfit, None) for misfit in misfits]:
            name = f"t{len(tables)}"
            source.create(name, {"c": given}, rows=[[value]])
            to.db.run(f"CREATE TABLE {name} (c {type})")
            tables[name], expected[name] = {"source": name, "mode": "insert_only"}, (type, read)
    for result in to.sync_all(tables, status=1):
        type, read = expected[result["name"]]
        assert to.pairs("c", table=result["name"]) == [(read,)] * (read is not None), type
        if read is None:
            assert "`c`" in result["error"] or "column 'c'" in result["error"], type
            assert "alter the column" in result["error"]


@on("pg", "mysql", "plain_mssql")
@pytest.mark.parametrize("mode", ["snapshot", "soft_delete"])
def test_the_times_of_a_run_go_into_coarse_zoneless_columns_as_utc(to, source, mode):
    column = "_synced_at" if mode == "snapshot" else "deleted_at"
    to.db.run(f"CREATE TABLE t (id int, v varchar(9), {column} {SECONDS[to.kind]})")
    to.sync(mode)
    refill(source, SECOND)
    to.sync(mode)
    stamp = next(row[column] for row in to.rows() if row["id"] == 1)
    assert abs(datetime.now(UTC) - stamp.replace(tzinfo=UTC)).total_seconds() < 600


NUMBERED = {
    "postgres": "id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "
    "twice int GENERATED ALWAYS AS (id * 2) STORED",
    "mysql": "id int AUTO_INCREMENT PRIMARY KEY, twice int AS (LENGTH(v) * 0 + 2) VIRTUAL",
    "sqlite": "id integer PRIMARY KEY, twice int AS (id * 2)",
    "sqlserver": "id int IDENTITY PRIMARY KEY, twice AS id * 2, rv rowversion",
}


@databases
@pytest.mark.parametrize("mode", ["append", "full_refresh"])
def test_identity_and_generated_columns_work(to, source, mode):
    to.db.run(f"CREATE TABLE t (v varchar(9), {NUMBERED[to.kind]})")
    columns = {"id": "integer", "v": "text", "twice": "integer"}
    for word in "old", "new":
        remake(source, columns, ["id"], [(0, word, -1), (1, word, -1)])
        to.sync(mode)
    to.db.run("INSERT INTO t (v) VALUES ('own')")
    assert to.pairs() == [(0, "new"), (1, "new"), (2, "own")]
    assert (1, 2) in to.pairs("id", "twice")


@on("mysql", "sqlite")
def test_null_does_not_become_a_number_of_the_tables_own(to, source):
    to.db.run(f"CREATE TABLE t (v varchar(9), {NUMBERED[to.kind]})")
    remake(source, {"id": "integer", "v": "text"}, rows=[(None, "ash")])
    assert "column 'id'" in to.refusal("insert_only")


@on("mysql")
@pytest.mark.parametrize("key", [["id"], ["id", "at"]], ids=len)
def test_a_column_that_follows_updates_keeps_the_sources_time(to, source, key):
    to.db.run("CREATE TABLE t (id int, at datetime ON UPDATE CURRENT_TIMESTAMP, v text)")
    then = datetime(2020, 1, 1)
    for rows in FIRST, SECOND:
        columns = {"id": "integer", "v": "text", "at": "text"}
        remake(source, columns, key, [(*row, str(then)) for row in rows])
        to.sync("soft_delete")
    assert (marked(to), to.pairs("at")) == ([1], [(then,)] * 4)


@databases
@pytest.mark.parametrize("mode", REPLACING)
def test_replacing_keeps_indexes_and_views(to, source, mode):
    to.db.create("t", {"id": "int", "v": "text"}, rows=[(9, "old")])
    to.db.run("CREATE UNIQUE INDEX one ON t (v)", "CREATE VIEW w AS SELECT id, v FROM t")
    to.sync(mode)
    assert to.pairs(table="w") == FIRST
    refill(source, [(1, "same"), (2, "same")])
    assert any(word in to.refusal(mode).lower() for word in ["duplicate", "unique"])
    assert to.pairs() == FIRST
    assert "is a view" in to.refusal(mode, destination="w")


@databases
@pytest.mark.parametrize("mode", ["append", *REPLACING])
def test_the_children_of_rows_that_stay_are_kept(to, source, mode):
    if to.kind == "sqlserver" and to.db.server:
        pytest.skip("the test server has no foreign keys")
    to.db.create("t", {"id": "int", "v": "text"}, ["id"], FIRST)
    to.db.run(
        "CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
        "INSERT INTO child VALUES (2), (3)",
    )
    refill(source, SECOND)
    to.sync(mode)
    assert to.pairs() == after(mode, FIRST, SECOND)
    assert to.pairs("id", table="child") == [(2,), (3,)]


@on("pg", "mysql")
@pytest.mark.parametrize("mode", ["append", "full_refresh"])
def test_one_table_at_a_time_fills_parents_before_their_children(to, source, mode):
    to.db.create("t", {"id": "int", "v": "text"}, ["id"])
    to.db.run("CREATE TABLE a (id int PRIMARY KEY, v text, FOREIGN KEY (id) REFERENCES t (id))")
    tables = to.job(mode) | {"a": {"source": "s", "destination": "a", "mode": mode}}
    for rows in FIRST, [*FIRST, (4, "fir")]:
        refill(source, rows)
        to.sync_all(tables, settings={"max_workers": 1})
        assert to.pairs() == to.pairs(table="a") == rows


@databases
def test_a_required_column_with_or_without_a_default_is_dropped(to):
    columns = {"id": "int", "a": "int NOT NULL", "b": "int DEFAULT 5"}
    to.db.create("t", columns, ["id"], [(9, 1, 1)])
    before = to.state()
    to.sync("upsert", 1, drop_extra_columns=True, expect={"min_rows": 9})
    assert to.state() == before
    to.sync("upsert", drop_extra_columns=True)
    assert (to.columns(), to.pairs()) == (["id", "v"], [*FIRST, (9, None)])


@databases
def test_a_watermark_that_syncdb_stored_is_taken_over(to):
    to.db.create("t", {"id": "int", "v": "text"})
    to.db.run(
        "CREATE TABLE __syncdb_watermarks (wm_key varchar(255) NOT NULL PRIMARY KEY, "
        "wm_value varchar(512), updated_at varchar(64))",
        "INSERT INTO __syncdb_watermarks VALUES ('s->t:id', '2', '')",
    )
    to.sync("insert_only", incremental_column="id")
    assert to.pairs() == FIRST[2:]
    assert to.pairs("wm_key", "wm_value", table="__syncdb_watermarks") == [("s->t:id", "3")]


@databases
def test_a_type_override_is_only_a_type(to):
    for text in ["int); DROP TABLE x; --", "int, b int", "int DEFAULT 1", "int /* */", "int'"]:
        assert "is not a type" in to.refusal("append", type_overrides={"id": text})
    assert to.names() == []
    to.sync("append", type_overrides={"id": "NUMERIC(18, 4)", "v": "varchar(3)"})
    assert to.pairs() == FIRST
    assert to.kind == "sqlite" or str(to.pairs()[0][0]) == "1.0000"


@on("pg", "mysql", "plain_mssql")
def test_a_name_is_never_cut(to):
    name = "é" * {"postgres": 32, "mysql": 65, "sqlserver": 129}[to.kind]
    for spec in {"destination": name}, {"destination": f"{name}.t"}, {"rename": {"v": name}}:
        assert "is longer than" in to.refusal("append", **spec)
    to.sync("append", rename={"v": name[1:]})
    assert to.columns() == ["id", name[1:]]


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


@databases
@every_mode
def test_the_source_may_be_the_same_database(to, mode):
    to.source = to.db
    to.db.create("s", {"id": "int", "v": "text"}, ["id"], FIRST)
    to.sync(mode, **spec_for(mode))
    refill(to.db, SECOND)
    to.db.add_column("s", "w", "int")
    to.sync(mode, **spec_for(mode))
    assert to.pairs() == after(mode, FIRST, SECOND)


@databases
def test_a_table_may_be_replaced_by_a_query_of_itself(to):
    to.source = to.db
    to.db.create("t", {"id": "int", "v": "text"}, ["id"], FIRST)
    query = "SELECT id, v FROM t WHERE id > 1"
    to.sync_all({"t": {"query": query, "destination": "t", "mode": "full_refresh"}})
    assert to.pairs() == FIRST[1:]


@on("pg")
def test_unchanged_rows_are_not_rewritten_and_grants_stay(to, source):
    to.sync("append")
    role, _ = to.db.role("SELECT ON t")
    versions = "SELECT id, xmin::text FROM t ORDER BY id"
    before = to.db.rows(versions)
    refill(source, [(1, "ash"), (2, "Elm")])
    to.sync("append")
    assert [a == b for a, b in zip(before, to.db.rows(versions), strict=True)] == [
        True,
        False,
        True,
    ]
    to.sync("full_refresh")
    assert to.db.value(f"SELECT has_table_privilege('{role}', 't', 'SELECT')")


@on("pg")
@every_mode
def test_a_user_who_may_only_write_rows_fills_a_partitioned_table(to, source, mode):
    to.db.run(
        "CREATE TABLE t (id int, v text, _synced_at timestamptz, deleted_at timestamptz) "
        "PARTITION BY RANGE (id)",
        "CREATE TABLE rest PARTITION OF t DEFAULT",
    )
    to.sync(mode)
    refill(source, SECOND)
    to.sync(mode, url=to.db.role("SELECT, INSERT, UPDATE, DELETE ON t")[1])
    assert to.pairs() == after(mode, FIRST, SECOND)


@on("mysql")
def test_a_watermark_is_void_until_its_new_table_is_renamed_into_place(to):
    with to.stalled(to.job("append", incremental_column="id"), "RENAME TABLE") as run:
        run.kill()
    feed.finish(run)
    assert (to.state(), to.pairs("wm_value", table="__syncdb_watermarks")) == (None, [("3",)])
    to.sync("append", incremental_column="id")
    assert (to.pairs(), to.names()) == (FIRST, ["__syncdb_watermarks", "t"])


@on("mysql")
def test_a_kill_after_columns_were_added_leaves_them_empty(to, source):
    to.sync("upsert")
    remake(source, {"id": "integer", "v": "text", "w": "text"}, ["id"], [(1, "fir", "new")])
    assert to.killed(to.job("upsert"), "commit").returncode == -signal.SIGKILL
    assert to.pairs("id", "v", "w") == [(*row, None) for row in FIRST]
    to.sync("upsert")
    assert to.pairs("id", "v", "w")[0] == (1, "fir", "new")


@on("mysql")
def test_a_row_too_large_for_a_packet_is_refused(to, source):
    remake(source, {"c": "blob"})
    source.run(
        f"INSERT INTO s VALUES (zeroblob({to.db.value('SELECT @@max_allowed_packet') // 2}))"
    )
    assert "max_allowed_packet" in to.refusal("append")
    assert to.names() == []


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


@on("mysql")
def test_an_engine_without_transactions_is_refused(to):
    to.db.run("CREATE TABLE t (id int, v text) ENGINE = MyISAM")
    assert "ENGINE = InnoDB" in to.refusal("append")


@on("sqlite")
def test_sqlite_keeps_two_schemas_from_sharing_a_table(to):
    to.sync("append", destination="a.t")
    assert "SQLite has no schemas" in to.refusal("full_refresh", destination="b.t")
    to.sync("append", destination="a.t")
    assert to.pairs() == FIRST


@on("sqlite")
def test_a_missing_sqlite_file_is_created_but_not_by_a_dry_run(to, tmp_path):
    assert to.sync("append", url="sqlite:///new.db", settings={"dry_run": True})["table_created"]
    assert not (tmp_path / "new.db").exists()
    to.sync("append", url="sqlite:///new.db")
    assert sqlite3.connect(tmp_path / "new.db").execute("SELECT * FROM t").fetchall() == FIRST


@on("sqlite")
def test_odbc_is_no_destination(to):
    done = feed.finish(to.start(to.job("append"), url="odbc://nowhere"))
    assert done.returncode != 0
    assert "odbc://" in done.stdout + done.stderr
