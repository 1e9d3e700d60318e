"""Measures loads from PostgreSQL beside their peers, and prints the figures as Markdown.

Installs and starts what it needs, takes turns between the contenders, and checks results against
the source. Exits 1 if a part failed or a result was wrong; a missed target is only reported.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import chart
import cluster
import report
import shapes
from checks import WrongResultError
from environments import ODBC2DELTALAKE, PEERS, Peer
from parts import full, incremental, memory, network, small
from setting import Setting

from support.feed import COMMAND

PARTS = {
    "full": full.run,
    "incremental": incremental.run,
    "network": network.run,
    "small": small.run,
    "memory": memory.run,
}


def at_least(lowest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}")
        return int(text)

    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add("--shapes", nargs="+", choices=shapes.SHAPES, default=list(shapes.SHAPES), help="of `full`")
    add("--rows", type=at_least(10_000), default=5_000_000, help="of `orders` (%(default)s)")
    add("--rounds", type=at_least(1), default=3, help="runs of each contender (%(default)s)")
    add(
        "--slow-rounds",
        type=at_least(1),
        default=1,
        help="the limit on runs of full loads by dlt and odbc2deltalake, and of loads over the "
        "slow link without digests (%(default)s)",
    )
    add("--small-loads", type=at_least(20), default=1_000, help="how many (%(default)s)")
    add("--link-mbit", type=at_least(1), default=100, help="the slow link's rate (%(default)s)")
    add("--no-peers", action="store_true", help="measure only lakefeed and the COPY")
    add("--keep", type=Path, metavar="FOLDER", help="keep the cluster there, for later runs")
    add("--prepare", action="store_true", help="only install, and build the tables in --keep")
    add("--chart", type=Path, metavar="FILE", help="draw the loads of `orders` as SVG")
    add("--lakefeed", type=Path, default=COMMAND, metavar="FILE", help="the command to measure")
    arguments = parser.parse_args()
    if arguments.prepare and not arguments.keep:
        parser.error("--prepare needs --keep")
    if not arguments.prepare and not arguments.lakefeed.exists():
        parser.error(f"{arguments.lakefeed} does not exist; `make build` makes it")
    full_orders = "full" in arguments.parts and "orders" in arguments.shapes
    if arguments.chart and not (full_orders or "incremental" in arguments.parts):
        parser.error("--chart needs the full load of `orders`, or the part `incremental`")
    return arguments


def needed_peers(arguments: argparse.Namespace) -> tuple[Peer, ...]:
    if arguments.no_peers:
        return ()
    if "full" in arguments.parts:
        return PEERS
    return (ODBC2DELTALAKE,) if "incremental" in arguments.parts else ()


def prepare(setting: Setting, parts: list[str]) -> None:
    for name in setting.shapes if "full" in parts else ["orders"]:
        shapes.SHAPES[name](setting.database, setting.rows)
    if "memory" in parts:
        shapes.tenfold(setting.database, setting.rows)


def introduce(setting: Setting, machine: str) -> None:
    print(
        f"# Loads\n\n{machine} Times are medians of whole processes, {setting.rounds} of each "
        "unless a table says otherwise. Memory is the highest peak resident size, child processes "
        "included.\n"
    )
    if setting.peers:
        report.table(["Peer", "Packages"], [[peer.name, peer.versions()] for peer in setting.peers])


def run_part(setting: Setting, name: str) -> bool:
    """Whether it ran to its end. One part's failure does not cost the others' figures."""
    started = time.monotonic()
    try:
        PARTS[name](setting)
    except (WrongResultError, subprocess.CalledProcessError) as error:
        print(f"**The part `{name}` failed.** {error}\n", flush=True)
        return False
    report.progress(f"{name} took {time.monotonic() - started:.0f} s")
    return True


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped.
    peers = needed_peers(arguments)
    with cluster.started(arguments.keep, f"rows_{arguments.rows}") as database:
        server_version = database.value("SHOW server_version").split()[0]
        if ODBC2DELTALAKE in peers and int(database.value("SHOW server_version_num")) < 170_000:
            sys.exit(f"odbc2deltalake needs PostgreSQL 17 or later, not {server_version}.")
        for peer in peers:
            peer.install()
        setting = Setting(
            database=database,
            command=arguments.lakefeed.resolve(),
            peers=peers,
            shapes=arguments.shapes,
            rows=arguments.rows,
            rounds=arguments.rounds,
            slow_rounds=arguments.slow_rounds,
            small_loads=arguments.small_loads,
            link_mbit=arguments.link_mbit,
        )
        if arguments.prepare:
            prepare(setting, arguments.parts)
            return
        cores = len(os.sched_getaffinity(0))
        machine = f"PostgreSQL {server_version} on loopback; server and client share {cores} cores."
        introduce(setting, machine)
        failures = [name for name in arguments.parts if not run_part(setting, name)]
    if arguments.chart and setting.charted:
        caption = f"Seconds and peak memory. {machine}"
        arguments.chart.write_text(chart.draw(setting.charted, caption))
    sys.exit(f"Failed: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
