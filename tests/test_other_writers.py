"""A history table that Delta's other writers also touch."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support import judge
from support.feed import counts
from support.tables import one_change_of_each_kind, three_rows


@pytest.fixture
def loaded(pg_feed):
    three_rows(pg_feed.db)
    pg_feed.load()
    one_change_of_each_kind(pg_feed.db)
    pg_feed.load()
    return pg_feed


def forget_log_before_checkpoint(target):
    table = DeltaTable(target)
    table.create_checkpoint()
    for version in range(table.version()):
        (target / "_delta_log" / f"{version:020}.json").unlink()


@pytest.mark.parametrize("mode", ["history", "simple_delta"])
@pytest.mark.parametrize("clean_log", [False, True])
@pytest.mark.parametrize(
    ("change", "mended"),
    [
        (lambda table: table.restore(0), (1, 1)),
        (lambda table: table.delete("id = 3"), (1, 0)),
        (lambda table: table.update({"v": "'forged'"}, predicate="id = 3"), (0, 1)),
    ],
)
def test_a_change_by_another_writer_voids_the_index(loaded, change, mended, clean_log, mode):
    loaded.load("--mode", mode)
    change(DeltaTable(loaded.target))
    if clean_log:
        DeltaTable(loaded.target).alter.set_table_properties({"delta.checkpointInterval": "50"})
        forget_log_before_checkpoint(loaded.target)
    result = loaded.load("--mode", mode)
    assert (result["method"], counts(result)[:2]) == ("compare", mended)
    loaded.load()
    loaded.assert_exact()


def test_compaction_by_another_writer_keeps_the_index(loaded):
    DeltaTable(loaded.target).optimize.compact()
    loaded.db.run("UPDATE t SET n = 9 WHERE id = 3")
    result = loaded.load()
    assert (result["method"], counts(result), result["notices"]) == ("version", (0, 1, 0), [])
    loaded.assert_exact()


def test_timestamps_never_run_backwards(loaded):
    future = datetime(2999, 1, 1, tzinfo=UTC)
    row = {"id": 3, "v": "future", "n": 3, "__timestamp": future}
    row |= {"__is_deleted": False, "__is_full_load": False}
    schema = pa.schema(DeltaTable(loaded.target).schema().to_arrow())
    write_deltalake(loaded.target, pa.Table.from_pylist([row], schema), mode="append")
    assert loaded.load()["timestamp"] == "2999-01-01T00:00:00.000001Z"
    loaded.db.run("DELETE FROM t WHERE id = 3")
    assert loaded.load()["timestamp"] == "2999-01-01T00:00:00.000002Z"
    loaded.assert_exact()


def test_properties_and_comments_of_others_survive_a_schema_change(loaded):
    table = DeltaTable(loaded.target)
    table.alter.set_table_properties({"delta.logRetentionDuration": "interval 90 days"})
    table.alter.set_column_metadata("v", {"comment": "the value"})
    loaded.db.run("ALTER TABLE t ADD extra int")
    loaded.load()
    table = DeltaTable(loaded.target)
    assert table.metadata().configuration["delta.logRetentionDuration"] == "interval 90 days"
    assert table.schema().fields[1].metadata == {"comment": "the value"}


def test_append_only_allows_loads_and_refuses_overwrite(loaded):
    DeltaTable(loaded.target).alter.set_table_properties({"delta.appendOnly": "true"})
    loaded.db.run("DELETE FROM t WHERE id = 3")
    assert loaded.load()["deleted"] == 1
    assert "delta.appendOnly" in loaded.refused(2, "--mode", "overwrite")


def test_a_constraint_is_never_ignored(loaded):
    DeltaTable(loaded.target).alter.add_constraint({"small": "id < 10"})
    loaded.db.run("INSERT INTO t VALUES (10, 'x', 0)")
    assert "small" in loaded.refused(1)


def test_a_feature_that_we_do_not_know_is_refused_by_name(loaded):
    protocol = '{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["novel"]}}'
    (loaded.target / "_delta_log" / f"{2:020}.json").write_text(protocol)
    loaded.db.run("DELETE FROM t")
    assert "novel" in loaded.refused(1)


def test_a_newer_format_is_refused(loaded):
    DeltaTable(loaded.target).alter.set_table_properties(
        {"lakefeed.formatVersion": "2"}, raise_if_not_exists=False
    )
    assert "upgrade lakefeed" in loaded.refused(2)
    assert len(judge.history(loaded.target)) == 6
