# lakefeed sync job.yaml && dbt build
source: ${SHOP_URL}
target: ${LAKE:-lake}
tables:
  customers: {destination: raw.customers}
  orders: {destination: raw.orders}
