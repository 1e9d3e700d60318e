"""Nested joins, aggregates and unions over the tables of `lakes`. Each has the columns a, b, s."""

import random

TABLES = [
    "(SELECT customer AS a, id AS b, item AS s FROM lake.orders WHERE id < 12)",
    "(SELECT customer AS a, length(name) AS b, region AS s FROM lake.customers)",
    "(SELECT tax AS a, tax // 5 AS b, region AS s FROM lake.regions)",
]
MATCHES = [
    *["{0}.a = {1}.a", "{0}.s = {1}.s", "{0}.b = {1}.a"] * 2,
    "{0}.a IS NOT DISTINCT FROM {1}.a",
    "coalesce({0}.a, 0) = {1}.b % 4",
    "{0}.a = {1}.a AND {0}.b >= {1}.b",
    "{0}.s = {1}.s AND {1}.a > 1",
]
FILTERS = ["{0}.a IS NULL", "{0}.b > 1", "{0}.a = {1}.b", "{0}.s IS NOT DISTINCT FROM {1}.s"]
NUMBERS = ["{0}.a", "{0}.a", "{0}.b", "coalesce({0}.a, 2)", "{0}.b % 3"]
AGGREGATES = ["count(*)", "count({})", "sum({})", "min({})", "max({})", "count(DISTINCT {})"]


class RandomQueries:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def query(self, depth=2):
        pick = self.random.choice
        if self.random.random() < 0.15:
            return f"({self.query(depth - 1)}) UNION ALL ({self.query(depth - 1)})"
        names = ["x", "y", "z"][: pick([1, 2, 2, 3])]
        source = self._joined(names, depth)
        if self.random.random() < 0.3:
            source += " WHERE " + pick(FILTERS).format(pick(names), pick(names))
        a, b = (pick(NUMBERS).format(pick(names)) for _ in range(2))
        s = f"{pick(names)}.s"
        return pick(
            [
                *[f"SELECT {a} AS a, {b} AS b, {s} AS s FROM {source}"] * 2,
                f"SELECT DISTINCT {a} AS a, {b} AS b, {s} AS s FROM {source}",
                f"SELECT {a} AS a, {pick(AGGREGATES).format(b)} AS b, {s} AS s"
                f" FROM {source} GROUP BY 1, 3",
                f"SELECT {a} AS a, {pick(AGGREGATES).format(b)} AS b, max({s}) AS s"
                f" FROM {source} GROUP BY 1",
            ]
        )

    def _joined(self, names, depth):
        pick = self.random.choice
        if len(names) == 1:
            nested = depth > 0 and self.random.random() < 0.3
            return (
                f"({self.query(depth - 1)}) {names[0]}" if nested else f"{pick(TABLES)} {names[0]}"
            )
        cut = self.random.randrange(1, len(names))
        left, right = self._joined(names[:cut], depth), self._joined(names[cut:], depth)
        match = pick(MATCHES).format(*self.random.sample([pick(names[:cut]), pick(names[cut:])], 2))
        return f"({left} {pick(['INNER', 'LEFT', 'LEFT', 'RIGHT'])} JOIN {right} ON {match})"
