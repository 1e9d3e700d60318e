"""What is stored: tables at ROOT/schema/name, and views as files beside them."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lakefeed import _engine
from lakefeed._arguments import encode
from lakefeed.errors import Error, UsageError

Options = Mapping[str, Any] | None

_VIEWS = "_lakefeed_views"
# The options that are about the connection, and not about one cloud.
_COMMON = re.compile(
    r"proxy_|backoff_|(\w+_)?timeout|max_retries|ca_bundle|(\w+_)?certificate|object_store_|cache_"
)


@dataclass(frozen=True)
class StoredView:
    definition: str  # What follows the name in CREATE VIEW.
    description: str = ""
    comments: dict[str, str] = field(default_factory=dict)


def engine_options(options: Options) -> dict[str, Any]:
    return {
        "bearer_token" if name.lower() == "access_token" else name: value
        for name, value in (options or {}).items()
    }


def open_folder(location: str, options: Options) -> _engine.Folder:
    return _engine.Folder.open(location, encode({"storage_options": engine_options(options)}))


def has_commits(location: str, options: Options) -> bool:
    """A first build that was killed can leave a log with none."""
    folder = open_folder(location, options)
    return any(file[0].isdigit() for file in folder.entries("_delta_log"))


def is_same_place(one: str, other: str) -> bool:
    return Path(one).resolve() == Path(other).resolve()


@dataclass(frozen=True)
class Root:
    """Without a location it holds nothing, and its views last for one run."""

    location: str | None
    options: Options = field(repr=False)

    def holds(self, location: str) -> bool:
        return self.location is not None and location.startswith(self.location.rstrip("/") + "/")

    def options_for(self, location: str) -> Options:
        """Names such as `bearer_token` would take this root's credentials to another cloud."""
        own, other = _option_prefix(self.location or ""), _option_prefix(location)
        if not own or not other or own == other:
            return self.options
        return {
            name: value
            for name, value in (self.options or {}).items()
            if name.lower().startswith(other) or _COMMON.match(name.lower())
        }

    def location_of(self, schema: str, name: str) -> str:
        if self.location is None:
            raise UsageError(f"{schema}.{name} has no location; give the profile a root_path")
        return "/".join([self.location.rstrip("/"), *map(_engine.folder_for, [schema, name])])

    def schemas(self) -> list[str]:
        return self._folder().names("") if self.location else []

    def tables(self, schema: str) -> list[str]:
        return self._folder().names(schema) if self.location else []

    def views(self, schema: str) -> list[str]:
        if not self.location:
            return []
        files = self._folder().entries(f"{_engine.folder_for(schema)}/{_VIEWS}")
        return [_engine.name_of_folder(file[:-5]) for file in files if file.endswith(".json")]

    def read_view(self, schema: str, name: str) -> StoredView:
        path = _view_path(schema, name)
        try:
            stored = json.loads(self._folder().read(path))
            return StoredView(stored["definition"], stored["description"], stored["comments"])
        except (ValueError, KeyError, TypeError):
            raise Error(f"{path} is damaged") from None

    def save_view(self, schema: str, name: str, view: StoredView) -> None:
        if self.location:
            self._folder().put(_view_path(schema, name), json.dumps(asdict(view), indent=2) + "\n")

    def remove_view(self, schema: str, name: str) -> None:
        if self.location:
            self._folder().remove(_view_path(schema, name))

    def _folder(self) -> _engine.Folder:
        return open_folder(self.location or "", self.options)


def _option_prefix(location: str) -> str | None:
    """That of its cloud, if it is in one."""
    scheme, is_url, _ = location.lower().partition("://")
    if not is_url or scheme in ("file", "dbfs"):
        return None
    return "aws_" if scheme.startswith("s3") else "google_" if scheme in ("gs", "gcs") else "azure_"


def _view_path(schema: str, name: str) -> str:
    return f"{_engine.folder_for(schema)}/{_VIEWS}/{_engine.folder_for(name)}.json"
