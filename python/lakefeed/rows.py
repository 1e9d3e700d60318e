"""A stream of rows that any Arrow library can read."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from lakefeed import _engine
from lakefeed.errors import Error


class Rows:
    """Rows of a table, streamed in bounded memory each time they are read.

    Pass it to `pyarrow.table`, `polars.DataFrame`, DuckDB, or anything else that takes an object
    with `__arrow_c_stream__`.
    """

    def __init__(self, rows: _engine.Rows) -> None:
        self._rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    def __arrow_c_schema__(self) -> object:
        return self._rows.schema()

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self)

    def batches(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from pa.RecordBatchReader.from_stream(self)
        except OSError as error:
            raise Error(str(error).removeprefix("IOError: ")) from None

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self.schema)

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def __repr__(self) -> str:
        return f"<lakefeed.Rows: {', '.join(self.schema.names)}>"
