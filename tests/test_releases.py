"""What a release stored opens whole in every later one, and its job carries on there.

Each folder of `releases` stays as it is for good. `python tests/test_releases.py NAME` adds one,
for a release that stores something new.
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pyarrow as pa
import pytest

import lakefeed
from support import judge
from support.databases import Sqlite
from support.feed import result_of, run

RELEASES = Path(__file__).with_name("releases")
KEYS = {"LAKEFEED_MASK_KEY": "test-only-mask-key", "LAKEFEED_ERASE_KEY": "test-only-erase-key"}
RUNS = "lake/_lakefeed_runs"
STREAM = [
    *["stream", "--once", "--catalog=lake=lake", "--json"],
    "INSERT INTO lake.totals SELECT customer, count(*) AS n FROM current(lake.orders) GROUP BY 1",
]
JOB = """\
source: sqlite:///shop.db
target: lake
tables:
  customers: {destination: customers, mask: {email: hash}}
  orders: {destination: orders, current: true, partition_by: load_month}
  visits: {destination: visits}
  mirror: {source: orders, destination: mirror, mode: mirror, filter: "amount > 10"}
  copy: {source: orders, destination: copy, mode: insert_only, incremental_column: id}
"""
SHOP = [
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, email TEXT)",
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, amount DECIMAL(8,2), day DATE)",
    "CREATE TABLE visits (page TEXT)",
    "INSERT INTO customers VALUES (1, 'first', 'a'), (2, 'second', 'b'), (3, 'third', NULL)",
    "INSERT INTO orders VALUES (1, 1, 39.9, '2025-03-01'), (2, 1, 8, NULL), (3, 3, 24.5, NULL)",
    "INSERT INTO visits VALUES ('home'), ('home')",
]


def command(*arguments):
    return result_of(run(*arguments, env=KEYS))


def catch_up():
    assert command("sync", "job.yaml", "--json")["ok"]
    command(*STREAM)


def tables():
    return sorted(str(log.parent) for log in Path("lake").rglob("_delta_log"))


def as_text(rows):
    return sorted(json.dumps(row, default=str) for row in rows)


def versions():
    return {table: lakefeed.Table(table).version for table in tables() if table != RUNS}


def live_a_little(db):
    db.run(*SHOP)
    catch_up()
    db.run("DELETE FROM orders WHERE id = 2", "UPDATE customers SET name = '1st' WHERE id = 1")
    catch_up()
    command("prune", "lake/customers", "--before=0s", "--json")
    command("erase", "lake/customers", "--where=id = 2", "--yes", "--json")
    command(
        "migrate", "lake/orders", "--rename=day=placed", "--type=amount=decimal(12,2)", "--json"
    )
    db.run("UPDATE orders SET amount = 34.9 WHERE id = 1", "DELETE FROM customers WHERE id = 3")
    catch_up()
    command("checkpoint", "lake/orders", "--json")


def freeze(name):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("job.yaml").write_text(JOB)
        db = Sqlite(Path("shop.db"))
        live_a_little(db)
        Path("shop.sql").write_text("\n".join(db.connect().iterdump()) + "\n")
        db.close()
        rows = {table: as_text(judge.query(table)) for table in tables()}
        Path("rows.json").write_text(json.dumps(rows, indent=1) + "\n")
        shutil.copytree(folder, RELEASES / name, ignore=shutil.ignore_patterns("shop.db*"))


@pytest.fixture(params=sorted(folder.name for folder in RELEASES.iterdir()))
def shop(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASES / request.param, tmp_path / "copy"))
    db = Sqlite(Path("shop.db"))
    db.connect().executescript(Path("shop.sql").read_text())
    yield db
    db.close()


def stored_rows():
    return json.loads(Path("rows.json").read_text())


def current(table, *columns):
    rows = pa.table(lakefeed.Table(f"lake/{table}").current()).to_pylist()
    return sorted(tuple(row[name] for name in columns) for row in rows)


def plain(table, *columns):
    return sorted(tuple(row[name] for name in columns) for row in judge.query(f"lake/{table}"))


def test_every_table_opens_whole(shop):
    assert {t: as_text(lakefeed.Table(t).to_arrow().to_pylist()) for t in tables()} == stored_rows()
    assert current("customers", "id", "name") == [(1, "1st")]
    first_load = min(row["__timestamp"] for row in judge.history("lake/orders"))
    assert len(pa.table(lakefeed.Table("lake/orders").as_of(first_load))) == 3
    with pytest.raises(lakefeed.UsageError, match="pruned"):
        pa.table(lakefeed.Table("lake/customers").as_of(first_load))
    assert run("status", "lake").stdout.count(" ok ") == 5


@pytest.mark.parametrize("with_caches", [True, False])
def test_the_job_carries_on(shop, with_caches):
    for cache in [] if with_caches else list(Path("lake").rglob("_lakefeed")):
        shutil.rmtree(cache)
    before = versions()
    catch_up()
    assert versions() == before

    shop.run(
        "UPDATE customers SET name = upper(name)",
        "INSERT INTO orders VALUES (4, 1, 15, '2025-04-01')",
        "DELETE FROM orders WHERE id = 3",
        "INSERT INTO visits VALUES ('cart')",
    )
    catch_up()
    assert current("customers", "id", "name") == [(1, "1ST")]
    assert len({row["email"] for row in judge.history("lake/customers")} - {None}) == 1
    assert current("visits", "page") == [("cart",), ("home",), ("home",)]
    assert current("orders", "id", "placed") == plain("orders_current", "id", "placed")
    assert current("orders", "id") == plain("mirror", "id") == [(1,), (4,)]
    assert plain("copy", "id") == [(1,), (2,), (3,), (4,)]
    assert plain("totals", "customer", "n") == [(1, 2)]
    for table, added in {"customers": 1, "orders": 2, "visits": 3}.items():
        earlier, now = stored_rows()[f"lake/{table}"], as_text(judge.history(f"lake/{table}"))
        assert set(earlier) <= set(now)
        assert len(now) == len(earlier) + added
        assert command("verify", shop.url, table, f"lake/{table}", "--json")["ok"]


if __name__ == "__main__":
    freeze(sys.argv[1])
