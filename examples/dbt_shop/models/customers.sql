select id, name, country
from {{ current_rows(source('raw', 'customers')) }}
left join {{ ref('countries') }} on code = country_code
