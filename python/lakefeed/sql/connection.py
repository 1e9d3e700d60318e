"""A DuckDB connection that fetches nothing and raises lakefeed's errors."""

import itertools
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import duckdb

from lakefeed import _engine
from lakefeed._arguments import encode
from lakefeed._quoting import quoted
from lakefeed.errors import DataError, Error, RetryableError, UsageError

BATCH_ROWS = 65_536


class Limits(TypedDict, total=False):
    """What DuckDB and the engine may each use."""

    memory: int | str | None
    workers: int | None


@dataclass(frozen=True)
class Column:
    name: str
    type: Any  # DuckDB's, whose text is SQL.


def is_exact(kind: Any) -> bool:
    return bool(kind.id == "decimal" or kind.id.endswith(("int", "integer")))


def listed(columns: Sequence[Column]) -> str:
    return ", ".join(quoted(column.name) for column in columns)


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
        raise UsageError(_message(error)) from None
    except (duckdb.DataError, duckdb.InvalidInputException) as error:
        raise DataError(_message(error)) from None
    except duckdb.Error as error:
        raise Error(_message(error)) from None
    except RuntimeError as error:
        # This is what DuckDB makes of the exception of a signal's handler.
        if str(error) != "Query interrupted":
            raise
        raise KeyboardInterrupt from None


@contextmanager
def retryable_reads() -> Iterator[None]:
    """An outage that DuckDB met in a scan is raised as what it is."""
    before = _engine.retryable_failures()
    try:
        yield
    except Error as error:
        if _engine.retryable_failures() == before:
            raise
        raise RetryableError(str(error)) from None


def _message(error: Exception) -> str:
    if missing := re.search(r"Table with name (.+?) does not exist", str(error)):
        return f"there is no table {missing[1]}; write catalog.folder.table, for a --catalog"
    # The line that DuckDB quotes is of the rewritten SQL, which the user has never seen.
    return " ".join(str(error).partition("\n\nLINE ")[0].splitlines())


class Connection:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        checked = json.loads(_engine.sql_settings(encode(limits)))
        self._spill = tempfile.TemporaryDirectory(prefix="lakefeed-sql-")
        config = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            # Should anything ask for an extension after all, it finds an empty folder.
            "custom_extension_repository": self._spill.name,
            "autoinstall_extension_repository": self._spill.name,
            "python_enable_replacements": False,
            "temp_directory": self._spill.name,
        }
        if checked["memory"]:
            config["memory_limit"] = f"{checked['memory']}B"
        if checked["workers"]:
            config["threads"] = checked["workers"]
        with translated_errors():
            self.duck = duckdb.connect(config=config)
        self._numbers = itertools.count(1)
        self._sources: list[str] = []
        self.run(
            "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false"
        )

    def close(self) -> None:
        self.duck.close()
        self._spill.cleanup()

    def scratch_file(self, suffix: str) -> Path:
        return Path(self._spill.name, self.new_name() + suffix)

    def new_name(self) -> str:
        return f"__lakefeed_{next(self._numbers)}"

    def register(self, source: object) -> str:
        name = self.new_name()
        with translated_errors():
            self.duck.register(name, source)
        self._sources.append(name)
        return name

    @contextmanager
    def own_sources(self) -> Iterator[None]:
        """Drops the sources that are registered meanwhile."""
        before = len(self._sources)
        try:
            yield
        finally:
            while len(self._sources) > before:
                self.duck.unregister(self._sources.pop())

    def run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        """For statements, and for queries that give a few facts."""
        with translated_errors():
            rows: list[tuple[Any, ...]] = self.duck.execute(sql, values or None).fetchall()
        return rows

    def relation(self, sql: str) -> Any:
        with translated_errors():
            return self.duck.sql(sql)

    def columns(self, sql: str) -> list[Column]:
        """As they are called when `sql` is a subquery, where no name occurs twice."""
        relation = self.relation(f"SELECT * FROM ({sql}\n)")
        return list(map(Column, relation.columns, relation.types))

    def reader(self, sql: str) -> Any:
        """An Arrow stream, which holds the connection until it is read or closed."""
        with translated_errors():
            return self.duck.sql(sql).to_arrow_reader(BATCH_ROWS)
