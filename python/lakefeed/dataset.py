"""A table as a pyarrow dataset, which is how DuckDB and Polars push columns and filters down."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from lakefeed.errors import UsageError
from lakefeed.rows import Rows

Read = Callable[[Sequence[str] | None, bytes], Rows]


def _serialized(condition: ds.Expression | None) -> bytes:
    return b"" if condition is None else bytes(condition.__reduce__()[1][0])


class Dataset(ds.Dataset):  # type: ignore[misc]
    """Has no fragments of its own: every scan is planned and read by the engine."""

    def __init__(self, read: Read) -> None:
        self._read = read

    @property
    def schema(self) -> pa.Schema:
        return self._read(None, b"").schema

    def scanner(
        self, columns: Any = None, filter: ds.Expression | None = None, **_: Any
    ) -> ds.Scanner:
        if not isinstance(columns, dict):
            try:
                # No columns at all means counting, for which any one will do.
                chosen = self.schema.names[:1] if columns == [] else columns
                rows = self._read(chosen, _serialized(filter))
                return ds.Scanner.from_batches(
                    pa.RecordBatchReader.from_stream(rows), columns=columns
                )
            except (UsageError, pa.ArrowNotImplementedError):
                pass
        # pyarrow itself evaluates whatever the engine does not know.
        everything = pa.RecordBatchReader.from_stream(self._read(None, b""))
        return ds.Scanner.from_batches(everything, columns=columns, filter=filter)

    def to_batches(self, *arguments: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        yield from self.scanner(*arguments, **options).to_batches()

    def to_table(self, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).to_table()

    def head(self, num_rows: int, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).head(num_rows)

    def count_rows(self, filter: ds.Expression | None = None, **_: Any) -> int:
        return int(self.scanner([], filter).count_rows())

    def _unsupported(self, *_: Any, **__: Any) -> None:
        raise UsageError("this dataset can only be scanned; call to_table() for the rest")

    # The base class would look for the C++ dataset that this one does not have.
    filter = get_fragments = join = join_asof = replace_schema = sort_by = take = _unsupported
    partition_expression = ds.scalar(True)
