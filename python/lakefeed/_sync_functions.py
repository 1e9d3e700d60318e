"""A job's Python functions, which the engine knows by name."""

import importlib
import importlib.util
import inspect
import json
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from concurrent import futures
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa

from lakefeed._arguments import arrow_stream
from lakefeed._sync_columns import batch_of
from lakefeed.errors import DataError, Error, UsageError
from lakefeed.sync_results import table_result

Function = Callable[[Any], Any]


class Functions:
    """`find`, `transform` and `on_batch` are for the engine's threads, which no exception can pass
    through. They give None, or what went wrong."""

    def __init__(self, keeps_errors: bool = True) -> None:
        self.folder = ""
        # An exception holds on to a batch of rows, which a job that repeats cannot afford.
        self.raised: deque[tuple[str, BaseException]] = deque(maxlen=None if keeps_errors else 0)
        # Runs a function of the user's.
        self.call: Callable[[Callable[[], Any]], Any] = lambda task: task()
        # Gets KeyboardInterrupt and SystemExit, which end the whole job.
        self.on_exit: Callable[[BaseException], None] = lambda _: None
        self._known: dict[str, tuple[Function, threading.Lock]] = {}
        self._files: dict[Path, ModuleType] = {}
        self._finding = threading.Lock()

    def name_of(self, function: Function) -> str:
        module = getattr(function, "__module__", None) or "python"
        name = f"{module}:{getattr(function, '__name__', type(function).__name__).strip('<>')}"
        while self._known.setdefault(name, (function, threading.Lock()))[0] != function:
            name += "_"
        return name

    def cause_of(self, message: str) -> BaseException | None:
        """What was raised behind a table's error. The engine may have masked part of its text."""
        for cut in (None, ": "):
            for text, error in self.raised:
                if (text.partition(cut)[0] if cut else text) in message:
                    return error
        return None

    def find(self, name: str) -> str | None:
        def load() -> None:
            with self._finding:
                if name not in self._known:
                    self._known[name] = (self._load(name), threading.Lock())
            if inspect.iscoroutinefunction(self._known[name][0]):
                raise UsageError("it is async, and nothing would await it; give a plain function")

        return self._guarded(f"loading {name}", load)

    def transform(self, name: str, takes_arrow: bool, array: int, schema: int) -> str | None:
        function, lock = self._known[name]

        def on_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
            rows = batch.to_pylist()
            with lock:
                result = self.call(partial(_called, function, rows))
            return batch_of(rows if result is None else result, batch.schema)

        def on_arrow(batch: pa.RecordBatch) -> pa.RecordBatch:
            return _one_batch(self.call(partial(function, batch)))

        def exchange() -> None:
            batch = pa.RecordBatch._import_from_c(array, schema)
            (on_arrow if takes_arrow else on_rows)(batch)._export_to_c(array, schema)

        return self._guarded(name, exchange)

    def on_batch(self, name: str, result: str) -> str | None:
        function, lock = self._known[name]
        so_far = table_result(json.loads(result))
        with lock:
            return self._guarded(name, partial(self.call, partial(function, so_far)))

    def _guarded(self, name: str, body: Callable[[], object]) -> str | None:
        try:
            body()
        except BaseException as error:
            ours = isinstance(error, Error)
            text = f"{name}: {error}" if ours else f"{name} raised {type(error).__name__}: {error}"
            text = text.removesuffix(": ") + ("" if ours else _place(error))
            text = text.encode(errors="backslashreplace").decode()
            self.raised.append((text, error))
            if not isinstance(error, Exception):
                self.on_exit(error)
            return text
        return None

    def _load(self, name: str) -> Function:
        where, _, attribute = name.rpartition(":")
        if not where or not attribute:
            raise UsageError("write it as module:function or file.py:function")
        # As for a script, what lies beside the job can be imported, also later on.
        for folder in (str(Path.cwd()), str(Path(self.folder).resolve())):
            if folder not in sys.path:
                sys.path.insert(0, folder)
        importlib.invalidate_caches()
        module = self._file(where) if where.endswith(".py") else importlib.import_module(where)
        found: Any = module
        for part in attribute.split("."):
            found = getattr(found, part, None)
        if not callable(found):
            raise UsageError(f"{where} has no function '{attribute}'")
        function: Function = found
        return function

    def _file(self, name: str) -> ModuleType:
        path = next((p for p in (Path(self.folder, name), Path(name)) if p.is_file()), None)
        if path is None:
            raise UsageError(f"there is no file {name}, beside the job or here")
        path = path.resolve()
        if path not in self._files:
            spec = importlib.util.spec_from_file_location(f"_lakefeed_job_{path.stem}", path)
            assert spec is not None
            assert spec.loader is not None
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            self._files[path] = module
        return self._files[path]


def _place(error: BaseException) -> str:
    """The innermost line in the file of the user's function."""
    callers = [f"{Path(file).parent}/" for file in (__file__, importlib.__file__, futures.__file__)]
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith((*callers, "<frozen"))]
    same = [frame for frame in theirs if frame.filename == theirs[0].filename]
    return f" ({Path(same[-1].filename).name}, line {same[-1].lineno})" if same else ""


def _called(function: Function, rows: list[dict[str, Any]]) -> Any:
    result = function(rows)
    # A generator's body is the user's code too.
    return list(result) if hasattr(result, "__next__") else result


def _one_batch(data: Any) -> pa.RecordBatch:
    if isinstance(data, pa.RecordBatch):
        return data
    if hasattr(data, "__arrow_c_array__"):
        return pa.record_batch(data)
    if not hasattr(data, "__arrow_c_stream__"):
        raise DataError(f"it gave a {type(data).__name__}; return an Arrow batch or table")
    batches = list(pa.RecordBatchReader._import_from_c_capsule(arrow_stream(data)))
    return pa.concat_batches(batches) if batches else pa.record_batch({})
