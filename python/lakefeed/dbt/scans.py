"""How SQL names a Delta table.

DuckDB has no table functions in Python. So `delta_scan` is a macro for a table whose name spells
out the call, and that table is registered when DuckDB reports it missing.
"""

import re
from dataclasses import dataclass

from lakefeed._quoting import literal
from lakefeed.errors import UsageError
from lakefeed.sql.binding import Version
from lakefeed.sql.scan import Scan

_FUNCTIONS = {"all": "delta_scan", "current": "delta_current", "validity": "delta_validity"}
_MISSING = re.compile(r"\ACatalog Error: Table with name (__delta_([a-z]+)_(\d*)_([0-9A-F]+)) ")
# DuckDB's own function takes `version = 3`, which in a macro's call is a comparison.
_VERSION = re.compile(r"(delta_scan\s*\(\s*'(?:[^']|'')*'\s*,\s*version\s*)=(?!>)", re.IGNORECASE)

MACROS = ";".join(
    f"CREATE TEMP MACRO {function}(path, version := NULL) AS TABLE "
    f"FROM query_table(concat('__delta_{rows}_', version, '_', hex(path)))"
    for rows, function in _FUNCTIONS.items()
)


@dataclass(frozen=True)
class Request:
    table_name: str
    rows: str
    version: int | None
    location: str

    def scan(self, version: Version) -> Scan:
        if self.rows == "validity":
            table = version.table
            return Scan(table.validity, table.validity().schema, version.info["rows"])
        return version.current_scan() if self.rows == "current" else version.scan()


def request_in(error: Exception) -> Request | None:
    if not (found := _MISSING.match(str(error))):
        return None
    name, rows, version, location = found.groups()
    return Request(name, rows, int(version) if version else None, bytes.fromhex(location).decode())


def scan_sql(location: str, rows: str = "all", version: int | None = None) -> str:
    if rows.lower() not in _FUNCTIONS:
        raise UsageError(f"rows must be one of {', '.join(_FUNCTIONS)}, not '{rows}'")
    at = "" if version is None else f", version := {int(version)}"
    return f"{_FUNCTIONS[rows.lower()]}({literal(location)}{at})"


def with_macro_syntax(sql: str) -> str:
    return _VERSION.sub(r"\1:=", sql)
