"""What all destinations share."""

import json
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Any, Literal, Self

from lakefeed import _engine
from lakefeed._arguments import encode

__all__ = ["Destination"]

Flavor = Literal["fsspec", "object_store"]


class Destination(ABC):
    """A file or a folder. A load needs only `/` and `as_path_options` of a class of your own."""

    @abstractmethod
    def __truediv__(self, other: str) -> Self: ...

    @abstractmethod
    def as_path_options(self, flavor: Flavor) -> tuple[str, dict[str, Any] | None]: ...

    def __str__(self) -> str:
        return self.as_path_options("object_store")[0]

    def _engine_arguments(self) -> dict[str, Any]:
        """`target` and `storage_options`, as `lakefeed.load` and `lakefeed.Table` take them."""
        target, storage_options = self.as_path_options("object_store")
        return {"target": target, "storage_options": storage_options}

    def as_delta_table(self) -> Any:
        """A `DeltaTable` of the `deltalake` package."""
        from deltalake import DeltaTable

        location, storage_options = self.as_path_options("object_store")
        return DeltaTable(location, storage_options=storage_options)

    def get_fs_path(self) -> tuple[Any, str]:
        """A file system of the `fsspec` package, and this path in it. No load uses it."""
        from fsspec.core import url_to_fs

        location, storage_options = self.as_path_options("fsspec")
        return url_to_fs(location, **(storage_options or {}))[0], location

    def mkdir(self) -> None:  # noqa: B027
        """An object store has no folders to make."""

    def exists(self) -> bool:
        return self._perform("modified") is not None or bool(self._perform("list"))

    def upload_str(self, data: str) -> None:
        self._perform("write", text=data)

    def create_exclusive(self, data: str) -> bool:
        """False if the file exists."""
        return bool(self._perform("create", text=data))

    def read_str(self) -> str:
        return str(self._of_file("read"))

    def modified_time(self) -> datetime:
        return datetime.fromtimestamp(self._of_file("modified") / 1000, UTC)

    def remove(self, recurse: bool = False) -> None:
        self._perform("remove_tree" if recurse else "remove")

    def _of_file(self, operation: str) -> Any:
        if (found := self._perform(operation)) is None:
            raise FileNotFoundError(str(self))
        return found

    def _perform(self, operation: str, **arguments: object) -> Any:
        arguments |= self._engine_arguments()
        folder, _, name = str(arguments.pop("target")).rstrip("/").rpartition("/")
        arguments |= {"folder": f"{folder}/", "name": name}
        return json.loads(_engine.perform_on_file(operation, encode(arguments)))
