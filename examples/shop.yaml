# Every table of a shop, as history tables in the folder `lake`.
#   SHOP_URL=postgresql://me@db/shop LAKEFEED_MASK_KEY=... lakefeed sync shop.yaml
source: ${SHOP_URL}
target: ${LAKE:-lake}

defaults:
  timeout: 1h
  max_deletes: 20%

tables:
  everything:
    source: public.*
    exclude: [tmp_*]
  customers:
    exclude_columns: [password_hash]
    mask: {email: hash}
    expect: {not_null: [email], min_rows: 1}
