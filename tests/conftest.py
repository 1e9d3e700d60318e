import gc
import os
import signal
from contextlib import closing, nullcontext

import pytest

pytest.register_assert_rewrite("support")

from support.databases import Postgres, Sqlite  # noqa: E402
from support.feed import Feed  # noqa: E402
from support.log_feed import LOGICAL, LogFeed  # noqa: E402
from support.mysql import Mysql, MysqlServer  # noqa: E402
from support.odbc import OdbcMariadb, OdbcPostgres, without_driver_logs  # noqa: E402
from support.postgres import PASSWORD, Server  # noqa: E402
from support.sqlserver import OUTSIDE, PlainSqlServer, SqlServer  # noqa: E402
from support.stores import isolate_from_clouds  # noqa: E402
from support.tds.server import TdsServer  # noqa: E402

pytest_plugins = ["support.destination_fixtures", "support.store_fixtures"]

isolate_from_clouds()
for variable in [name for name in os.environ if name.startswith(("PG", "MYSQL_"))]:
    del os.environ[variable]
# A shell starts a background job with Ctrl-C ignored, which the tests' children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Otherwise each full collection of garbage walks all that dbt and PySpark have imported."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _odbc_drivers(tmp_path_factory):
    os.environ["ODBCSYSINI"] = str(without_driver_logs(tmp_path_factory.mktemp("odbc")))


@pytest.fixture(scope="session")
def server():
    with Server() as started:
        yield started.create().start()


@pytest.fixture
def own_server():
    """A server that a test may stop, restore or replicate."""
    with Server() as started:
        yield started.create().start()


def drop(database):
    database.close()
    admin = Postgres(database.server, "postgres")
    admin.run(f"DROP DATABASE {database.name} WITH (FORCE)")
    admin.close()


@pytest.fixture
def pg(server):
    database = Postgres(server)
    yield database
    drop(database)


@pytest.fixture
def odbc(server):
    database = OdbcPostgres(server)
    yield database
    drop(database)


@pytest.fixture(scope="session")
def log_server():
    with Server(**LOGICAL) as started:
        yield started.create().start()


@pytest.fixture
def log_feed(log_server, target):
    """Table `t` under `--detect log`."""
    feed = LogFeed(Postgres(log_server), target)
    yield feed
    feed.wait_for_idle_slots()
    drop(feed.db)


@pytest.fixture(scope="session")
def mysql_server():
    with MysqlServer("--log-bin=log") as started:
        yield started.create().start()


@pytest.fixture
def mysql(mysql_server):
    with closing(Mysql(mysql_server)) as database:
        yield database


@pytest.fixture
def odbc_mariadb(mysql_server):
    with closing(OdbcMariadb(mysql_server)) as database:
        yield database


@pytest.fixture
def tds_server():
    """None if the tests are to use an outside server."""
    with nullcontext() if OUTSIDE else TdsServer(PASSWORD) as started:
        yield started


@pytest.fixture
def mssql(tds_server):
    with closing(SqlServer(tds_server)) as database:
        yield database


@pytest.fixture
def plain_mssql(tds_server):
    with closing(PlainSqlServer(tds_server)) as database:
        yield database


@pytest.fixture
def sqlite(tmp_path):
    with closing(Sqlite(tmp_path / "shop.db")) as database:
        yield database


@pytest.fixture(params=["pg", "sqlite"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "lake" / "t"


@pytest.fixture
def feed(db, target):
    """Table `t` of each kind of database."""
    return Feed(db, target)


@pytest.fixture
def pg_feed(pg, target):
    return Feed(pg, target)


@pytest.fixture
def sqlite_feed(sqlite, target):
    return Feed(sqlite, target)
