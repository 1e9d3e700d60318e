"""A model's merge configuration as DuckDB's MERGE, which then runs on scratch tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from lakefeed._quoting import literal, quoted
from lakefeed.dbt.settings import listed, unquoted
from lakefeed.errors import UsageError
from lakefeed.sql import tokens

DEST, SOURCE = "DBT_INTERNAL_DEST", "DBT_INTERNAL_SOURCE"
SQL_CONFIGS = (
    "merge_clauses",
    "merge_update_condition",
    "merge_insert_condition",
    "merge_update_set_expressions",
)

Clause = Mapping[str, Any]

_ALIASES = {"TARGET": DEST, "DBT_INCREMENTAL_TARGET": DEST, "SOURCE": SOURCE}
_CLAUSE_KEYS = {"when_matched", "when_not_matched", "when_not_matched_by_source"}


def with_dbt_aliases(sql: str) -> str:
    """`target.` and `source.` are other names for the two sides."""
    statements = tokens.split(sql)
    if len(statements) != 1:
        raise UsageError(f"'{sql[:80]}' is not one SQL expression")
    (cursor,) = statements
    words = ["", *cursor.words(), ""]
    parts, begin = [], 0
    for at, (before, word, after) in enumerate(zip(words, words[1:], words[2:], strict=False)):
        if word in _ALIASES and after == "." and before != ".":
            parts += [cursor.text(begin, at), _ALIASES[word]]
            begin = at + 1
    return "(" + " ".join([*parts, cursor.text(begin)]) + ")"


def in_dbt_duckdb_terms(clauses: Any) -> Any:
    """`when_not_matched_by_source` joins `when_not_matched`. What is invalid is left as it is."""
    if not isinstance(clauses, Mapping):
        return clauses
    if unknown := clauses.keys() - _CLAUSE_KEYS:
        raise UsageError(
            f"merge_clauses has no '{min(unknown)}'; it takes {', '.join(sorted(_CLAUSE_KEYS))}"
        )
    result = dict(clauses)
    by_source = result.pop("when_not_matched_by_source", None)
    others = result.get("when_not_matched", [{"action": "insert"}])
    if by_source is None or not isinstance(others, list):
        return result
    if not isinstance(by_source, list) or not all(isinstance(each, Mapping) for each in by_source):
        raise UsageError("merge_clauses.when_not_matched_by_source must be a list of dictionaries")
    return result | {"when_not_matched": others + [{**each, "by": "source"} for each in by_source]}


def clauses_of(config: Mapping[str, Any]) -> tuple[list[Clause], list[Clause]]:
    update = {
        "include": config.get("merge_update_columns"),
        "exclude": config.get("merge_exclude_columns"),
        "set_expressions": config.get("merge_update_set_expressions"),
    }
    matched = {
        "action": "update",
        "condition": config.get("merge_update_condition"),
        "update": update,
    }
    not_matched = {"action": "insert", "condition": config.get("merge_insert_condition")}
    given = in_dbt_duckdb_terms(config.get("merge_clauses")) or {}
    return given.get("when_matched", [matched]), given.get("when_not_matched", [not_matched])


def is_by_source(clause: Clause) -> bool:
    return str(clause.get("by", "")).lower() == "source"


def updated_columns(update: Mapping[str, Any], columns: Sequence[str]) -> list[str]:
    spelled = {name.lower(): name for name in columns}
    include, exclude = (
        [unquoted(n).lower() for n in listed(update, key)] for key in ("include", "exclude")
    )
    if include and exclude:
        raise UsageError("give merge_update_columns or merge_exclude_columns, not both")
    if unknown := [name for name in include if name not in spelled]:
        raise UsageError(
            f"the model has no column '{unknown[0]}' to update; it has {', '.join(columns)}"
        )
    return [spelled[name] for name in include or spelled if name not in exclude]


def _update(clause: Clause, columns: Sequence[str]) -> str:
    update = clause.get("update") or {}
    expressions = update.get("set_expressions") or clause.get("set_expressions") or {}
    names = [] if is_by_source(clause) else updated_columns(update, columns)
    values = {name.lower(): f"{quoted(name)} = {SOURCE}.{quoted(name)}" for name in names}
    for name, sql in expressions.items():
        values[unquoted(name).lower()] = f"{quoted(unquoted(name))} = {with_dbt_aliases(str(sql))}"
    return f"UPDATE SET {', '.join(values.values())}" if values else "DO NOTHING"


def _insert(clause: Clause) -> str:
    if not (insert := clause.get("insert")):
        return "INSERT BY NAME"
    names = ", ".join(quoted(unquoted(name)) for name in listed(insert, "columns"))
    values = ", ".join(with_dbt_aliases(str(value)) for value in insert.get("values") or [])
    return f"INSERT ({names}) VALUES ({values})"


def _action(clause: Clause, columns: Sequence[str]) -> str:
    action = str(clause.get("action")).lower()
    if action in ("update", "insert") and clause.get("mode") in ("by_position", "star"):
        return f"{action} BY POSITION"
    match action:
        case "update":
            return _update(clause, columns)
        case "insert":
            return _insert(clause)
        case "delete" | "do_nothing":
            return action.replace("_", " ")
        case "error":
            return f"ERROR {literal(str(clause.get('error_message') or 'a row met this clause'))}"
    raise UsageError(
        f"a merge clause's action is update, insert, delete, do_nothing or error, not '{action}'"
    )


def merge_statement(
    target: str,
    source: str,
    join: str,
    clauses: tuple[Sequence[Clause], Sequence[Clause]],
    columns: Sequence[str],
) -> str:
    """`columns` are the source's."""
    lines = [f"MERGE INTO {target} AS {DEST} USING {source} AS {SOURCE} ON {join}"]
    for when, group in zip(("MATCHED", "NOT MATCHED"), clauses, strict=True):
        for clause in group:
            side = " BY SOURCE" if is_by_source(clause) else ""
            conditions = "".join(
                f" AND {with_dbt_aliases(sql)}" for sql in listed(clause, "condition")
            )
            lines.append(f"WHEN {when}{side}{conditions} THEN {_action(clause, columns)}")
    return "\n".join(lines)
