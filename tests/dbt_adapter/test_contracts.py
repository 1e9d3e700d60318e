"""Every kind of constraint holds, for new tables and across increments."""

from deltalake import DeltaTable

from support.dbt_project import twice, values

GOOD = [(1, "a", 10), (2, None, 20)]
BAD = {
    "null_key": ((None, "x", 10), "NOT NULL constraint failed"),
    "same_key": ((1, "x", 10), "primary_key constraint failed: (id) = (1)"),
    "same_v": ((3, "a", 10), "unique constraint failed: (v) = (a)"),
    "unchecked": ((-3, "x", 10), "CHECK constraint failed"),
    "orphan": ((3, "x", 11), "foreign_key constraint failed: (n) = (11)"),
}
PARENT = {"type": "foreign_key", "to": "ref('parent')", "to_columns": ["n"]}
COLUMNS = [
    {"name": "id", "data_type": "int", "constraints": [{"type": "primary_key"}]},
    {"name": "v", "data_type": "text", "constraints": [{"type": "unique"}]},
    {"name": "n", "data_type": "int", "constraints": [PARENT]},
]


def test_a_broken_constraint_leaves_the_table_as_it_was(dbt):
    dbt.model("parent", values((10,), (20,), columns="n"), "table")
    expected, schema = {}, []
    for case, (row, message) in [*BAD.items(), ("fine", ((3, None, None), None))]:
        for kind, before in [("table", GOOD), ("incremental", [])]:
            name = f"{case}_{kind}"
            rows = twice(values(*GOOD), values(*before, row))
            sql = f"select id::int as id, v::text as v, n::int as n from ({rows})"
            dbt.model(name, sql, kind, contract={"enforced": True}, on_schema_change="fail")
            check = {"type": "check", "expression": "id > 0"}
            schema.append({"name": name, "columns": COLUMNS, "constraints": [check]})
            expected[name] = message
    dbt.write("models/schema.yml", {"models": schema})
    assert dbt.run() == {}
    failures = dbt.run("--vars", "again: true")
    for name, message in expected.items():
        if message:
            assert message in failures[name]
            assert (dbt.rows(name), dbt.commits(name)) == (GOOD, 1)
        else:
            assert dbt.rows(name) == [*GOOD, (3, None, None)]
    assert not DeltaTable(dbt.path("fine_table")).schema().fields[0].nullable
