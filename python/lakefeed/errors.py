"""The errors that lakefeed raises. Each class matches an exit status of the command."""


class Error(Exception):
    """The work failed, and the table is as it was."""


class UsageError(Error):
    """An argument or the configuration is wrong."""


class DataError(Error):
    """The source has a row, a value or a column that cannot be stored as it is."""


class CheckError(Error):
    """A guard such as `max_deletes` stopped the work."""


class RetryableError(Error):
    """The same call may succeed later: a connection was lost, or another load is running."""


_BY_KIND: dict[str, type[Error]] = {
    "usage": UsageError,
    "data": DataError,
    "check": CheckError,
    "retryable": RetryableError,
}


def from_engine(kind: str, message: str) -> Error:
    """The exception for one of the engine's error kinds."""
    return _BY_KIND.get(kind, Error)(message)
