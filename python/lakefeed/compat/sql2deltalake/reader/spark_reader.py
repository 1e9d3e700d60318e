"""The reader for Spark's JDBC options."""

from collections.abc import Mapping
from typing import Any

from lakefeed import LoadResult, UsageError

from .reader import DataSourceReader

__all__ = ["SparkReader"]

# By their names in lower case. Those that map to nothing only tune Spark or JDBC.
_TUNING = dict.fromkeys(["driver", "fetchsize", "numpartitions", "querytimeout"], "")
_SQL_SERVER = _TUNING | {
    "database": "Database",
    "databasename": "Database",
    "user": "Uid",
    "password": "Pwd",
    "encrypt": "Encrypt",
    "trustservercertificate": "TrustServerCertificate",
    "hostnameincertificate": "HostNameInCertificate",
    "applicationintent": "ApplicationIntent",
    "authentication": "Authentication",
    "integratedsecurity": "Trusted_Connection",
}
_SQL_SERVER_FLAGS = ("Encrypt", "TrustServerCertificate", "Trusted_Connection")
_POSTGRES = _TUNING | {
    "host": "host",
    "port": "port",
    "database": "dbname",
    "user": "user",
    "password": "password",
    "sslmode": "sslmode",
    "sslrootcert": "sslrootcert",
    "options": "options",
}


def _translated(config: Mapping[str, str], keywords: Mapping[str, str]) -> dict[str, str]:
    if unknown := sorted(set(config) - set(keywords)):
        raise UsageError(
            f"SparkReader: lakefeed has no equivalent of {', '.join(unknown)} in sql_config; "
            "pass a connection string in the reader's place"
        )
    return {keywords[name]: value for name, value in config.items() if keywords[name]}


def _sql_server(config: dict[str, str]) -> str:
    server = config.pop("host").replace(":", ",")
    if instance := config.pop("instancename", ""):
        server += f"\\{instance}"
    if port := config.pop("port", ""):
        server += f",{port}"
    # Microsoft's JDBC driver encrypts unless it is told not to.
    values = {"Server": server, "Encrypt": "yes"} | _translated(config, _SQL_SERVER)
    for flag in values.keys() & _SQL_SERVER_FLAGS:
        values[flag] = {"true": "yes", "false": "no"}.get(values[flag].lower(), values[flag])
    return ";".join(name + "={" + value.replace("}", "}}") + "}" for name, value in values.items())


def _postgres(config: dict[str, str]) -> str:
    host, _, port = config["host"].replace(",", ":").rpartition(":")
    if host and ":" not in host:
        config |= {"host": host, "port": port}
    if config.pop("ssl", "false").lower() == "true":
        config.setdefault("sslmode", "verify-full")
    return " ".join(
        name + "='" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
        for name, value in _translated(config, _POSTGRES).items()
    )


class SparkReader(DataSourceReader):
    """Loads on `spark`, or here if that is None, connecting as `sql_config` says."""

    _stores_zones = True

    def __init__(
        self,
        spark: Any,
        sql_config: Mapping[str, object] | None = None,
        linked_server_proxy: str | None = None,
        spark_format: str = "sqlserver",
        jdbc: bool = False,
        transformation_hook: Any = None,
    ) -> None:
        if linked_server_proxy:
            raise UsageError(
                "SparkReader: lakefeed has no linked_server_proxy; connect to that server, or load "
                "a query with OPENQUERY"
            )
        if transformation_hook is not None:
            raise UsageError(
                "SparkReader: lakefeed has no transformation_hook, since no DataFrame is made; "
                "load a query that does the same"
            )
        if spark_format not in ("sqlserver", "postgres", "postgresql"):
            raise UsageError(
                f"SparkReader: spark_format is {spark_format!r}, not sqlserver or postgresql; "
                "load other databases with lakefeed.load"
            )
        self.spark = spark
        self.sql_config = dict(sql_config or {})
        self.spark_format = spark_format
        self.jdbc = jdbc
        self.source_dialect = "tsql" if spark_format == "sqlserver" else "postgres"

    def _load(self, options: dict[str, Any]) -> LoadResult:
        if self.spark is None:
            return super()._load(options)
        from lakefeed.spark import load

        config = {name.lower(): value for name, value in self.sql_config.items()}
        options = options | {"slices": config.get("numpartitions")}
        return load(self.spark, self.locator(), **options)

    def locator(self) -> str:
        config = {name.lower(): str(value) for name, value in self.sql_config.items()}
        if "server" in config:
            config["host"] = config.pop("server")
        if not config.get("host"):
            raise UsageError("SparkReader: sql_config needs a host")
        return _sql_server(config) if self.source_dialect == "tsql" else _postgres(config)
