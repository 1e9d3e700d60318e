"""A destination on local disk."""

import os
import shutil
from pathlib import Path
from typing import Self

from .destination import Destination, Flavor

__all__ = ["FileSystemDestination"]


class FileSystemDestination(Destination):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(path):
            raise ValueError("a FileSystemDestination is a path, not a URL; use AzureDestination")
        self.path = Path(path)

    def __truediv__(self, other: str) -> Self:
        return type(self)(self.path / other)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent)

    def as_path_options(self, flavor: Flavor) -> tuple[str, None]:
        return str(self.path.absolute()), None

    def as_delta_table(self) -> Path:
        return self.path

    def mkdir(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)

    def remove(self, recurse: bool = False) -> None:
        # The engine removes only files, and callers expect the folders to go too.
        if recurse and self.path.is_dir():
            shutil.rmtree(self.path)
        else:
            super().remove()
