"""One odbc2deltalake load through its ADBC reader: full at first, then incremental by `xmin`."""

import json
import sys
from pathlib import Path

import adbc_driver_postgresql.dbapi
import duckdb
from odbc2deltalake import WriteConfig, write_db_to_delta
from odbc2deltalake.reader.adbc_reader import ADBCReader


def main() -> None:
    job = json.loads(sys.argv[1])
    with adbc_driver_postgresql.dbapi.connect(job["url"], autocommit=True) as connection:
        reader = ADBCReader(connection)
        reader.duck_con = duckdb.connect(config={"autoinstall_known_extensions": False})
        # Trimming is work that no other contender does.
        config = WriteConfig(dialect="postgres", no_trim=True)
        write_db_to_delta(reader, ("public", job["table"]), Path(job["target"]), config)


if __name__ == "__main__":
    main()
