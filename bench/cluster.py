"""The benchmark's PostgreSQL: installed once, and started on loopback for one run."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from environments import CACHE
from report import progress

from support.databases import Postgres
from support.postgres import RUN_AS, Server

VERSION = 18
BIN_VARIABLE = "LAKEFEED_TEST_POSTGRES_BIN"
SETTINGS = {
    "shared_buffers": "2GB",
    # The rest only makes building the tables cheap.
    "maintenance_work_mem": "2GB",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_wal_size": "8GB",
    "full_page_writes": "off",
}


def install() -> Path:
    """The folder of the server's programs."""
    # Under root the server runs as another user, who cannot enter root's home.
    prefix = (Path("/var/cache/lakefeed/bench") if RUN_AS else CACHE) / f"postgresql-{VERSION}"
    stamp = prefix / "installed"
    if not stamp.exists():
        if not shutil.which("micromamba"):
            sys.exit(
                f"The benchmark installs PostgreSQL {VERSION} from conda-forge. Put micromamba on "
                f"PATH, or set {BIN_VARIABLE} to the programs of PostgreSQL 17 or later."
            )
        progress(f"installing PostgreSQL {VERSION} into {prefix}")
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge"]
        command = ["micromamba", "create", *options, f"--prefix={prefix}", f"postgresql={VERSION}"]
        subprocess.run(command, check=True, stdout=sys.stderr)
        stamp.touch()
    return prefix / "bin"


@contextmanager
def started(keep: Path | None, name: str, **settings: str) -> Iterator[Postgres]:
    """The database `name`, in a cluster that outlives the run only if it is in `keep`."""
    if not os.environ.get(BIN_VARIABLE):
        os.environ[BIN_VARIABLE] = str(install())
    with Server(**(SETTINGS | settings)) as server:
        if keep:
            server.data = keep.resolve() / "data"
            server.data.mkdir(parents=True, exist_ok=True)
            if RUN_AS:
                shutil.chown(server.data, RUN_AS["user"])
        if not (server.data / "PG_VERSION").exists():
            server.create()
        server.start()
        with closing(Postgres(server, "postgres")) as admin:
            if not admin.rows(f"SELECT oid FROM pg_database WHERE datname = '{name}'"):
                admin.run(f"CREATE DATABASE {name}")
        with closing(Postgres(server, name)) as database:
            yield database
