"""dbt reads the sources.yml that `lakefeed catalog` prints."""

import lakefeed
from support import judge, odd_lake


def test_the_sources_give_the_current_rows(dbt, sqlite, tmp_path):
    root = tmp_path / "a {{ b }} lake"
    views = odd_lake.fill(sqlite, root)
    dbt.write("models/sources.yml", *lakefeed.catalog(root, "dbt", schema="top"))
    for view in views:
        source, table = view.split(".")
        dbt.model(table, f"select * from {{{{ source('{source}', '{table}') }}}}", "table")
    assert dbt.run() == {}
    for view, folder in views.items():
        assert judge.bag(judge.query(dbt.path(view.split(".")[1]))) == odd_lake.current(folder)
