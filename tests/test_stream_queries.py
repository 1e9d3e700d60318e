"""Over random changes, a stream's output equals its query computed from scratch at every step."""

import pytest

from lakefeed.sql import Stream
from support import lakes
from support.random_queries import RandomQueries
from support.seeds import seeds

O, C, R = "lake.orders o", "lake.customers c", "lake.regions r"  # noqa: E741
OC = "ON o.customer = c.customer"

INCREMENTAL = {
    "filter": "SELECT id, amount * 2, upper(item) FROM lake.orders WHERE amount > 0 ORDER BY id",
    "star": "SELECT * FROM lake.orders",
    "aliases": "SELECT id + 1 AS n, n * 2 AS m, unnest([1, 2]) AS k FROM lake.orders WHERE m > 9",
    "union": "SELECT id, item FROM lake.orders UNION ALL SELECT tax / 2, NULL FROM lake.regions"
    " UNION ALL SELECT 1, 'one'",
    "join": f"SELECT o.id, c.name FROM {O} JOIN {C} {OC}",
    "using": "SELECT * FROM lake.orders JOIN lake.customers USING (customer)"
    " NATURAL JOIN lake.regions",
    "comma": f"SELECT id, tax FROM {O}, {C}, {R}"
    " WHERE o.customer = c.customer AND c.region = r.region",
    "self": "SELECT a.id, b.id FROM lake.orders a JOIN lake.orders b"
    " ON a.item = b.item AND a.day = b.day AND a.id < b.id",
    "null keys": f"SELECT id, name FROM {O} JOIN {C} ON o.customer IS NOT DISTINCT FROM c.customer",
    "no equality": f"SELECT id, tax FROM {O} JOIN {R} ON o.id < r.tax",
    "left": f"SELECT o.id, c.name, c.region FROM {O} LEFT JOIN {C} {OC} AND c.name <> 'bo'",
    "right": f"SELECT o.id, c.name FROM {O} RIGHT JOIN {C} USING (customer)",
    "anti": f"SELECT o.id FROM {O} LEFT JOIN {C} {OC} WHERE c.customer IS NULL",
    "left on expression": f"SELECT id, name FROM {O} LEFT JOIN {C} ON o.id % 5 = c.customer + 1",
    "left chain": f"SELECT id, name, tax FROM {O} LEFT JOIN {C} {OC} LEFT JOIN {R} USING (region)",
    "left then inner": f"SELECT id, tax FROM {O} LEFT JOIN {C} {OC} JOIN {R}"
    " ON c.region = r.region",
    "padding matches": f"SELECT id, tax FROM {O} LEFT JOIN {C} {OC}"
    f" JOIN {R} ON coalesce(c.region, 'north') = r.region",
    "nested left": f"SELECT id, name, tax FROM {O} LEFT JOIN ({C} JOIN {R} USING (region)) {OC}",
    "left self": "SELECT a.id, b.item FROM lake.orders a LEFT JOIN lake.orders b"
    " ON a.customer = b.id",
    "totals": "SELECT customer, count(*), sum(amount), min(day), max(item), count(day)"
    " FROM lake.orders GROUP BY customer",
    "totals without count": "SELECT sum(amount) FILTER (id > 5), item, day"
    " FROM lake.orders GROUP BY ALL",
    "extremes": "SELECT id % 4 AS part, max(amount), min(amount) FROM lake.orders GROUP BY part",
    "totals over left": f"SELECT c.region, sum(amount), count(name) FROM {O}"
    f" LEFT JOIN {C} {OC} GROUP BY 1",
    "distinct": "SELECT DISTINCT item, day FROM lake.orders",
    "having": "SELECT day, count(DISTINCT item), avg(amount) FROM lake.orders GROUP BY day"
    " HAVING count(*) > 4",
    "hidden groups": "SELECT count(*) AS n FROM lake.orders GROUP BY customer, item",
    "aggregate over joins": f"SELECT c.region, o.day, median(tax) FROM {O} LEFT JOIN {C} {OC}"
    f" LEFT JOIN {R} ON c.region = r.region GROUP BY ALL",
    "join of aggregate": f"SELECT name, t.* FROM {C}"
    " LEFT JOIN (SELECT customer, max(amount), count(*)"
    " FROM lake.orders GROUP BY 1) t(who, most) ON who = customer",
    "aggregate of aggregate": "SELECT n, count(DISTINCT customer) FROM"
    " (SELECT customer, count(*) AS n FROM lake.orders GROUP BY 1) GROUP BY n",
    "ctes": "WITH paid(n) AS (SELECT id, customer FROM lake.orders WHERE amount > 0),"
    " everyone AS (SELECT customer FROM paid UNION ALL SELECT customer FROM lake.customers)"
    " SELECT n, count(DISTINCT e.customer), count(*) FROM paid"
    " LEFT JOIN everyone e USING (customer) GROUP BY n",
    "join of join": f"SELECT tax, x.* FROM {R} JOIN (SELECT o.*, region FROM {O}"
    f" LEFT JOIN {C} {OC}) x ON x.customer = r.tax",
    "whole rows": "WITH w AS (FROM lake.regions) SELECT w::VARCHAR, c::VARCHAR"
    f" FROM w JOIN {C} USING (region)",
    "values": f"SELECT id, label FROM {O} LEFT JOIN (VALUES (1, 'a'), (2, 'b')) v(k, label)"
    " ON k = customer",
}
# These depend on the order of the rows, so the model is told the order that a stream uses.
ORDERED = {
    "float sums": (
        "SELECT item, sum(weight), avg(weight) FROM lake.orders GROUP BY item",
        "SELECT item, list_sum(list(weight ORDER BY weight)), avg(weight ORDER BY weight)"
        " FROM lake.orders GROUP BY item",
    ),
    "lists": (
        "SELECT day, string_agg(item, '|'), arg_max(id, amount) FROM lake.orders GROUP BY day",
        "SELECT day, string_agg(item, '|' ORDER BY item), -(max([amount, -id])"
        " FILTER (amount IS NOT NULL))[2] FROM lake.orders GROUP BY day",
    ),
}
RECOMPUTED = {
    "window function": "SELECT id, rank() OVER (ORDER BY amount) FROM lake.orders",
    "without GROUP BY": "SELECT count(*), sum(amount) FROM lake.orders",
    "FULL": f"SELECT id, name FROM {O} FULL JOIN {C} {OC}",
    "subquery": "SELECT id FROM lake.orders WHERE customer IN"
    " (SELECT customer FROM lake.customers)",
    "LIMIT": "SELECT id FROM lake.orders ORDER BY id LIMIT 5",
    "no equality": f"SELECT id, tax FROM {O} LEFT JOIN {R} ON o.id < r.tax",
    "lateral": f"SELECT id, n FROM {O}, (SELECT count(*) n FROM {C}"
    " WHERE c.customer = o.id GROUP BY name)",
}


@pytest.fixture(scope="module", params=seeds("1"), ids="seed {}".format)
def stages(request, tmp_path_factory):
    return lakes.story(tmp_path_factory.mktemp("story"), request.param, steps=6)


def steps_of(query, expected, stages, tmp_path):
    catalogs = {"lake": tmp_path / "lake", "out": tmp_path}
    steps = []
    with Stream(f"INSERT INTO out.t {query}", catalogs) as stream:
        for folder, model in stages:
            lakes.point(tmp_path / "lake", folder)
            steps.append(stream.step())
            assert lakes.stored(tmp_path / "t") == lakes.computed(model, expected), steps
    return [step for step in steps[1:] if step.kind != "none"]


@pytest.mark.parametrize("name", [*INCREMENTAL, *ORDERED])
def test_an_incremental_query(name, stages, tmp_path):
    query, expected = ORDERED.get(name) or [INCREMENTAL[name]] * 2
    steps = steps_of(query, expected, stages, tmp_path)
    assert {(step.kind, step.reason) for step in steps} == {("incremental", None)}


@pytest.mark.parametrize("number", range(8))
def test_a_random_query(number, stages, tmp_path, request):
    query = RandomQueries(request.node.name).query()
    print(query)
    steps = steps_of(query, query, stages, tmp_path)
    assert all(step.kind == "incremental" or "no equality" in step.reason for step in steps), steps


@pytest.mark.parametrize("reason", RECOMPUTED)
def test_a_recomputed_query(reason, stages, tmp_path):
    steps = steps_of(RECOMPUTED[reason], RECOMPUTED[reason], stages, tmp_path)
    assert steps
    assert all(step.kind == "recompute" and reason in step.reason for step in steps)
