"""A MariaDB server of our own on loopback, or MySQL if LAKEFEED_TEST_MYSQL_BIN has its programs."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing, suppress
from pathlib import Path
from types import MappingProxyType
from urllib.parse import quote

import pymysql

from support.databases import Database
from support.postgres import PASSWORD
from support.servers import free_port, wait_until

AS_ROOT = ["--user=root"] if os.geteuid() == 0 else []


def program(name):
    chosen = os.environ.get("LAKEFEED_TEST_MYSQL_BIN")
    return shutil.which(name, path=chosen or f"{os.environ['PATH']}:/usr/sbin")


class Connection(pymysql.Connection):
    def execute(self, statement):
        cursor = self.cursor()
        cursor.execute(statement)
        return cursor


class MysqlServer:
    def __init__(self, *flags):
        self.is_mariadb = program("mariadbd") is not None
        self.program = program("mariadbd") or program("mysqld")
        if not self.program:
            raise RuntimeError("MariaDB is not installed; `make test` installs it")
        self.folder = Path(tempfile.mkdtemp(prefix="lakefeed-test-"))
        self.data = self.folder / "data"
        self.socket = self.folder / "socket"
        self.port = free_port()
        self.process = None
        self.flags = [
            "--innodb-buffer-pool-size=64M",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-doublewrite=0",
            "--max-allowed-packet=32M",
            "--character-set-server=utf8mb4",
            "--sync-binlog=0",
            # A server that starts removes the temporary tables that it finds there.
            f"--tmpdir={self.folder}",
        ]
        if self.is_mariadb:
            self.flags += ["--innodb-log-file-size=16M", "--debug-no-sync"]
        else:
            self.flags += ["--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency"]
        self.flags += flags

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder)

    def create(self):
        options = ["--no-defaults", f"--datadir={self.data}", *AS_ROOT]
        if self.is_mariadb:
            command = [program("mariadb-install-db"), *options, "--skip-test-db", *self.flags]
            command += ["--skip-name-resolve", "--skip-log-bin"]
        else:
            command = [self.program, *options, "--initialize-insecure"]
        subprocess.run(command, check=True, capture_output=True)
        return self

    def start(self):
        setup = self.folder / "setup.sql"
        setup.write_text(
            f"CREATE USER IF NOT EXISTS admin IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO admin WITH GRANT OPTION;\n"
        )
        places = [f"--datadir={self.data}", f"--socket={self.socket}", f"--init-file={setup}"]
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", "--skip-name-resolve"]
        log = self.folder / "log"
        with log.open("a") as output:
            command = [self.program, "--no-defaults", *AS_ROOT, *places, *address, *self.flags]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        wait_until(lambda: self.process.poll() is not None or self.accepts())
        assert self.process.poll() is None, log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def accepts(self):
        with suppress(pymysql.OperationalError), closing(self.connect()):
            return True
        return False

    def connect(self, database=None):
        # MySQL's first login needs encryption. Elsewhere setting that up only costs time.
        return Connection(
            host="127.0.0.1",
            port=self.port,
            user="admin",
            password=PASSWORD,
            database=database,
            autocommit=True,
            ssl_disabled=self.is_mariadb,
            init_command="SET time_zone = '+00:00', sql_select_limit = 1000000000",
            max_allowed_packet=2**30,
        )

    def url(self, database="", user="admin", password=PASSWORD):
        return f"mysql://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"


class Mysql(Database):
    kind = "mysql"
    types = MappingProxyType(
        {
            "key_text": "varchar(100) COLLATE utf8mb4_bin",
            "caseless_text": "varchar(100) COLLATE utf8mb4_general_ci",
            "text": "varchar(100)",
            "long_text": "longtext",
            "binary": "longblob",
            "timestamp": "datetime(6)",
        }
    )
    retype = "ALTER TABLE {table} MODIFY {column} {type}"

    def __init__(self, server, name=None):
        self.server = server
        self.name = name or f"db_{uuid.uuid4().hex[:12]}"
        self.url = server.url(self.name)
        self.connections = []
        with closing(server.connect()) as admin:
            admin.execute(f"CREATE DATABASE IF NOT EXISTS {self.name}")
        self.reconnect()

    def connect(self):
        self.connections.append(self.server.connect(self.name))
        return self.connections[-1]

    def close(self):
        for connection in self.connections:
            if connection.open:
                connection.close()

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    def text_literal(self, text):
        return super().text_literal(text.replace("\\", "\\\\"))

    def source_name(self, table):
        return f"{self.name}.{table}"

    def url_with_password(self, password):
        return self.server.url(self.name, password=password)

    def user(self, *grants, options=""):
        """A new user's name, and a URL that logs in as it."""
        name = f"user_{uuid.uuid4().hex[:12]}"
        self.run(f"CREATE USER {name} IDENTIFIED BY 'reader-secret' {options}")
        self.run(*(f"GRANT {grant} TO {name}" for grant in grants))
        return name, self.server.url(self.name, name, "reader-secret")

    def sessions(self, condition="TRUE"):
        """The ids of this database's connections that are not the test's own."""
        own = ", ".join(str(connection.thread_id()) for connection in self.connections)
        rows = self.rows(
            "SELECT id AS id FROM information_schema.processlist "
            f"WHERE db = DATABASE() AND id NOT IN ({own}) AND {condition} ORDER BY id"
        )
        return [row["id"] for row in rows]
