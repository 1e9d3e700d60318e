"""The profile."""

from dataclasses import dataclass, field
from typing import Any

from dbt.adapters.duckdb.credentials import DuckDBCredentials
from dbt_common.exceptions import DbtRuntimeError

from lakefeed.dbt.warehouse import Root

_CATALOG_KEYS = {"root_path", "storage_options"}
# A profile's `extensions` are still installed, but nothing is fetched without being asked for.
_NO_DOWNLOADS = {"autoinstall_known_extensions": False}


@dataclass
class LakefeedCredentials(DuckDBCredentials):  # type: ignore[misc]
    root_path: str | None = None
    storage_options: dict[str, Any] | None = field(default=None, repr=False)
    catalogs: dict[str, dict[str, Any]] | None = field(default=None, repr=False)
    catalog_locations: dict[str, str | None] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        # A Delta commit cannot be rolled back, and DuckDB's catalog has to follow it at once.
        self.disable_transactions = True
        self.keep_open = True
        self.config_options: dict[str, Any] = _NO_DOWNLOADS | (self.config_options or {})
        self.catalog_locations = {name: root.location for name, root in self.roots().items()}

    @classmethod
    def __pre_deserialize__(cls, data: dict[str, Any]) -> dict[str, Any]:
        """The database and each catalog are databases in memory, unless they are there already."""
        attach = list(data.get("attach") or [])
        own = cls.path_derived_database_name(data.get("path"))
        known = {own, *(each.get("alias") for each in attach)}
        names = [*(data.get("catalogs") or {})]
        if own == "memory" and not attach:
            names.append(data.get("database") or own)
        attach += [
            {"path": ":memory:", "alias": name}
            for name in dict.fromkeys(names)
            if name not in known
        ]
        result: dict[str, Any] = super().__pre_deserialize__({**data, "attach": attach})
        return result

    @property
    def type(self) -> str:
        return "lakefeed"

    def roots(self) -> dict[str, Root]:
        roots = {self.database: Root(self.root_path, self.storage_options)}
        for name, catalog in (self.catalogs or {}).items():
            if "root_path" not in catalog or catalog.keys() - _CATALOG_KEYS:
                raise DbtRuntimeError(
                    f"the catalog '{name}' takes root_path, and perhaps storage_options"
                )
            roots[name] = Root(catalog["root_path"], catalog.get("storage_options"))
        return roots

    def _connection_keys(self) -> tuple[str, ...]:
        return (*super()._connection_keys(), "root_path", "catalog_locations")
