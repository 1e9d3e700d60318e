source: sqlite:///shop.db
target: lake
tables:
  customers: {destination: customers, mask: {email: hash}}
  orders: {destination: orders, current: true, partition_by: load_month}
  visits: {destination: visits}
  mirror: {source: orders, destination: mirror, mode: mirror, filter: "amount > 10"}
  copy: {source: orders, destination: copy, mode: insert_only, incremental_column: id}
