"""Table `s` of SQLite, the destinations that it is synced to, and a model of the modes."""

import pytest

from support.databases import Sqlite
from support.destinations import Lake, Tables

KEYED = ["append", "upsert", "soft_delete"]
REPLACING = ["append_staging", "full_refresh"]
MODES = [*KEYED, "insert_only", "snapshot", *REPLACING]
DATABASES = ["pg", "mysql", "sqlite", "plain_mssql"]
FIRST = [(1, "ash"), (2, "elm"), (3, "oak")]
SECOND = [(2, "elm"), (3, "yew"), (4, "fir")]
RETRIES = {"retry_count": 2, "retry_delay_seconds": 0}

every_mode = pytest.mark.parametrize("mode", MODES)
keyed_modes = pytest.mark.parametrize("mode", KEYED)
databases = pytest.mark.parametrize("to", DATABASES, indirect=True)


def on(*names):
    return pytest.mark.parametrize("to", names, indirect=True)


@pytest.fixture
def source(tmp_path):
    database = Sqlite(tmp_path / "source.db")
    database.create("s", {"id": "integer", "v": "text"}, ["id"], FIRST)
    yield database
    database.close()


@pytest.fixture(params=[*DATABASES, "delta"])
def to(request, source, tmp_path):
    if request.param == "delta":
        return Lake(source, tmp_path)
    database = request.getfixturevalue(request.param)
    if database.kind == "sqlite":
        database.run("PRAGMA journal_mode = delete")
    return Tables(source, tmp_path, database)


def refill(source, rows):
    source.run("DELETE FROM s")
    source.insert("s", ["id", "v"], rows)


def remake(source, columns, key=(), rows=()):
    source.run("DROP TABLE s")
    source.create("s", columns, key, rows)


def after(mode, first, second):
    """The model: (id, v) of all rows after two runs."""
    if mode in REPLACING:
        rows = second
    else:
        rows = list((dict(first) | dict(second)).items()) if mode in KEYED else first + second
    return sorted(rows, key=repr)


def spec_for(mode):
    """A table that `insert_only` makes has the source's key, which a second run would break."""
    return {"primary_key": []} if mode == "insert_only" else {}


def marked(to):
    return sorted(row["id"] for row in to.rows() if row["deleted_at"] is not None)
