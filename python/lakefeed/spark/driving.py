"""Lets the engine drive a cluster, whose jobs start from the caller's own thread.

That thread has the job group and the scheduler pool, and gets Ctrl-C.
"""

import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from lakefeed.errors import Error, RetryableError

Runner = Callable[[str, str, list[str]], list[str]]
Cluster = Callable[[str, str, list[str]], list[str] | None]

_PYTHON_ERROR = re.compile(r"^(?:\w+\.)*(\w*Error): (.*)$", re.MULTILINE)


def _explained(failure: Exception) -> Error:
    """Spark passes on only the text of a task's error, inside its own."""
    found = _PYTHON_ERROR.findall(str(failure))
    kind, message = found[-1] if found else ("", str(failure).strip().partition("\n\tat ")[0])
    if kind == "RetryableError":
        return RetryableError(message)
    if kind == "ModuleNotFoundError":
        message += "; install it on every executor"
    return Error(f"Spark could not finish a task: {message}")


def drive(call: Callable[[Cluster], str], run: Runner) -> dict[str, Any]:
    """Gives the result of `call`, which has its tasks carried out by `run`."""
    orders: SimpleQueue[tuple[str, str, list[str]] | None] = SimpleQueue()
    answers: SimpleQueue[list[str] | None] = SimpleQueue()
    failure: Exception | None = None
    is_over = False

    def cluster(title: str, common: str, tasks: list[str]) -> list[str] | None:
        orders.put((title, common, tasks))
        return None if is_over else answers.get()

    with ThreadPoolExecutor(1) as pool:
        engine = pool.submit(call, cluster)
        engine.add_done_callback(lambda _: orders.put(None))
        try:
            while order := orders.get():
                try:
                    answers.put(run(*order))
                except Exception as error:  # After its commit, a load does without the cluster.
                    failure = error
                    answers.put(None)
        finally:
            is_over = True
            answers.put(None)
    if failure and engine.exception():
        raise _explained(failure) from failure
    result: dict[str, Any] = json.loads(engine.result())
    return result
