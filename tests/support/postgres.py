"""A PostgreSQL server of our own, on loopback and in a temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import psycopg

from support.servers import free_port, wait_until

PASSWORD = "test-only-secret"
# PostgreSQL refuses to run as root.
RUN_AS = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}


def bin_folder():
    if chosen := os.environ.get("LAKEFEED_TEST_POSTGRES_BIN"):
        return Path(chosen)
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: int(p.parts[-3]))
    if not found:
        raise RuntimeError("PostgreSQL is not installed; `make test` installs it")
    return found[-1].parent


def service_folder():
    folder = Path(tempfile.mkdtemp(prefix="lakefeed-test-"))
    if RUN_AS:
        shutil.chown(folder, "postgres")
    return folder


def accepts(url):
    with suppress(psycopg.OperationalError), psycopg.connect(url):
        return True
    return False


class Server:
    def __init__(self, **settings):
        self.folder = service_folder()
        self.data = self.folder / "data"
        self.port = free_port()
        self.process = None
        self.settings = {
            "fsync": "off",
            "shared_buffers": "32MB",
            "autovacuum": "off",
            "password_encryption": "scram-sha-256",
        } | settings

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def tool(self, name, *arguments):
        command = [bin_folder() / name, *map(str, arguments)]
        subprocess.run(command, check=True, cwd=self.folder, stdout=subprocess.DEVNULL, **RUN_AS)

    def create(self):
        secret = self.folder / "password"
        secret.write_text(PASSWORD)
        secret.chmod(0o644)
        options = ["--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"]
        self.tool("initdb", self.data, "--username=admin", f"--pwfile={secret}", *options)
        return self

    def follow(self, primary):
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        self.tool("pg_basebackup", "-D", self.data, "-d", primary.url(), *options)
        return self

    def copy(self, source, destination):
        shutil.rmtree(destination, ignore_errors=True)
        subprocess.run(["cp", "-a", source, destination], check=True)

    def start(self):
        settings = {
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "port": self.port,
        }
        flags = [f"--{name}={value}" for name, value in (settings | self.settings).items()]
        log = self.folder / "log"
        with log.open("a") as output:
            command = [bin_folder() / "postgres", "-D", self.data, *flags]
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=output, **RUN_AS)
        wait_until(lambda: self.process.poll() is not None or accepts(self.url()))
        assert self.process.poll() is None, log.read_text()
        return self

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(60)
            self.process = None

    def url(self, database="postgres", user="admin", password=PASSWORD):
        return f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"


class Pooler:
    """PgBouncer in transaction mode, with `size` server connections."""

    def __init__(self, server, size=1):
        self.folder = service_folder()
        self.port = free_port()
        (self.folder / "users").write_text(f'"admin" "{PASSWORD}"\n')
        (self.folder / "config").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\n"
            f"default_pool_size = {size}\n"
        )
        for file in self.folder.iterdir():
            file.chmod(0o644)
        command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "--quiet", "config"]
        self.process = subprocess.Popen(command, cwd=self.folder, **RUN_AS)

    def __enter__(self):
        wait_until(lambda: accepts(self.url()))
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgresql://admin:{PASSWORD}@127.0.0.1:{self.port}/{database}"
