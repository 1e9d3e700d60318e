"""Tables that Spark, Databricks and delta-rs wrote, from the folder in LAKEFEED_TEST_DATA."""

import json

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import lakefeed
from support.conformance import CASES, FOLDER, cases, rows
from support.outside_data import need, writable_copy


def test_the_cases_are_there():
    need(FOLDER)
    assert CASES


@cases(refused=True)
def test_refusals(case):
    with pytest.raises(lakefeed.Error):
        lakefeed.Table(case / "table").to_arrow()


@cases(refused=False)
def test_snapshot_reads(case):
    for read in json.loads((case / "case.json").read_text())["reads"]:
        ours = lakefeed.Table(case / "table", read["version"]).to_arrow()
        ours.validate(full=True)
        expected = pq.read_table(case / read["expected"])
        assert sorted(ours.column_names) == sorted(expected.column_names)
        assert rows(ours) == rows(expected), f"version {read['version']}"


# In these two the statistics contradict the rows.
@cases(refused=False, but=["parsed-stats", "issue-1374"])
def test_statistics_never_hide_a_row(case):
    table = lakefeed.Table(case / "table")
    everything = table.to_arrow()
    for field in everything.schema:
        if pa.types.is_nested(field.type) or pa.types.is_null(field.type):
            continue
        values = everything[field.name]
        name = "`{}`".format(field.name.replace("`", "``"))
        assert table.to_arrow([field.name], f"{name} IS NULL").num_rows == values.null_count
        present = values.drop_null()
        for value in [pc.min(present), pc.max(present)] if len(present) else []:
            found = table.to_dataset().count_rows(pc.field(field.name) == value)
            assert found == pc.sum(pc.equal(present, value)).as_py(), field.name


@cases(refused=False)
def test_rewriting_keeps_the_rows_or_is_refused_by_name(case, tmp_path):
    copy = writable_copy(case / "table", tmp_path / "t")
    table = lakefeed.Table(copy)
    before = table.to_arrow()
    features = " ".join(json.loads((case / "case.json").read_text())["features"])
    unsupported = ["identity", "collations", "icebergCompat", "liquid", "materializePartition"]
    if any(word in features for word in unsupported):
        with pytest.raises(lakefeed.Error, match=r"the table uses .*, so lakefeed cannot write it"):
            lakefeed.write(copy, before)
        return
    lakefeed.write(copy, before)
    table.optimize()
    table.checkpoint()
    table.vacuum("0", force=True)
    assert rows(lakefeed.Table(copy).to_arrow()) == rows(before) + rows(before)
