"""A load on the cluster, committed by the engine or appended by Spark."""

import json
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

from lakefeed import _engine
from lakefeed._arguments import PathLike, encode
from lakefeed._notices import log_notices
from lakefeed.errors import UsageError
from lakefeed.loading import LoadOptions, LoadResult, load_result, subject_of
from lakefeed.spark import named_tables
from lakefeed.spark.cluster import cores_of, task_runner
from lakefeed.spark.driving import drive
from lakefeed.spark.options import STORAGE, arguments_of
from lakefeed.spark.source import StalePlanError, prepared, register


class SparkOptions(LoadOptions, total=False):
    """What a load on Spark takes beside the options of `lakefeed.load`."""

    slices: int | None
    partition_column: str | None


def load(
    spark: Any,
    source: PathLike,
    table: PathLike | None = None,
    target: PathLike | None = None,
    **options: Unpack[SparkOptions],
) -> LoadResult:
    """Does what `lakefeed.load` does. Executors read, compare and write; this process commits."""
    arguments = encode({"cores": cores_of(spark), **subject_of(source, table, target, options)})
    return load_result(drive(partial(_engine.spread_load, arguments), task_runner(spark)))


def prepare(spark: Any, **options: Any) -> dict[str, str]:
    """Finds the rows that a load appends, and gives the data source's options for reading them.

    `target` is a path, or the name of a table. Call `commit` after the append.
    """
    register(spark)
    arguments = arguments_of(options)
    if "target" not in arguments:
        raise UsageError("prepare needs a target; without one, read the format directly")
    target, location = arguments["target"], arguments.pop("location", None)
    if named_tables.is_name(target):
        arguments["target"] = named_tables.location_of(spark, target, location)
    call = partial(_engine.prepare_load, encode({"cores": cores_of(spark), **arguments}))
    result = drive(call, task_runner(spark))
    if named_tables.is_name(target):
        named_tables.declare(spark, target, result["target"])
    log_notices(result["notices"] + result["schema_changes"])
    plan = {"target": result["target"], "ticket": result["ticket"]}
    reading = {"target": os.fspath(target), "plan": json.dumps(plan)}
    if storage := arguments.get("storage_options"):
        reading[STORAGE] = encode(storage)
    return reading


def commit(spark: Any, options: Mapping[str, str]) -> bool:
    """Records that the rows of `prepare` were appended. False if they have not been."""
    state = json.loads(_engine.finish_prepared(prepared(arguments_of(options))))["state"]
    if state == "stale":
        raise StalePlanError(
            "another load has overtaken this one; if its rows were appended all the same, run "
            "lakefeed verify --repair"
        )
    return bool(state == "landed")
