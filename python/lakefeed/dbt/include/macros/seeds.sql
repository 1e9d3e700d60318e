{% materialization seed, adapter='lakefeed' %}
  {% if not adapter.lakefeed_holds(this) %}
    {{ return(materialization_seed_default()) }}
  {% endif %}
  {% set existing = load_cached_relation(this) %}
  {% if existing is not none and existing.is_view %}
    {% do exceptions.raise_compiler_error("Cannot seed to '" ~ this ~ "', it is a view") %}
  {% endif %}
  {% set relation = this.incorporate(type='table') %}
  {% set csv = load_agate_table() %}
  {% set count = csv.rows | length %}
  {% do store_result('agate_table', response='OK', agate_table=csv) %}
  {% do run_hooks(pre_hooks, inside_transaction=false) %}
  {% do run_hooks(pre_hooks, inside_transaction=true) %}

  {% do adapter.lakefeed_begin_seed(relation) %}
  {% set created = create_csv_table(model, csv) %}
  {% set filled = load_csv_rows(model, csv) if count else '' %}
  {% do adapter.lakefeed_end_seed(relation) %}
  {% set code = 'CREATE' if should_full_refresh() else 'INSERT' %}
  {% call noop_statement('main', code ~ ' ' ~ count, code, count) %}
    {{ get_csv_sql(created, filled) }};
  {% endcall %}

  {% do apply_grants(relation, config.get('grants'), should_revoke=false) %}
  {% do persist_docs(relation, model) %}
  {% do run_hooks(post_hooks, inside_transaction=true) %}
  {% do run_hooks(post_hooks, inside_transaction=false) %}
  {{ return({'relations': [relation]}) }}
{% endmaterialization %}
