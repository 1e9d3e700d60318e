"""`lakefeed sql` and `lakefeed stream`, once the native command has read their flags."""

import json
import sys
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lakefeed import _engine
from lakefeed._arguments import encode
from lakefeed._quoting import quoted
from lakefeed.errors import UsageError
from lakefeed.sql import statements
from lakefeed.sql.assignment import storable
from lakefeed.sql.catalog import Catalog, Database
from lakefeed.sql.connection import BATCH_ROWS, Column, Limits, retryable_reads, translated_errors
from lakefeed.sql.executor import Executor
from lakefeed.sql.stream import Step, Stream
from lakefeed.writing import WriteResult

Flags = dict[str, Any]

LONGEST_INTERVAL_MS = 7 * 86_400_000


def run_sql(flags: Flags, as_json: bool) -> None:
    parsed = statements.parse(_sql_text(flags))
    path = None if flags.get("output") == "-" else flags.get("output")
    if path is not None and not isinstance(parsed[-1], statements.Query):
        raise UsageError("-o needs a query as the last statement")
    with closing(Executor(_catalogs(flags), **_limits(flags))) as executor, retryable_reads():
        for statement in parsed:
            result = executor.execute(statement)
            if isinstance(statement, statements.Insert | statements.CreateTable):
                _report_write(".".join(statement.path), result, as_json)
            elif isinstance(statement, statements.Query) and statement.prefix:
                with translated_errors():
                    plan = "\n".join(row[1] for row in result.fetchall())
                _say({"plan": plan}, plan, as_json)
            elif result is not None:
                chosen = {"output": path, "format": flags.get("format")}
                _print_rows(result, chosen if not path or statement is parsed[-1] else {}, as_json)


def run_stream(flags: Flags, as_json: bool) -> None:
    spelled = {name: flags.get(name) for name in ("key", "partition_by")}
    settings = json.loads(
        _engine.sql_settings(encode(spelled | {"interval": flags.get("interval", "10s")}))
    )
    if not 1 <= settings["interval_ms"] <= LONGEST_INTERVAL_MS:
        raise UsageError("--interval must be between 1ms and 7 days")
    if flags.get("once") and "interval" in flags:
        raise UsageError("give --once or --interval, not both")
    steps = 0

    def report(step: Step) -> None:
        nonlocal steps
        steps += 1
        if steps == 1 or step.committed or flags.get("once"):
            _say(asdict(step), _step_text(step), as_json)

    with Stream(
        _sql_text(flags),
        _catalogs(flags),
        key=settings["key"],
        replay=flags.get("replay", False),
        rebuild=flags.get("rebuild", False),
        deletion_vectors=not flags.get("no_deletion_vectors"),
        change_feed=flags.get("change_feed", False),
        partition_by=settings["partition_by"] or None,
        **_limits(flags),
    ) as stream:
        if flags.get("explain"):
            explanation = stream.explain()
            _say(explanation, _explanation_text(explanation), as_json)
        elif flags.get("once"):
            for step in stream.catch_up():
                report(step)
        else:
            # A signal is how it is meant to end, and a step lands whole or not at all.
            with suppress(KeyboardInterrupt):
                stream.follow(settings["interval_ms"] / 1000, report)


def _sql_text(flags: Flags) -> str:
    if "sql" in flags:
        return str(flags["sql"])
    path = flags["file"]
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8; save it as that") from None


def _catalogs(flags: Flags) -> dict[str, Catalog | Database]:
    roots: dict[str, str] = flags.get("catalog", {})
    options: dict[str, dict[str, str]] = {name.lower(): {} for name in roots}
    for given, value in flags.get("storage_option", {}).items():
        name, dot, key = given.partition(".")
        if not dot or name.lower() not in options:
            if len(options) != 1:
                raise UsageError("write --storage-option as NAME.KEY=VALUE, with a catalog's NAME")
            name, key = next(iter(options)), given
        options[name.lower()][key] = value
    catalogs: dict[str, Catalog | Database] = {
        name: Catalog(root, options[name.lower()]) for name, root in roots.items()
    }
    for name, locator in flags.get("database", {}).items():
        if name in catalogs:
            raise UsageError(f"'{name}' names both a catalog and a database")
        catalogs[name] = Database(locator)
    return catalogs


def _limits(flags: Flags) -> Limits:
    return {"memory": flags.get("memory"), "workers": flags.get("workers")}


def _print_rows(relation: Any, flags: Flags, as_json: bool) -> None:
    with translated_errors():
        values = (
            f"{storable(f'#{at}', column)} AS {quoted(column.name)}"
            for at, column in enumerate(map(Column, relation.columns, relation.types), 1)
        )
        rows = relation.project(", ".join(values)).to_arrow_reader(BATCH_ROWS)
    with rows:
        _engine.print_rows(rows.__arrow_c_stream__(), encode(flags), as_json)


def _say(facts: object, text: str, as_json: bool) -> None:
    lines = "\n".join(map(_engine.printable, text.split("\n")))
    print(json.dumps(facts) if as_json else lines, flush=True)


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def _report_write(name: str, result: WriteResult, as_json: bool) -> None:
    for notice in result.notices:
        print(f"note: {_engine.printable(notice)}", file=sys.stderr)
    did = f"{_rows(result.inserted)} written" if result.committed else "nothing written"
    _say({"table": name} | asdict(result), f"{name}: {did}, version {result.version}", as_json)


def _step_text(step: Step) -> str:
    if step.kind == "none":
        return "up to date"
    how = "from the changes" if step.kind == "incremental" else f"recomputed, since {step.reason}"
    version = "" if step.version is None else f"version {step.version}: "
    counts = f"{step.inserted:,} inserted, {step.deleted:,} deleted"
    return f"{version}{counts} in {step.seconds:.2f} s ({how})"


def _explanation_text(explanation: dict[str, Any]) -> str:
    if explanation["kind"] == "incremental":
        return "\n  ".join(["incremental", *explanation["plan"]])
    when = "at every step" if explanation["at_every_step"] else "when an input changes"
    return f"recomputed {when}, since {explanation['reason']}; only the difference is written"
