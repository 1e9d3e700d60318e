"""Writing and editing Delta tables from Python."""

import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable

import lakefeed
from support import judge


def numbers(*ids, **more):
    return pa.table({"id": pa.array(ids, pa.int64()), **more})


def contents(target):
    ours = lakefeed.Table(target).to_arrow().to_pylist()
    assert judge.bag(ours) == judge.bag(judge.query(target))
    return sorted(ours, key=lambda row: repr(row["id"]))


def ids(target):
    return [row["id"] for row in contents(target)]


def refused(error, words, target, change):
    before = judge.table_files(target)
    with pytest.raises(error, match=words):
        change()
    assert judge.table_files(target) == before


def test_modes(target):
    assert lakefeed.write(target, numbers().schema, name="things").version == 0
    assert lakefeed.write(target, numbers(1), "error").inserted == 1
    assert not lakefeed.write(target, numbers(2), "ignore").committed
    assert not lakefeed.write(target, numbers()).committed
    refused(
        lakefeed.UsageError,
        "already has rows",
        target,
        lambda: lakefeed.write(target, numbers(2), "error"),
    )
    lakefeed.write(target, numbers(2), commit_metadata={"job": "nightly"}, operation="NIGHTLY")
    assert ids(target) == [1, 2]
    [commit] = DeltaTable(target).history(1)
    assert (commit["job"], commit["operation"]) == ("nightly", "NIGHTLY")
    assert lakefeed.write(target, numbers(3), "overwrite").deleted == 2
    assert (ids(target), DeltaTable(target).metadata().name) == ([3], "things")


def test_every_arrow_type_that_delta_can_hold(target):
    moment = datetime(2024, 1, 2, 3, 4, 5, 6, tzinfo=UTC)
    identifier = uuid.UUID(int=7)
    columns = {
        "id": (pa.array([2**64 - 1], pa.uint64()), Decimal(2**64 - 1)),
        "u8": (pa.array([255], pa.uint8()), 255),
        "view": (pa.array(["é"], pa.string_view()), "é"),
        "dictionary": (pa.array(["a"]).dictionary_encode(), "a"),
        "fixed": (pa.array([b"ab"], pa.binary(2)), b"ab"),
        "day": (pa.array([date(2024, 1, 2)], pa.date64()), date(2024, 1, 2)),
        "zoned": (pa.array([moment], pa.timestamp("ns", "Asia/Tokyo")), moment),
        "wide": (pa.array([Decimal("1.5")], pa.decimal256(5, 1)), Decimal("1.5")),
        "uuid": (pa.array([identifier.bytes], pa.uuid()), str(identifier)),
        "large": (pa.array([["a"]], pa.large_list(pa.large_string())), ["a"]),
        "pair": (pa.array([[1, 2]], pa.list_(pa.uint8(), 2)), [1, 2]),
        "map": (
            pa.array([[("k", {"x": 1})]], pa.map_(pa.string(), pa.struct({"x": pa.int8()}))),
            [("k", {"x": 1})],
        ),
    }
    lakefeed.write(target, pa.table({name: array for name, (array, _) in columns.items()}))
    assert contents(target) == [{name: value for name, (_, value) in columns.items()}]


def test_slices_of_nested_columns_keep_their_rows(target):
    values = [None if i % 3 == 0 else {"l": [i] * (i % 4), "s": {"x": i}} for i in range(50)]
    data = numbers(*range(50), v=values).slice(11, 20)
    lakefeed.write(target, data, properties={"delta.columnMapping.mode": "id"})
    assert lakefeed.Table(target).to_arrow().to_pylist() == data.to_pylist()


def test_data_frames(target):
    lakefeed.write(target, pd.DataFrame({"id": [1, 2], "v": ["a", None]}).iloc[[1, 0]])
    lakefeed.write(target, pl.DataFrame({"V": ["c"], "id": [3]}))
    assert contents(target) == [{"id": 1, "v": "a"}, {"id": 2, "v": None}, {"id": 3, "v": "c"}]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (numbers(1, extra=[1]), "no column 'extra'"),
        (numbers(1, small=[300]), "column 'small': the value 300 does not fit the type byte"),
        (numbers(1, at=pa.array([1], pa.timestamp("ns"))), "column 'at'.*would lose data"),
        (numbers(1, real=[2**53 + 1]), "would round 1 value"),
        (numbers(1, s=[{"x": 1, "y": 2}]), "no field 'y'"),
        (numbers(1, s=[1]), "column 's': it is long, and the table has struct"),
        (numbers(None), "'id' is NOT NULL"),
    ],
)
def test_nothing_is_changed_or_lost_to_fit_the_table(target, data, words):
    fields = {
        "small": pa.int8(),
        "at": pa.timestamp("us"),
        "real": pa.float64(),
        "s": pa.struct({"x": pa.int64()}),
    }
    lakefeed.write(target, pa.schema([pa.field("id", pa.int64(), nullable=False), *fields.items()]))
    refused(lakefeed.DataError, words, target, lambda: lakefeed.write(target, data))


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (numbers(1, t=pa.array([1], pa.time32("s"))), {}, "column 't': Delta has no type"),
        (numbers(1, ID=[1]), {}, "two columns"),
        (numbers(1), {"partition_by": ["id"]}, "not a partition column"),
        (numbers(1), {"partition_by": ["x"]}, "cannot partition by x"),
        (
            numbers(1),
            {"properties": {"delta.universalFormat.enabledFormats": "iceberg"}},
            "cannot set",
        ),
        (numbers(1), {"properties": {"delta.appendOnly": "yes"}}, "true or false"),
        (numbers(1), {"properties": {"delta.feature.novel": "supported"}}, "novel"),
        (numbers(1), {"mode": "upsert"}, "key"),
        (numbers(1), {"txn_version": 1}, "together"),
        ([1, 2], {}, "the data is a list"),
    ],
)
def test_a_table_that_cannot_be_made_leaves_nothing(target, data, options, words):
    with pytest.raises(lakefeed.UsageError, match=words):
        lakefeed.write(target, data, **options)
    assert not target.exists()


def test_a_stream_that_fails_commits_nothing(target):
    def batches():
        yield from numbers(1).to_batches()
        raise ValueError("the source broke")

    lakefeed.write(target, numbers(0))
    stream = pa.RecordBatchReader.from_batches(numbers().schema, batches())
    refused(lakefeed.Error, "the source broke", target, lambda: lakefeed.write(target, stream))


def test_schema_merge_and_overwrite(target):
    lakefeed.write(target, numbers(1, s=[{"x": 1}]))
    lakefeed.write(target, numbers(2, s=[{"y": "b"}], extra=[True]), schema_mode="merge")
    assert contents(target) == [
        {"id": 1, "s": {"x": 1, "y": None}, "extra": None},
        {"id": 2, "s": {"x": None, "y": "b"}, "extra": True},
    ]
    fresh = pa.table({"id": ["a"], "p": [1]})
    lakefeed.write(target, fresh, "overwrite", schema_mode="overwrite", partition_by=["p"])
    assert contents(target) == fresh.to_pylist()
    refused(
        lakefeed.UsageError,
        "partitioned by",
        target,
        lambda: lakefeed.write(target, fresh, partition_by=[]),
    )


def test_a_name_with_a_space_turns_column_mapping_on(target):
    lakefeed.write(target, numbers(1))
    result = lakefeed.write(target, numbers(2, **{"unit price": [5]}), schema_mode="merge")
    assert "column mapping" in result.notices[0]
    assert [row["unit price"] for row in contents(target)] == [None, 5]


@pytest.mark.parametrize(
    ("value", "logged"),
    [
        *[(text, text) for text in ["a b", "a/b", "5%", "é:+", "..", "x" * 400]],
        (pa.scalar(None, pa.string()), None),
        (Decimal("-1.50"), "-1.50"),
        (datetime(2024, 1, 2, 3, 4, 5, 60, tzinfo=UTC), "2024-01-02T03:04:05.000060Z"),
        (datetime(2024, 1, 2, 3, 4, 5), "2024-01-02 03:04:05.000000"),
        (date(1, 1, 1), "0001-01-01"),
        (True, "true"),
        (-0.1, "-0.1"),
    ],
    ids=range(13),
)
def test_partition_values_survive_write_compaction_and_vacuum(target, value, logged):
    for number in [1, 2]:
        data = numbers(number, p=pa.array([value]))
        lakefeed.write(target, data, partition_by=["p"])
    table = lakefeed.Table(target)
    table.optimize()
    assert len(table.vacuum("0", force=True).files) == 2
    assert [file.partition_values for file in table.files()] == [{"p": logged}]
    assert [row["p"] for row in contents(target)] == data["p"].to_pylist() * 2


def test_an_empty_partition_value_is_refused(target):
    with pytest.raises(lakefeed.DataError, match="would read back as NULL"):
        lakefeed.write(target, numbers(1, p=[""]), partition_by=["p"])


def test_more_partitions_than_memory_or_open_files(target):
    count = 200_000
    data = pa.table(
        {"id": range(count), "p": [i % 150 for i in range(count)], "v": ["x" * 100] * count}
    )
    lakefeed.write(target, data, partition_by=["p"], memory="16MB")
    assert judge.query(target, "SELECT count(DISTINCT id) AS n FROM t WHERE p = id % 150") == [
        {"n": count}
    ]


def test_a_transaction_is_really_checked(target):
    for number, version, committed in [(1, 5, True), (2, 5, False), (3, 4, False), (4, 6, True)]:
        assert (
            lakefeed.write(target, numbers(number), txn_app_id="job", txn_version=version).committed
            == committed
        )
    assert not lakefeed.Table(target).delete(txn_app_id="job", txn_version=6).committed
    assert (ids(target), DeltaTable(target).transaction_version("job")) == ([1, 4], 6)


def test_statistics_can_be_off_and_files_left_uncommitted(target):
    lakefeed.write(target, numbers(1), stats=False)
    assert lakefeed.Table(target).files()[0].stats["minValues"] == {}
    [staged] = lakefeed.write(target, numbers(2), commit=False).staged
    assert ((target / staged["path"]).exists(), ids(target)) == (True, [1])


def test_replace_where_refuses_rows_outside_it(target):
    lakefeed.write(target, numbers(1, 2))
    refused(
        lakefeed.DataError,
        "id=1 is outside",
        target,
        lambda: lakefeed.write(target, numbers(1), replace_where="id > 1"),
    )


def test_duplicates_in_a_merge(target):
    lakefeed.write(target, numbers(1, v=["old"]))
    table = lakefeed.Table(target)
    twice = numbers(1, 1, v=["a", "b"])
    refused(
        lakefeed.DataError,
        "more than one source row .* id=1",
        target,
        lambda: table.merge(twice, ["id"]),
    )
    refused(
        lakefeed.DataError,
        "the key id=5",
        target,
        lambda: lakefeed.write(target, numbers(5, 5), key=["id"]),
    )
    assert table.merge(twice, ["id"], when_not_matched="insert").inserted == 0
    assert table.merge(twice, ["id"], where="s.v = 'b'", when_matched="update").updated == 1
    assert contents(target) == [{"id": 1, "v": "b"}]


def test_merge_keys_may_differ_in_name_and_type_and_null_matches_nothing(target):
    lakefeed.write(target, pa.table({"id": pa.array([1, None], pa.int8()), "v": ["a", "b"]}))
    source = pa.table({"key": [1, None, 257], "v": ["x", "y", "z"]})
    result = lakefeed.Table(target).merge(source, {"id": "key"}, when_matched="update")
    assert (result.updated, [row["v"] for row in contents(target)]) == (1, ["x", "b"])


@pytest.mark.parametrize("vectors", [False, True])
def test_a_merge_larger_than_memory(target, vectors):
    count = 200_000
    lakefeed.write(
        target, pa.table({"id": range(count), "n": [0] * count}), deletion_vectors=vectors
    )
    source = pa.table({"id": range(count // 2, count * 2), "n": [1] * (count * 3 // 2)})
    result = lakefeed.Table(target).merge(
        source, ["id"], when_matched={"set": {"n": "t.n + 2"}}, when_not_matched="insert",
        when_not_matched_by_source="delete if id < 10", memory="16MB",
    )  # fmt: skip
    assert (result.inserted, result.updated, result.deleted) == (count, count // 2, 10)
    assert judge.query(target, "SELECT count(*) AS c, sum(n) AS n FROM t") == [
        {"c": 2 * count - 10, "n": 2 * count}
    ]


def test_edits_open_only_files_that_can_match(target):
    for first in [0, 10]:
        lakefeed.write(target, numbers(first, first + 1, v=[0, 0]))
    table = lakefeed.Table(target)
    (target / table.files("id >= 10")[0].path).write_text("unreadable")
    assert table.update({"v": "1"}, "id = 0").updated == 1
    assert table.merge(numbers(1, 2, v=[2, 2]), ["id"]).updated == 1
    assert table.delete("id < 1").deleted == 1
    assert table.to_arrow(where="id < 10")["v"].to_pylist() == [2, 2]


def test_deletion_vectors_leave_the_file_and_accumulate(target):
    lakefeed.write(target, pa.table({"id": range(200_000)}), deletion_vectors=True)
    table = lakefeed.Table(target)
    [file] = table.files()
    table.delete("id % 2 = 1 AND id < 100000")
    table.delete("id % 1000 = 0")
    assert [(f.path, f.deleted_rows, f.stats["tightBounds"]) for f in table.files()] == [
        (file.path, 50_200, False)
    ]
    expected = sum(i for i in range(200_000) if i % 1000 and (i % 2 == 0 or i > 100_000))
    assert judge.query(target, "SELECT sum(id) AS total FROM t") == [{"total": expected}]
    table.optimize()
    assert [(f.deleted_rows, f.stats["numRecords"]) for f in table.files()] == [(0, 149_800)]


@pytest.mark.parametrize("partition_by", [[], ["v"]])
def test_change_data_is_what_deltalake_expects(target, partition_by):
    lakefeed.write(
        target, numbers(1, 2, 3, v=["a", "b", "c"]), change_feed=True, partition_by=partition_by
    )
    source = numbers(1, 2, 4, v=["x", "gone", "d"])
    lakefeed.Table(target).merge(
        source, ["id"], when_matched=["delete if s.v = 'gone'", "update"], when_not_matched="insert"
    )
    changes = pa.table(DeltaTable(target).load_cdf(starting_version=1).read_all()).to_pylist()
    assert sorted((row["id"], row["v"], row["_change_type"]) for row in changes) == [
        (1, "a", "update_preimage"), (1, "x", "update_postimage"),
        (2, "b", "delete"), (4, "d", "insert"),
    ]  # fmt: skip


def test_constraints_are_checked_on_old_and_new_rows(target):
    lakefeed.write(target, numbers(1, 5))
    table = lakefeed.Table(target)
    refused(
        lakefeed.DataError,
        "id=5 breaks the constraint small",
        target,
        lambda: table.alter(add_constraints={"small": "id < 3"}),
    )
    refused(
        lakefeed.UsageError,
        "soundex",
        target,
        lambda: table.alter(add_constraints={"odd": "soundex(id) = 1"}),
    )
    table.alter(add_constraints={"small": "id < 9"})
    for change in [
        lambda: lakefeed.write(target, numbers(None)),
        lambda: table.update({"id": "id * 2"}),
        lambda: table.merge(numbers(9), ["id"]),
    ]:
        refused(lakefeed.DataError, "small", target, change)
    refused(lakefeed.UsageError, "small", target, lambda: table.alter(rename={"id": "key"}))
    table.alter(drop_constraints=["small"])
    assert table.update({"id": "id * 2"}).updated == 2


def test_generated_columns_and_invariants(target):
    twice = pa.field("twice", pa.int64(), metadata={"delta.generationExpression": "id * 2"})
    invariant = '{"expression": {"expression": "id > 0"}}'
    lakefeed.write(
        target,
        pa.schema([pa.field("id", pa.int64(), metadata={"delta.invariants": invariant}), twice]),
    )
    lakefeed.write(target, numbers(1))
    lakefeed.Table(target).update({"id": "4"})
    assert contents(target) == [{"id": 4, "twice": 8}]
    refused(
        lakefeed.DataError,
        "generated column",
        target,
        lambda: lakefeed.write(target, numbers(1, twice=[3])),
    )
    refused(lakefeed.DataError, "invariant", target, lambda: lakefeed.write(target, numbers(0)))


def test_append_only(target):
    lakefeed.write(target, numbers(1), properties={"delta.appendOnly": True})
    lakefeed.write(target, numbers(2))
    table = lakefeed.Table(target)
    for change in [table.delete, lambda: lakefeed.write(target, numbers(3), "overwrite")]:
        refused(lakefeed.UsageError, "appendOnly", target, change)
    assert table.optimize().files_removed == 2


def test_the_columns_with_statistics_follow_renames_and_drops(target):
    listed = "delta.dataSkippingStatsColumns"
    data = numbers(1, a=[1], b=[2], s=[{"x": 1, "y": 2}], old=[3])
    lakefeed.write(target, data, properties={listed: "id, a,`b`,s.x,s.y,old"})
    renames = {"a": "b", "b": "a", "s": "t", "s.x": "z"}
    lakefeed.Table(target).alter(rename=renames, drop=["old", "s.y"])
    assert lakefeed.Table(target).info()["properties"][listed] == "id,`b`,`a`,`t`.`z`"


def test_columns_are_added_renamed_dropped_and_widened(target):
    data = numbers(1, p=["x"], s=[{"a": 1, "b": 2}], old=["secret"], n=pa.array([7], pa.int16()))
    lakefeed.write(target, data, partition_by=["p"])
    table = lakefeed.Table(target)
    table.alter(
        rename={"p": "part", "s.a": "first"},
        drop=["old", "s.b"],
        add={"old": "string", "s.c": "date"},
    )
    table.alter(widen={"n": "decimal(12,2)"})
    assert contents(target) == [
        {"id": 1, "part": "x", "s": {"first": 1, "c": None}, "n": Decimal(7), "old": None}
    ]
    assert table.info()["reader_version"] == 2
    refused(lakefeed.UsageError, "not wider", target, lambda: table.alter(widen={"id": "integer"}))
    refused(lakefeed.UsageError, "laid out by", target, lambda: table.alter(drop=["part"]))
    table.restore(0)
    assert contents(target) == data.to_pylist()


def test_fields_of_a_struct_are_set_one_by_one(target):
    place = [{"city": "a", "geo": {"x": 1, "y": 2}}, None]
    lakefeed.write(target, numbers(1, 2, place=place), change_feed=True)
    table = lakefeed.Table(target)
    table.update({"place.geo.x": "place.geo.y", "Place.geo.Y": "id * 10"})
    table.merge(
        numbers(1, 3, city=["b", "c"]),
        ["id"],
        when_matched={"action": "update", "set": {"place.city": "s.city"}},
        when_not_matched={"action": "insert", "set": {"id": "s.id", "place.city": "s.city"}},
    )
    assert [row["place"] for row in contents(target)] == [
        {"city": "b", "geo": {"x": 2, "y": 10}},
        {"city": None, "geo": {"x": None, "y": 20}},
        {"city": "c", "geo": None},
    ]
    for values, words in [
        ({"place": "NULL", "place.city": "'x'"}, "set twice"),
        ({"place.town": "'x'"}, "the fields are city, geo"),
        ({"id.x": "1"}, "not a struct"),
    ]:
        refused(lakefeed.UsageError, words, target, lambda values=values: table.update(values))


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_nested_columns_are_added(target, mapping):
    lakefeed.write(target, numbers(1), properties={"delta.columnMapping.mode": mapping})
    table = lakefeed.Table(target)
    table.alter(add={"s": "STRUCT<Price: decimal(5, 2), `tags` map<string,array<int>>>"})
    table.alter(add={"s.inner": "struct<at:timestamp_ntz>"})
    table.update({"s.inner": "named_struct('at', '2024-01-01')", "s.price": "1.5"})
    added = {"Price": Decimal("1.50"), "tags": None, "inner": {"at": datetime(2024, 1, 1)}}
    assert contents(target) == [{"id": 1, "s": added}]
    for text, words in [
        ("struct<a>", "NAME:TYPE"),
        ("struct<a:int", "is not a type"),
        ("map<int>", "is not a type"),
        ("struct<a:int,A:int>", "'[aA]'"),
        ("array<" * 500 + "int" + ">" * 500, "100 levels"),
    ]:
        refused(lakefeed.UsageError, words, target, lambda text=text: table.alter(add={"t": text}))


@pytest.mark.parametrize("folder", ["", "year=2024"])
def test_a_folder_of_plain_parquet_is_not_taken_over(target, folder):
    (target / folder).mkdir(parents=True)
    (target / folder / f"part-00000-{uuid.uuid4()}-c000.snappy.parquet").touch()
    refused(
        lakefeed.UsageError, "folder of its own", target, lambda: lakefeed.write(target, numbers(1))
    )


def test_float_bounds_skip_files_but_never_a_nan(target):
    for values in [[1.0, 2.0], [1.0, float("nan")]]:
        lakefeed.write(
            target, numbers(1, 2, f=values), properties={"delta.parquet.compression.codec": "zstd"}
        )
    table = lakefeed.Table(target)
    assert [file.path.endswith(".zstd.parquet") for file in table.files("f > 5")] == [True]
    assert table.to_arrow(where="f > 5").num_rows == 1


@pytest.mark.parametrize("partition_by", [[], ["a"]])
def test_names_can_be_swapped(target, partition_by):
    lakefeed.write(target, numbers(1, a=[2], b=[3], s=[{"x": 4}]), partition_by=partition_by)
    lakefeed.Table(target).alter(rename={"a": "b", "b": "a", "s": "t", "s.x": "y"})
    assert contents(target) == [{"id": 1, "b": 2, "a": 3, "t": {"y": 4}}]


def test_a_rule_never_moves_to_another_column(target):
    lakefeed.write(target, numbers(1, n=[-1]), properties={"delta.constraints.positive": "id > 0"})
    table = lakefeed.Table(target)
    refused(
        lakefeed.UsageError, "positive", target, lambda: table.alter(rename={"id": "n", "n": "id"})
    )
    assert table.alter(drop=["id"], drop_constraints=["positive"]).committed


def test_column_mapping_can_go_off_and_on_again(target):
    lakefeed.write(
        target, numbers(1, v=[1]).schema, properties={"delta.columnMapping.mode": "name"}
    )
    table = lakefeed.Table(target)
    table.alter(set={"delta.columnMapping.mode": "none"})
    lakefeed.write(target, numbers(3, v=[4]))
    table.alter(drop=["v"])
    assert contents(target) == [{"id": 3}]


def test_likely_mistakes_change_nothing(target):
    lakefeed.write(target, numbers(1, f=pa.array([2**24], pa.float32()), v=[0]), partition_by=["f"])
    table = lakefeed.Table(target)
    for words, change in {
        "replace_where is empty": lambda: lakefeed.write(target, numbers(2), replace_where=""),
        "where is empty": lambda: table.merge(numbers(1), ["id"], when_matched="delete if "),
        "no column 'w'": lambda: table.merge(numbers(1, w=[1]), ["id"]),
        "would round": lambda: table.merge(
            numbers(1, f=[2.0**24 + 1]), ["f"], when_matched="delete"
        ),
        "is NULL": lambda: lakefeed.write(target, numbers(None), key=["id"]),
        "partition column": lambda: table.alter(widen={"f": "double"}),
    }.items():
        refused(lakefeed.Error, words, target, change)


def test_clustering_follows_overwrite_and_restore(target):
    lakefeed.write(target, numbers(1, p=[1]), partition_by=["p"])
    replace = {"mode": "overwrite", "schema_mode": "overwrite", "partition_by": []}
    lakefeed.write(target, numbers(1, p=[1]), cluster_by=["id", "p"], **replace)
    lakefeed.write(target, numbers(1), **replace)
    table = lakefeed.Table(target)
    assert table.info()["domains"] == {"delta.clustering": '{"clusteringColumns":[["id"]]}'}
    table.restore(0)
    assert lakefeed.write(target, numbers(2, p=[1])).committed


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["red", "blue"])], ids=str)
def test_categories_of_polars_are_text(target, kind):
    colours = ["red", None, "blue"]
    lakefeed.write(target, pl.DataFrame({"v": pl.Series(colours, dtype=kind)}))
    assert [row["v"] for row in judge.query(target)] == colours


def test_a_series_is_refused(target):
    with pytest.raises(lakefeed.Error):
        lakefeed.write(target, pd.Series([1]))


def test_a_choice_between_lists_cuts_no_number(target):
    lakefeed.write(target, pa.table({"a": [None, [1]], "b": [[2.75], None]}))
    with pytest.raises(lakefeed.Error, match=r"2\.75"):
        lakefeed.Table(target).update({"b": "coalesce(a, b)"})
