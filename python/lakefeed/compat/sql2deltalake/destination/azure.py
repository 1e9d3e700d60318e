"""A destination in Azure Blob Storage."""

from collections.abc import Mapping
from typing import Any

from lakefeed import UsageError

from ._blobs import BlobDestination
from .destination import Flavor

__all__ = ["AzureDestination"]

_SCOPE = "https://storage.azure.com/.default"
# How the names of DefaultAzureCredential's arguments begin.
_IDENTITY_OPTIONS = (
    "exclude_",
    "interactive_browser_",
    "managed_identity_client_id",
    "process_timeout",
    "shared_cache_",
    "visual_studio_code_",
    "workload_identity_",
)
_OTHER_LOGINS = {
    "account_key",
    "anon",
    "connection_string",
    "credential",
    "sas_token",
    "token",
    "use_emulator",
}


def _default_credential(arguments: dict[str, Any]) -> Any:
    try:
        from azure.identity import DefaultAzureCredential
    except ImportError:
        raise UsageError(
            f"AzureDestination: the option {min(arguments)} is for azure-identity; install that"
        ) from None
    return DefaultAzureCredential(**arguments)


class AzureDestination(BlobDestination):
    """`storage_options` are lakefeed's, and the arguments of `DefaultAzureCredential`."""

    def __init__(
        self, container: str, path: str, storage_options: Mapping[str, Any] | None
    ) -> None:
        super().__init__(container, path)
        self.storage_options = dict(storage_options or {})
        identity = {
            name: value
            for name, value in self.storage_options.items()
            if name == "authority" or name.startswith(_IDENTITY_OPTIONS)
        }
        self._options = {
            name: value
            for name, value in self.storage_options.items()
            if name not in identity and (name != "anon" or value)
        }
        if identity and not self._options.keys() & _OTHER_LOGINS:
            self._options["credential"] = _default_credential(identity)

    def to_az_path(self) -> str:
        return f"az://{self.container}/{self.path}"

    def _engine_arguments(self) -> dict[str, Any]:
        return {"target": self.to_az_path(), "storage_options": self._options}

    def as_path_options(self, flavor: Flavor) -> tuple[str, dict[str, Any]]:
        options = dict(self._options)
        if flavor == "object_store" and "credential" in options:
            options["token"] = options.pop("credential").get_token(_SCOPE).token
        return self.to_az_path(), options
