{# One commit for all comments, and none if the table has them already. #}
{% macro lakefeed__persist_docs(relation, model, for_relation, for_columns) %}
  {% if not adapter.lakefeed_holds(relation) %}
    {{ return(default__persist_docs(relation, model, for_relation, for_columns)) }}
  {% endif %}
  {% set description = model.description if for_relation and config.persist_relation_docs() else none %}
  {% set columns = {} %}
  {% if for_columns and config.persist_column_docs() and model.columns %}
    {% set present = adapter.get_columns_in_relation(relation) | map(attribute='name') | list %}
    {% set columns = validate_doc_columns(relation, model.columns, present) %}
  {% endif %}
  {% if description is not none or columns %}
    {% do adapter.lakefeed_describe(relation, description, columns) %}
  {% endif %}
{% endmacro %}
