"""The changes of tables that Spark, Databricks and delta-rs wrote."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import lakefeed
from support.changes import FEED, SIGNS
from support.conformance import CASES, cases, rows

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


# These have lost the start of their log, began without a schema, or name files that never were.
FIRST_READABLE = {"checkpoint-cdf-table": 3, "delta-live-table": 1, "deltalog-getchanges": 1}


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


# Their commits were made by hand, with change data that no data file bears out. The expected reads
# have those rows, so here only the netted form can lead to the next version.
INVENTED_CHANGE_DATA = ["cdf-table-simple", "cdf-table-update-ops"]
# A million rows in one version, which Arrow compares faster.
LARGE = ["parquet-decimal-dictionaries", "parquet-decimal-dictionaries-v2"]


@cases(refused=False, but=LARGE)
def test_the_changes_of_a_version_lead_from_the_one_before(case):
    table = lakefeed.Table(case / "table")
    old, first = pa.table({}), 0
    if case.name in FIRST_READABLE:
        first = FIRST_READABLE[case.name] + 1
        old = lakefeed.Table(case / "table", first - 1).to_arrow()
        assert applied({}, table.changes("snapshot", first - 1).to_arrow()) == rows(old)
    old_rows = rows(old)
    for version in range(first, table.version + 1):
        new = lakefeed.Table(case / "table", version).to_arrow()
        new_rows = rows(new)
        if not old.schema.equals(new.schema):
            old_rows = rows(in_columns_of(new.schema, old))
        if case.name not in INVENTED_CHANGE_DATA:
            assert applied(old_rows, table.changes(version, version).to_arrow()) == new_rows, (
                version
            )
        net = table.changes(version, version, net=True).to_arrow()
        assert applied(old_rows, net) == new_rows, version
        assert len(net) == (old_rows - new_rows).total() + (new_rows - old_rows).total()
        old, old_rows = new, new_rows


@pytest.mark.parametrize(
    "case", [p.parent for p in CASES if p.parent.name in LARGE], ids=lambda p: p.name
)
@pytest.mark.parametrize("net", [False, True])
def test_the_changes_of_a_large_first_version_are_its_rows(case, net):
    table = lakefeed.Table(case / "table")
    feed = table.changes(net=net).to_arrow()
    assert (table.version, feed["_change_type"].unique().to_pylist()) == (0, ["insert"])
    assert feed.drop_columns(FEED).sort_by("id") == table.to_arrow().sort_by("id")
