"""Runs one dbt project with lakefeed and with duckrun, and prints the figures as Markdown.

Each figure is of a whole `dbt run`. Exits 1 if a result was wrong, but not for a missed target.
"""

import argparse
import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import duckdb
import pyarrow as pa
import report
from checks import expect
from deltalake import DeltaTable, QueryBuilder
from environments import Peer
from measure import Run, measure, summarise
from setting import OURS, scratch

from support.judge import offline_duckdb

# duckrun reads through DuckDB's delta extension, which DuckDB would download. The package has the
# signed file, and these are the latest versions that go with it.
DUCKRUN = Peer(
    "duckrun",
    "with_duckrun",
    ("duckrun[dbt]", "duckdb==1.5.5", "duckdb-extension-delta==1.5.5", "dbt-core<1.12"),
)
QUIET = {"DO_NOT_TRACK": "1", "AWS_EC2_METADATA_DISABLED": "true"}
ROWS = """
    SELECT i AS id, (hash(i, 1) % 1000000)::INT AS customer_id,
        ['new', 'paid', 'shipped', 'returned'][1 + (hash(i, {round}) % 4)::INT] AS status,
        ((hash(i, {round}) % 100000) / 100)::DECIMAL(12, 2) AS amount,
        (hash(i, 2) % 20)::INT AS quantity, DATE '2020-01-01' + (i // 5000)::INT AS day,
        to_timestamp(1600000000 + i + {round}) AS updated_at, md5(i::VARCHAR) AS note
    FROM {ids}"""
DIGEST = "SELECT count(*), sum(id), sum(amount), sum(length(status)), max(updated_at) FROM t"
MODELS = {
    "built": "{{ config(materialized='table') }} select * from '../all.parquet'",
    "merged": "{{ config(materialized='incremental', unique_key='id') }} "
    "select * from '../{{ 'changes' if is_incremental() else 'all' }}.parquet'",
    "nothing": "{{ config(materialized='table') }} select 1 as id",
}
WORKS = {"built": "Table build", "merged": "Merge of 1%", "nothing": "One row"}


def write_inputs(folder: Path, rows: int) -> dict[str, list[object]]:
    """Nine changes in ten update rows all over the table, and the tenth is a new row."""
    changed = f"range({rows * 1001 // 1000}) t(i) WHERE i >= {rows} OR hash(i) % 1000 < 9"
    with offline_duckdb() as duck:
        duck.execute(f"SET file_search_path = '{folder}'")
        for name, number, ids in [("all", 1, f"range({rows}) t(i)"), ("changes", 2, changed)]:
            duck.execute(
                f"COPY ({ROWS.format(round=number, ids=ids)}) TO '{folder}/{name}.parquet'"
            )
        tables = {
            "built": "FROM 'all.parquet'",
            "merged": "FROM 'all.parquet' ANTI JOIN 'changes.parquet' USING (id) "
            "UNION ALL FROM 'changes.parquet'",
        }
        return {
            name: values_of(duck.sql(f"WITH t AS ({sql}) {DIGEST}").to_arrow_table())
            for name, sql in tables.items()
        }


def values_of(table: pa.Table) -> list[object]:
    return [column[0].as_py() for column in table.columns]


def write_project(folder: Path, kind: str) -> None:
    extensions = folder / "extensions"
    (folder / "models").mkdir(parents=True)
    for file in DUCKRUN.home.glob("lib/*/site-packages/*/extensions/*/delta.duckdb_extension"):
        place = extensions / file.parent.name / duckdb.sql("PRAGMA platform").fetchall()[0][0]
        place.mkdir(parents=True)
        (place / file.name).symlink_to(file)
    options = {"extension_directory": str(extensions), "autoinstall_known_extensions": False}
    options["custom_extension_repository"] = str(folder / "none")
    output = {"type": kind, "root_path": str(folder / "lake"), "config_options": options}
    (folder / "profiles.yml").write_text(
        json.dumps({"p": {"target": "t", "outputs": {"t": output}}})
    )
    (folder / "dbt_project.yml").write_text(json.dumps({"name": "p", "profile": "p"}))
    for name, sql in MODELS.items():
        (folder / "models" / f"{name}.sql").write_text(sql)


def run(folder: Path, program: Path, model: str) -> tuple[Run, float]:
    """Also gives the model's own time, as dbt reports it."""
    done = measure(["env", f"--chdir={folder}", program, "run", "--select", model], QUIET)
    (result,) = json.loads((folder / "target/run_results.json").read_text())["results"]
    return done, result["execution_time"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="(%(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each (%(default)s)")
    arguments = parser.parse_args()
    DUCKRUN.install()
    programs = {OURS: Path(sys.executable).with_name("dbt"), "duckrun": DUCKRUN.home / "bin/dbt"}
    whole: dict[str, list[Run]] = defaultdict(list)
    own: dict[str, list[Run]] = defaultdict(list)
    with scratch() as folder:
        expected = write_inputs(folder, arguments.rows)
        for who, program in programs.items():
            write_project(folder / who, who)
            run(folder / who, program, "merged")
            shutil.move(folder / who / "lake", folder / who / "before")
        for model in list(MODELS) * arguments.rounds:
            for who, program in programs.items():
                report.progress(f"{model}: {who}")
                lake = folder / who / "lake"
                shutil.rmtree(lake, ignore_errors=True)
                if model == "merged":
                    shutil.copytree(folder / who / "before", lake)
                done, seconds = run(folder / who, program, model)
                whole[f"{WORKS[model]}, {who}"].append(done)
                own[f"{WORKS[model]}, {who}"].append(Run(seconds, done.peak_mb))
                if model in expected:
                    query = QueryBuilder().register("t", DeltaTable(lake / "main" / model))
                    expect(
                        who, values_of(pa.table(query.execute(DIGEST).read_all())), expected[model]
                    )
    merges, builds = ([f"{WORKS[m]}, {who}" for who in programs] for m in ("merged", "built"))
    goals = []
    for title, runs in [("whole `dbt run`", whole), ("model alone", own)]:
        report.heading(f"{arguments.rows:,} rows: the {title}")
        report.runs_table(runs)
        lead = report.ratio(runs, *reversed(merges))
        goals.append(report.target(f"Merge, times as fast ({title})", lead, "at least", 5))
        goals.append(
            report.target(
                f"Build, times duckrun's ({title})", report.ratio(runs, *builds), "at most", 1
            )
        )
    ours, theirs = (summarise(whole[name]).peak_mb for name in merges)
    goals.append(report.target("Merge, memory over duckrun's", ours / theirs, "at most", 0.5))
    print(f"{DUCKRUN.versions()}.\n")
    report.targets(goals)


if __name__ == "__main__":
    main()
