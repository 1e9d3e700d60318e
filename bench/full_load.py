"""A full load of `orders` from PostgreSQL, beside ADBC streamed into `deltalake`.

Starts its own server, takes turns between the contenders, and checks each result against the
source. Exits 1 unless lakefeed is the fastest and stays under 512 MB.
"""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from measure import Command, Run, measure, print_table, summarise

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from support import judge  # noqa: E402
from support.databases import Postgres  # noqa: E402
from support.feed import COMMAND  # noqa: E402
from support.postgres import Server  # noqa: E402

MEMORY_LIMIT_MB = 512
OURS = "lakefeed, full load"
TOTALS = (
    "SELECT count(*) AS row_count, sum(order_id) AS ids, sum(quantity) AS quantities, "
    "sum(CAST(amount AS decimal(12,2))) AS amounts, sum(length(email)) AS emails, "
    "count(note) AS notes, max(created_at) AS latest FROM "
)


def contenders(url: str, target: Path) -> dict[str, Command]:
    peer: Command = [sys.executable, HERE / "adbc_into_deltalake.py", url, "orders", target]
    return {
        OURS: [COMMAND, "load", url, "orders", target],
        "ADBC into deltalake, defaults": peer,
        "ADBC into deltalake, ZSTD 1": [*peer, "zstd"],
    }


def run_rounds(database: Postgres, target: Path, rounds: int) -> dict[str, list[Run]]:
    expected = database.rows(TOTALS + "orders")
    runs: dict[str, list[Run]] = defaultdict(list)
    for _ in range(rounds):
        for name, command in contenders(database.url, target).items():
            runs[name].append(measure(command))
            if judge.query(target, TOTALS + "t") != expected:
                sys.exit(f"{name}: the table differs from the source")
            shutil.rmtree(target)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with Server(shared_buffers="2GB") as server, tempfile.TemporaryDirectory() as folder:
        server.create().start()
        script = shutil.copy(HERE / "orders.sql", server.folder)
        variables = ["-v", "ON_ERROR_STOP=1", "-v", f"rows={arguments.rows}"]
        server.tool("psql", "--quiet", *variables, "-f", script, server.url())
        database = Postgres(server, "postgres")
        database.run("CHECKPOINT")
        print(f"{arguments.rows:,} rows, PostgreSQL {database.value('SHOW server_version')}\n")
        runs = run_rounds(database, Path(folder, "orders"), arguments.rounds)
    print_table(runs)
    ours = summarise(runs.pop(OURS))
    ratio = min(summarise(peer).seconds for peer in runs.values()) / ours.seconds
    print(f"\nlakefeed is {ratio:.2f} times as fast as the best peer, in {ours.peak_mb:.0f} MB.")
    sys.exit(0 if ratio > 1 and ours.peak_mb < MEMORY_LIMIT_MB else 1)


if __name__ == "__main__":
    main()
