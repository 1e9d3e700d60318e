"""Applies a model's new rows to its table, in one commit.

Plain appends and upserts go straight to the engine. Otherwise the rows that can change are copied
to scratch space, where DuckDB runs the strategy's SQL, and the engine commits the difference.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from dbt_common.exceptions import CompilationError

from lakefeed._quoting import literal, quoted
from lakefeed.dbt import contracts, merge_sql
from lakefeed.dbt.columns import stored
from lakefeed.dbt.merge_sql import DEST, SOURCE, with_dbt_aliases
from lakefeed.dbt.settings import listed, unquoted
from lakefeed.dbt.tables import CHANGED, Target
from lakefeed.errors import DataError, UsageError
from lakefeed.sql.assignment import converted
from lakefeed.sql.connection import Column, is_exact
from lakefeed.sql.scan import engine_name
from lakefeed.writing import WriteResult

STRATEGIES = ("append", "merge", "insert", "delete+insert", "microbatch")


@dataclass(frozen=True)
class Edit:
    scope: str  # A condition on DEST that holds for every row that can change.
    sql: str  # For the table CHANGED, which has those rows.


def _by_name(columns: Sequence[Column]) -> dict[str, Column]:
    return {each.name.lower(): each for each in columns}


class Increment:
    """`contract` has the columns and constraints of a table that new rows must fit into."""

    def __init__(self, target: Target, model: Mapping[str, Any], contract: str | None) -> None:
        if not target.exists:
            raise UsageError(
                f"{target.name} is not a Delta table; if it is DuckDB's own, move its rows with "
                f"CREATE OR REPLACE TABLE {target.name} AS FROM {target.name}"
            )
        self._target = target
        self._session = target.session
        self._model = model
        self._config = model["config"]
        self._contract = contract
        self._stack = ExitStack()
        self._old = target.columns()
        self._new = self._old
        self._rewrites = False
        self.rows = ""  # The model's, in the table's types.

    def __enter__(self) -> "Increment":
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def take(self, stage: str, on_schema_change: str) -> None:
        session, settings = self._session, self._target.settings
        columns = stored(session.columns(stage), self._old, settings.timestamp_ntz)
        storable = f"(SELECT {columns} FROM {stage})"
        given = session.columns(storable)
        self._plan_columns(given, on_schema_change)
        wanted = _by_name(self._new)
        values = [
            f"{converted(each, target)} AS {quoted(target.name)}"
            for each in given
            if (target := wanted.get(each.name.lower()))
        ]
        if not values:
            raise UsageError(f"the model has none of the columns of {self._target.name}")
        view = f"AS SELECT {', '.join(values)} FROM {storable}"
        self.rows = self._stack.enter_context(session.scratch("VIEW", view))

    def check_fit(self, exempt: Collection[str]) -> None:
        """For SQL that reads the stage itself, where DuckDB would round what does not fit."""
        names = [name for name in _by_name(self._session.columns(self.rows)) if name not in exempt]
        counts = "".join(f", count({quoted(name)})" for name in names)
        self._session.rows(f"SELECT count(*){counts} FROM {self.rows}")

    def run(self, strategy: str) -> WriteResult:
        key = self._key()
        if strategy == "insert" and not key:
            raise UsageError("the strategy insert needs a unique_key")
        if strategy == "microbatch":
            return self.edit(self._microbatch())
        if strategy == "append" or not key:
            if self._is_plain():
                return self._target.append(self.rows)
            return self.edit(Edit("false", self._insertion()))
        if strategy == "delete+insert":
            return self.edit(self._delete_insert(key))
        return self._merge(self._key_columns(key), only_inserts=strategy == "insert")

    def edit(self, edit: Edit) -> WriteResult:
        table, old = self._target.name.sql, _by_name(self._old)
        values = ", ".join(
            f"{converted(old[name], each) if name in old else f'CAST(NULL AS {each.type})'} "
            f"AS {quoted(each.name)}"
            for name, each in _by_name(self._new).items()
        )
        whole = f"(SELECT {values} FROM {table})"
        scope = "true" if self._rewrites else edit.scope
        with self._target.rows_to_change(f"FROM {whole} AS {DEST} WHERE {scope}") as (
            before,
            after,
        ):
            self._session.run(edit.sql)
            if self._contract:
                others = f"FROM {whole} AS {DEST} WHERE ({scope}) IS NOT TRUE"
                self._check_contract(after, f"({others} UNION ALL FROM {after})")
            if self._rewrites:
                return self._target.rewrite(after, self._target.required())
            return self._target.exchange(before, after)

    def _plan_columns(self, given: Sequence[Column], on_schema_change: str) -> None:
        old, new = _by_name(self._old), _by_name(given)
        added = [each for name, each in new.items() if name not in old]
        removed = [each.name for name, each in old.items() if name not in new]
        retyped = [
            f"{each.name} ({old[name].type} to {each.type})"
            for name, each in new.items()
            if name in old and str(old[name].type) != str(each.type)
        ]
        if on_schema_change == "fail" and (added or removed or retyped):
            raise CompilationError(
                f"The model and {self._target.name} are out of sync. Added: "
                f"{[each.name for each in added]}. Removed: {removed}. New types: {retyped}. "
                "Run with --full-refresh, or change on_schema_change."
            )
        if on_schema_change == "sync_all_columns":
            self._new = [new[name] for name in old if name in new] + added
            self._rewrites = bool(removed or retyped)
        elif on_schema_change == "append_new_columns" or self._target.settings.merge_schema:
            self._new = [*self._old, *added]

    def _is_plain(self) -> bool:
        return not self._contract and not self._rewrites

    def _check_contract(self, changed: str, all_rows: str) -> None:
        with self._session.scratch("TABLE", self._contract or "") as checked:
            names = ", ".join(quoted(each.name) for each in self._session.columns(checked))
            self._session.run(f"INSERT INTO {checked} SELECT {names} FROM {changed}")
        contracts.check_keys(self._session, self._model, changed, all_rows)

    def _key(self) -> list[str]:
        key = listed(self._config, "merge_on_using_columns") or listed(self._config, "unique_key")
        parts = [part for each in key for part in each.split(",")]
        return parts if all(map(self._column, parts)) and not all(map(self._column, key)) else key

    def _column(self, name: str) -> Column | None:
        return _by_name(self._session.columns(self.rows)).get(unquoted(name).lower())

    def _key_columns(self, key: Sequence[str]) -> list[Column]:
        columns = [self._column(name) for name in key]
        if None in columns:
            raise UsageError(f"unique_key: the model has no column {key[columns.index(None)]}")
        return [each for each in columns if each]

    def _predicates(self) -> list[str]:
        given = listed(self._config, "incremental_predicates", "predicates")
        return [with_dbt_aliases(sql) for sql in given]

    def _insertion(self, where: str = "true") -> str:
        return f"INSERT INTO {CHANGED} BY NAME FROM {self.rows} WHERE {where}"

    def _has_key(self, key: Sequence[Column], *more: str) -> str:
        """The bounds let the scan pass over files."""
        bounds = []
        for column in key:
            if is_exact(column.type) or column.type.id.startswith(("varchar", "date", "timestamp")):
                name = quoted(column.name)
                ends = f"SELECT min({name})::VARCHAR, max({name})::VARCHAR FROM {self.rows}"
                low, high = self._session.rows(ends)[0]
                if low is not None and "\0" not in low + high:
                    bounds.append(f"{DEST}.{name} BETWEEN {literal(low)} AND {literal(high)}")
        matched = f"EXISTS (FROM {self.rows} AS {SOURCE} WHERE {_joined(key, *more)})"
        return " AND ".join([*bounds, matched])

    def _delete_insert(self, key: Sequence[str]) -> Edit:
        predicates = self._predicates()
        of_both = [sql for sql in predicates if SOURCE in sql.upper()]
        if len(key) == 1 and not self._column(key[0]):
            keys = f"(SELECT ({key[0]}) FROM {self.rows})"
            # In the condition, a column that the model lacks would be the table's, and match all.
            self._session.columns(keys)
            has_key = " AND ".join([f"({key[0]}) IN {keys}", *of_both])
        else:
            has_key = self._has_key(self._key_columns(key), *of_both)
        return self._replacement([has_key, *(sql for sql in predicates if sql not in of_both)])

    def _microbatch(self) -> Edit:
        time, batch = self._config["event_time"], self._model["batch"]
        start, end = (literal(str(batch[f"event_time_{each}"])) for each in ("start", "end"))
        window = f"{time} >= {start} AND {time} < {end}"
        return self._replacement([window, *self._predicates()], window)

    def _replacement(self, conditions: Sequence[str], wanted: str = "true") -> Edit:
        scope = " AND ".join(conditions)
        return Edit(
            scope, f"DELETE FROM {CHANGED} AS {DEST} WHERE {scope}; {self._insertion(wanted)}"
        )

    def _merge(self, key: Sequence[Column], only_inserts: bool) -> WriteResult:
        matched, not_matched = merge_sql.clauses_of(self._config)
        if only_inserts:
            matched = []
        else:
            self._refuse_repeats(key)
        names = [each.name for each in self._session.columns(self.rows)]
        predicates = self._predicates()
        has_sql = predicates or any(self._config.get(each) for each in merge_sql.SQL_CONFIGS)
        if self._is_plain() and not has_sql:
            updated = merge_sql.updated_columns(matched[0]["update"], names) if matched else []
            values = {name: f"source.{engine_name(name)}" for name in updated}
            clause = "update" if updated == names else {"action": "update", "set": values}
            on = [each.name for each in key]
            return self._target.merge(self.rows, on, clause if updated else None)
        join, clauses = _joined(key, *predicates), (matched, not_matched)
        return self.edit(
            Edit(
                "true" if any(map(merge_sql.is_by_source, not_matched)) else self._has_key(key),
                merge_sql.merge_statement(CHANGED, self.rows, join, clauses, names),
            )
        )

    def _refuse_repeats(self, key: Sequence[Column]) -> None:
        repeated = contracts.repeats(self.rows, [quoted(each.name) for each in key])
        if (value := contracts.first_row(self._session, repeated)) is not None:
            raise DataError(
                f"the model gives the unique_key ({value}) more than once; "
                "keep one row for each, or use the strategy delete+insert"
            )


def _joined(key: Sequence[Column], *more: str) -> str:
    equal = [f"{SOURCE}.{quoted(each.name)} = {DEST}.{quoted(each.name)}" for each in key]
    return " AND ".join([*equal, *more])
