"""Streams a table through ADBC into one `deltalake` write, whole or as two halves at once."""

import json
import sys
from collections.abc import Iterator
from itertools import chain
from queue import Queue
from threading import Thread

import adbc_driver_postgresql.dbapi
import pyarrow as pa
from deltalake import WriterProperties, write_deltalake

Item = pa.RecordBatch | Exception | None


def read(url: str, query: str, queue: Queue[Item]) -> None:
    try:
        with adbc_driver_postgresql.dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute(query)
            for batch in cursor.fetch_record_batch():
                queue.put(batch)
        queue.put(None)
    except Exception as error:
        queue.put(error)


def read_together(url: str, queries: list[str]) -> Iterator[pa.RecordBatch]:
    queue: Queue[Item] = Queue(maxsize=4)
    for query in queries:
        Thread(target=read, args=(url, query, queue), daemon=True).start()
    for _ in queries:
        while (item := queue.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item


def main() -> None:
    job = json.loads(sys.argv[1])
    zstd = WriterProperties(compression="ZSTD", compression_level=1)
    properties = zstd if "ZSTD 1" in job["variant"] else None
    if "two connections" in job["variant"]:
        batches = read_together(job["url"], job["halves"])
        first = next(batches)
        rows = pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))
        write_deltalake(job["target"], rows, writer_properties=properties)
        return
    with adbc_driver_postgresql.dbapi.connect(job["url"]) as source, source.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {job['table']}")
        write_deltalake(job["target"], cursor.fetch_record_batch(), writer_properties=properties)


if __name__ == "__main__":
    main()
