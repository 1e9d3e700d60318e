"""Runs the engine's tasks through data frames, which Spark Connect has too.

Orders travel inside functions and never as values, so that no secret shows in a plan.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from lakefeed import _engine
from lakefeed.spark.driving import Runner

Batches = Iterator[pa.RecordBatch]

_DESCRIPTION = "spark.job.description"


def _context_of(spark: Any) -> Any:
    """None under Spark Connect."""
    return None if ".connect." in type(spark).__module__ else spark.sparkContext


def cores_of(spark: Any) -> int:
    if context := _context_of(spark):
        return int(context.defaultParallelism)
    parts = spark.range(1 << 16).selectExpr("spark_partition_id() AS part")
    return int(parts.selectExpr("max(part) + 1").first()[0])


def for_each(spark: Any, count: int, work: Callable[[int], Batches], schema: Any) -> Any:
    """A data frame with a partition for each number below `count`."""

    def lakefeed_task(numbers: Batches) -> Batches:
        for batch in numbers:
            for number in batch[0].to_pylist():
                yield from work(number)

    return spark.range(0, count, 1, max(count, 1)).mapInArrow(lakefeed_task, schema)


def task_runner(spark: Any) -> Runner:
    def run(title: str, common: str, tasks: list[str]) -> list[str]:
        def perform(number: int) -> Batches:
            answer = _engine.perform_step(common, tasks[number])
            yield pa.record_batch({"number": [number], "answer": [answer]})

        with described(spark, title):
            rows = for_each(spark, len(tasks), perform, "number long, answer string").collect()
        return [answer for _, answer in sorted(rows)]

    return run


@contextmanager
def described(spark: Any, title: str) -> Iterator[None]:
    """Names the jobs in Spark's UI."""
    context = _context_of(spark)
    before = context and context.getLocalProperty(_DESCRIPTION)
    try:
        if context:
            context.setLocalProperty(_DESCRIPTION, f"lakefeed {title}")
        yield
    finally:
        if context:
            context.setLocalProperty(_DESCRIPTION, before)
