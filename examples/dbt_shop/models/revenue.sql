{{ config(materialized='table') }}

select country, day, sum(amount) as revenue
from {{ ref('orders') }} as orders
join {{ ref('customers') }} as customers on customers.id = orders.customer_id
group by all
