"""What must hold in every database, for tables that someone else made."""

import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support.destination_fixtures import (
    FIRST,
    REPLACING,
    SECOND,
    after,
    databases,
    every_mode,
    keyed_modes,
    on,
    refill,
    remake,
    spec_for,
)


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
