"""A root with a table of each kind, some under awkward names."""

import pyarrow as pa

import lakefeed
from support import judge
from support.tables import one_change_of_each_kind, three_rows


def fill(db, root):
    """Gives each history's folder by the plain name of its view of current rows."""
    three_rows(db)
    db.create("log", {"what": "text"}, rows=[("a",), ("a",)])
    histories = {
        "shop.t_current": ("t", "shop/t", {"partition_by": "load_month"}),
        "shop.it_s_here_2_current": ("t", "shop/It's here", {"rename": {"n": 'se`lect"x'}}),
        "shop.it_s_here_current": ("log", "shop/it_s_here", {}),
        "top.kept_current": ("t", "kept", {"current_table": root / "kept_current"}),
    }
    for round_number in range(2):
        for table, folder, options in histories.values():
            lakefeed.load(db.url, table, root / folder, **options)
        if round_number == 0:
            one_change_of_each_kind(db)
            db.run("INSERT INTO log VALUES ('b')")
    lakefeed.migrate(root / "shop" / "t", key=["v"])
    lakefeed.load(db.url, "t", root / "shop" / "mirror", mode="mirror")
    lakefeed.write(root / "plain", pa.table({"x": [1]}))
    return {view: root / folder for view, (_, folder, _) in histories.items()}


def current(folder):
    return judge.bag(lakefeed.Table(folder).current().to_arrow().to_pylist())
