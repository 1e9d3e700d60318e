"""A stand-in for Spark: the tasks of a load run in this process, and each of them twice."""

import json
from functools import partial

import pyarrow as pa

import lakefeed
from lakefeed import _engine
from lakefeed._arguments import encode
from lakefeed.loading import load_result, subject_of
from lakefeed.spark.driving import drive
from lakefeed.spark.source import LakefeedSource


def perform(call, source, table, target, before=lambda title, number: None, **options):
    """`before` is called ahead of each task."""

    def run(title, common, tasks):
        answers = []
        for number, task in enumerate(tasks):
            before(title.rpartition(": ")[2], number)
            runs = [_engine.perform_step(common, task) for _ in range(2)]
            answers.append(runs[0] if '"error"' in runs[0] else runs[number % 2])
        return answers

    arguments = encode({"cores": 2, **subject_of(source, table, target, options)})
    return drive(partial(call, arguments), run)


def load(source, table, target=None, *before, **options):
    return load_result(perform(_engine.spread_load, source, table, target, *before, **options))


def read(**options):
    """The batches of the data source."""
    source = LakefeedSource(options)
    reader = source.reader(source.schema())
    return [batch for part in reader.partitions() for batch in reader.read(part)]


def prepare_and_append(source, table, target, **options):
    result = perform(_engine.prepare_load, source, table, target, **options)
    plan = json.dumps({"target": result["target"], "ticket": result["ticket"]})
    if batches := read(plan=plan):
        lakefeed.write(target, pa.Table.from_batches(batches))
    assert lakefeed.spark.commit(None, {"plan": plan})
