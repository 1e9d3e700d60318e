"""What a small change costs to apply and to read back, beside a scan and a write of the table.

Each operation is a process of its own, which times only the operation and checks its result.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import report
from measure import Run, measure

import lakefeed

SHARE = 1000  # One row in this many changes.


def counted(rows: lakefeed.Rows) -> int:
    return sum(batch.num_rows for batch in rows.batches())


def operate(name: str, target: str, file: str, memory: str) -> int:
    table = lakefeed.Table(target)
    operations: dict[str, Callable[[], int]] = {
        "scan": lambda: counted(table.scan()),
        "write": lambda: lakefeed.write(file, table.scan(), memory=memory).inserted,
        "apply": lambda: (
            lakefeed.write_changes(target, pa.ipc.open_stream(file), memory=memory).deleted
        ),
        "read": lambda: counted(table.changes(table.version, net=True, memory=memory)) // 2,
    }
    return operations[name]()


def update_of(rows: pa.Table) -> pa.Table:
    column = rows.schema.get_field_index("weight")
    changed = rows.set_column(column, "weight", pc.add(rows["weight"], 1))
    return pa.concat_tables(
        part.append_column("_weight", pa.repeat(sign, len(rows)))
        for part, sign in [(rows, -1), (changed, 1)]
    )


def run_all(folder: Path, count: int, memory: str) -> None:
    from delta_engine import orders  # Not in the processes whose memory is measured.

    runs: dict[str, list[Run]] = {}

    def run(label: str, name: str, target: Path, file: Path, expected: int) -> None:
        done = measure([sys.executable, __file__, "--memory", memory, "--one", name, target, file])
        rows, seconds = done.output.split()
        assert int(rows) == expected, label
        runs[label] = [Run(float(seconds), done.peak_mb)]

    data, file = orders(count), folder / "changes.arrows"
    changed = count // SHARE
    # They share no row, so each finds its rows as they were first written.
    cases = [
        ("in the newest 1% of keys", pa.arange(count - 10 * changed + 1, count, 10), True),
        ("spread over all keys", pa.arange(0, count, SHARE), True),
        ("in the newest 1%, by rewrite", pa.arange(count - 10 * changed + 2, count, 10), False),
    ]
    for vectors in True, False:
        lakefeed.write(folder / str(vectors), data, deletion_vectors=vectors)
    run("Scan all rows", "scan", folder / "True", file, count)
    run("Copy all rows", "write", folder / "True", folder / "copy", count)
    for label, ids, vectors in cases:
        update = update_of(data.take(ids))
        with pa.ipc.new_stream(file, update.schema) as stream:
            stream.write(update)
        for name in "apply", "read":
            run(f"{name.title()} 0.1% {label}", name, folder / str(vectors), file, changed)
    report.runs_table(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--memory", default="256MB")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        name, target, file = arguments.one
        started = time.perf_counter()
        print(operate(name, target, file, arguments.memory), time.perf_counter() - started)
        return
    with tempfile.TemporaryDirectory() as folder:
        run_all(Path(folder), arguments.rows, arguments.memory)


if __name__ == "__main__":
    main()
