"""Streams the two halves of a table at once through ConnectorX, into one `deltalake` write."""

import json
import sys

import connectorx
from deltalake import write_deltalake


def main() -> None:
    job = json.loads(sys.argv[1])
    rows = connectorx.read_sql(
        job["url"], job["halves"], return_type="arrow_stream", batch_size=65_536
    )
    write_deltalake(job["target"], rows)


if __name__ == "__main__":
    main()
