"""A stand-in for Spark: the tasks of a load run in this process, and each of them twice."""

from functools import partial

from lakefeed import _engine
from lakefeed._arguments import encode
from lakefeed.loading import load_result, subject_of
from lakefeed.spark.driving import drive


def load(source, table=None, target=None, before=lambda title, number: None, **options):
    """`before` is called ahead of each task."""

    def run(title, common, tasks):
        answers = []
        for number, task in enumerate(tasks):
            before(title.rpartition(": ")[2], number)
            runs = [_engine.perform_step(common, task) for _ in range(2)]
            answers.append(runs[0] if '"error"' in runs[0] else runs[number % 2])
        return answers

    arguments = encode({"cores": 2, **subject_of(source, table, target, options)})
    return load_result(drive(partial(_engine.spread_load, arguments), run))
