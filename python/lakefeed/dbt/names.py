"""The names of relations, which DuckDB matches in any letter case."""

from dataclasses import dataclass
from typing import Any, Self

from lakefeed._quoting import quoted


@dataclass(frozen=True, eq=False)
class Name:
    database: str
    schema: str
    identifier: str

    @classmethod
    def of(cls, relation: Any) -> Self:
        """Of a dbt relation or node."""
        return cls(relation.database or "", relation.schema or "", relation.identifier or "")

    @property
    def key(self) -> tuple[str, str, str]:
        return self.database.lower(), self.schema.lower(), self.identifier.lower()

    @property
    def sql(self) -> str:
        return f"{self.schema_sql}.{quoted(self.identifier)}"

    @property
    def schema_sql(self) -> str:
        return f"{quoted(self.database)}.{quoted(self.schema)}"

    @property
    def is_scratch(self) -> bool:
        """dbt builds a relation under such a name, and then renames it."""
        return "__dbt_tmp" in self.identifier

    @property
    def is_backup(self) -> bool:
        return self.identifier.endswith("__dbt_backup")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Name) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __str__(self) -> str:
        return f"{self.schema}.{self.identifier}"
