"""sql2deltalake's data source. Unlike in `lakefeed.spark`, text is trimmed unless `noTrim`."""

from typing import Any

from lakefeed import spark as _ours
from lakefeed.spark import FORMAT, StalePlanError, commit, register
from lakefeed.spark.options import arguments_of

__all__ = ["FORMAT", "StalePlanError", "commit", "prepare", "register"]


def prepare(spark: Any, **options: Any) -> dict[str, str]:
    defaults = {} if "trim" in arguments_of(options) else {"trim": True}
    return _ours.prepare(spark, **options, **defaults)
