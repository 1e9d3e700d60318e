"""The members of what each command prints with --json, on a small database in SQLite."""

import json
import shlex
from contextlib import closing

from support.databases import Sqlite
from support.feed import run
from support.tables import one_change_of_each_kind, three_rows

# In this order, each has something to report. The source changes after the first.
COMMANDS = """
    load shop.db t history
    verify shop.db t history --repair
    doctor shop.db t
    info history
    info history --view-sql
    history history
    read history --current -o rows.csv
    changes history -o changes.csv
    migrate history --rename v=w
    prune history --before 2000-01-01
    erase history --where 'id = 1' --yes
    write rows.csv plain
    merge rows.csv plain --on id
    update plain --set n=0
    delete plain --where 'id = 1'
    alter plain --add extra=long
    optimize plain
    checkpoint plain
    restore plain --version 0
    vacuum plain
    init shop.db
    sync shop.db lake
    status lake
    catalog lake
    export shop.db t out.csv
    import out.csv shop.db copied
    sql 'CREATE TABLE lake.made AS SELECT 1 AS n' --catalog lake=.
    stream 'INSERT INTO lake.kept FROM lake.plain' --catalog lake=. --explain
    stream 'INSERT INTO lake.kept FROM lake.plain' --catalog lake=. --once
"""
# The names inside these are the table's own, or the Delta protocol's.
OPAQUE = {"domains", "operationMetrics", "operationParameters", "properties", "schema"}
OPAQUE |= {"inputs", "options", "transactions"}


def _paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield (inner := f"{path}.{name}")
            if name not in OPAQUE:
                yield from _paths(item, inner)


def _printed(folder, line, status=0):
    done = run(*shlex.split(line), "--json", cwd=folder)
    assert done.returncode == status, f"{line}: {done.stderr}"
    return _paths(json.loads(done.stdout))


def members(folder):
    with closing(Sqlite(folder / "shop.db")) as shop:
        three_rows(shop)
        for number, line in enumerate(COMMANDS.strip().splitlines()):
            for path in _printed(folder, line):
                yield f"$ lakefeed {line.split()[0]} --json", path
            if number == 0:
                one_change_of_each_kind(shop)
    for path in _printed(folder, "info nowhere", status=2):
        yield "$ lakefeed --json, after an error", path
