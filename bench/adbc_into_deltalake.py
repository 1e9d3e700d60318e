"""The peer: streams a table through ADBC into the `deltalake` package.

Usage: adbc_into_deltalake.py URL TABLE TARGET [zstd]
"""

import sys

import adbc_driver_postgresql.dbapi
from deltalake import WriterProperties, write_deltalake


def main() -> None:
    url, table, target, *zstd = sys.argv[1:]
    properties = WriterProperties(compression="ZSTD", compression_level=1) if zstd else None
    with adbc_driver_postgresql.dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table}")
        write_deltalake(target, cursor.fetch_record_batch(), writer_properties=properties)


if __name__ == "__main__":
    main()
