"""Commits that rest on a version, comments, and cheap compaction."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge


def rows(*ids):
    return pa.table({"id": list(ids)})


@pytest.mark.parametrize("mode", ["append", "overwrite", "upsert"])
def test_a_base_version_passes_compaction_but_not_other_rows(target, mode):
    options = {"mode": mode, "key": ["id"] if mode == "upsert" else None}
    lakefeed.write(target, rows(1), base_version=-1)
    lakefeed.write(target, rows(2))
    lakefeed.Table(target).optimize()
    with pytest.raises(lakefeed.RetryableError, match="in version 1"):
        lakefeed.write(target, rows(3), base_version=0, **options)
    assert lakefeed.write(target, rows(3), base_version=1, **options).version == 3


def test_a_base_version_holds_against_a_writer_that_comes_in_mid_write(target):
    def batches():
        lakefeed.write(target, rows(2))
        yield from rows(3).to_batches()

    lakefeed.write(target, rows(1))
    stream = pa.RecordBatchReader.from_batches(rows(3).schema, batches())
    with pytest.raises(lakefeed.RetryableError):
        lakefeed.write(target, stream, base_version=0)
    assert sorted(row["id"] for row in judge.query(target)) == [1, 2]


def test_comments_are_set_once_and_removed(target):
    lakefeed.write(target, rows(1))
    table = lakefeed.Table(target)
    committed = [table.alter(description="d", comments={"ID": "c"}).committed for _ in range(2)]
    assert committed == [True, False]
    assert DeltaTable(target).schema().fields[0].metadata == {"comment": "c"}
    table.alter(description="", comments={"id": ""})
    outside = DeltaTable(target)
    assert (outside.metadata().description, outside.schema().fields[0].metadata) == (None, {})


def test_compact_waits_for_thirty_two_files(target):
    for number in range(32):
        lakefeed.write(target, rows(number))
        assert lakefeed.Table(target).compact().committed == (number == 31)
    assert (len(lakefeed.Table(target).files()), len(judge.query(target))) == (1, 32)
