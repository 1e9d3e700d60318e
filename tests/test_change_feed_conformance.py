"""The changes of tables that Spark, Databricks and delta-rs wrote."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakefeed
from test_conformance import CASES, cases, rows

FEED = ["_change_type", "_commit_version", "_commit_timestamp"]
READS = [
    pytest.param(path.parent, read, id=f"{path.parent.name}-{read['from']}-{read['to']}")
    for path in CASES
    for read in json.loads(path.read_text()).get("changes", [])
]


@pytest.mark.parametrize(("case", "read"), READS)
def test_change_feed_reads(case, read):
    ours = lakefeed.Table(case / "table", read["to"]).changes(read["from"], read["to"]).to_arrow()
    ours.validate(full=True)
    assert ours.column_names[-3:] == FEED
    assert ours.num_rows == read["rows"]
    assert rows(ours.drop_columns("_commit_timestamp")) == rows(
        pq.read_table(case / read["expected"])
    )
