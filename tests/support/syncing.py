"""Runs a job through the real command."""

import json

from support import feed


def start_job(folder, job, *flags, env=None):
    folder.mkdir(exist_ok=True)
    (folder / "job.json").write_text(json.dumps(job, default=str))
    return feed.start("sync", "job.json", "--json", *flags, cwd=folder, env=env)


class Syncer:
    def __init__(self, folder, source, target):
        self.folder = folder
        self.source = source
        self.target = target

    def start(self, tables, *flags, env=None, defaults=None, **settings):
        job = {"source": self.source, "target": self.target, "tables": tables}
        job |= {"defaults": defaults or {}, "settings": {"retry_delay_seconds": 0.01} | settings}
        return start_job(self.folder, job, *flags, env=env)

    def run(self, tables, *flags, status=0, **options):
        return feed.result_of(feed.finish(self.start(tables, *flags, **options)), status)

    def one(self, *flags, status=0, env=None, **spec):
        """The result of a job that has just the table `t`."""
        (table,) = self.run({"t": {"source": "t"} | spec}, *flags, status=status, env=env)["tables"]
        return table


def by_name(result):
    return {table["name"]: table for table in result["tables"]}
