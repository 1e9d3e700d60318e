"""Databases that lakefeed reaches through their ODBC drivers, and the tests directly."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from support.databases import Postgres
from support.mysql import Mysql
from support.postgres import PASSWORD


def without_driver_logs(folder):
    """Copies the system's settings. Debian's have psqlODBC leave a log in /tmp for each process."""
    for file in Path(os.environ.get("ODBCSYSINI", "/etc")).glob("odbc*.ini"):
        (folder / file.name).write_text(
            re.sub(r"(?mi)^CommLog *=.*", "CommLog=0", file.read_text())
        )
    return folder


class OdbcPostgres(Postgres):
    kind = "odbc"
    has_row_version = False
    only_compares = True

    def __init__(self, server):
        super().__init__(server)
        self.url = self.url_with_password(PASSWORD)

    def url_with_password(self, password):
        url = self.server.url(self.name, password=password).replace("postgresql", "odbc", 1)
        return f"{url}?driver={quote('PostgreSQL Unicode')}"


class OdbcMariadb(Mysql):
    kind = "odbc"
    only_compares = True

    def __init__(self, server):
        super().__init__(server)
        self.url = self.url.replace("mysql", "odbc", 1) + f"?driver={quote('MariaDB Unicode')}"
