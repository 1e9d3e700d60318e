"""Reaching SQL Server and logging in. These tests always use the test server."""

import re
import socket
from contextlib import closing
from urllib.parse import quote

import pytest

from support.certificates import certificate
from support.feed import Feed, counts, result_of, run
from support.postgres import PASSWORD
from support.sqlserver import SqlServer
from support.tables import three_rows
from support.tds.server import TdsServer
from support.tds.wire.browser import browser

LOGIN = "Uid=sa;Pwd={password}"


@pytest.fixture
def tds_server():
    with TdsServer(PASSWORD) as server:
        yield server


@pytest.fixture
def db(mssql):
    three_rows(mssql)
    return mssql


@pytest.fixture
def trusted(tmp_path):
    return certificate(tmp_path, "127.0.0.1")


@pytest.fixture
def encrypting(trusted):
    with TdsServer(PASSWORD, certificate=trusted) as server, closing(SqlServer(server)) as db:
        three_rows(db)
        server.logins.clear()
        yield db


def doctor(url, **options):
    return result_of(run("doctor", url, "--json", **options))


@pytest.mark.parametrize(
    "form",
    [
        "Server={host},{port};Database={db};Uid=sa;Pwd={password}",
        " server = tcp:{host},{port} ; DATABASE={db};UID=sa;PWD={{{password}}};Encrypt=no;",
        "Driver={{FreeTDS}};Server={host};Port={port};Database={db};Uid=sa;Pwd={password}",
        "Driver={{ODBC Driver 17 for SQL Server}};Server={host},{port};Database={db};" + LOGIN,
        "Data Source={host},{port};Initial Catalog={db};User ID=sa;Password='{password}';"
        "Connection Timeout=30;Persist Security Info=False;MultipleActiveResultSets=True",
        "Server={host}\\IGNORED,{port};Database={db};" + LOGIN,
        "sqlserver://sa:{password}@{host}:{port}/{db}",
        "sqlserver://sa:{password}@{host}:{port}?database={db}&encrypt=disable",
        "mssql+pyodbc://sa:{password}@{host}:{port}/{db}?driver=ODBC+Driver+17+for+SQL+Server",
        "mssql+pyodbc:///?odbc_connect=Server%3D{host}%2C{port}%3BDatabase%3D{db}%3BUid%3Dsa"
        "%3BPwd%3D{password}",
        "jdbc:sqlserver://{host}:{port};databaseName={db};user=sa;password={password}",
    ],
)
def test_the_connection_strings_that_people_have(db, form):
    found = doctor(
        form.format(host="127.0.0.1", port=db.server.port, db=db.name, password=PASSWORD)
    )
    assert (found["database"], found["user"]) == (db.name, "sa")
    assert found["server"].startswith("SQL Server 15.")


def test_a_data_source_of_odbc_ini(db, tmp_path):
    (tmp_path / "odbc.ini").write_text(
        f"[shop]\nDriver = FreeTDS\nServer = 127.0.0.1\nPort = {db.server.port}\n"
        f"Database = {db.name}\n"
    )
    env = {"ODBCINI": str(tmp_path / "odbc.ini")}
    assert doctor(f"DSN=shop;Uid=sa;Pwd={PASSWORD}", env=env)["database"] == db.name


@pytest.mark.parametrize("password", ["a;b", "a}b{c", "{a}", " a=b ", 'it\'s "Ж" é', "a;b}", "'a}"])
def test_a_password_arrives_as_it_is(db, password):
    name, url = db.user(password=password)
    assert doctor(url)["user"] == name
    address = f"127.0.0.1:{db.server.port}/{db.name}"
    assert doctor(f"mssql://{name}:{quote(password, safe='')}@{address}")["user"] == name


def test_a_password_cannot_add_an_option(db, target):
    secret = f"{PASSWORD}}};app={{hush"
    assert "hush" not in Feed(db, target, url=db.url_with_password(secret)).refused(2)
    assert not any("hush" in login.program for login in db.server.logins)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"database": "nowhere"}, "nowhere"),
        ({"uid": "nobody"}, "nobody"),
        ({"encrypt": "perhaps"}, "yes or no"),
        ({"sslmode": "require"}, "Encrypt=yes"),
        ({"encrpyt": "yes"}, "Encrypt=yes"),
        ({"applicationintent": "both"}, "ReadOnly or ReadWrite"),
        ({"connection timeout": "soon"}, "seconds"),
        ({"cafile": "none.pem"}, "none.pem"),
        ({"authentication": "ActiveDirectoryPassword", "driver": "FreeTDS"}, "Microsoft's"),
        ({"access_token": "token", "driver": "FreeTDS"}, "Microsoft's"),
    ],
)
def test_a_login_that_cannot_work_is_bad_usage(db, target, changes, words):
    message = Feed(db, target, url=db.url_with(**changes)).refused(2)
    assert words in message
    assert PASSWORD not in message


def test_a_server_that_is_down_can_be_tried_again(db, target):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        feed = Feed(db, target, url=db.url_with(server=f"127.0.0.1,{silent.getsockname()[1]}"))
        assert "cannot reach SQL Server" in feed.refused(75)


def test_a_password_from_a_file_or_from_a_command_for_each_connection(db, target, tmp_path):
    file, tally = tmp_path / "the secret", tmp_path / "tally"
    feed = Feed(db, target, url=db.url_with(pwd=None, password_file=file))
    assert "password_file: cannot read" in feed.refused(2)
    file.write_text(f"{PASSWORD}\n")
    assert feed.load()["inserted"] == 3
    feed.url = db.url_with(pwd=None, password_command=f"{{echo >> '{tally}'; cat '{file}'}}")
    db.server.logins.clear()
    feed.load("--mode", "force_full", "--workers", "2")
    assert tally.read_text().count("\n") == len(db.server.logins) == 2


@pytest.mark.parametrize("encrypted", [False, True])
def test_a_named_instance_is_found_through_the_browser(target, tmp_path, encrypted):
    with browser() as (host, instances):
        own = certificate(tmp_path, host)
        with TdsServer(PASSWORD, host, own) as server, closing(SqlServer(server)) as db:
            three_rows(db)
            instances["SALES"] = server.port
            url = db.url_with(server=f"{host}\\sales", cafile=own if encrypted else None)
            assert Feed(db, target, url=url).load()["inserted"] == 3
            assert server.logins[-1].encrypted == encrypted


def test_read_only_intent_reaches_a_replica_which_cannot_roll_history_back(db, target):
    def catch_up():
        db.back_up()
        with closing(db.open("master", server=f"127.0.0.1,{replica.port}")) as admin:
            admin.execute(f"RESTORE DATABASE {db.name} FROM DISK = '{db.name}.bak' WITH REPLACE")
            admin.execute(f"ALTER DATABASE {db.name} SET READ_ONLY")

    with TdsServer(PASSWORD) as replica:
        replica.instance.backups = db.server.instance.backups
        db.server.replica = replica
        catch_up()
        primary = Feed(db, target)
        secondary = Feed(db, target, url=db.url_with(applicationintent="ReadOnly"))
        assert [doctor(feed.url)["role"] for feed in (primary, secondary)] == [
            "primary",
            "read-only",
        ]
        secondary.load()
        db.run("UPDATE t SET v = 'new' WHERE id = 1")
        secondary.assert_settled()
        assert counts(primary.load()) == (0, 1, 0)
        assert "behind" in secondary.refused(75)
        catch_up()
        secondary.assert_exact()


@pytest.mark.parametrize(
    "options",
    [
        "Encrypt=yes;CAFile={trusted}",
        "CAFile={trusted}",
        "Encrypt=Mandatory;ServerCertificate={trusted}",
        "Encrypt=true;TrustServerCertificate=true",
    ],
)
def test_asking_for_encryption_encrypts_every_connection(encrypting, trusted, target, options):
    url = f"{encrypting.url};{options.format(trusted=trusted)}"
    assert Feed(encrypting, target, url=url).load("--workers", "2")["inserted"] == 3
    assert [login.encrypted for login in encrypting.server.logins] == [True, True]
    assert ("without checking" in doctor(url)["connection"]) == ("Trust" in options)


@pytest.mark.parametrize(
    "options",
    [
        "Encrypt=yes",
        "Driver={{ODBC Driver 18 for SQL Server}}",
        "Encrypt=yes;CAFile={other}",
        "Encrypt=strict;CAFile={other}",
        "Encrypt=yes;CAFile={trusted};HostNameInCertificate=other",
    ],
)
def test_an_untrusted_certificate_gets_no_login(encrypting, trusted, target, tmp_path, options):
    options = options.format(trusted=trusted, other=certificate(tmp_path, "other"))
    message = Feed(encrypting, target, url=f"{encrypting.url};{options}").refused(2)
    assert re.search("(?i)certificate|strict", message)
    assert not encrypting.server.logins


def test_a_certificate_for_another_host_gets_no_login(tmp_path, target):
    other = certificate(tmp_path, "other")
    with TdsServer(PASSWORD, certificate=other) as server:
        url = f"{server.connection_string};CAFile={other}"
        assert "host name" in Feed(None, target, url=url).refused(2)
        assert not server.logins


@pytest.mark.parametrize("options", ["Encrypt=yes", "Encrypt=yes;TrustServerCertificate=yes"])
def test_a_server_without_encryption_gets_no_login(db, target, options):
    db.server.logins.clear()
    assert "encrypt" in Feed(db, target, url=f"{db.url};{options}").refused(2)
    assert not db.server.logins


def test_the_users_freetds_conf_cannot_weaken_the_check(encrypting, target, tmp_path):
    other = certificate(tmp_path, "other")
    lax = "encryption = off\ncheck certificate hostname = no\nca file =\n"
    (tmp_path / "freetds.conf").write_text(f"[global]\n{lax}[127.0.0.1]\n{lax}")
    feed = Feed(encrypting, target, url=encrypting.url_with(cafile=other))
    assert "certificate" in feed.refused(2, env={"FREETDSCONF": str(tmp_path / "freetds.conf")})
    assert not encrypting.server.logins
