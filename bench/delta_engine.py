"""Scans, writes, upserts and log opens, beside the `deltalake` package.

Each run is a process of its own, which times only the operation and checks its result.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, write_deltalake
from measure import Run, summarise

import lakefeed

WORKER = Path(__file__).with_name("delta_worker.py")
LOG_FILES = 100_000
# The work, the table that it starts from, and how many times as fast as the peer we aim to be.
CASES = [
    ("scan", "plain", 1.2),
    ("write", None, 1.3),
    ("upsert", "vectors", 5),
    ("open", "checkpointed log", 1.5),
    ("open", "log of 100 commits", 1.5),
]


def orders(rows: int) -> pa.Table:
    def drawn(limit: int, seed: int) -> pa.Array:
        return pc.floor(pc.multiply(pc.random(rows, initializer=seed), limit)).cast(pa.int64())

    ids = pa.arange(0, rows)
    return pa.table(
        {
            "id": ids,
            "customer": drawn(200_000, 1).cast(pa.int32()),
            "status": pa.array(["new", "paid", "shipped", "returned"]).take(drawn(4, 2)),
            "quantity": drawn(50, 3).cast(pa.int16()),
            "weight": pc.random(rows, initializer=4),
            "created": pc.add(pc.multiply(ids, 10**7), drawn(10**6, 5)).cast(
                pa.timestamp("us", "UTC")
            ),
            "email": pc.binary_join_element_wise(
                "user", drawn(200_000, 6).cast(pa.string()), "@example.com", ""
            ),
        }
    )


def make_log(table: Path) -> None:
    write_deltalake(table, pa.schema({"id": pa.int64()}).empty_table())
    for version in range(1, 101):
        lines = []
        for n in range((version - 1) * LOG_FILES // 100, version * LOG_FILES // 100):
            stats = {"numRecords": 1, "minValues": {"id": n}, "maxValues": {"id": n}}
            add = {
                "path": f"part-{n:05}-{n * 7919**5:032x}.parquet",
                "partitionValues": {},
                "size": 999,
            }
            add |= {"modificationTime": 1, "dataChange": True, "stats": json.dumps(stats)}
            lines.append(json.dumps({"add": add}))
        (table / "_delta_log" / f"{version:020}.json").write_text("\n".join(lines))


def prepare(folder: Path, rows: int) -> None:
    data = orders(rows)
    changes = data.take(pa.arange(0, rows, 100))
    changes = changes.set_column(3, "quantity", pa.repeat(pa.scalar(-1, pa.int16()), len(changes)))
    for name, table in [("rows", data), ("changes", changes)]:
        with pa.ipc.new_file(folder / f"{name}.arrow", table.schema) as file:
            file.write_table(table, max_chunksize=2**17)
    # Both sides read what the peer wrote, with its defaults.
    write_deltalake(folder / "plain", data)
    shutil.copytree(folder / "plain", folder / "vectors")
    lakefeed.Table(folder / "vectors").alter(set={"delta.enableDeletionVectors": True})
    make_log(folder / "log of 100 commits")
    shutil.copytree(folder / "log of 100 commits", folder / "checkpointed log")
    DeltaTable(folder / "checkpointed log").create_checkpoint()


def run_once(engine: str, work: str, folder: Path, start: str | None, rows: int) -> Run:
    target = folder / "target"
    shutil.rmtree(target, ignore_errors=True)
    if start:
        subprocess.run(["cp", "--archive", "--link", folder / start, target], check=True)
    expected = LOG_FILES if work == "open" else rows
    command = [sys.executable, WORKER, engine, work, folder, str(expected)]
    return Run(*json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    works = sorted({work for work, _, _ in CASES})
    parser.add_argument("--only", nargs="+", choices=works, default=works)
    arguments = parser.parse_args()
    print("| Work | lakefeed | deltalake | Times as fast | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        prepare(Path(name), arguments.rows)
        for work, start, goal in CASES:
            if work not in arguments.only:
                continue
            runs = defaultdict(list)
            # The peer has two ways to scan, and the faster one counts.
            peers = (
                ["deltalake pyarrow", "deltalake datafusion"] if work == "scan" else ["deltalake"]
            )
            for engine in ["lakefeed", *peers] * arguments.rounds:
                runs[engine].append(run_once(engine, work, Path(name), start, arguments.rows))
            ours = summarise(runs.pop("lakefeed"))
            peer = min(map(summarise, runs.values()), key=lambda run: run.seconds)
            cells = [f"{run.seconds:.2f} s, {run.peak_mb:.0f} MB" for run in [ours, peer]]
            label = f"{work}, {start}" if work == "open" else work
            print(
                f"| {label} | {' | '.join(cells)} | {peer.seconds / ours.seconds:.2f} | {goal} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
