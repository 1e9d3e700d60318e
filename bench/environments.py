"""The peers, each installed from PyPI into a cached environment of its own."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from measure import Run, measure
from report import progress

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakefeed" / "bench"
VARIABLES = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
}
ADBC = "adbc-driver-postgresql>=1.13,<2"
CONNECTORX = "connectorx>=0.4.6,<0.5"
DELTALAKE = "deltalake>=1.7,<2"


@dataclass(frozen=True)
class Peer:
    name: str
    script: str  # In peers/, without the suffix.
    requirements: tuple[str, ...]
    table_folder: str = "."  # Where in its target it puts the Delta table.
    slow: bool = False
    # Settings whose order depends on the machine. The first round finds the fastest.
    variants: tuple[str, ...] = ("",)

    @property
    def home(self) -> Path:
        return CACHE / self.script

    def install(self) -> None:
        stamp = self.home / "installed"
        wanted = "\n".join([sys.version, *self.requirements])
        if stamp.exists() and stamp.read_text() == wanted:
            return
        progress(f"installing {self.name} into {self.home}")
        shutil.rmtree(self.home, ignore_errors=True)
        venv.create(self.home, symlinks=True)
        pip = [sys.executable, "-m", "pip", f"--python={self.home}", "install", "--quiet"]
        subprocess.run([*pip, *self.requirements], check=True, stdout=sys.stderr)
        stamp.write_text(wanted)

    def versions(self) -> str:
        """Of the packages that it asks for by name."""
        folders = [str(folder) for folder in self.home.glob("lib/*/site-packages")]
        found = {
            package.name.lower().replace("_", "-"): package.version
            for package in metadata.distributions(path=folders)
        }
        names = [re.split(r"[^\w-]", requirement)[0] for requirement in self.requirements]
        return ", ".join(f"{name} {found[name]}" for name in names)

    def load(self, **job: str | list[str]) -> Run:
        script = Path(__file__).with_name("peers") / f"{self.script}.py"
        return measure([self.home / "bin" / "python", script, json.dumps(job)], VARIABLES)


ODBC2DELTALAKE = Peer(
    "odbc2deltalake",
    "with_odbc2deltalake",
    (
        "odbc2deltalake[local]>=0.14.3,<0.15",
        ADBC,
        # It uses what the next major versions of these removed.
        "deltalake<1",
        "deltalake2db<1",
        "duckdb<2",
        "fsspec",  # Imported, but not declared.
    ),
    table_folder="delta",
    slow=True,
)
PEERS = (
    Peer(
        "ADBC + deltalake",
        "with_adbc",
        (ADBC, DELTALAKE, "pyarrow"),
        variants=("two connections, Snappy", "one connection, Snappy", "one connection, ZSTD 1"),
    ),
    Peer("ConnectorX + deltalake", "with_connectorx", (CONNECTORX, DELTALAKE, "pyarrow")),
    Peer(
        "dlt",
        "with_dlt",
        ("dlt[deltalake,sql-database]>=1.31,<2", CONNECTORX, DELTALAKE, "psycopg2-binary"),
        table_folder="lake/loaded",
        slow=True,
    ),
    ODBC2DELTALAKE,
)
