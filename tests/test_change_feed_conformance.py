"""The changes of tables that Spark, Databricks and delta-rs wrote."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import lakefeed
from support.changes import FEED, SIGNS
from test_conformance import CASES, cases, rows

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


def readable_versions(table):
    """Some cases have lost the start of their log, or the files of their old versions."""
    for version in range(lakefeed.Table(table).version + 1):
        try:
            yield version, lakefeed.Table(table, version).to_arrow()
        except lakefeed.Error:
            yield version, None


def in_columns_of(schema, old):
    """Rows as they read after a change of columns. Mapped ones go by their physical names."""
    return pa.table([conformed(old, field) for field in schema], names=schema.names)


def physical(field):
    for value in (field.metadata or {}).values():
        if b"physicalName" in value:
            return json.loads(value)["delta.columnMapping.physicalName"]
    return field.name


def conformed(old, field):
    for name_of in [physical, lambda field: field.name]:
        for candidate in old.schema:
            if name_of(candidate) == name_of(field):
                return old[candidate.name].cast(field.type)
    return pa.nulls(old.num_rows, field.type)


def applied(before, feed):
    signs = SIGNS | {"update_pre": -1, "update_post": 1}
    adds = pa.array([signs[kind] > 0 for kind in feed["_change_type"].to_pylist()], pa.bool_())
    data = feed.drop_columns(FEED)
    total = Counter(before)
    total.update(rows(data.filter(adds)))
    total.subtract(rows(data.filter(pc.invert(adds))))
    return {row: count for row, count in total.items() if count}


@cases(refused=False)
def test_the_changes_of_a_version_lead_from_the_one_before(case):
    table = lakefeed.Table(case / "table")
    old, old_rows, checked = pa.table({}), Counter(), 0
    for version, new in readable_versions(case / "table"):
        new_rows = None if new is None else rows(new)
        if old is not None and new is not None:
            if not old.schema.equals(new.schema):
                old_rows = rows(in_columns_of(new.schema, old))
            assert applied(old_rows, table.changes(version, version).to_arrow()) == new_rows, (
                version
            )
            net = table.changes(version, version, net=True).to_arrow()
            assert applied(old_rows, net) == new_rows, version
            assert len(net) == (old_rows - new_rows).total() + (new_rows - old_rows).total()
            checked += 1
        old, old_rows = new, new_rows
    if not checked:
        assert applied({}, table.changes("snapshot").to_arrow()) == old_rows
