"""A model's configuration, as far as it concerns its table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from lakefeed.errors import UsageError


def first_of(config: Mapping[str, Any], *keys: str) -> Any:
    return next((config[key] for key in keys if config.get(key) is not None), None)


def listed(config: Mapping[str, Any], *keys: str) -> list[str]:
    """The first of `keys` that is given, which has one text or a list of them."""
    value = first_of(config, *keys) or []
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or not all(isinstance(each, str) for each in values):
        raise UsageError(f"{keys[0]} must be a string or a list of strings")
    return list(values)


def unquoted(name: str) -> str:
    name = name.strip()
    is_quoted = len(name) > 1 and name[0] == name[-1] == '"'
    return name[1:-1].replace('""', '"') if is_quoted else name


def _flag(config: Mapping[str, Any], key: str) -> bool | None:
    value = config.get(key)
    if value is not None and str(value).lower() not in ("true", "false"):
        raise UsageError(f"{key} must be true or false")
    return None if value is None else str(value).lower() == "true"


@dataclass(frozen=True)
class Settings:
    """The defaults are for a table that plain SQL changes."""

    partition_by: list[str] | None = None
    sort_by: list[str] = field(default_factory=list)
    timestamp_ntz: bool | None = None
    deletion_vectors: bool | None = None
    is_edited: bool = False  # Later runs change some of its rows.
    merge_schema: bool = False
    vacuum: bool = False
    target_file_size: str | None = None
    memory: int | None = None
    properties: Mapping[str, Any] | None = None
    description: str | None = None
    comments: Mapping[str, str] = field(default_factory=dict)  # By lower-case name.

    @classmethod
    def of(cls, model: Mapping[str, Any]) -> Self:
        config = model["config"]
        docs = config.get("persist_docs") or {}
        columns = model.get("columns", {}).values() if docs.get("columns") else []
        megabytes = config.get("target_file_size_mb")
        partitions = listed(config, "partition_by", "partitioned_by")
        return cls(
            partition_by=[unquoted(name) for each in partitions for name in each.split(",")],
            sort_by=[each for each in listed(config, "sort_by", "sorted_by") if each != "auto"],
            timestamp_ntz=_flag(config, "timestamp_ntz"),
            deletion_vectors=_flag(config, "deletion_vectors"),
            is_edited=config["materialized"] in ("incremental", "snapshot")
            or bool(config.get("incremental")),
            merge_schema=bool(_flag(config, "merge_schema")),
            vacuum=_flag(config, "vacuum") is not False,
            target_file_size=None if megabytes is None else f"{megabytes}MB",
            memory=config.get("merge_max_spill_size") or None,
            properties=config.get("delta_properties"),
            description=model.get("description", "") if docs.get("relation") else None,
            comments={each["name"].lower(): each["description"] for each in columns},
        )
