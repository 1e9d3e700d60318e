"""Reading Delta tables from Python, and what happens when they are damaged."""

import os
import random
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import lakefeed
from support import judge


@pytest.fixture
def half_readable(target):
    """Reading the file with ids from 10 fails, so a query that works was pushed down."""
    for first in [0, 10]:
        ids = [first, first + 1, first + 2]
        columns = {
            "id": ids,
            "v": [f"v{i}" for i in ids],
            "day": [date(2024, 1, i + 1) for i in ids],
        }
        lakefeed.write(
            target, pa.table(columns | {"d": [Decimal(i) / 4 + Decimal("10.00") for i in ids]})
        )
    table = lakefeed.Table(target)
    (target / table.files("id = 10")[0].path).write_text("unreadable")
    return table


def test_arrow_pandas_and_polars(half_readable):
    assert half_readable.to_arrow(["V"], "id < 2").to_pydict() == {"v": ["v0", "v1"]}
    assert half_readable.to_pandas(["id"], "id < 2")["id"].tolist() == [0, 1]
    assert half_readable.to_polars(where="id < 2")["v"].to_list() == ["v0", "v1"]
    lazy = half_readable.to_polars(lazy=True).filter(pl.col("id") < 2).select("v")
    assert lazy.collect()["v"].to_list() == ["v0", "v1"]
    with pytest.raises(lakefeed.Error, match="is damaged"):
        half_readable.to_arrow()


@pytest.mark.parametrize(
    "condition", ["id < 2", "id IN (0, 1)", "day <= DATE '2024-01-02'", "d < 10.5"]
)
def test_duckdb_pushes_filters_down(half_readable, condition):
    with judge.offline_duckdb() as connection:
        relation = half_readable.to_duckdb(connection, 'my "table"')
        assert relation.filter(condition).fetchall()[1][:2] == (1, "v1")
        query = f'SELECT count(*) FROM "my ""table""" WHERE {condition}'
        assert connection.sql(query).fetchall() == [(2,)]


@pytest.mark.parametrize(
    "condition",
    [
        "day + INTERVAL 1 MONTH <= '2024-02-02'",
        "day - INTERVAL 36 HOURS < '2024-01-01'",
        "day < DATE '2024-01-01' + INTERVAL 2 DAYS",
    ],
)
def test_files_are_skipped_through_an_interval(half_readable, condition):
    assert half_readable.to_arrow(["id"], condition)["id"].to_pylist() == [0, 1]


def test_a_map_is_searched_by_a_key_of_any_width(target):
    names = pa.array([{1: "a"}, None, {1: "b", 3: "c"}, {}], pa.map_(pa.int8(), pa.string()))
    lakefeed.write(target, pa.table({"id": [1, 2, 3, 300], "names": names}))
    table = lakefeed.Table(target)
    for condition, ids in [
        ("names[id] IN ('a', 'c')", [1, 3]),
        ("id > 1 AND names[1] = 'b'", [3]),
        ("names[NULL] IS NULL AND names[300] IS NULL", [1, 2, 3, 300]),
    ]:
        assert table.to_arrow(["id"], condition)["id"].to_pylist() == ids


def test_a_filter_that_the_engine_lacks_is_left_to_pyarrow(target):
    lakefeed.write(target, pa.table({"v": ["ab", "ba"]}))
    dataset = lakefeed.Table(target).to_dataset()
    assert dataset.to_table(filter=pc.utf8_reverse(pc.field("v")) == "ab")["v"].to_pylist() == [
        "ba"
    ]


def test_row_groups_and_columns_that_cannot_matter_are_not_read(target):
    lakefeed.write(target, pa.table({"id": range(900_000), "v": range(900_000)}), memory="16MB")
    [path] = target.glob("*.parquet")
    footer = pq.read_metadata(path)
    last = footer.row_group(footer.num_row_groups - 1)
    with path.open("r+b") as file:
        for chunk in [last.column(0), footer.row_group(0).column(1)]:
            file.seek(chunk.data_page_offset + 200)
            file.write(b"damage")
    table = lakefeed.Table(target)
    assert table.to_arrow(["id"], "id < 5").num_rows == 5
    for columns, where in [(["id"], None), (["v"], "id < 5")]:
        with pytest.raises(lakefeed.Error, match=path.name):
            table.to_arrow(columns, where)


def test_rows_come_in_the_order_they_were_written(target):
    data = pa.table({"id": range(1_000_000)})
    assert (
        lakefeed.write(target, data, target_file_size="200KB", memory="16MB").inserted == 1_000_000
    )
    table = lakefeed.Table(target)
    assert len(table.files()) > 3
    assert table.to_arrow().equals(data)
    assert next(table.batches())["id"][0].as_py() == 0


def test_time_travel_by_the_times_of_commits(target):
    for version in range(3):
        lakefeed.write(target, pa.table({"id": [version]}))
        os.utime(
            target / "_delta_log" / f"{version:020}.json",
            (0, datetime(2020 + version, 1, 1, tzinfo=UTC).timestamp()),
        )
    assert lakefeed.Table(target, timestamp="2021-01-01").version == 1
    assert lakefeed.Table(target, timestamp=datetime(2020, 12, 31)).version == 0
    with pytest.raises(lakefeed.UsageError, match="no version as old"):
        lakefeed.Table(target, timestamp="2019-01-01")
    lakefeed.Table(target).alter(set={"delta.enableInCommitTimestamps": True})
    os.utime(target / "_delta_log" / f"{3:020}.json", (0, 0))
    assert lakefeed.Table(target, timestamp="2023-01-01").version == 2


def test_refresh_reads_only_new_commits_unless_the_table_was_replaced(target):
    for number in range(2):
        lakefeed.write(target, pa.table({"id": [number]}))
    table = lakefeed.Table(target)
    lakefeed.write(target, pa.table({"id": [2]}))
    (target / "_delta_log" / f"{0:020}.json").write_text("unreadable")
    assert table.version == 1
    assert table.refresh().to_arrow()["id"].to_pylist() == [0, 1, 2]
    shutil.rmtree(target)
    for _ in range(5):
        lakefeed.write(target, pa.table({"other": ["x"]}))
    assert table.refresh().to_arrow().to_pydict() == {"other": ["x"] * 5}


def test_a_notebook_shows_rows_as_text(target):
    lakefeed.write(target, pa.table({"<b>": ["<script>", None]}))
    html = lakefeed.Table(target)._repr_html_()
    assert all(part in html for part in ["2 rows", "&lt;b&gt;", "&lt;script&gt;", "NULL"])
    assert "<script>" not in html


@pytest.mark.parametrize("kind", ["v1", "v2"])
def test_damage_gives_an_error_or_the_right_rows_but_never_others(target, kind):
    data = pa.table({"id": range(300), "v": [f"value {i}" for i in range(300)]})
    lakefeed.write(target, data, deletion_vectors=True, checkpoint_kind=kind, checkpoint_interval=1)
    table = lakefeed.Table(target)
    table.delete("id % 3 = 0")
    expected = table.to_arrow()
    generator = random.Random(5)
    for path in [*target.glob("*.bin"), *target.rglob("*.parquet")]:
        whole = path.read_bytes()
        for attempt in range(40):
            damaged = bytearray(whole[: generator.randrange(len(whole))] if attempt < 5 else whole)
            if attempt >= 5:
                # Parquet's footer has no checksum, so only what comes before it is covered.
                covered = (
                    len(whole)
                    if path.suffix == ".bin"
                    else len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
                )
                damaged[generator.randrange(covered)] ^= 1 << generator.randrange(8)
            path.write_bytes(damaged)
            try:
                outcome = lakefeed.Table(target).to_arrow()
            except lakefeed.Error as error:
                outcome = str(error)
            assert (
                path.name in outcome
                if isinstance(outcome, str)
                else attempt >= 5 and outcome.equals(expected)
            )
        path.write_bytes(whole)


def test_lazy_polars_keeps_its_own_order_of_nan(target):
    lakefeed.write(target, pa.table({"x": [0.0, 1.0, float("nan")]}))
    assert len(lakefeed.Table(target).to_polars(lazy=True).filter(pl.col("x") > 0.5).collect()) == 2
