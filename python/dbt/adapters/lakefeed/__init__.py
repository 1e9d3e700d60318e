"""Where dbt looks for `type: lakefeed`."""

from lakefeed.dbt.adapter import Plugin

__all__ = ["Plugin"]
