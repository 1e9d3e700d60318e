"""Where the names in SQL lead."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from lakefeed._arguments import PathLike, StorageOptions
from lakefeed.errors import UsageError
from lakefeed.table import Table


@dataclass(frozen=True)
class Catalog:
    """A folder, or the URL of one, with Delta tables at any depth below it."""

    root: PathLike
    storage_options: StorageOptions = field(default=None, repr=False)


@dataclass(frozen=True)
class Database:
    """A database that a stream may write to. `locator` is as the source of a load."""

    locator: str = field(repr=False)


CatalogsLike = Mapping[str, PathLike | Catalog | Database]


@dataclass(frozen=True)
class Place:
    """Where a Delta table is, or would be."""

    name: str
    location: str
    storage_options: StorageOptions = field(repr=False, compare=False)

    def open(self, version: int | None = None) -> Table:
        return Table(self.location, version, self.storage_options)

    def find(self) -> Table | None:
        try:
            return self.open()
        except UsageError as error:
            if str(error).startswith("there is no Delta table"):
                return None
            raise


class Catalogs:
    """Catalogs' names ignore letter case. Folders' names are taken as they are written."""

    def __init__(self, catalogs: CatalogsLike) -> None:
        self._lakes: dict[str, Catalog] = {}
        self._databases: dict[str, Database] = {}
        for name, given in catalogs.items():
            if not name or self.has(name):
                raise UsageError(f"each catalog needs a name of its own, and '{name}' is none")
            if isinstance(given, Database):
                self._databases[name.lower()] = given
                continue
            catalog = given if isinstance(given, Catalog) else Catalog(given)
            if not os.fspath(catalog.root):
                raise UsageError(f"the catalog '{name}' has no root; give a folder or a URL")
            self._lakes[name.lower()] = catalog

    def has(self, name: str) -> bool:
        return name.lower() in self._lakes or name.lower() in self._databases

    def is_named_in(self, path: Sequence[str]) -> bool:
        return len(path) > 1 and self.has(path[0])

    def database(self, path: Sequence[str]) -> Database | None:
        return self._databases.get(path[0].lower()) if len(path) > 1 else None

    def place(self, path: Sequence[str]) -> Place:
        """A path may leave out the catalog if there is only one."""
        if self.database(path):
            raise UsageError(f"{path[0]} is a database, which can only be a stream's output")
        if not self.is_named_in(path):
            if len(self._lakes) != 1:
                known = ", ".join(self._lakes) or "none; add --catalog NAME=ROOT"
                raise UsageError(f"{'.'.join(path)} names no catalog; the catalogs are: {known}")
            path = [*self._lakes, *path]
        catalog, folders = self._lakes[path[0].lower()], path[1:]
        for folder in folders:
            if not _is_plain(folder):
                raise UsageError(
                    f"{folder!r} in {'.'.join(path)} is not the name of one folder; "
                    "put dots between folders"
                )
        name = ".".join([path[0].lower(), *folders])
        return Place(name, _below(os.fspath(catalog.root), folders), catalog.storage_options)

    def implied(self, path: Sequence[str]) -> Place | None:
        """The place of a path without a catalog, if it can have one."""
        return self.place(path) if len(self._lakes) == 1 and all(map(_is_plain, path)) else None


def _is_plain(folder: str) -> bool:
    return (
        folder.strip(". ") != ""
        and folder != "_delta_log"
        and all(letter not in "/\\" and letter >= " " for letter in folder)
    )


def _below(root: str, folders: Sequence[str]) -> str:
    if "://" not in root and not root.startswith("file:"):
        return "/".join([root.rstrip("/"), *folders])
    address, mark, query = root.partition("?")
    below = "/".join(quote(folder, safe="") for folder in folders)
    return f"{address.removesuffix('/')}/{below}{mark}{query}"
