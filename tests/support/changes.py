"""Multisets of rows, and what a change feed does to them."""

from collections import Counter

import pyarrow as pa

FEED = ["_change_type", "_commit_version", "_commit_timestamp"]
SIGNS = {"insert": 1, "update_postimage": 1, "delete": -1, "update_preimage": -1}


def exact(value):
    """A hashable form in which NaN equals NaN and -0.0 differs from 0.0."""
    if isinstance(value, float):
        return repr(value)
    if isinstance(value, dict):
        return tuple(sorted((name, exact(item)) for name, item in value.items()))
    return tuple(map(exact, value)) if isinstance(value, list | tuple) else value


def bag(rows):
    return Counter(map(exact, rows if isinstance(rows, list) else pa.table(rows).to_pylist()))


def weights(feed):
    """The sum of each row's changes, without the zeros."""
    total = Counter()
    for row in feed if isinstance(feed, list) else pa.table(feed).to_pylist():
        total[exact({k: v for k, v in row.items() if k not in FEED})] += SIGNS[row["_change_type"]]
    return {row: weight for row, weight in total.items() if weight}


def difference(before, after):
    return {row: after[row] - before[row] for row in before | after if after[row] != before[row]}


def listed(feed, *columns):
    """The feed as sorted tuples: version, change type, then `columns`."""
    names = ["_commit_version", "_change_type", *columns]
    return sorted(
        (tuple(row[name] for name in names) for row in pa.table(feed).to_pylist()), key=repr
    )


def assert_net(feed, before, after):
    """`feed` leads from one multiset to the other, and has no row that another cancels."""
    feed = pa.table(feed)
    expected = difference(before, after)
    assert weights(feed) == expected
    assert feed.num_rows == sum(map(abs, expected.values()))
    assert set(feed["_change_type"].to_pylist()) <= {"insert", "delete"}
