"""The SyncDB class."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, InitVar, dataclass, field
from pathlib import Path
from typing import Any, Self, TextIO

from lakefeed import _engine
from lakefeed._arguments import PathLike, encode
from lakefeed._sync_run import Job
from lakefeed.errors import UsageError
from lakefeed.sync import Endpoint, Tables, schema_spec
from lakefeed.sync_results import SyncResults
from lakefeed.transfer import export_query, import_file

from .config import DatabaseConfig
from .models import ConfigError, FileFormat, ParallelSyncError, ProgressMode, value_errors

_SETTINGS = (
    "batch_size",
    "progress_mode",
    "dry_run",
    "drop_extra_columns",
    "verbose",
    "retry_count",
    "retry_delay_seconds",
    "use_transaction",
    "max_workers",
)
_NO_CONNECTORS = "give a DatabaseConfig, a URL or a Delta folder"
_NO_PICKLE = "Pickle files are not supported, since reading one runs its code; use Parquet"


@dataclass(repr=False, eq=False)
class SyncDB:
    """`source` and `target` may also be lakefeed's locators, or folders of Delta tables."""

    source: DatabaseConfig | Endpoint | None = None
    target: DatabaseConfig | Endpoint | None = None
    batch_size: int | str = 5000
    progress_mode: str = ProgressMode.MULTI_LINE
    dry_run: bool = False
    drop_extra_columns: bool = False
    source_connector: InitVar[None] = None
    target_connector: InitVar[None] = None
    schema_mapper: InitVar[None] = None
    file_transfer: InitVar[None] = None
    verbose: str | None = "standard"
    verbose_stream: TextIO | None = None
    retry_count: int = 0
    retry_delay_seconds: float = 1.0
    use_transaction: bool = False
    max_workers: int = 1
    _: KW_ONLY
    # Those of a job's settings and defaults that SyncDB does not have.
    settings: Mapping[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self, *objects: object) -> None:
        remedies = {
            "source_connector": _NO_CONNECTORS + " as source",
            "target_connector": _NO_CONNECTORS + " as target",
            "schema_mapper": "choose types with type_overrides",
            "file_transfer": "leave it out",
        }
        for (name, remedy), given in zip(remedies.items(), objects, strict=True):
            if given is not None:
                raise ConfigError(f"{name} is not supported; {remedy}")
        for side in ("source", "target"):
            if getattr(self, side) is not None:
                self._endpoint(side)
        with value_errors():
            stand_ins = {"source": "sqlite:///a", "target": "sqlite:///b", "tables": ["t"]}
            Job({**stand_ins, "settings": self._settings()})

    def __repr__(self) -> str:
        # A locator may have a password in it.
        source, target = (
            getattr(end, "engine", end and "...") for end in (self.source, self.target)
        )
        return (
            f"SyncDB({source=}, {target=}, batch_size={self.batch_size!r}, dry_run={self.dry_run})"
        )

    @classmethod
    def from_job_config(cls, config: Mapping[str, Any]) -> Self:
        """Takes all of a job but its tables."""
        settings = dict(config.get("settings") or {})
        own = {name: settings.pop(name) for name in _SETTINGS if name in settings}
        defaults = config.get("defaults") or {}
        source, target = config.get("source"), config.get("target")
        return cls(source, target, **own, settings=settings, defaults=defaults)

    @classmethod
    def run_config_file(cls, path: PathLike, dry_run: bool | None = None) -> SyncResults:
        """Runs a job file as `lakefeed sync` does."""
        Path(path).stat()
        with value_errors():
            return _run(Job(path), sys.stdout, dry_run=dry_run)

    def sync_tables(self, tables: Tables, batch_size: int | str | None = None) -> SyncResults:
        """A table that fails does not stop the others. Its error is raised at the end."""
        if not tables:
            return SyncResults({})
        with value_errors():
            return _run(self._job(tables, batch_size), self.verbose_stream or sys.stdout)

    def sync_schema(
        self,
        source_schema: str | None,
        destination_schema: str | None,
        exclude: Iterable[str] | None = None,
        mode: str | None = None,
        batch_size: int | str | None = None,
        table_prefix: str = "",
        table_suffix: str = "",
        **table_defaults: Any,
    ) -> SyncResults:
        """The default mode is `append` in a database, and `history` on Delta."""
        with value_errors():
            spec = schema_spec(source_schema, destination_schema, exclude) | table_defaults
            spec |= {"table_prefix": table_prefix, "table_suffix": table_suffix}
            if _engine.is_database(encode(self._endpoint("target"))):
                spec.setdefault("destination", "*")
            job = self._job([spec | {"mode": mode} if mode else spec], batch_size)
            return _run(job, self.verbose_stream or sys.stdout)

    def export_query_to_file(
        self,
        query: PathLike,
        output_path: PathLike,
        params: Iterable[object] | None = None,
        file_format: str | None = None,
        batch_size: int | None = None,
    ) -> int:
        """Creates the file's folder. `batch_size` changes nothing."""
        source, format_ = self._endpoint("source"), _format(output_path, file_format)
        if "://" not in os.fspath(output_path):
            Path(output_path).parent.mkdir(parents=True, exist_ok=True)
        with value_errors():
            return export_query(source, query, output_path, params, format=format_)

    def import_file_to_table(
        self,
        input_path: PathLike,
        destination: str,
        file_format: str | None = None,
        fresh_insert: bool = False,
        hmac_key: bytes | str | None = None,
        hmac_alg: str = "sha256",
    ) -> int:
        """With `fresh_insert`, the file's rows replace the table's."""
        if hmac_key is not None:
            raise ConfigError(f"hmac_key is for Pickle. {_NO_PICKLE}")
        target, format_ = self._endpoint("target"), _format(input_path, file_format)
        if self.dry_run:
            raise ConfigError("an import has no dry run, and would write; turn dry_run off")
        if "://" not in os.fspath(input_path):
            Path(input_path).stat()
        with value_errors():
            return import_file(
                input_path, target, destination, replace=fresh_insert, format=format_
            )

    def _endpoint(self, side: str) -> Endpoint:
        given = getattr(self, side)
        if isinstance(given, DatabaseConfig):
            return given._as_endpoint()
        if isinstance(given, str | os.PathLike | Mapping):
            return given
        if given is None:
            raise ConfigError(f"this needs a {side}; {_NO_CONNECTORS}")
        raise ConfigError(
            f"the {side} is a {type(given).__name__}, and connector objects are not supported; "
            + _NO_CONNECTORS
        )

    def _settings(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in _SETTINGS}
        return {**self.settings, **own, "verbose": self.verbose or "none"}

    def _job(self, tables: Tables, batch_size: int | str | None) -> Job:
        job = {side: self._endpoint(side) for side in ("source", "target")}
        defaults = dict(self.defaults)
        if batch_size is not None:
            defaults["batch_size"] = batch_size
        if _engine.is_database(encode(job["target"])):
            defaults.setdefault("watermark_storage", "file")
        return Job({**job, "settings": self._settings(), "defaults": defaults, "tables": tables})


def _run(job: Job, stream: TextIO, **changes: object) -> SyncResults:
    results = job.run(stream, sys.stdout, **changes)
    error = job.failure(results, ParallelSyncError, stacklevel=4)
    if error is None:
        return results
    if (job.facts["max_workers"] or 1) > 1:
        error.results = [result for result in results if result.ok]
        error.errors = [_as_raised(each) for each in error.errors]
        raise error
    first, *others = error.errors
    raised = _as_raised(first)
    for other in others:
        raised.add_note(f"Also failed: {other}")
    raise raised


def _as_raised(error: BaseException) -> BaseException:
    """A callback's own exception is what SyncDB lets through."""
    return error.__cause__ or (ConfigError(*error.args) if type(error) is UsageError else error)


def _format(path: PathLike, given: str | None) -> FileFormat | None:
    format_ = FileFormat(given) if given else None
    suffix = Path(path).suffix.lower()
    if format_ is FileFormat.PICKLE or (not format_ and suffix in (".pkl", ".pickle")):
        raise ConfigError(_NO_PICKLE)
    return format_
