name: dbt_lakefeed
config-version: 2
macro-paths: [macros]
