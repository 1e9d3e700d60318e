{# A snapshot's new columns land in the same commit as its rows. #}
{% macro lakefeed__create_columns(relation, columns) %}
  {% if model.resource_type != 'snapshot' or not adapter.lakefeed_holds(relation) %}
    {% do duckdb__create_columns(relation, columns) %}
  {% endif %}
{% endmacro %}

{# Delta has none, and DuckDB would refuse them only after the commit. #}
{% macro lakefeed__create_indexes(relation) %}
  {% if not adapter.lakefeed_holds(relation) %}
    {% do default__create_indexes(relation) %}
  {% endif %}
{% endmacro %}

{% macro lakefeed__snapshot_merge_sql(target, source, insert_cols) %}
  {% if not adapter.lakefeed_holds(target) %}
    {{ return(duckdb__snapshot_merge_sql(target, source, insert_cols)) }}
  {% endif %}
  {% set own = config.get('snapshot_table_column_names') or get_snapshot_table_column_names() %}
  {% set id = own.dbt_scd_id %}
  {% set outcome = adapter.lakefeed_snapshot(
      target,
      '(select ' ~ insert_cols | join(', ') ~ ' from ' ~ source ~ ')',
      model,
      [own.dbt_valid_from, own.dbt_valid_to, own.dbt_updated_at],
      id ~ ' in (select ' ~ id ~ ' from ' ~ source ~ ')',
      duckdb__snapshot_merge_sql(adapter.lakefeed_changed_rows(), source, insert_cols)) %}
  select '{{ outcome }}' as committed
{% endmacro %}
