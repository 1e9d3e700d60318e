"""As much of a Spark session as the examples use. Its tasks run in this process."""

from collections import namedtuple
from types import SimpleNamespace

import pyarrow as pa

import lakefeed
from lakefeed.spark.frames import spark_schema
from support import cluster


class Frame:
    def __init__(self, session, batches):
        self.sparkSession = session
        self.rows = pa.Table.from_batches(batches)
        self.columns = self.rows.column_names
        self.schema = spark_schema(self.rows.schema)

    def mapInArrow(self, function, _schema):
        return Frame(self.sparkSession, list(function(iter(self.rows.to_batches()))))

    def toDF(self, *names):
        return Frame(self.sparkSession, self.rows.rename_columns(names).to_batches())

    def collect(self):
        return [namedtuple("Row", self.columns)(**row) for row in self.rows.to_pylist()]

    @property
    def write(self):
        def with_mode(mode):
            return SimpleNamespace(save=lambda path: lakefeed.write(path, self.rows, mode))

        return SimpleNamespace(format={"delta": SimpleNamespace(mode=with_mode)}.__getitem__)


class Session:
    sparkContext = SimpleNamespace(
        defaultParallelism=2,
        getLocalProperty=lambda _name: None,
        setLocalProperty=lambda _name, _value: None,
    )

    def __init__(self):
        formats = {}

        def with_options(**options):
            return SimpleNamespace(load=lambda: Frame(self, cluster.read(**options)))

        def register(source):
            formats[source.name()] = SimpleNamespace(options=with_options)

        self.dataSource = SimpleNamespace(register=register)
        self.read = SimpleNamespace(format=formats.__getitem__)

    def range(self, start, end, step, _partitions):
        return Frame(self, [pa.record_batch({"id": range(start, end, step)})])
