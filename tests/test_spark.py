"""Apache Spark reads a table of each feature that we write, and we edit the tables it writes."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import lakefeed
from support import judge, odd_lake, spark
from support.feed import result_of, run
from support.tables import one_change_of_each_kind, three_rows

# One JVM serves them all.
pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    with spark.started(tmp_path_factory.mktemp("spark")) as session:
        yield lambda text: session.sql(text).toArrow().to_pylist()


def sample(*ids):
    return pa.table(
        {
            "id": pa.array(ids, pa.int32()),
            "part": [["a/b", "é 5%", None][i % 3] for i in ids],
            "at": [datetime(2024, 1, 1, 0, 0, 0, 700 + i, tzinfo=UTC) for i in ids],
            "day": [date(1, 1, 1 + i) for i in ids],
            "amount": pa.array([Decimal(9007199254740993 + i) for i in ids], pa.decimal128(18, 0)),
            "nested": [{"list": [i], "text": "z" * 70 + "😀"} for i in ids],
        }
    )


def assert_agrees(sql, target, where="true"):
    ours = lakefeed.Table(target).to_arrow(where=where).to_pylist()
    assert judge.bag(sql(f"SELECT * FROM delta.`{target}` WHERE {where}")) == judge.bag(ours)
    return len(ours)


@pytest.mark.parametrize(
    "options",
    [
        {"partition_by": ["part", "at"]},
        {"deletion_vectors": True, "checkpoint_kind": "v2", "cluster_by": ["id"]},
        {
            "properties": {
                "delta.columnMapping.mode": "id",
                "delta.enableInCommitTimestamps": True,
            },
            "partition_by": ["part"],
        },
    ],
    ids=["partitions", "vectors-v2-clustering", "ids-timestamps"],
)
def test_spark_reads_our_edits_from_a_checkpoint_alone(sql, target, options):
    lakefeed.write(target, sample(*range(8)), **options)
    table = lakefeed.Table(target)
    table.delete("id = 1")
    table.merge(sample(2, 9), ["id"])
    table.checkpoint()
    for version in range(table.version):
        (target / "_delta_log" / f"{version:020}.json").unlink()
    assert assert_agrees(sql, target) == 8
    edges = "amount = 9007199254741002 AND at > '2024-01-01 00:00:00.000708' AND nested.text > 'zz'"
    assert assert_agrees(sql, target, edges) == 1


def test_spark_reads_altered_columns(sql, target):
    lakefeed.write(target, sample(1, 2), properties={"delta.enableTypeWidening": True})
    table = lakefeed.Table(target)
    table.alter(
        rename={"nested.text": "a b"}, drop=["at"], widen={"id": "long", "day": "timestamp_ntz"}
    )
    assert table.files() == lakefeed.Table(target, 0).files()
    table.alter(add_constraints={"positive": "id > 0"})
    lakefeed.write(target, pa.table({"id": [2**40], "day": [datetime(2024, 1, 1, 12)]}))
    assert assert_agrees(sql, target) == 3


def test_spark_reads_our_change_feed_and_row_ids(sql, target):
    lakefeed.write(target, sample(0, 1, 2, 3), change_feed=True)
    table = lakefeed.Table(target)
    table.alter(set={"delta.enableRowTracking": True})
    table.update({"id": "10"}, "id = 1")
    table.delete("id = 2", deletion_vectors=True)
    lakefeed.write(target, sample(4))
    table.optimize()
    facts = sql(
        f"SELECT id, _metadata.row_id AS r, _metadata.row_commit_version AS v "
        f"FROM delta.`{target}` ORDER BY id"
    )
    assert [tuple(row.values()) for row in facts] == [(0, 0, 1), (3, 3, 1), (4, 8, 4), (10, 1, 2)]
    changes = sql(f"SELECT id, _change_type FROM table_changes('delta.`{target}`', 1) ORDER BY 1")
    assert [tuple(row.values()) for row in changes] == [
        (1, "update_preimage"),
        (2, "delete"),
        (4, "insert"),
        (10, "update_postimage"),
    ]


@pytest.mark.parametrize("vectors", [True, False])
def test_spark_reads_the_change_feed_of_the_sink(sql, target, vectors):
    def apply(ids, weights):
        data = sample(*ids).append_column("_weight", [weights])
        options = {"change_feed": True, "partition_by": ["part"], "deletion_vectors": vectors}
        lakefeed.write_changes(target, data, **options)

    apply([0, 1, 2, 3], [6, 1, 1, 1])
    apply([0, 1, 4], [-1, -1, 2])
    assert assert_agrees(sql, target) == 9
    theirs = sql(f"SELECT * EXCEPT (_commit_timestamp) FROM table_changes('delta.`{target}`', 0)")
    ours = lakefeed.Table(target).changes().to_arrow().drop_columns("_commit_timestamp")
    assert judge.bag(theirs) == judge.bag(ours.to_pylist())
    assert sorted((row["id"], row["_change_type"]) for row in theirs if row["_commit_version"]) == [
        (0, "delete"),
        (1, "delete"),
        (4, "insert"),
        (4, "insert"),
    ]


def test_spark_reads_a_commit_that_notes_its_copied_rows(sql, target):
    lakefeed.write(target, pa.table({"id": range(20_000)}))
    lakefeed.Table(target).delete("id % 1000 = 0")
    assert "lakefeed.copiedRows" in judge.actions(judge.commits(target)[1], "commitInfo")[0]
    assert sql(f"SELECT count(*) AS n FROM delta.`{target}`") == [{"n": 19_980}]
    assert sql(f"DESCRIBE HISTORY delta.`{target}`")[0]["operation"] == "DELETE"


def test_we_honour_the_rules_of_a_table_that_spark_made(sql, target):
    # Without this, Spark cannot read a variant beside a deletion vector.
    sql("SET spark.sql.codegen.wholeStage = true")
    sql(
        f"CREATE TABLE delta.`{target}` "
        "(id int NOT NULL, code varchar(3), n int DEFAULT 7, v variant) USING delta "
        "TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported', "
        "'delta.enableDeletionVectors' = 'true', 'delta.constraints.positive' = 'id > 0')"
    )
    sql(f"INSERT INTO delta.`{target}` SELECT id, 'a', 0, parse_json('[1]') FROM range(1, 9000)")
    sql(f"DELETE FROM delta.`{target}` WHERE id > 3")
    for row, words in [
        ({"id": [0]}, "positive"),
        ({"code": ["a"]}, "NOT NULL"),
        ({"id": [1], "code": ["long"]}, "varchar"),
    ]:
        with pytest.raises(lakefeed.DataError, match=words):
            lakefeed.write(target, pa.table(row))
    lakefeed.write(target, pa.table({"id": [4]}))
    lakefeed.Table(target).update({"n": "1"}, "id = 1")
    rows = sql(f"SELECT n, to_json(v) AS v FROM delta.`{target}` ORDER BY id")
    assert [tuple(row.values()) for row in rows] == [(1, "[1]"), (0, "[1]"), (0, "[1]"), (7, None)]


def test_expressions_mean_what_they_do_in_spark(sql, target):
    data = sample(1, 2, 3).append_column("f", [[0.1, float("nan"), None]])
    lakefeed.write(target, data)
    conditions = [
        "f > 1", "f = 0.1", "NOT f <=> 0.1", "id / 2 = 1.5", "id DIV 2 = 1", "-id % 2 = -1",
        "round(id / 2) = 1", "id NOT IN (1, NULL)", "part LIKE '_ 5\\\\%'", "upper(part) = 'É 5%'",
        "substring(part, -2) = '/b'", "length(nested.text) = 71", "amount / 3 = 3002399751580332",
        "CAST(amount * 1.5 AS bigint) % 2 = 0", "date_format(at, 'yyyy-MM') = '2024-01'",
        "date_add(day, 2) > DATE '0001-01-04'", "CAST(at AS date) = '2024-01-01'",
        "coalesce(part, CAST(id AS string)) = '2'", "greatest(id, f) = 3", "size(nested.list) = id",
    ]  # fmt: skip
    columns = ", ".join(f"({condition}) AS c{i}" for i, condition in enumerate(conditions))
    answers = sql(f"SELECT id, {columns} FROM delta.`{target}` ORDER BY id")
    for i, condition in enumerate(conditions):
        ours = lakefeed.Table(target).to_arrow(["id"], condition)["id"].to_pylist()
        assert ours == [row["id"] for row in answers if row[f"c{i}"]], condition


def test_intervals_subscripts_and_bits_give_sparks_values(sql, target):
    days = [date(2024, 1, 31), date(1969, 12, 31), None]
    tags = pa.array([{"a": 1}, {"b": 2, "a": None}, None], pa.map_(pa.string(), pa.int8()))
    data = sample(1, 2, 3).append_column("d", [days]).append_column("m", tags)
    lakefeed.write(target, data)
    values = [
        "d + INTERVAL 1 MONTH", "d - INTERVAL '1-1' YEAR TO MONTH", "d + INTERVAL 2 WEEKS 1 DAY",
        "d + INTERVAL 24 HOURS", "INTERVAL '1 day -2 hours' + at", "at - INTERVAL -1.5 SECONDS",
        "at + INTERVAL -'1 02:03:04.5' DAY TO SECOND", "at + INTERVAL '-90:30' MINUTE TO SECOND",
        "d + id * INTERVAL '1' DAY", "at - INTERVAL 1 YEAR * id", "at - d > INTERVAL 30 DAYS",
        "d - DATE '2024-01-01' = INTERVAL 720 HOURS", "d + (INTERVAL 1 DAY + -INTERVAL 3 DAYS)",
        "nested.list[0]", "nested['list'][id - id]", "m['a']", "m['b']", "nested.list[NULL + 0]",
        "named_struct('a', id, 'b', part).b", "id & 2 | 4 ^ 5", "~id & 255L", "1 + id << 2 & 12",
        "-id >> 1", "-id >>> 1", "-1L >>> id", "id << 31", "id << 33", "shiftleft(m['a'], 9)",
        "id << -1",
    ]  # fmt: skip
    columns = ", ".join(f"CAST({value} AS string) AS c{i}" for i, value in enumerate(values))
    answers = sql(f"SELECT {columns} FROM delta.`{target}` ORDER BY id")
    table = lakefeed.Table(target)
    table.alter(add={f"c{i}": "string" for i in range(len(values))})
    table.update({f"c{i}": f"CAST({value} AS string)" for i, value in enumerate(values)})
    ours = table.to_arrow()
    for i, value in enumerate(values):
        assert ours[f"c{i}"].to_pylist() == [row[f"c{i}"] for row in answers], value


def test_sparks_constraints_and_updates_of_nested_columns(sql, target):
    lakefeed.write(target, sample(1, 2))
    rule = "nested.list[0] & 8 = 0 AND at < TIMESTAMP '2024-01-01' + INTERVAL '1' DAY"
    sql(f"ALTER TABLE delta.`{target}` ADD CONSTRAINT rule CHECK ({rule})")
    with pytest.raises(lakefeed.DataError, match="rule"):
        lakefeed.write(target, sample(8))
    table = lakefeed.Table(target)
    table.alter(add={"s": "struct<a:int,b:struct<c:string>>"})
    sql(f"UPDATE delta.`{target}` SET s.a = 5 WHERE id = 1")
    table.update({"s.a": "5"}, "id = 2")
    assert sql(f"SELECT s FROM delta.`{target}`") == [{"s": {"a": 5, "b": None}}] * 2


def test_the_spark_view_gives_the_current_rows(sql, sqlite_feed):
    three_rows(sqlite_feed.db)
    sqlite_feed.load()
    one_change_of_each_kind(sqlite_feed.db)
    sqlite_feed.load()
    sql(result_of(run("info", sqlite_feed.target, "--view-sql", "--json"))["spark"])
    assert judge.bag(sql("SELECT * FROM t_current")) == judge.bag(
        sqlite_feed.db.rows("SELECT * FROM t")
    )


def test_the_catalog_gives_the_current_rows(sql, sqlite, tmp_path):
    root = tmp_path / "lake"
    views = odd_lake.fill(sqlite, root)
    lakefeed.erase(root / "shop" / "t", "id = 4", yes=True)
    for statement in lakefeed.catalog(root, catalog="spark_catalog", schema="top"):
        sql(statement)
    for view, folder in views.items():
        assert judge.bag(sql(f"SELECT * FROM {view}")) == odd_lake.current(folder)
    assert sql("SELECT * FROM top.plain") == [{"x": 1}]
