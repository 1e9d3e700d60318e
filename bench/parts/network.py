"""What the server sends over a slow link when nothing, or only the newest keys, changed."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import changes
import report
import shapes
import yardstick
from changes import Counts
from checks import Totals
from measure import Run, summarise
from setting import OURS, Setting, method, scratch

from support.relay import Relay

MAX_WARM_UP_LOADS = 3
RECENT = "The newest 0.1% updated, 0.01% added"
NOTHING = "Nothing changed"


@dataclass(frozen=True)
class Sample:
    run: Run
    sent_bytes: int


@dataclass(frozen=True)
class Link:
    """Loads through the relay, into one target for each value of `--range-digests`."""

    setting: Setting
    table: shapes.Table
    relay: Relay
    folder: Path

    def load(self, digests: str, expected: Counts, slow: bool = True) -> Sample:
        database = self.setting.database
        url = self.relay.url(database.url)
        self.relay.bits_per_second = self.setting.link_mbit * 1e6 if slow else None
        before = self.relay.sent_bytes
        flag = f"--range-digests={digests}"
        run = self.setting.load(self.table, self.folder / digests, expected, flag, url=url)
        return Sample(run, self.relay.sent_bytes - before)


def run(setting: Setting) -> None:
    database = setting.database
    samples: dict[tuple[str, str], list[Sample]] = defaultdict(list)
    with (
        shapes.changing_orders(database, setting.rows) as table,
        scratch() as folder,
        Relay(database.server.port) as relay,
    ):
        link = Link(setting, table, relay, folder)
        warm_up_loads = warm_up(link)
        rows = database.value(f"SELECT count(*) FROM {table.name}")
        key_list_bytes = yardstick.copy_keys(database.url, table, rows).received_bytes
        link.load("never", Counts(inserted=rows), slow=False)
        for turn in range(setting.rounds):
            report.progress(f"loads over the slow link, round {turn + 1}")
            # Without digests the link sets the time, so further rounds would only repeat it.
            modes = ["auto", "never"] if turn < setting.slow_rounds else ["auto"]
            for case, counts in (RECENT, changes.recent(database, table)), (NOTHING, Counts()):
                for digests in modes:
                    samples[case, digests].append(link.load(digests, counts))
            if turn + 1 in (setting.slow_rounds, setting.rounds):
                totals = Totals(database, table)
                for digests in modes:
                    totals.check_table(f"{OURS}, digests {digests}", folder / digests)
    report.heading(f"Over a link of {setting.link_mbit:g} Mbit/s: {table.rows:,} rows")
    print(
        f"The list of keys and versions has {key_list_bytes:,} bytes. "
        f"Loads over the link before `auto` was measured: {warm_up_loads}.\n"
    )
    show(samples, key_list_bytes)


def warm_up(link: Link) -> int:
    """Lets `auto` learn the link and the pattern of changes. Returns the slow loads it took."""
    link.load("auto", Counts(inserted=link.table.rows), slow=False)
    for loads in range(1, MAX_WARM_UP_LOADS + 1):
        report.progress(f"warm-up load {loads} over the slow link")
        sample = link.load("auto", changes.recent(link.setting.database, link.table))
        if method(sample.run) == "digest":
            break
    return loads


def show(samples: dict[tuple[str, str], list[Sample]], key_list_bytes: int) -> None:
    rows, targets = [], []
    for (case, digests), own in samples.items():
        runs = [sample.run for sample in own]
        sent = max(sample.sent_bytes for sample in own)
        percent = 100 * sent / key_list_bytes
        methods = ", ".join(dict.fromkeys(map(method, runs)))
        times = [f"{summarise(runs).seconds:.2f}", report.spread(runs)]
        rows.append([case, f"`{digests}`", methods, f"{sent:,}", f"{percent:.2f}%", *times])
        if digests == "auto":
            targets.append(report.target(f"{case}: of the list's bytes", percent, "under", 2, "%"))
    header = ["Case", "Digests", "Method", "Most bytes sent", "Of the list", "Seconds", "Range"]
    report.table(header, rows)
    report.targets(targets)
