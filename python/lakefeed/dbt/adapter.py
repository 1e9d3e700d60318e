"""What dbt calls, and what the materializations in `macros/` call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from dbt.adapters.base import AdapterPlugin, available
from dbt.adapters.capability import Capability, CapabilityDict, CapabilitySupport, Support
from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.adapters.duckdb.impl import DuckDBAdapter
from dbt_common.invocation import get_invocation_id

from lakefeed.dbt import contracts, merge_sql, views
from lakefeed.dbt.credentials import LakefeedCredentials
from lakefeed.dbt.environment import Environment, LakeCursor
from lakefeed.dbt.increments import STRATEGIES, Edit, Increment
from lakefeed.dbt.names import Name
from lakefeed.dbt.project import Project
from lakefeed.dbt.scans import scan_sql
from lakefeed.dbt.settings import Settings
from lakefeed.dbt.tables import CHANGED
from lakefeed.writing import WriteResult

Model = Mapping[str, Any]


class ConnectionManager(DuckDBConnectionManager):  # type: ignore[misc]
    TYPE = "lakefeed"
    # dbt opens connections through the class. The adapter that was set up last is the one in use.
    project: ClassVar[Callable[[], Project]] = Project
    threads = 1

    def __init__(self, config: Any, mp_context: Any) -> None:
        super().__init__(config, mp_context)
        self._close_stale(config.credentials)

    @classmethod
    def _close_stale(cls, credentials: Any) -> None:
        """dbt-duckdb keeps the environment on its own class, for the life of the process."""
        with cls._LOCK:
            old = DuckDBConnectionManager._ENV
            is_current = isinstance(old, Environment) and old.invocation == get_invocation_id()
            if not is_current or old.creds != credentials:
                DuckDBConnectionManager.close_all_connections()

    @classmethod
    def open(cls, connection: Any) -> Any:
        with cls._LOCK:
            cls._close_stale(connection.credentials)
            if DuckDBConnectionManager._ENV is None:
                DuckDBConnectionManager._ENV = new = Environment(connection.credentials)
                new.threads = cls.threads
                new.catalog.use(cls.project())
            return DuckDBConnectionManager.open(connection)


class LakefeedAdapter(DuckDBAdapter):  # type: ignore[misc]
    ConnectionManager = ConnectionManager
    # Batches of one model would race for its next version, so they run in turn.
    _capabilities = CapabilityDict(
        {Capability.SchemaMetadataByRelations: CapabilitySupport(support=Support.Full)}
    )

    def set_macro_resolver(self, macro_resolver: Any) -> None:
        """It is the manifest, which may still be in the making."""
        super().set_macro_resolver(macro_resolver)
        ConnectionManager.project = lambda: Project.of(macro_resolver)
        ConnectionManager.threads = self.config.threads or 1

    @contextmanager
    def _lake(self) -> Iterator[LakeCursor]:
        with self.connections.exception_handler("a Delta table"):
            yield self.connections.get_thread_connection().handle.cursor().lake

    def list_schemas(self, database: str) -> list[str]:
        """A stored schema counts only once DuckDB has it, or dbt would not create it there."""
        with self._lake() as lake:
            for schema in lake.catalog.schemas(database.strip('"')):
                name = Name(database.strip('"'), schema, "")
                lake.session.run(f"CREATE SCHEMA IF NOT EXISTS {name.schema_sql}")
        schemas: list[str] = super().list_schemas(database)
        return schemas

    def list_relations_without_caching(self, schema_relation: Any) -> list[Any]:
        with self._lake() as lake:
            lake.catalog.attach(lake.session, Name.of(schema_relation))
            return [
                each.incorporate(type="table") if lake.catalog.is_table(Name.of(each)) else each
                for each in super().list_relations_without_caching(schema_relation)
            ]

    def _get_one_catalog(self, information_schema: Any, schemas: set[str], used: Any) -> Any:
        names = [Name(information_schema.database, schema, "") for schema in schemas]
        get = super()._get_one_catalog
        return self._catalog_of(names, lambda: get(information_schema, schemas, used))

    def _get_one_catalog_by_relations(
        self, information_schema: Any, relations: Any, used: Any
    ) -> Any:
        get = super()._get_one_catalog_by_relations
        return self._catalog_of(
            map(Name.of, relations), lambda: get(information_schema, relations, used)
        )

    def _catalog_of(self, names: Any, get: Callable[[], Any]) -> Any:
        with self._lake() as lake:
            for name in names:
                lake.catalog.attach(lake.session, name)
        table = get()
        rows = []
        for row in table.rows:
            name = Name(row["table_database"], row["table_schema"], row["table_name"])
            kind = "BASE TABLE" if lake.catalog.is_table(name) else row["table_type"]
            rows.append([kind if key == "table_type" else value for key, value in row.items()])
        return type(table)(rows, table.column_names, table.column_types)

    def pre_model_hook(self, config: Any) -> Any:
        if getattr(getattr(config, "model", None), "resource_type", "") in (
            "model",
            "seed",
            "snapshot",
        ):
            with self._lake() as lake:
                lake.models = {Name.of(config.model): Settings.of(config.model.to_dict())}
        return super().pre_model_hook(config)

    def post_model_hook(self, config: Any, context: Any) -> None:
        with self._lake() as lake:
            # A seed has failed, and the table that was there comes back.
            while lake.statements.native:
                name = lake.statements.native.pop()
                lake.session.run(f"DROP TABLE IF EXISTS {name.sql}")
                if lake.catalog.is_table(name):
                    lake.catalog.note_table(lake.session, name)
        super().post_model_hook(config, context)

    def _catalog_supports_foreign_keys(self, database: str) -> bool:
        """Ours are not in DuckDB's catalog."""
        is_ours = database.lower() in map(str.lower, self.config.credentials.catalog_locations)
        return not is_ours and super()._catalog_supports_foreign_keys(database)

    @available  # type: ignore[untyped-decorator]
    def valid_incremental_strategies(self) -> Sequence[str]:
        return list(STRATEGIES)

    @available  # type: ignore[untyped-decorator]
    def lakefeed_holds(self, relation: Any) -> bool:
        with self._lake() as lake:
            return lake.catalog.is_lake(Name.of(relation))

    @available.parse(lambda relation, rows: str(relation))  # type: ignore[untyped-decorator]
    def lakefeed_rows(self, relation: Any, rows: str) -> str:
        name = Name.of(relation)
        with self._lake() as lake:
            lake.catalog.attach(lake.session, name)
            version = lake.catalog.project.sources.get(name, {}).get("as_of_version")
            sql = scan_sql(lake.catalog.location(name), rows, version)
        if relation.limit is not None:
            sql = f"(FROM {sql} LIMIT {relation.limit})"
        return str(relation.render_event_time_filtered(sql))

    @available  # type: ignore[untyped-decorator]
    def lakefeed_contract(self, model: Model) -> str:
        """Its columns and constraints for CREATE TABLE, less the keys."""

        def kept(constraints: Sequence[Model]) -> list[Model]:
            return [each for each in constraints if each["type"] not in contracts.KEY_CONSTRAINTS]

        columns = {
            name: {**column, "constraints": kept(column["constraints"])}
            for name, column in model["columns"].items()
        }
        parts = self.render_raw_columns_constraints(columns)
        parts += self.render_raw_model_constraints(kept(model["constraints"]))
        return "(\n    " + ",\n    ".join(parts) + "\n)"

    @available  # type: ignore[untyped-decorator]
    def lakefeed_merge_config(self, model: Model) -> Model:
        config = model["config"]
        with self._lake():
            return {
                **config,
                "merge_clauses": merge_sql.in_dbt_duckdb_terms(config.get("merge_clauses")),
            }

    @available  # type: ignore[untyped-decorator]
    def lakefeed_overwrite(self, relation: Any, source: str, model: Model) -> Any:
        with self._lake() as lake:
            required: set[str] = set()
            if model["config"]["contract"]["enforced"]:
                contracts.check_keys(lake.session, model, source, source)
                required = contracts.not_null_columns(model)
            return _response(lake.target(Name.of(relation)).overwrite(source, required))

    @available  # type: ignore[untyped-decorator]
    def lakefeed_increment(
        self,
        relation: Any,
        stage: str,
        model: Model,
        strategy: str | Callable[[Model], str],
        on_schema_change: str,
    ) -> Any:
        """`strategy` is one of ours, or a project's macro."""
        contract = (
            self.lakefeed_contract(model) if model["config"]["contract"]["enforced"] else None
        )
        with (
            self._lake() as lake,
            Increment(lake.target(Name.of(relation)), model, contract) as new,
        ):
            new.take(stage, on_schema_change)
            if isinstance(strategy, str):
                return _response(new.run(strategy))
            config, rows = model["config"], self.Relation.create(identifier=new.rows, type="view")
            arguments = {
                "target_relation": self.lakefeed_changed_rows(),
                "temp_relation": rows,
                "unique_key": config.get("unique_key"),
                "dest_columns": self.get_columns_in_relation(rows),
                "incremental_predicates": config.get("predicates")
                or config.get("incremental_predicates"),
            }
            return _response(new.edit(Edit("true", strategy(arguments))))

    @available  # type: ignore[untyped-decorator]
    def lakefeed_changed_rows(self) -> Any:
        """The scratch table for which a strategy or a snapshot writes its SQL."""
        return self.Relation.create(identifier=CHANGED, type="table")

    @available  # type: ignore[untyped-decorator]
    def lakefeed_snapshot(
        self, relation: Any, rows: str, model: Model, own: Sequence[str], scope: str, sql: str
    ) -> str:
        """`rows` has the columns that the table is to have. Those in `own` are dbt's."""
        with self._lake() as lake, Increment(lake.target(Name.of(relation)), model, None) as new:
            new.take(rows, "append_new_columns")
            new.check_fit(exempt=[name.lower() for name in own])
            return str(_response(new.edit(Edit(scope, sql))))

    @available  # type: ignore[untyped-decorator]
    def lakefeed_begin_seed(self, relation: Any) -> None:
        """dbt-duckdb's macros fill a table of the seed's own name."""
        name = Name.of(relation)
        with self._lake() as lake:
            lake.target(name)
            lake.statements.native.add(name)
            kind = "TABLE" if views.is_native_table(lake.session, name) else "VIEW"
            lake.session.run(f"DROP {kind} IF EXISTS {name.sql}")

    @available  # type: ignore[untyped-decorator]
    def lakefeed_end_seed(self, relation: Any) -> None:
        name = Name.of(relation)
        with self._lake() as lake:
            lake.statements.publish(name, name)
            lake.statements.native.remove(name)

    @available  # type: ignore[untyped-decorator]
    def lakefeed_describe(self, relation: Any, description: str | None, columns: Model) -> None:
        comments = {name: column["description"] for name, column in columns.items()}
        with self._lake() as lake:
            lake.statements.describe(Name.of(relation), description, comments)


def _response(result: WriteResult) -> Any:
    counts = {"inserted": result.inserted, "updated": result.updated, "deleted": result.deleted}
    done = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return AdapterResponse(
        _message=f"{done or 'no rows'}, version {result.version}",
        code="COMMIT" if result.committed else "UNCHANGED",
        rows_affected=result.inserted + result.updated,
    )


Plugin = AdapterPlugin(
    adapter=LakefeedAdapter,
    credentials=LakefeedCredentials,
    include_path=str(Path(__file__).with_name("include")),
    dependencies=["duckdb"],
    project_name="dbt_lakefeed",
)
