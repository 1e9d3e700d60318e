"""Does one operation with one engine, and prints its seconds and its peak megabytes.

Usage: delta_worker.py ENGINE WORK FOLDER EXPECTED_COUNT
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset


def operations(engine: str, target: Path, data: pa.Table) -> dict[str, Callable[[], object]]:
    if engine == "lakefeed":
        import lakefeed

        return {
            "scan": lambda: lakefeed.Table(target).to_arrow(),
            "write": lambda: lakefeed.write(target, data),
            "upsert": lambda: lakefeed.Table(target).merge(data, ["id"]),
            "open": lambda: lakefeed.Table(target),
        }
    from deltalake import DeltaTable, write_deltalake

    def upsert() -> object:
        merge = DeltaTable(target).merge(data, "t.id = s.id", source_alias="s", target_alias="t")
        return merge.when_matched_update_all().when_not_matched_insert_all().execute()

    return {
        "scan": lambda: DeltaTable(target).to_pyarrow_table(engine=engine.split()[-1]),
        "write": lambda: write_deltalake(target, data),
        "upsert": upsert,
        "open": lambda: DeltaTable(target),
    }


def count(work: str, target: Path, result: object) -> int:
    from deltalake import DeltaTable, QueryBuilder

    if isinstance(result, pa.Table):
        return len(result)
    if work == "open":
        return len(result.file_uris()) if isinstance(result, DeltaTable) else result.info()["files"]
    sql = "SELECT count(*) AS n, count(*) FILTER (WHERE quantity < 0) AS changed FROM t"
    [row] = pa.table(QueryBuilder().register("t", DeltaTable(target)).execute(sql)).to_pylist()
    if row["changed"] != (len(range(0, row["n"], 100)) if work == "upsert" else 0):
        sys.exit("the wrong rows were changed")
    return row["n"]


def main() -> None:
    engine, work, folder, expected = sys.argv[1:]
    target = Path(folder, "target")
    source = Path(folder, "rows.arrow" if work == "write" else "changes.arrow")
    data = pa.ipc.open_file(pa.OSFile(str(source))).read_all()
    operation = operations(engine, target, data)[work]
    started = time.perf_counter()
    result = operation()
    seconds = time.perf_counter() - started
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    if count(work, target, result) != int(expected):
        sys.exit("the result has the wrong size")
    print(json.dumps([seconds, int(peak_kib) * 1024 / 1e6]), flush=True)
    # The peer sometimes aborts while the interpreter shuts down.
    os._exit(0)


if __name__ == "__main__":
    main()
