"""What a load returns. Each result also has lakefeed's own, with its counts, as `details`."""

from dataclasses import dataclass
from typing import Any, Literal

import lakefeed

__all__ = [
    "AppendOnlyLoadResult",
    "DeltaLoadResult",
    "FullLoadResult",
    "LoadResult",
    "NoLoadResult",
]

# The greatest value of the delta column, and the number of rows.
State = tuple[Any, int]


@dataclass
class _Result:
    details: lakefeed.LoadResult | None = None


@dataclass
class FullLoadResult(_Result):
    executed_type: Literal["full"] = "full"


@dataclass
class NoLoadResult(_Result):
    executed_type: Literal["none"] = "none"


@dataclass
class AppendOnlyLoadResult(_Result):
    executed_type: Literal["append_only"] = "append_only"


@dataclass
class DeltaLoadResult(_Result):
    executed_type: Literal["delta"] = "delta"
    starting_local_state: State = (None, 0)
    starting_source_state: State = (None, 0)
    end_source_state: State | None = None
    dirty: bool | None = None


LoadResult = FullLoadResult | DeltaLoadResult | NoLoadResult | AppendOnlyLoadResult
