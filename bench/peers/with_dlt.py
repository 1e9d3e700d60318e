"""A dlt pipeline from its ConnectorX backend, in two partitions, into a Delta table."""

import json
import sys
from pathlib import Path

import dlt
from dlt.sources.sql_database import sql_table


def main() -> None:
    job = json.loads(sys.argv[1])
    target = Path(job["target"])
    # Its intermediate Parquet files are read once and deleted.
    dlt.config["data_writer.compression"] = "none"
    rows = sql_table(
        job["url"].replace("postgresql:", "postgresql+psycopg2:"),
        job["table"],
        backend="connectorx",
        backend_kwargs={
            "conn": job["url"],
            "return_type": "arrow_stream",
            "partition_on": job["integer_column"],
            "partition_num": 2,
        },
        chunk_size=100_000,
        reflection_level="minimal",  # Keeps ConnectorX's types, so nothing is converted.
    )
    pipeline = dlt.pipeline(
        "bench",
        pipelines_dir=str(target / "work"),
        destination=dlt.destinations.filesystem(target.as_uri()),
        dataset_name="lake",
    )
    pipeline.run(rows, table_name="loaded", table_format="delta", loader_file_format="parquet")


if __name__ == "__main__":
    main()
