"""What a project says about where its tables are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from dbt.adapters.duckdb.utils import SourceConfig

from lakefeed._quoting import literal
from lakefeed.dbt.names import Name
from lakefeed.dbt.scans import scan_sql
from lakefeed.dbt.warehouse import Options
from lakefeed.errors import UsageError

OUR_PLUGINS = ("lakefeed", "duckrun")
DELTA_MATERIALIZATIONS = ("table", "incremental", "delta", "seed", "snapshot", "view")

_READERS = {"csv": "read_csv", "parquet": "read_parquet", "json": "read_json"}
_SUFFIXES = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet", ".json": "json"}
_SUFFIXES |= {".jsonl": "json", ".ndjson": "json"}


@dataclass
class Project:
    models: set[Name] = field(default_factory=set)
    locations: dict[Name, str] = field(default_factory=dict)
    options: dict[Name, Options] = field(default_factory=dict, repr=False)
    sources: dict[Name, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, manifest: Any) -> "Project":
        project = cls()
        for node in getattr(manifest, "nodes", {}).values():
            # A view's location is where the table is that it replaces.
            if node.config.get("materialized") not in DELTA_MATERIALIZATIONS:
                continue
            project.models.add(Name.of(node))
            if location := node.config.get("location"):
                project.locations[Name.of(node)] = str(location)
            if options := node.config.get("storage_options"):
                project.options[Name.of(node)] = options
        for source in getattr(manifest, "sources", {}).values():
            config = SourceConfig.create_from_source(source)
            if "plugin" in config or is_ours(config):
                project.sources[Name.of(source)] = config
        return project


def is_ours(source: Any) -> bool:
    plugin = source.get("plugin")
    return plugin in OUR_PLUGINS or (plugin is None and "delta_table_path" in source)


def source_path(source: Any) -> str:
    """`{name}`, `{identifier}` and `{schema}` let one path serve all tables of a source."""
    path = source.get("delta_table_path") or source.get("location") or source.get("path")
    if not isinstance(path, str):
        raise UsageError(f"the source {source.name} needs a delta_table_path")
    for key in ("name", "identifier", "schema"):
        path = path.replace("{" + key + "}", getattr(source, key))
    return path


def source_sql(source: Any) -> str:
    path = source_path(source)
    by_suffix = _SUFFIXES.get(PurePosixPath(path.removesuffix(".gz")).suffix.lower(), "delta")
    kind = "delta" if "delta_table_path" in source else str(source.get("format") or by_suffix)
    if kind.lower() in _READERS:
        return f"{_READERS[kind.lower()]}({literal(path)})"
    if kind.lower() != "delta":
        raise UsageError(f"the format of {source.name} must be delta, csv, parquet or json")
    return scan_sql(path, str(source.get("rows", "all")), source.get("as_of_version"))


def sources_in(project: Project, schema: Name) -> Mapping[Name, Any]:
    return {name: each for name, each in project.sources.items() if name.key[:2] == schema.key[:2]}
