"""Loads on Apache Spark, with the engine on the executors."""

from lakefeed.spark.loading import commit, load, prepare
from lakefeed.spark.source import FORMAT, StalePlanError, register

__all__ = ["FORMAT", "StalePlanError", "commit", "load", "prepare", "register"]
