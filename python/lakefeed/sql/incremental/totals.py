"""Counts, exact sums, minimums and maximums, brought up to date from the output's own rows.

No input row is read beside the changes, except for a group that they leave in doubt: one that lost
its minimum, say.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lakefeed._quoting import quoted
from lakefeed.sql.binding import Version
from lakefeed.sql.connection import Column
from lakefeed.sql.incremental.keys import Restriction, Term, distinct_keys, key_name, scan_filter
from lakefeed.sql.incremental.relations import indented, scanned
from lakefeed.sql.incremental.selects import Aggregation, Projection
from lakefeed.sql.incremental.work import WEIGHT, Side, Work, netted, union_all, weighted


@dataclass(frozen=True)
class Total:
    """The column at `position` is `function` of the input's column `argument`, if it has one."""

    position: int
    function: str
    argument: str | None


@dataclass(frozen=True)
class _Formula:
    """`per_group` is over the changed input rows, each with its weight `n`.

    The rest is over `per_group` and the stored value: the new value, whether that is certain, and
    whether it shows that the group has rows.
    """

    per_group: list[str]
    value: str
    certain: str = "TRUE"
    has_rows: str = "FALSE"


def _formula(total: Total) -> _Formula:
    at, x = total.position, total.argument
    stored = f"stored_{at}"
    weight = f"CASE WHEN {x} IS NULL THEN 0 ELSE n END" if x else "n"
    count = f"CAST(sum({weight}) AS BIGINT)"
    if total.function == "count":
        value = f"coalesce({stored}, 0) + count_{at}"
        return _Formula([f"{count} AS count_{at}"], value, has_rows=f"{value} > 0")
    if total.function == "sum":
        added, gone = (f"coalesce(sum(CASE n WHEN {sign} THEN {x} END), 0)" for sign in (1, -1))
        value = f"coalesce({stored}, 0) + sum_{at}"
        return _Formula(
            [f"{added} - {gone} AS sum_{at}", f"{count} AS count_{at}"],
            f"CASE WHEN {stored} IS NOT NULL OR count_{at} > 0 THEN {value} END",
            certain=f"count_{at} >= 0 OR {value} <> 0",  # A sum of no values is NULL.
            has_rows=f"{value} <> 0",
        )
    best, better = ("least", "<") if total.function == "min" else ("greatest", ">")
    return _Formula(
        [
            f"{total.function}(CASE WHEN n > 0 THEN {x} END) AS added_{at}",
            f"{total.function}(CASE WHEN n < 0 THEN {x} END) AS gone_{at}",
        ],
        f"{best}({stored}, added_{at})",
        certain=f"gone_{at} IS NULL OR {stored} {better} gone_{at}"
        f" OR added_{at} {better}= {stored}",
    )


@dataclass(frozen=True)
class Totals:
    """`inputs` has each row's group, and then the arguments of `totals`."""

    aggregation: Aggregation
    inputs: Projection
    totals: Sequence[Total]

    def changes(self, work: Work, output: Version, names: Sequence[str]) -> str | None:
        """`output` has the query's old rows, under `names`."""
        changed = self.inputs.changes(work)
        if changed is None:
            return None
        columns = self.aggregation.columns
        keys = list(map(key_name, range(len(self.aggregation.groups))))
        formulas = {total.position: _formula(total) for total in self.totals}
        groups = work.keep(self._per_group(changed, keys, list(formulas.values())))
        if groups.rows == 0:
            return None

        position = {column.name: at for at, column in enumerate(columns)}
        key_at = {
            position[name or ""]: key
            for name, key in zip(self.aggregation.shown, keys, strict=True)
        }
        terms = (Term(quoted(names[at]), names[at], key, True) for at, key in key_at.items())
        restriction = Restriction(groups, tuple(terms))
        stored_columns = [Column(names[at], columns[at].type) for at in key_at]
        source = scanned(work, output, scan_filter(work, [restriction], stored_columns))
        values = ", ".join(
            f"CAST({quoted(name)} AS {column.type}) AS stored_{at}"
            for at, (name, column) in enumerate(zip(names, columns, strict=True))
        )
        stored = f"SELECT {values}, TRUE AS was_there FROM {source}"
        same = " AND ".join(f"{key} IS NOT DISTINCT FROM stored_{at}" for at, key in key_at.items())
        certain = " AND ".join(["TRUE", *(f"({each.certain})" for each in formulas.values())])
        both = work.keep(
            f"SELECT *, {self._has_rows(formulas)} AS has_rows,"
            f" coalesce(NOT has_rows OR (has_rows AND {certain}), FALSE) AS certain"
            f" FROM {groups.name} LEFT JOIN ({stored}) ON {same}"
        )

        def rows(values: Sequence[str], condition: str) -> str:
            items = ", ".join(
                f"CAST({value} AS {column.type}) AS {quoted(column.name)}"
                for value, column in zip(values, columns, strict=True)
            )
            return f"SELECT {items} FROM {both.name} WHERE {condition}"

        positions = range(len(columns))
        new = [key_at[at] if at in key_at else formulas[at].value for at in positions]
        parts = [
            weighted(rows(new, "certain AND has_rows"), 1),
            weighted(rows([f"stored_{at}" for at in positions], "was_there"), -1),
        ]
        doubtful = distinct_keys(work, keys, f"{both.name} WHERE NOT certain")
        if doubtful.rows:
            parts.append(weighted(self.aggregation.of_groups(work, Side.NEW, doubtful), 1))
        return union_all(parts)

    def explain(self) -> Iterator[str]:
        groups = ", ".join(group.sql for group in self.aggregation.groups)
        yield f"aggregate, from the changes and the output's rows: {groups}"
        yield from indented(self.aggregation.source.explain())

    def _per_group(self, changed: str, keys: list[str], formulas: list[_Formula]) -> str:
        # A value that came and went cancels in a sum by itself, but would pass for a minimum.
        if any(total.function in ("min", "max") for total in self.totals):
            changed = netted(changed, self.inputs.columns)
        items = [*keys, "sum(n) AS more_rows", *(s for each in formulas for s in each.per_group)]
        return (
            f"SELECT {', '.join(items)} FROM (SELECT *, {WEIGHT} AS n FROM ({changed}))"
            f" GROUP BY {', '.join(keys)}"
        )

    def _has_rows(self, formulas: dict[int, _Formula]) -> str:
        """NULL if that cannot be told."""
        for total in self.totals:
            if total.argument is None:
                return formulas[total.position].has_rows
        signs = " OR ".join(["more_rows >= 0", *(each.has_rows for each in formulas.values())])
        return f"CASE WHEN was_there IS NULL THEN more_rows > 0 WHEN {signs} THEN TRUE END"
