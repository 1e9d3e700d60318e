"""One load of a destination at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from lakefeed.errors import RetryableError

__all__ = ["LoadAlreadyRunning"]


class LoadAlreadyRunning(RetryableError, RuntimeError):
    """lakefeed or sql2deltalake is loading the same destination."""


@contextmanager
def naming_other_loads() -> Iterator[None]:
    """Tells a held lease or lock from the engine's other reasons to try again."""
    try:
        yield
    except RetryableError as error:
        if str(error).startswith("another load of "):
            raise LoadAlreadyRunning(str(error)) from None
        raise
