"""A dbt project, run in this process. Each run starts from what is stored."""

import json

from dbt.adapters.factory import reset_adapters
from dbt.cli.main import dbtRunner

from support import judge


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "warehouse"
        self.profile = {"type": "lakefeed", "root_path": str(self.root), "threads": 4}
        self.write("dbt_project.yml", {"name": "p", "profile": "p"})

    def write(self, path, content):
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_text(
            content if isinstance(content, str) else json.dumps(content)
        )

    def model(self, name, sql, materialized="incremental", **config):
        arguments = ", ".join(f"{key}={value!r}" for key, value in config.items())
        self.write(
            f"models/{name}.sql",
            f"{{{{ config(materialized='{materialized}', {arguments}) }}}}\n{sql}",
        )

    def invoke(self, *arguments):
        self.write("profiles.yml", {"p": {"target": "t", "outputs": {"t": self.profile}}})
        reset_adapters()
        places = ["--project-dir", str(self.folder), "--profiles-dir", str(self.folder)]
        outcome = dbtRunner().invoke([*arguments, *places, "--log-level-file", "none"])
        reset_adapters()
        if outcome.exception:
            raise outcome.exception
        return outcome.result

    def run(self, *arguments, command="build"):
        """The message of each node that failed."""
        results = self.invoke(command, *arguments).results
        assert results
        return {
            each.node.name: each.message for each in results if each.status in ("error", "fail")
        }

    def path(self, name):
        return self.root / "main" / name

    def rows(self, name, columns="*"):
        rows = judge.query(self.path(name), f"SELECT {columns} FROM t")
        return sorted((tuple(row.values()) for row in rows), key=repr)

    def commits(self, name):
        return len(judge.commits(self.path(name)))


def values(*rows, columns="id, v, n"):
    listed = ", ".join(repr(row).replace("None", "null").replace(",)", ")") for row in rows)
    return f"select * from (values {listed}) as t({columns})"


def twice(old, new):
    return f"{{% if var('again', false) %}} {new} {{% else %}} {old} {{% endif %}}"
