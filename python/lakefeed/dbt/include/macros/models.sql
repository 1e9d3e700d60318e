{# dbt lets only a materialization itself run a Python model. #}

{% materialization table, adapter='lakefeed', supported_languages=['sql', 'python'] %}
  {% if not adapter.lakefeed_holds(this) %}
    {{ return(materialization_table_duckdb()) }}
  {% endif %}
  {% set build = lakefeed_begin(false) %}
  {% call statement('main', language=model.language) %}{{ build.code }}{% endcall %}
  {{ return(lakefeed_finish(build)) }}
{% endmaterialization %}

{% materialization incremental, adapter='lakefeed', supported_languages=['sql', 'python'] %}
  {% if not adapter.lakefeed_holds(this) %}
    {{ return(materialization_incremental_duckdb()) }}
  {% endif %}
  {% set build = lakefeed_begin(true) %}
  {% call statement('main', language=model.language) %}{{ build.code }}{% endcall %}
  {{ return(lakefeed_finish(build)) }}
{% endmaterialization %}

{% materialization delta, adapter='lakefeed', supported_languages=['sql', 'python'] %}
  {% set build = lakefeed_begin(config.get('incremental', false)) %}
  {% call statement('main', language=model.language) %}{{ build.code }}{% endcall %}
  {{ return(lakefeed_finish(build)) }}
{% endmaterialization %}

{# Runs the first hooks, and gives the code that puts the model's rows in `rows`. #}
{% macro lakefeed_begin(incremental) %}
  {% set existing = load_cached_relation(this) %}
  {% set relation = this.incorporate(type='table') %}
  {% set strategy = lakefeed_strategy() if incremental else none %}
  {% do run_hooks(pre_hooks, inside_transaction=false) %}
  {% do run_hooks(pre_hooks, inside_transaction=true) %}

  {% set stage = make_intermediate_relation(relation) %}
  {% set contracted = config.get('contract').enforced %}
  {% set rebuilds = not incremental or existing is none or not existing.is_table or should_full_refresh() %}
  {# Rows stream from the query into Delta, unless they must be looked at twice. #}
  {% set streams = model.language == 'sql' and not contracted and (rebuilds or strategy == 'append') %}
  {% if contracted %}
    {% do get_assert_columns_equivalent(compiled_code) %}
  {% endif %}
  {% if not streams %}
    {% do run_query('drop table if exists ' ~ stage) %}
  {% endif %}
  {% set code -%}
    {%- if model.language == 'python' -%}
      {{- py_write_table(false, stage, compiled_code, table_options='') }}
    {%- else %}
      {{ config.get('sql_header') or '' }}
      {% if contracted and rebuilds %}
        create table {{ stage }} {{ adapter.lakefeed_contract(model) }} ;
        insert into {{ stage }} {{ get_column_names() }} (
          {{ get_select_subquery(compiled_code) }}
        );
      {% else %}
        create {{ 'or replace temporary view lakefeed_model' if streams else 'table ' ~ stage }} as (
          {{ compiled_code }}
        );
      {% endif %}
    {%- endif %}
  {%- endset %}
  {{ return({'code': code, 'rows': 'lakefeed_model' if streams else stage.render(),
             'streams': streams, 'rebuilds': rebuilds, 'strategy': strategy}) }}
{% endmacro %}

{% macro lakefeed_finish(build) %}
  {% set relation = this.incorporate(type='table') %}
  {% if build.rebuilds %}
    {% set response = adapter.lakefeed_overwrite(relation, build.rows, model) %}
  {% else %}
    {% set on_change = incremental_validate_on_schema_change(config.get('on_schema_change'), 'ignore') %}
    {% set response = adapter.lakefeed_increment(relation, build.rows, model, build.strategy, on_change) %}
  {% endif %}
  {% do run_query(('drop view ' if build.streams else 'drop table ') ~ build.rows) %}
  {% do store_result('main', response) %}

  {% do apply_grants(relation, config.get('grants'), should_revoke=false) %}
  {% do persist_docs(relation, model) %}
  {% do run_hooks(post_hooks, inside_transaction=true) %}
  {% do run_hooks(post_hooks, inside_transaction=false) %}
  {{ return({'relations': [relation]}) }}
{% endmacro %}

{# The name of one of ours, or the project's macro. #}
{% macro lakefeed_strategy() %}
  {% set name = config.get('incremental_strategy') or ('merge' if config.get('unique_key') else 'append') %}
  {% if name not in adapter.valid_incremental_strategies() %}
    {{ return(adapter.get_incremental_strategy_macro(context, name)) }}
  {% endif %}
  {% if name == 'merge' %}
    {% do validate_merge_config(adapter.lakefeed_merge_config(model)) %}
  {% endif %}
  {{ return(name) }}
{% endmacro %}

{% macro is_incremental() %}
  {% if not execute %}
    {{ return(false) }}
  {% endif %}
  {% set relation = adapter.get_relation(this.database, this.schema, this.table) %}
  {% set kind = model.config.materialized %}
  {{ return(relation is not none and relation.type == 'table' and not should_full_refresh()
            and (kind == 'incremental' or (kind == 'delta' and config.get('incremental', false)))) }}
{% endmacro %}
