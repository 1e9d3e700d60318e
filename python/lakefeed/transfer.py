"""Rows between a database and a file."""

import json
from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict, Unpack

from lakefeed import _engine
from lakefeed._arguments import PathLike, StorageOptions, encode, parameters
from lakefeed._notices import log_notices
from lakefeed.sync import Endpoint


class FileOptions(TypedDict, total=False):
    format: str | None
    memory: int | str | None
    storage_options: StorageOptions


class ImportOptions(FileOptions, total=False):
    """Each is the command's flag of the same name."""

    types: Mapping[str, str] | None
    sheet: str | None
    delimiter: str | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    date_format: str | None
    skip_rows: int | None
    header: bool | None
    null: str | None


def _rows(answer: str) -> int:
    result = json.loads(answer)
    log_notices(result["notices"])
    return int(result["rows"])


def export_query(
    source: Endpoint,
    query: PathLike,
    file: PathLike,
    params: Iterable[object] | None = None,
    **options: Unpack[FileOptions],
) -> int:
    """Writes the rows of `query`, which may be a .sql file, and gives their number.

    `params` are the values of its `?`. If it fails, `file` is left as it was.
    """
    arguments = {"source": source, "query": query, "file": file, **options}
    arguments["params"] = None if params is None else parameters(params)
    return _rows(_engine.export_rows(encode(arguments)))


def import_file(
    file: PathLike,
    destination: Endpoint,
    table: str,
    *,
    replace: bool = False,
    **options: Unpack[ImportOptions],
) -> int:
    """Adds the rows of `file` to `table` in one transaction, and gives their number.

    The table is created if it is missing. With `replace`, its own rows go.
    """
    arguments = {"file": file, "destination": destination, "table": table, "replace": replace}
    return _rows(_engine.import_rows(encode({**arguments, **options})))
