"""Runs a writer as one load of the engine."""

import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

import lakefeed

from ._type_map import column_types
from .destination import Destination
from .load_lock import naming_other_loads
from .load_result import (
    AppendOnlyLoadResult,
    DeltaLoadResult,
    FullLoadResult,
    LoadResult,
    NoLoadResult,
)
from .metadata import describe, is_hidden, selector

if TYPE_CHECKING:
    from .write_init import WriteConfigAndInfos

__all__ = ["exec_write_db_to_delta"]

_LATEST_KEYS = "delta_load/latest_pk_version"
_BY_WATERMARK = ("append_inserts", "simple_delta", "simple_delta_check")


def _mode(infos: "WriteConfigAndInfos") -> str:
    mode = infos.write_config.load_mode
    tracked = infos.delta_col is not None and bool(infos.pk_cols)
    return "history" if mode == "append" or (mode.startswith("simple") and not tracked) else mode


def _types(infos: "WriteConfigAndInfos", names: Mapping[str, str]) -> dict[str, str]:
    """Converting a column's history can lose digits, so a map alone never asks for that."""
    config = infos.write_config
    types = column_types(infos.col_infos, config.data_type_map)
    if config.load_mode == "overwrite":
        return {column.column_name: "auto" for column in infos.col_infos} | types
    history = _open(infos.destination / "delta") if types else None
    columns = history.info()["columns"] if history is not None else []
    stored = {column["name"].casefold(): column["type"] for column in columns}
    for name, wanted in list(types.items()):
        if (kept := stored.get(names[name].casefold(), wanted)) != wanted:
            del types[name]
            infos.logger.warning(
                f"column {name!r} stays {kept}, although data_type_map says {wanted}; to convert "
                f"its history, run lakefeed load once with --type {name}={wanted} --accept-changes"
            )
    return types


def _with_later_columns(infos: "WriteConfigAndInfos") -> "WriteConfigAndInfos":
    """A load takes the columns that the source has by then, and those need names and types too."""
    config = infos.write_config
    known = {column.column_name for column in infos._description.columns}
    now = describe(infos.source, infos.table_or_query, config.dialect).columns
    later = [column for column in now if column.column_name not in known]
    present = {column.column_name for column in now}
    kept = [column for column in infos.col_infos if column.column_name in present]
    return replace(infos, col_infos=kept + later)


def _options(infos: "WriteConfigAndInfos") -> dict[str, Any]:
    config, delta_col, source = infos.write_config, infos.delta_col, infos.source
    mode = _mode(infos)
    names = {column.column_name: config.get_target_name(column) for column in infos.col_infos}
    loadable = [column for column in infos._description.columns if not is_hidden(column)]
    # The database's own row version also tells of an update that leaves `delta_col` as it was.
    by_delta_col = mode in _BY_WATERMARK or not infos._description.row_version
    on_spark = source._stores_zones and not (infos.destination / "delta/_delta_log").exists()
    return {
        **selector(infos.table_or_query, config.dialect),
        **infos.destination._engine_arguments(),
        "mode": mode,
        "key": [column.column_name for column in infos.pk_cols],
        "delta_column": delta_col.column_name if delta_col and by_delta_col else None,
        "exclude": [c.column_name for c in loadable if c.column_name not in names] or None,
        "types": _types(infos, names),
        "trim": not config.no_trim,
        "naive_timestamps": "utc" if on_spark else None,
        "schema_drift": "follow" if config.allow_schema_drift else "fail",
        "accept_changes": True,
        "workers": source.partitions if source.partitions > 1 else None,
        "sql2deltalake": {
            "delta_column": delta_col.column_name if delta_col else None,
            "shows_row_version": any(map(is_hidden, infos.col_infos)),
            "zoneless_clock": config.dialect == "tsql" and not source._stores_zones,
            "stored_names": names,
        },
    }


def _open(destination: Destination) -> lakefeed.Table | None:
    with suppress(lakefeed.Error):
        return lakefeed.Table(**destination._engine_arguments())
    return None


def _greatest(keys: lakefeed.Table | None) -> Any:
    """Of the delta column, which is the last. The load does not depend on the answer."""
    with suppress(lakefeed.Error):
        if keys is not None:
            tops = (pc.max(batch[0]).as_py() for batch in keys.batches(keys.schema.names[-1:]))
            return max((top for top in tops if top is not None), default=None)
    return None


def _count_source(infos: "WriteConfigAndInfos") -> int:
    table = selector(infos.table_or_query, infos.write_config.dialect).get("table")
    count = "count(*) AS n"
    # sqlglot moves a query's WITH to where the dialect allows it.
    query = f"SELECT {count} FROM {table}" if table else infos.from_("t").select(count)
    return int(infos.exec_source_query(query)[0]["n"])


def _result(
    infos: "WriteConfigAndInfos", done: lakefeed.LoadResult, keys_before: lakefeed.Table | None
) -> LoadResult:
    mode = _mode(infos)
    if done.method in ("full", "resumed"):
        return FullLoadResult(done)
    if mode == "append_inserts":
        return AppendOnlyLoadResult(done)
    # Only this mode can leave rows that the source no longer has.
    source_rows = _count_source(infos) if mode == "simple_delta" else done.rows
    dirty = source_rows != done.rows
    if not dirty and done.inserted + done.updated + done.deleted == 0:
        return NoLoadResult(done)
    state = _greatest(_open(infos.destination / _LATEST_KEYS)), source_rows
    if dirty:
        infos.logger.warning(f"the source has {source_rows} rows, and the target {done.rows}")
    return DeltaLoadResult(
        done,
        starting_local_state=(_greatest(keys_before), done.rows - done.inserted + done.deleted),
        starting_source_state=state,
        end_source_state=state if dirty else None,
        dirty=dirty,
    )


def _load(infos: "WriteConfigAndInfos", just_described: bool) -> LoadResult:
    if not just_described:
        infos = _with_later_columns(infos)
    keys_before = _open(infos.destination / _LATEST_KEYS)
    with naming_other_loads():
        done = infos.source._load(_options(infos))
    for notice in done.notices + done.schema_changes:
        infos.logger.warning(notice)
    result = _result(infos, done, keys_before)
    infos.logger.info(
        f"{done.source}: {done.inserted} inserted, {done.updated} updated, {done.deleted} deleted, "
        f"{done.rows} rows, {done.seconds:.2f} s",
        load=result.executed_type,
        sub_load=done.method,
    )
    return result


def exec_write_db_to_delta(infos: "WriteConfigAndInfos") -> LoadResult:
    return load_and_log(infos, just_described=False)


def load_and_log(infos: "WriteConfigAndInfos", *, just_described: bool) -> LoadResult:
    try:
        result = _load(infos, just_described)
    except Exception as error:
        infos.logger.error(str(error), error_trackback=traceback.format_exc())
        # A destination that is wrong, or is being loaded by someone else, is not ours to write in.
        busy_or_wrong = isinstance(error, RuntimeError | lakefeed.UsageError)
        try:
            if not (busy_or_wrong and infos.logger._writes_table):
                infos.logger.flush()
        except lakefeed.Error as second:
            error.add_note(f"The log was not written either: {second}")
        raise
    infos.logger.flush()
    return result
