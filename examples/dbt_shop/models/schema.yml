sources:
  - name: raw
    tables:
      - name: customers
      - name: orders

models:
  - name: orders
    description: Each order as it is now. Deleted orders are gone.
    columns:
      - name: id
        data_tests: [unique, not_null]
      - name: loaded_at
        description: When lakefeed saw its last change.
