"""What a stream needs of its output."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lakefeed.sql.assignment import Assignment
from lakefeed.sql.binding import Version
from lakefeed.sql.connection import Column
from lakefeed.sql.incremental.work import Work


def digest(facts: object) -> int:
    """In 63 bits, which a `txn` action can hold."""
    text = json.dumps(facts, sort_keys=True).encode()
    return int.from_bytes(hashlib.sha256(text).digest()[:8]) >> 1


@dataclass(frozen=True)
class State:
    """Lands with the rows. `basis` digests all that they depend on; `versions` go by table id."""

    query: int
    basis: int
    versions: Mapping[str, int]


@dataclass(frozen=True)
class Written:
    committed: bool
    version: int | None
    inserted: int = 0
    deleted: int = 0


class Output(ABC):
    """The output as one step found it. A write fails if someone else has written since."""

    state: State | None
    # The Delta table, if that is what it is and it exists.
    table: Version | None = None

    def unchanged(self) -> Written:
        return Written(False, self.table.number if self.table else None)

    @abstractmethod
    def has_rows(self) -> bool: ...

    @abstractmethod
    def was_edited(self) -> bool:
        """Whether it is known, or cannot be ruled out, that another writer changed it."""

    @abstractmethod
    def assignments(self, columns: Sequence[Column]) -> list[Assignment]:
        """Called before a write."""

    @abstractmethod
    def apply(self, work: Work, changes: str, state: State, force: bool) -> Written:
        """Commits only if a row changes, or with `force`."""

    @abstractmethod
    def replace(self, work: Work, rows: str, state: State, force: bool) -> Written:
        """The same for the difference to `rows`."""

    @abstractmethod
    def close(self) -> None: ...
