{# A snapshot's new columns land in the same commit as its rows. #}
{% macro lakefeed__create_columns(relation, columns) %}
  {% if model.resource_type != 'snapshot' or not adapter.lakefeed_holds(relation) %}
    {% do duckdb__create_columns(relation, columns) %}
  {% endif %}
{% endmacro %}

{% macro lakefeed__snapshot_merge_sql(target, source, insert_cols) %}
  {% if not adapter.lakefeed_holds(target) %}
    {{ return(duckdb__snapshot_merge_sql(target, source, insert_cols)) }}
  {% endif %}
  {% set id = (config.get('snapshot_table_column_names') or get_snapshot_table_column_names()).dbt_scd_id %}
  {% set outcome = adapter.lakefeed_snapshot(
      target,
      '(select ' ~ insert_cols | join(', ') ~ ' from ' ~ source ~ ')',
      model,
      id ~ ' in (select ' ~ id ~ ' from ' ~ source ~ ')',
      duckdb__snapshot_merge_sql(adapter.lakefeed_changed_rows(), source, insert_cols)) %}
  select '{{ outcome }}' as committed
{% endmacro %}
