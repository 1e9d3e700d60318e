"""A table that is loaded from PostgreSQL's log."""

import json
import random
import signal
from contextlib import contextmanager

from deltalake import DeltaTable

from support.feed import Feed, finish
from support.servers import wait_until

LOGICAL = {"wal_level": "logical", "deadlock_timeout": "20ms"}
DELETED = "deleted"


def large_text(seed, size=5_000):
    """Text that does not compress, so the server stores it out of line."""
    return random.Random(seed).randbytes(size // 2).hex()


class LogFeed(Feed):
    def start(self, *flags, command="load", **options):
        detect = ["--detect", "log"] if command == "load" and "--detect" not in flags else []
        return super().start(*detect, *flags, command=command, **options)

    def catch_up(self, *flags):
        """A load that the log alone must be enough for."""
        result = self.load(*flags)
        assert result["method"] == "log", result["notices"]
        return result

    def versions(self, *columns):
        """What followed the first copy: a list for each timestamp, of tuples that start with id."""
        by_time = {}
        for row in self.history():
            if not row["__is_full_load"]:
                values = [DELETED] if row["__is_deleted"] else [row[name] for name in columns]
                by_time.setdefault(row["__timestamp"], []).append((row["id"], *values))
        return [sorted(rows) for rows in by_time.values()]

    def slot(self):
        """The one slot of the database, once nothing reads it."""
        self.wait_for_idle_slots()
        [slot] = self.slots()
        return slot

    def slots(self):
        return self.db.rows(
            "SELECT slot_name AS name, active, wal_status, "
            "(confirmed_flush_lsn - '0/0')::bigint AS confirmed "
            "FROM pg_replication_slots WHERE database = current_database()"
        )

    def wait_for_idle_slots(self):
        wait_until(lambda: not any(slot["active"] for slot in self.slots()))

    def committed_position(self, slot=None):
        table = DeltaTable(str(self.target))
        return table.transaction_version(f"lakefeed:slot:{slot or self.slots()[0]['name']}")

    @contextmanager
    def following(self, *flags, **options):
        """A running `--follow` that has caught up. SIGTERM must end it with status 0."""
        follower = Follower(self.start("--follow", *flags, **options))
        try:
            follower.next_result()
            yield follower
            follower.process.send_signal(signal.SIGTERM)
        except BaseException:
            follower.process.kill()
            raise
        finally:
            done = finish(follower.process)
        assert done.returncode == 0, done.stderr


class Follower:
    def __init__(self, process):
        self.process = process

    def next_result(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        result = json.loads(line)
        assert "error" not in result, result["error"]
        return result

    def wait_for(self, changes):
        """Its results, up to the one that brings the changes they report to that number."""
        results = []
        while changes > 0:
            results.append(result := self.next_result())
            changes -= result["inserted"] + result["updated"] + result["deleted"]
        assert changes == 0
        return results
