"""Runs a job for the functions of `lakefeed.sync` and for the SyncDB class."""

import json
import queue
import threading
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, TextIO

from lakefeed import _engine
from lakefeed._arguments import PathLike, encode, parameters
from lakefeed._notices import log_notices
from lakefeed._sync_functions import Functions
from lakefeed.errors import Error, UsageError, from_engine
from lakefeed.sync_results import ExpectationWarning, SyncError, SyncResults, TableSyncResult

_FUNCTION_KEYS = ("transform", "arrow_transform", "on_batch")
_FAILURES_NAMED = 5


def _exact(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _exact(item) for key, item in value.items()}
    return f"{value:f}" if isinstance(value, Decimal) else value


def _spec(spec: object, functions: Functions) -> object:
    if not isinstance(spec, Mapping):
        return spec
    plain = {key: _exact(value) for key, value in spec.items()}
    for key in _FUNCTION_KEYS:
        if callable(spec.get(key)):
            plain[key] = functions.name_of(spec[key])
    for key in ("filter", "where"):
        if isinstance(given := spec.get(key), Mapping) and given.get("params") is not None:
            plain[key] = {**given, "params": parameters(given["params"])}
    if spec.get("params") is not None:
        plain["params"] = parameters(spec["params"])
    return plain


class Job:
    """It has been checked, and can be run once."""

    def __init__(self, job: Mapping[str, Any] | PathLike) -> None:
        self._functions = functions = Functions()
        if isinstance(job, Mapping):
            tables = job["tables"]
            if isinstance(tables, Mapping):
                tables = {name: _spec(spec, functions) for name, spec in tables.items()}
            elif hasattr(tables, "__iter__"):
                tables = [tables] if isinstance(tables, str) else tables
                tables = [_spec(spec, functions) for spec in tables]
            defaults = _spec(job.get("defaults") or {}, functions)
            self._job = _engine.Job(encode({**job, "tables": tables, "defaults": defaults}), False)
        else:
            self._job = _engine.Job(json.loads(encode(job)), True)
        self.facts: dict[str, Any] = json.loads(self._job.facts())
        functions.folder = self.facts["folder"]
        for name in self.facts["functions"]:
            if failure := functions.find(name):
                cause = functions.raised[-1][1]
                if not isinstance(cause, Exception):
                    raise cause
                raise UsageError(failure) from cause

    def run(
        self, summary: TextIO | None, progress: TextIO | None, **changes: object
    ) -> SyncResults:
        """`changes` may be `dry_run`, `select` and `retry_failed`."""
        exits: list[BaseException] = []

        def stop(error: BaseException) -> None:
            exits.append(error)
            self._job.cancel()

        self._functions.on_exit = stop
        write = None if progress is None else partial(_show, progress)
        is_terminal = hasattr(progress, "isatty") and bool(progress and progress.isatty())
        work = partial(self._job.run, encode(changes), self._functions, write, is_terminal)
        try:
            alone = self.facts["functions"] and self.facts["max_workers"] == 1
            report, text = self._serving(work, stop) if alone else work()
        except Error:
            if not exits:
                raise
        if exits:
            raise exits[0]
        if summary and text:
            summary.write(text)
        results = SyncResults(json.loads(report))
        log_notices(results.notices)
        return results

    def _serving(self, work: Callable[[], Any], stop: Callable[[BaseException], None]) -> Any:
        """Runs the engine on another thread, and the user's functions on this one."""
        errands: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        errands = queue.SimpleQueue()
        outcome: Future[Any] = Future()

        def ask(task: Callable[[], Any]) -> Any:
            answer: Future[Any] = Future()
            errands.put((task, answer))
            return answer.result()

        self._functions.call = ask
        outcome.add_done_callback(lambda _: errands.put(None))
        engine = threading.Thread(target=_settle, args=(work, outcome), name="lakefeed")
        engine.start()
        while not outcome.done():
            errand = None
            try:
                if errand := errands.get():
                    _settle(*errand)
            except BaseException as error:  # From a signal's handler.
                stop(error)
                if errand and not errand[1].done():
                    errand[1].set_exception(error)
        engine.join()
        return outcome.result()

    def failure(
        self, results: SyncResults, kind: type[SyncError] = SyncError, stacklevel: int = 3
    ) -> SyncError | None:
        """Warns of failed expectations, and gives the error for tables that failed otherwise."""
        failed: list[TableSyncResult] = []
        for result in results:
            if result.expectations_failed and result.error_kind == "check":
                warnings.warn(_named(result), ExpectationWarning, stacklevel)
            elif not result.ok:
                failed.append(result)
        if not failed:
            return None
        errors: list[BaseException] = []
        for result in failed:
            errors.append(from_engine(result.error_kind or "", _named(result)))
            errors[-1].__cause__ = self._functions.cause_of(result.error or "")
        lines = [f"{len(failed)} of {len(results)} tables failed:"]
        lines += map(str, errors[:_FAILURES_NAMED])
        error = kind("\n  ".join(lines), results, errors)
        error.__cause__ = next((each.__cause__ for each in errors if each.__cause__), None)
        return error


def _show(stream: TextIO, text: bytes) -> None:
    # Progress that cannot be shown is no reason to stop a job.
    with suppress(BaseException):
        stream.write(text.decode(errors="replace"))
        stream.flush()


def _named(result: TableSyncResult) -> str:
    return f"{result.name}: {result.error}"


def _settle(task: Callable[[], Any], answer: Future[Any]) -> None:
    try:
        answer.set_result(task())
    except BaseException as error:
        if answer.done():
            raise
        answer.set_exception(error)
