"""What a plan must know about DuckDB's functions. A test holds the lists against its catalog."""

from collections.abc import Callable
from typing import Any

from lakefeed.sql import tree
from lakefeed.sql.connection import is_exact
from lakefeed.sql.incremental.work import NotIncremental
from lakefeed.sql.tree import Node


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CLOCK_WORDS = _names("current_date current_time current_timestamp localtime localtimestamp")
CHANGING = _CLOCK_WORDS | _names(
    """ago current_connection_id current_localtime current_localtimestamp current_query
    current_query_id current_setting current_transaction_id currval gen_random_uuid get_current_time
    get_current_timestamp getvariable nextval now pg_conf_load_time pg_postmaster_start_time
    pg_sleep random setseed setval sleep_ms stats today transaction_timestamp txid_current uuid
    uuidv4 uuidv7 vector_type write_log"""
)
_PURE_TABLE_FUNCTIONS = _names("generate_series json_each json_tree range repeat unnest")
SET_RETURNING = _names("generate_subscripts regexp_split_to_table unlist unnest")

# Aggregates, by what it takes for the same rows to give the same bits.
_ANY_ORDER = _names(
    """approx_count_distinct bit_and bit_or bit_xor bool_and bool_or count count_if count_star
    countif histogram mad max median min quantile quantile_cont quantile_disc regr_count"""
)
_FIXED_ORDER = _names(
    """any_value arbitrary array_agg avg corr covar_pop covar_samp favg first fsum group_concat
    kahan_sum kurtosis kurtosis_pop last list listagg mean mode product regr_avgx regr_avgy
    regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy sem skewness stddev stddev_pop
    stddev_samp string_agg sumkahan var_pop var_samp variance"""
)
_BY_EXTREME = {
    **dict.fromkeys(_names("arg_max argmax max_by"), "DESCENDING"),
    **dict.fromkeys(_names("arg_min argmin min_by"), "ASCENDING"),
}
_UNREPEATABLE = _names(
    """approx_quantile approx_top_k arg_max_null arg_max_nulls_last arg_min_null arg_min_nulls_last
    bitstring_agg combine_aggr decimal_average entropy geomean geometric_mean histogram_exact
    json_group_array json_group_object json_group_structure lttb reservoir_quantile sum_no_overflow
    variant_group_array variant_group_object wavg weighted_avg"""
)
AGGREGATES = _ANY_ORDER | _FIXED_ORDER | _UNREPEATABLE | {"sum", *_BY_EXTREME}


def why_changing(query: Node) -> str | None:
    """Why the query's rows may change although no table does."""
    for node in tree.walk(query):
        name = tree.function_name(node)
        if name in CHANGING or (name == "age" and len(node["arguments"]) < 2):
            return f"{name}() can change by itself"
        if node.get("class") == "COLUMN_REF" and node["column_names"][-1].lower() in _CLOCK_WORDS:
            return f"{node['column_names'][-1]} can change by itself"
        if node.get("type") == "TABLE_FUNCTION":
            name = tree.function_name(node["function"])
            if name not in _PURE_TABLE_FUNCTIONS:
                return f"{name}() reads what is not a Delta table"
        if isinstance(node.get("sample"), dict):
            return "a sample is random"
    return None


def calls(expression: Any, names: frozenset[str]) -> bool:
    return any(tree.function_name(node) in names for node in tree.walk(expression))


def repeatable(expression: Any, type_of: Callable[[Node], Any]) -> Any:
    """With each aggregate in a form that does not depend on the order of its rows.

    A row to retract is computed again from the old version, and must come out as it was stored.
    """

    def change(node: Node) -> Node | None:
        name = tree.function_name(node)
        if name not in AGGREGATES:
            return None
        if name in _ANY_ORDER:
            return node
        values = tree.arguments(node)
        if name in _UNREPEATABLE or not values or (name in _BY_EXTREME and len(values) != 2):
            raise NotIncremental(f"{name}() may give another result for the same rows")
        if name in ("sum", "avg", "mean") and is_exact(type_of(values[0])):
            return node
        if name == "sum":
            # DuckDB drops ORDER BY from a sum.
            listed = _as_call(node, "list", values) | {"alias": ""}
            sorted_sum = tree.call("list_sum", [tree.call("list_sort", [listed])])
            return sorted_sum | {"alias": node["alias"]}
        if name in _BY_EXTREME:
            return _first_by(node, values, _BY_EXTREME[name])
        return _ordered(node, [(each, "ASCENDING") for each in values])

    return tree.rewritten(expression, change)


def _as_call(aggregate: Node, name: str, values: list[Node]) -> Node:
    kept = {key: aggregate[key] for key in ("alias", "distinct", "filter") if key in aggregate}
    return tree.call(name, values) | kept


def _ordered(aggregate: Node, orders: list[tuple[Node, str]]) -> Node:
    more = [
        {"type": direction, "null_order": "ORDER_DEFAULT", "expression": value}
        for value, direction in orders
        if value["class"] != "CONSTANT"
    ]
    given = aggregate["order_bys"]
    return aggregate | {"order_bys": given | {"orders": given["orders"] + more}}


def _first_by(aggregate: Node, values: list[Node], direction: str) -> Node:
    """arg_max(a, b), with ties going to the least a."""
    present = [
        {"class": "OPERATOR", "type": "OPERATOR_IS_NOT_NULL", "children": [value]}
        for value in values
    ]
    conditions = present + ([aggregate["filter"]] if "filter" in aggregate else [])
    first = _as_call(aggregate, "first", values[:1]) | {
        "distinct": False,
        "filter": {"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "children": conditions},
    }
    return _ordered(first, [(values[1], direction), (values[0], "ASCENDING")])
