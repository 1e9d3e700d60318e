"""What the engine makes of the batches that a program's function returns."""

from decimal import Decimal

import pytest

import lakefeed
from support import feed, judge

MODES = ["history", "upsert"]


@pytest.fixture
def sync(db, tmp_path):
    db.create("t", {"id": "int", "mail": "text"}, ["id"], [(1, "a@x"), (2, "b@x"), (3, "c@x")])

    def run(transform, **spec):
        spec |= {"source": "t", "destination": "t", "transform": transform, "batch_size": 1}
        (result,) = lakefeed.sync_tables(db.url, tmp_path, {"t": spec}, raise_errors=False)
        return result

    return run


def column(tmp_path, name):
    return [row[name] for row in judge.query(tmp_path / "t", "SELECT * FROM t ORDER BY id")]


def adding(values):
    return lambda rows: [row | {"x": values[row["id"] - 1]} for row in rows]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([None, 2, None], "long"),
        ([1, 2.5, None], "double"),
        ([Decimal("1.5"), 2, Decimal("1234.125")], "decimal(38,18)"),
        ([None, None, None], "string"),
    ],
)
def test_a_column_has_the_type_of_all_batches_together(sync, tmp_path, mode, values, kind):
    assert sync(adding(values), mode=mode).error is None
    assert (judge.types(tmp_path / "t")["x"], column(tmp_path, "x")) == (kind, values)


@pytest.mark.parametrize("values", [[1, "two", 3], [2**53 + 1, 0.5, 1]])
def test_values_that_no_one_type_holds_are_refused(sync, tmp_path, values):
    assert "'x'" in str(sync(adding(values), mode="upsert").error)
    assert not (tmp_path / "t" / "_delta_log").exists()


@pytest.mark.parametrize("mode", [*MODES, "full_refresh"])
def test_an_emptied_source_changes_no_column(db, sync, tmp_path, mode):
    def domain_only(rows):
        return [{"id": row["id"], "domain": row["mail"][2:]} for row in rows]

    sync(domain_only, mode=mode)
    db.run("DELETE FROM t")
    result = sync(domain_only, mode=mode, drop_extra_columns=True)
    assert (result.error, result.columns_added, result.columns_dropped) == (None, [], [])
    assert list(judge.types(tmp_path / "t")) == ["id", "domain"]


def test_a_history_records_changes_in_what_the_transform_gives(db, sync, tmp_path):
    def hide(rows):
        return [row | {"mail": row["mail"][0]} for row in rows]

    assert (sync(hide).rows_read, sync(hide).rows_written) == (3, 0)
    db.run("UPDATE t SET mail = 'a@y' WHERE id = 1", "UPDATE t SET mail = 'z@x' WHERE id = 2")
    assert sync(hide).rows_written == 1
    assert feed.run("verify", db.url, "t", tmp_path / "t", "--repair").returncode == 2
    assert sorted(row["mail"] for row in judge.current(tmp_path / "t")) == ["a", "c", "z"]


def test_soft_deletes_go_by_the_keys_that_the_transform_gives(db, sync, tmp_path):
    def shift(rows):
        return [row | {"id": row["id"] + 100} for row in rows]

    sync(shift, mode="soft_delete", incremental_column="id")
    db.run("DELETE FROM t WHERE id = 2")
    assert sync(shift, mode="soft_delete", incremental_column="id").rows_soft_deleted == 1
    assert [at is None for at in column(tmp_path, "deleted_at")] == [True, False, True]
