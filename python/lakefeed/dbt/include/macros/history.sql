{# The rows that a history table's source had at the last load. #}
{% macro current_rows(relation) %}
  {{- return(adapter.lakefeed_rows(relation, 'current')) -}}
{% endmacro %}

{# Every version of every row, with __valid_from and __valid_to. #}
{% macro validity_ranges(relation) %}
  {{- return(adapter.lakefeed_rows(relation, 'validity')) -}}
{% endmacro %}
