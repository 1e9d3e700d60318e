"""Where PySpark looks for the format `lakefeed`."""

from lakefeed.spark.source import LakefeedSource as DefaultSource

__all__ = ["DefaultSource"]
