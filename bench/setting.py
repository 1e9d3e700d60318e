"""What the parts of one run share: the options, the database and the contenders."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from changes import Counts
from checks import expect
from environments import Peer
from measure import Run, measure
from report import Timings
from shapes import Table, halves

from support.databases import Postgres

OURS = "lakefeed"


@dataclass(frozen=True)
class Setting:
    database: Postgres
    command: Path
    peers: Sequence[Peer]
    shapes: Sequence[str]
    rows: int
    rounds: int
    slow_rounds: int
    small_loads: int
    link_mbit: float
    charted: dict[str, Timings] = field(default_factory=dict)  # By the panel's title.

    def lakefeed(self, *arguments: str | Path) -> Run:
        return measure([self.command, *arguments])

    def load(
        self, table: Table, target: Path, expected: Counts, *flags: str, url: str | None = None
    ) -> Run:
        """A load that must report `expected`."""
        run = self.lakefeed("load", url or self.database.url, table.name, target, "--json", *flags)
        result = json.loads(run.output)
        expect("lakefeed's counts", Counts(*(result[name] for name in Counts._fields)), expected)
        return run

    def load_by(self, peer: Peer, table: Table, target: Path, variant: str = "") -> Run:
        return peer.load(
            url=self.database.url,
            table=table.name,
            target=str(target),
            halves=halves(self.database, table),
            integer_column=table.integer_column,
            variant=variant,
        )


def method(run: Run) -> str:
    """How a load of lakefeed found the changes."""
    return str(json.loads(run.output)["method"])


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="lakefeed-bench-") as folder:
        yield Path(folder)
