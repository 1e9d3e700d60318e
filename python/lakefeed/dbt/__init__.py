"""The dbt adapter: dbt-duckdb, with a database whose tables are Delta tables.

Each table is a DuckDB view over a scan by the engine. Statements that would change one are carried
out on scratch tables, and the engine commits the outcome.
"""
