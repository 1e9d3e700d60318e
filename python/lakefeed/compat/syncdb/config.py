"""How to reach a database."""

import os
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from lakefeed import _engine
from lakefeed._arguments import encode

from .models import Choice, ConfigError, value_errors


class Engine(Choice):
    MSSQL = SQLSERVER = SQL_SERVER = "mssql"
    POSTGRESQL = POSTGRES = PG = "postgresql"
    MYSQL = MARIADB = "mysql"
    SQLITE = SQLITE3 = "sqlite"


_USUAL_PORT_AND_SCHEMA = {
    Engine.MSSQL: (1433, "dbo"),
    Engine.POSTGRESQL: (5432, "public"),
    Engine.MYSQL: (3306, None),
    Engine.SQLITE: (None, None),
}
_NUMBERS = ("port", "connect_timeout", "query_timeout")


@dataclass(frozen=True)
class DatabaseConfig:
    """A connection string, or else its parts. For SQLite, `database` is the file."""

    engine: str
    connection_string: str | None = field(default=None, repr=False)
    host: str | None = None
    port: int | None = None
    database: str | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    default_schema: str | None = None
    connect_timeout: int = 30
    query_timeout: int | None = None
    options: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        engine = Engine(self.engine)
        port, schema = _USUAL_PORT_AND_SCHEMA[engine]
        object.__setattr__(self, "engine", engine.value)
        for name, usual in (("port", port), ("default_schema", schema)):
            if getattr(self, name) is None:
                object.__setattr__(self, name, usual)
        with value_errors():
            _engine.is_database(encode(self._as_endpoint()))

    @property
    def normalized_engine(self) -> Engine:
        return Engine(self.engine)

    def _as_endpoint(self) -> dict[str, Any]:
        """As a job has it for its `source` or `target`."""
        given = {name: value for name, value in asdict(self).items() if value not in (None, {})}
        if self.connection_string:
            given.pop("port", None)
        return given

    @classmethod
    def from_env(cls, prefix: str = "SYNCDB") -> Self:
        """Each field but `options` comes from a variable such as SYNCDB_HOST."""
        found: dict[str, Any] = {}
        for name in (each.name for each in fields(cls) if each.name != "options"):
            variable = f"{prefix}_{name.upper()}"
            if value := os.environ.get(variable):
                if name in _NUMBERS and not value.strip().isdecimal():
                    raise ConfigError(f"{variable} must be a whole number")
                found[name] = int(value) if name in _NUMBERS else value
        if "engine" not in found:
            raise ConfigError(f"{prefix}_ENGINE is not set; set it to one of {', '.join(Engine)}")
        return cls(**found)
