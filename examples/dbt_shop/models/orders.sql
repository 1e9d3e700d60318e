{{ config(
    materialized='incremental',
    unique_key='id',
    merge_clauses={
        'when_matched': [{'action': 'delete', 'condition': 'source.is_deleted'}, {'action': 'update'}],
        'when_not_matched': [{'action': 'insert', 'condition': 'not source.is_deleted'}],
    }
) }}

-- A change that arrives late has an old day, but a new __timestamp.
select id, customer_id, day, amount, __is_deleted as is_deleted, __timestamp as loaded_at
from {{ source('raw', 'orders') }}
{% if is_incremental() %}
where __timestamp > (select coalesce(max(loaded_at), '1970-01-01') from {{ this }})
{% endif %}
qualify row_number() over (partition by id order by __timestamp desc) = 1
    {{ '' if is_incremental() else 'and not __is_deleted' }}
