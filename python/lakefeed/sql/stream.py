"""Keeps a table equal to a query."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal, Self, Unpack

import duckdb

from lakefeed._notices import logger
from lakefeed._quoting import quoted
from lakefeed.errors import Error, RetryableError, UsageError
from lakefeed.sql import inputs, statements
from lakefeed.sql.assignment import Assignment, select_list
from lakefeed.sql.binding import Binder, BoundQuery, Version
from lakefeed.sql.catalog import CatalogsLike
from lakefeed.sql.connection import Column, Limits, retryable_reads
from lakefeed.sql.executor import Executor
from lakefeed.sql.incremental.planner import Plan, make_plan
from lakefeed.sql.incremental.selects import Aggregation
from lakefeed.sql.incremental.work import (
    WEIGHT,
    NotIncremental,
    Side,
    Work,
    null_row,
    renamed,
    weighted,
)
from lakefeed.sql.inputs import Versions
from lakefeed.sql.outputs.base import Output, State, Written, digest
from lakefeed.sql.outputs.database import DatabaseOutput
from lakefeed.sql.outputs.delta import DeltaOutput, NewTable
from lakefeed.sql.statements import CreateTable, Insert

# Versions that change no row of the output are not recorded until there are this many.
MAX_UNRECORDED = 20
MAX_ATTEMPTS = 5


@dataclass(frozen=True)
class Step:
    """What one step did. `inputs` has each table's version, and `version` is a Delta output's."""

    kind: Literal["incremental", "recompute", "none"]
    reason: str | None
    inputs: dict[str, int]
    committed: bool
    version: int | None
    inserted: int
    deleted: int
    caught_up: bool
    seconds: float


@dataclass(frozen=True)
class _Planned:
    """`bound.sql` can be run only in the step that bound it."""

    bound: BoundQuery
    columns: list[Column]
    plan: Plan


@dataclass(frozen=True)
class _Query(_Planned):
    assignments: list[Assignment]

    def for_output(self, sql: str, more: str = "") -> str:
        return f"SELECT {select_list(self.assignments)}{more} FROM ({renamed(sql, self.columns)})"


class Stream:
    """`sql` is an INSERT, after any number of CREATE TABLE, which leave existing tables alone."""

    def __init__(
        self,
        sql: str,
        catalogs: CatalogsLike,
        *,
        key: Sequence[str] | None = None,
        replay: bool = False,
        rebuild: bool = False,
        deletion_vectors: bool = True,
        change_feed: bool = False,
        partition_by: Sequence[str] | None = None,
        **limits: Unpack[Limits],
    ) -> None:
        self._creations, self._insert = _parts(sql)
        self._key = [key] if isinstance(key, str) else list(key or [])
        self._identity = digest([self._insert.words, [name.lower() for name in self._key]])
        self._replay = replay
        self._rebuild = rebuild
        self._new_table = NewTable(deletion_vectors, change_feed, partition_by)
        self._executor = Executor(catalogs, **limits)
        self._connection = self._executor.connection
        self._planned: _Planned | None = None
        # What the output has recorded, and a later state that has the same rows.
        self._unrecorded: tuple[State | None, State] | None = None

    def explain(self) -> dict[str, object]:
        """What `--explain --json` prints. Nothing is written."""
        with self._connection.own_sources():
            plan = self._plan(self._latest_inputs()).plan
        in_delta = not self._executor.catalogs.database(self._insert.path)
        part = plan.totals if plan.totals and in_delta else plan.root
        return {
            "kind": "incremental" if part else "recompute",
            "reason": plan.reason,
            "at_every_step": plan.changing,
            "plan": list(part.explain()) if part else [],
        }

    def step(self) -> Step:
        """Brings the output up to the inputs' latest versions or, under `replay`, their next."""
        for create in self._creations:
            self._executor.execute(replace(create, if_exists="ignore"))
        self._creations = []
        for _ in range(MAX_ATTEMPTS - 1):
            try:
                return self._attempt()
            except RetryableError:
                time.sleep(0.1)
        return self._attempt()

    def catch_up(self) -> Iterator[Step]:
        """Takes steps, as it is iterated, until one has reached the latest versions."""
        while not (step := self.step()).caught_up:
            yield step
        yield step

    def follow(self, interval: float = 10, on_step: Callable[[Step], object] | None = None) -> None:
        """Catches up every `interval` seconds, until `on_step` returns False or raises."""
        while True:
            try:
                for step in self.catch_up():
                    if on_step and on_step(step) is False:
                        return
            except RetryableError as error:
                logger.warning("%s; trying again", error)
            time.sleep(interval)

    def close(self) -> None:
        self._executor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _attempt(self) -> Step:
        started = time.monotonic()
        with retryable_reads():
            try:
                return self._advance(started, None)
            except NotIncremental as obstacle:
                return self._advance(started, str(obstacle))

    def _advance(self, started: float, obstacle: str | None) -> Step:
        # The output comes first, so that no rival can have seen later inputs than these.
        with closing(self._open_output()) as output, self._connection.own_sources():
            state = self._state_of(output)
            latest = new = self._latest_inputs()
            if self._replay:
                new = inputs.following(latest, state.versions if state else {})
            self._check_inputs(output, new)
            planned = self._plan(new)
            query = _Query(**vars(planned), assignments=output.assignments(planned.columns))
            target = self._state_at(query, new)

            reason = obstacle or self._why_rebuild(output, state)
            kind: Literal["incremental", "recompute", "none"] = "recompute"
            if state is None or reason:
                written = self._recompute(output, query, new, target, force=True)
            elif state.basis == target.basis and not query.plan.changing:
                kind, written = "none", output.unchanged()
            elif query.plan.root is None:
                reason = query.plan.reason
                written = self._recompute(output, query, new, target, _lags(output.state, target))
            else:
                kind, written = "incremental", self._increment(output, query, state, new, target)

        self._rebuild = False
        self._unrecorded = None if written.committed else (output.state, target)
        return Step(
            kind=kind,
            reason=reason,
            inputs={place.name: version.number for place, version in new.items()},
            caught_up=all(new[place].number == latest[place].number for place in latest),
            seconds=time.monotonic() - started,
            **vars(written),
        )

    def _open_output(self) -> Output:
        catalogs, path = self._executor.catalogs, self._insert.path
        if database := catalogs.database(path):
            return DatabaseOutput(self._connection, database, self._insert, self._key)
        if self._key:
            raise UsageError("--key is for an output in a database; a Delta table needs none")
        return DeltaOutput(self._connection, catalogs.place(path), self._insert, self._new_table)

    def _state_of(self, output: Output) -> State | None:
        """None if the output is to be filled for the first time."""
        state = output.state
        if state is not None and state.query == self._identity:
            return (
                self._unrecorded[1] if self._unrecorded and self._unrecorded[0] == state else state
            )
        taking_over = self._rebuild or (self._insert.overwrite and state is None)
        if not taking_over and (state is not None or output.has_rows()):
            made_by = "another query" if state else "something other than a stream"
            raise UsageError(
                f"{'.'.join(self._insert.path)} was filled by {made_by}; "
                "--rebuild replaces its rows with this query's"
            )
        return None

    def _why_rebuild(self, output: Output, state: State | None) -> str | None:
        if state is None:
            return "it is the first step"
        if self._rebuild:
            return "a rebuild was asked for"
        return "another writer may have changed the output" if output.was_edited() else None

    def _check_inputs(self, output: Output, versions: Versions) -> None:
        for place, version in versions.items():
            if output.table and version.info["id"] == output.table.info["id"]:
                raise UsageError(f"{place.name} cannot be both an input and the output of a stream")

    def _latest_inputs(self) -> Versions:
        if self._planned and self._planned.plan.root:
            return {
                place: Version(place.open()) for place in inputs.versions_in(self._planned.bound)
            }
        return inputs.versions_in(self._executor.bind(self._insert.query))

    def _plan(self, versions: Versions) -> _Planned:
        """An incremental plan finds its own sources, so it lasts while the tables keep shape."""
        known = self._planned
        if known and inputs.shapes(inputs.versions_in(known.bound)) != inputs.shapes(versions):
            known = None
        if known and known.plan.root:
            return known
        bound = Binder(self._connection, self._executor.catalogs, versions).bind(self._insert.query)
        columns = self._connection.columns(bound.sql)
        plan = known.plan if known else make_plan(self._connection, bound, columns)
        self._planned = _Planned(bound, columns, plan)
        return self._planned

    def _state_at(self, query: _Query, versions: Versions) -> State:
        read = [
            inputs.fingerprint(each.version if each.pinned else versions[each.place])
            for each in query.bound.references.values()
        ]
        basis = digest([duckdb.__version__, select_list(query.assignments), read])
        names = inputs.position_names(versions)
        return State(self._identity, basis, {names[p]: v.number for p, v in versions.items()})

    def _recompute(
        self, output: Output, query: _Query, versions: Versions, target: State, force: bool
    ) -> Written:
        root = query.plan.root
        with closing(Work(self._connection, versions, versions)) as work:
            sql = root.rows(work, Side.NEW) if root else query.bound.sql
            if isinstance(root, Aggregation) and any(root.shown):
                # Later steps find a group's row by the files' statistics.
                sql += f" ORDER BY {', '.join(quoted(name) for name in root.shown if name)}"
            return output.replace(work, query.for_output(sql), target, force)

    def _increment(
        self, output: Output, query: _Query, state: State, new: Versions, target: State
    ) -> Written:
        old = inputs.recorded(new, state.versions)
        for place in new:
            if inputs.shape(old[place]) != inputs.shape(new[place]):
                raise NotIncremental(f"the columns or the key of {place.name} changed")
        if self._state_at(query, old).basis != state.basis:
            raise NotIncremental("an input's history, or DuckDB's version, is not as it was")
        force = _lags(output.state, target)
        with closing(Work(self._connection, old, new)) as work:
            try:
                with retryable_reads():
                    return _apply_changes(work, query, output, target, force)
            except RetryableError:
                raise
            except Error as error:
                # Old files may be gone, or an old row may meet a new one that it never did.
                cause = str(error).partition("; ")[0]
                raise NotIncremental(f"the changes could not be applied: {cause}") from None


def _apply_changes(work: Work, query: _Query, output: Output, state: State, force: bool) -> Written:
    changes = _changes(work, query, output)
    if changes is None and not force:
        return output.unchanged()
    changes = changes or weighted(f"{null_row(query.columns)} LIMIT 0", 1)
    return output.apply(work, query.for_output(changes, f", {WEIGHT}"), state, force)


def _changes(work: Work, query: _Query, output: Output) -> str | None:
    plan, stored = query.plan, {each.holds: each.name for each in query.assignments}
    if plan.totals and output.table and all(each.name in stored for each in query.columns):
        return plan.totals.changes(work, output.table, [stored[c.name] for c in query.columns])
    return plan.root.changes(work) if plan.root else None


def _lags(recorded: State | None, state: State) -> bool:
    """Whether the state is worth a commit of its own."""
    known = recorded.versions if recorded else {}
    behind = (
        version - known.get(table, -MAX_UNRECORDED) for table, version in state.versions.items()
    )
    return sum(map(abs, behind)) >= MAX_UNRECORDED


def _parts(sql: str) -> tuple[list[CreateTable], Insert]:
    *before, insert = statements.parse(sql)
    creations = [each for each in before if isinstance(each, CreateTable)]
    if not isinstance(insert, Insert) or len(creations) != len(before):
        raise UsageError("a stream is one INSERT INTO ... SELECT, after any number of CREATE TABLE")
    return creations, insert
