"""The configuration of a load, and the writer that joins it with a source and a destination."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from .consistency import check_latest_pk, repair_latest_pk
from .db_to_delta import exec_write_db_to_delta, load_and_log
from .delta_logger import DeltaLogger
from .destination import Destination
from .destination.file_system import FileSystemDestination
from .load_result import LoadResult
from .logging import StorageBackend
from .metadata import (
    Description,
    InformationSchemaColInfo,
    Subject,
    describe,
    is_hidden,
    is_table,
    name_parts,
)
from .reader import DataSourceReader
from .reader.odbc_reader import ODBCReader

__all__ = [
    "DEFAULT_DATA_TYPE_MAP",
    "IS_DELETED_COL_NAME",
    "IS_FULL_LOAD_COL_NAME",
    "VALID_FROM_COL_NAME",
    "DBDeltaPathConfigs",
    "WriteConfig",
    "WriteConfigAndInfos",
    "compat_name",
    "make_writer",
    "write_db_to_delta",
]

IS_DELETED_COL_NAME = "__is_deleted"
IS_FULL_LOAD_COL_NAME = "__is_full_load"
VALID_FROM_COL_NAME = "__timestamp"

# The engine does all this by itself. It is here for maps that are built on it.
DEFAULT_DATA_TYPE_MAP: Mapping[str, Mapping[str, Any]] = {
    "tsql": {
        "datetime": "datetime2(6)",
        "datetime2": "datetime2(6)",
        "datetimeoffset": "datetimeoffset(6)",
        "rowversion": "bigint",
        "timestamp": "bigint",
        "tinyint": "smallint",
    }
}

LoadMode = Literal[
    "append", "append_inserts", "force_full", "overwrite", "simple_delta", "simple_delta_check"
]
_DIALECTS = ("tsql", "postgres")
_UNDERSCORED = str.maketrans(dict.fromkeys(" \t\n,;{}()=", "_"))


def compat_name(inf: InformationSchemaColInfo) -> str:
    return inf.column_name.translate(_UNDERSCORED)


class DBDeltaPathConfigs:
    """The tables under `delta_load/`. lakefeed writes only `LATEST_PK_VERSION`."""

    LATEST_PK_VERSION = "latest_pk_version"
    PRIMARY_KEYS_TS = "primary_keys_ts"
    DELTA_1_NAME = "delta_1"
    DELTA_2_NAME = "delta_2"
    LAST_LOAD_STATE = "last_load_state"


@dataclass(frozen=True)
class WriteConfig:
    """How a table is loaded. docs/sql2deltalake.md says what each field does here."""

    dialect: str = "tsql"
    primary_keys: list[str] | None = None
    delta_col: str | None = None
    load_mode: LoadMode = "append"
    data_type_map: Mapping[str, Any] | Literal["default"] = "default"
    no_complex_entries_load: bool = False
    get_target_name: Callable[[InformationSchemaColInfo], str] = field(
        default_factory=lambda: compat_name
    )
    allow_schema_drift: bool | Literal["new_only"] = "new_only"
    no_trim: bool = False


@dataclass(frozen=True)
class WriteConfigAndInfos:
    """A load that is ready to run."""

    col_infos: Sequence[InformationSchemaColInfo]
    pk_cols: Sequence[InformationSchemaColInfo]
    delta_col: InformationSchemaColInfo | None
    write_config: WriteConfig
    destination: Destination
    source: DataSourceReader
    table_or_query: Subject
    logger: DeltaLogger
    _description: Description = field(repr=False, kw_only=True)

    def execute(self) -> LoadResult:
        return exec_write_db_to_delta(self)

    def check_delta_consistency(self, auto_fix: bool = False) -> tuple[list[dict[str, Any]], bool]:
        """How `latest_pk_version` differs from the history, and whether it was rewritten."""
        differences = repair_latest_pk(self) if auto_fix else check_latest_pk(self)
        return differences, bool(differences)

    def exec_source_query(self, query: Any) -> list[dict[str, Any]]:
        return self.source.source_sql_to_py(query)

    def from_(self, alias: str) -> Any:
        """A sqlglot `SELECT` without columns, from the table or the query."""
        import sqlglot

        if not is_table(self.table_or_query):
            return sqlglot.from_(self.table_or_query.subquery(alias))
        parts = reversed(name_parts(self.table_or_query))
        return sqlglot.from_(sqlglot.table(*parts, quoted=True).as_(alias))


def _named(
    name: str,
    columns: Sequence[InformationSchemaColInfo],
    config: WriteConfig,
    fold: Callable[[str], str],
) -> InformationSchemaColInfo | None:
    """By its name in the source, or else in the target."""
    names = [(column.column_name, column) for column in columns]
    names += [(config.get_target_name(column), column) for column in columns]
    exact = (column for known, column in names if known == name)
    alike = (column for known, column in names if fold(known) == fold(name))
    return next(exact, None) or next(alike, None)


def _delta_column(found: Description, config: WriteConfig) -> InformationSchemaColInfo | None:
    if config.delta_col:
        if column := _named(config.delta_col, found.columns, config, str):
            return column
        raise ValueError(f"delta_col names {config.delta_col!r}, which the source does not have")
    versions = [c for c in found.columns if c.is_row_version or c.column_name == "__timestamp"]
    periods = [c for c in found.columns if c.column_name == found.row_version]
    versions.sort(key=lambda column: column.generated_always_type_desc == "AS_ROW_START")
    return next(iter(versions + periods), None)


def _key_columns(found: Description, config: WriteConfig) -> list[InformationSchemaColInfo]:
    columns = []
    for name in found.key if config.primary_keys is None else config.primary_keys:
        column = _named(name, found.columns, config, str.casefold)
        if column is None:
            raise ValueError(f"primary_keys names {name!r}, which the source does not have")
        columns.append(column)
    return columns


def _check(config: WriteConfig) -> None:
    if config.dialect not in _DIALECTS:
        raise ValueError(
            f"dialect is {config.dialect!r}, not one of {_DIALECTS}; "
            "load other databases with lakefeed.load"
        )
    if config.load_mode not in get_args(LoadMode):
        raise ValueError(f"load_mode is {config.load_mode!r}, not one of {get_args(LoadMode)}")
    if isinstance(config.data_type_map, str) and config.data_type_map != "default":
        raise ValueError("data_type_map takes a mapping or 'default'")
    if isinstance(config.primary_keys, str):
        raise ValueError("primary_keys takes a list of names")


def make_writer(
    source: DataSourceReader | str,
    table_or_query: Subject,
    destination: Destination | os.PathLike[str] | str,
    write_config: WriteConfig | None = None,
    logger_name: str | None = None,
    *,
    log_file_path: Destination | None = None,
    log_backend: StorageBackend | Literal["default"] | None = "default",
) -> WriteConfigAndInfos:
    """Reads the source's columns and key. Nothing is written before `execute()`."""
    if isinstance(source, str):
        source = ODBCReader(source, source_dialect=(write_config or WriteConfig()).dialect)
    config = write_config or WriteConfig(dialect=source.source_dialect)
    _check(config)
    if not isinstance(destination, Destination):
        destination = FileSystemDestination(destination)
    found = describe(source, table_or_query, config.dialect)
    delta_col = _delta_column(found, config)
    return WriteConfigAndInfos(
        [column for column in found.columns if column is delta_col or not is_hidden(column)],
        _key_columns(found, config),
        delta_col,
        config,
        destination,
        source,
        table_or_query,
        DeltaLogger(
            log_file_path or destination / "log",
            source,
            logging.getLogger(__package__),
            log_name=logger_name,
            storage_backend=log_backend,
        ),
        _description=found,
    )


def write_db_to_delta(
    source: DataSourceReader | str,
    table_or_query: Subject,
    destination: Destination | os.PathLike[str] | str,
    write_config: WriteConfig | None = None,
) -> LoadResult:
    """Brings `delta/` in `destination` up to date with a table or a sqlglot query."""
    writer = make_writer(source, table_or_query, destination, write_config)
    return load_and_log(writer, just_described=True)
