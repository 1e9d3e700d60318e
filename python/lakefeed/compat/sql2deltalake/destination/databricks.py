"""A destination in Azure Data Lake Storage, as Databricks names it."""

from collections.abc import Mapping
from typing import Any

from lakefeed import UsageError

from ._blobs import BlobDestination
from .destination import Flavor

__all__ = ["DatabricksDestination"]


class DatabricksDestination(BlobDestination):
    """The engine writes it, and cannot borrow the cluster's rights from `dbutils`.

    So credentials come from `storage_options` or the environment.
    """

    def __init__(
        self,
        dbutils: Any,
        container: str,
        path: str,
        account: str,
        scheme: str = "abfss",
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if scheme not in ("abfss", "abfs"):
            raise UsageError(
                f"DatabricksDestination: lakefeed cannot write to the scheme {scheme!r}; use abfss"
            )
        super().__init__(container, path)
        self.dbutils = dbutils
        self.account = account if "." in account else f"{account}.dfs.core.windows.net"
        self.scheme = scheme
        self.storage_options = dict(storage_options or {})

    def to_az_path(self) -> str:
        return f"{self.scheme}://{self.container}@{self.account}/{self.path}"

    def as_path_options(self, flavor: Flavor) -> tuple[str, dict[str, Any]]:
        return self.to_az_path(), self.storage_options
