"""The wheel in dist/, in clean environments. `make wheel-check` runs this; `make test` does not."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import judge
from support.certificates import certificate
from support.databases import Postgres, Sqlite
from support.feed import counts
from support.gateway import Gateway
from support.mysql import Mysql, MysqlServer
from support.postgres import PASSWORD, RUN_AS, Server
from support.sqlserver import SqlServer
from support.store_fixtures import on
from support.stores import flags
from support.tables import one_change_of_each_kind, three_rows
from support.tds.server import TdsServer
from test_logins import greeting, packet

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
# What the wheel may take from the system: glibc, the C++ runtime and zlib.
BASE = re.compile(r"/(ld-linux|gconv/|libnss_|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z)\.so)")
PYTHON_LOAD = "import lakefeed, sys; assert lakefeed.load(sys.argv[1], 't', sys.argv[2]).rows == 3"


def built(pattern):
    [path] = (ROOT / "dist").glob(pattern)
    return path


class Installation:
    def __init__(self, folder, extra=None):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "env", "install", "--quiet"]
        wanted = f"{built('*.whl')}[{extra}]" if extra else built("*.whl")
        subprocess.run([*pip, "--no-compile", wanted], check=True)

    def run(self, program, *arguments, status=0, **variables):
        """With no ODBC driver registered, and without its own folder on the PATH."""
        clean = {"PATH": os.defpath, "HOME": self.folder, "ODBCSYSINI": self.folder}
        quiet = {"AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "1"}
        command = [self.folder / "env/bin" / program, *arguments]
        done = subprocess.run(
            command, env=clean | quiet | variables, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def alone(self, *arguments, using, **variables):
        """The result of a command, which must load `using` and no other library of the system's."""
        done = self.run("lakefeed", *arguments, "--json", LD_DEBUG="files", **variables)
        loaded = re.findall(r"calling init: (.*)", done.stderr)
        outside = [path for path in loaded if not path.startswith(str(self.folder))]
        assert [path for path in outside if not BASE.search(path)] == []
        assert any(using in path for path in loaded)
        return json.loads(done.stdout)

    def follows(self, db, url, target, *options, using):
        three_rows(db)
        assert counts(self.alone("load", url, "t", target, *options, using=using)) == (3, 0, 0)
        one_change_of_each_kind(db)
        assert counts(self.alone("load", url, "t", target, *options, using=using)) == (1, 1, 1)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("plain"))


def test_the_demo(plain):
    loads = plain.alone("demo", using="libsqlite3")["loads"]
    assert [counts(load) for load in loads] == [(3, 0, 0), (1, 1, 1), (0, 0, 0)]


def test_the_command_is_native_and_takes_openssl_and_simdjson_ahead_of_parquets(plain):
    assert (plain.folder / "env/bin/lakefeed").read_bytes().startswith(b"\x7fELF")
    log = plain.run("lakefeed", "--version", LD_DEBUG="bindings", LD_BIND_NOW="1").stderr
    from_parquet = re.findall(r"binding file (\S+) .* to \S+/libparquet\S+ .* symbol `(\w+)", log)
    ours = [symbol for file, symbol in from_parquet if "/pyarrow/" not in file]
    assert ours
    assert [name for name in ours if "simdjson" in name or not name.startswith("_Z")] == []


def test_postgres_with_a_checked_certificate(plain, target):
    with Server(ssl="on") as server:
        trusted = certificate(server.folder, "127.0.0.1")
        key = trusted.with_suffix(".key")
        if RUN_AS:
            shutil.chown(key, "postgres")
        server.settings |= {"ssl_cert_file": trusted, "ssl_key_file": key}
        db = Postgres(server.create().start())
        url = f"{db.url}?sslmode=verify-full&sslrootcert={trusted}"
        plain.follows(db, url, target, using="libpq")
        assert sorted(row["id"] for row in judge.current(target)) == [1, 3, 4]
        # Python's own OpenSSL is in the process too.
        plain.run("python", "-c", f"import ssl; {PYTHON_LOAD}", url, target.with_name("other"))
        db.close()


def test_sql_server_through_the_carried_freetds(plain, target, tmp_path):
    trusted = certificate(tmp_path, "127.0.0.1")
    with TdsServer(PASSWORD, certificate=trusted) as server:
        db = SqlServer(server)
        url = f"{db.url};Encrypt=yes;CAFile={trusted}"
        plain.follows(db, url, target, using="libtdsodbc-lakefeed")
        plain.run("python", "-c", PYTHON_LOAD, url, target.with_name("other"))
        db.close()


@pytest.mark.parametrize("source", ["mssql", "odbc"])
def test_a_driver_that_the_system_has_registered(plain, target, source, request):
    db = request.getfixturevalue(source)
    three_rows(db)
    system = {"ODBCSYSINI": os.environ.get("ODBCSYSINI", "/etc"), "LD_DEBUG": "files"}
    done = plain.run("lakefeed", "load", db.url, "t", target, "--json", **system)
    assert counts(json.loads(done.stdout)) == (3, 0, 0)
    assert re.search(r"calling init: /usr/.*odbc", done.stderr)


def test_mariadb_with_a_checked_certificate(plain, target, tmp_path):
    trusted = certificate(tmp_path, "127.0.0.1")
    with MysqlServer(f"--ssl-cert={trusted}", f"--ssl-key={trusted.with_suffix('.key')}") as server:
        db = Mysql(server.create().start())
        plain.follows(db, f"{db.url}?ssl_ca={trusted}", target, using="libmariadb")
        doctor = ["doctor", f"{db.url}?ssl=true"]
        assert (
            plain.alone(*doctor, using="libssl", SSL_CERT_FILE=trusted)["connection"] == "encrypted"
        )
        assert "cannot encrypt" in plain.run("lakefeed", *doctor, status=2).stderr
        db.close()


@pytest.mark.parametrize(
    ("plugin", "nonce", "proof_bytes"),
    [("caching_sha2_password", b"n" * 20 + b"\0", 32), ("client_ed25519", b"n" * 32, 64)],
)
def test_a_carried_plugin_answers_a_challenge(plain, plugin, nonce, proof_bytes):
    """From a mock, since the test server has neither plugin."""

    def challenge(listener):
        with listener.accept()[0] as client:
            for reply in [
                greeting(),
                packet(2, b"\xfe%b\0" % plugin.encode() + nonce),
            ]:
                client.sendall(reply)
                answer = client.recv(65536)
            return answer[4:]

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        proof = pool.submit(challenge, listener)
        url = f"mysql://me:{PASSWORD}@127.0.0.1:{listener.getsockname()[1]}"
        plain.alone("doctor", url, using=f"mariadb-plugins/{plugin}", status=75)
        assert len(proof.result()) == proof_bytes


@on("s3")
def test_s3_through_the_carried_libcurl(plain, sqlite, store, place, tmp_path):
    trusted = certificate(tmp_path, "127.0.0.1")
    with Gateway(store, certificate=(trusted, trusted.with_suffix(".key"))) as secure:
        options = secure.options | {"ca_bundle": str(trusted)}
        plain.follows(sqlite, sqlite.url, place.url, *flags(options), using="libcurl-lakefeed")
        opening = f"lakefeed.Table({place.url!r}, storage_options={options!r})"
        done = plain.run("python", "-c", f"import lakefeed; print({opening}.to_arrow().num_rows)")
    assert int(done.stdout) == len(judge.history(place.download())) == 6


def test_a_type_checker_sees_the_types(plain):
    program = "import lakefeed\nreveal_type(lakefeed.load('a', 'b', 'c').inserted)\n"
    program += "reveal_type(lakefeed._engine.version)"
    mypy = [sys.executable, "-m", "mypy", "--python-executable", plain.folder / "env/bin/python"]
    done = subprocess.run([*mypy, "-c", program], cwd=plain.folder, capture_output=True, text=True)
    assert re.findall(r'Revealed type is "(?:builtins\.)?(\w+)', done.stdout) == ["int", "str"]


def test_the_wheel_has_licences_and_nothing_of_arrow_or_of_the_cpp_package():
    names = zipfile.ZipFile(built("*.whl")).namelist()
    assert [name for name in names if re.search(r"\.(a|h|cmake)$|/lib(arrow|parquet)", name)] == []
    assert {"tdsodbc", "libpq5"} <= {Path(name).name for name in names if "/licenses/" in name}


def test_the_sdist_has_all_that_git_has():
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    with tarfile.open(built("*.tar.gz")) as sdist:
        assert set(tracked) - {name.partition("/")[2] for name in sdist.getnames()} == set()


def use_pandas(installed, _):
    program = "import lakefeed; print(lakefeed.Table('lake/t').to_pandas()['n'].sum())"
    assert installed.run("python", "-c", program).stdout == "6\n"


def use_polars(installed, _):
    program = "import lakefeed; print(lakefeed.Table('lake/t').to_polars()['n'].sum())"
    assert installed.run("python", "-c", program).stdout == "6\n"


def use_sql(installed, _):
    query = "INSERT INTO lake.total SELECT sum(n) AS n FROM current(lake.t)"
    installed.run("lakefeed", "stream", "--once", query, "--catalog=lake=lake")
    done = installed.run("lakefeed", "sql", "SELECT n FROM lake.total", "--catalog=lake=lake")
    assert done.stdout == "n\n6\n"


def use_dbt(installed, _):
    files = {
        "dbt_project.yml": "{name: shop, profile: shop}",
        "profiles.yml": "shop: {target: t, outputs: {t: "
        "{type: lakefeed, root_path: lake, schema: marts}}}",
        "models/total.sql": "{{ config(materialized='table') }} "
        "SELECT max(n) AS n FROM delta_scan('lake/t')",
    }
    (installed.folder / "models").mkdir()
    for name, text in files.items():
        (installed.folder / name).write_text(text)
    installed.run("dbt", "run")
    assert installed.run("lakefeed", "read", "lake/marts/total").stdout == "n\n3\n"


def use_spark(installed, db):
    program = f"""
from pyspark.sql import SparkSession
settings = {{"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
rows = spark.read.format("lakefeed").options(url={db.url!r}, table="t").load().collect()
print(sum(row.n for row in rows))
spark.stop()
"""
    python = installed.folder / "env/bin/python"
    done = installed.run("python", "-c", program, PYSPARK_PYTHON=python, SPARK_LOCAL_IP="127.0.0.1")
    assert done.stdout == "6\n"


def use_sql2deltalake(installed, _):
    with TdsServer(PASSWORD) as server:
        db = SqlServer(server)
        three_rows(db)
        program = f"""
from pathlib import Path
import sqlglot
from lakefeed.compat.sql2deltalake import write_db_to_delta
from lakefeed.compat.sql2deltalake.reader.arrowsql_reader import ArrowSQLReader
query = sqlglot.parse_one("SELECT n FROM t WHERE id = 2")
write_db_to_delta(ArrowSQLReader({db.url!r}), query, Path("old"))
"""
        installed.run("python", "-c", program)
        db.close()
    assert installed.run("lakefeed", "read", "old/delta", "--columns=n").stdout == "n\n2\n"


@pytest.mark.parametrize("extra", EXTRAS)
def test_each_extra_works_alone(extra, tmp_path):
    installed = Installation(tmp_path, extra)
    db = Sqlite(tmp_path / "shop.db")
    three_rows(db)
    installed.run("lakefeed", "load", db.url, "t", "lake/t")
    globals()[f"use_{extra}"](installed, db)
    db.close()
    shutil.rmtree(tmp_path / "env")
