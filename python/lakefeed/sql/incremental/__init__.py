"""Works out how a query's rows change from how its tables' rows did.

A plan is a tree of relations. Each gives SQL for its rows before or after a step, narrowed to some
keys if asked, and for its changes: rows with a weight of 1 or -1, which need not be netted.
"""
