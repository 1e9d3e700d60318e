"""Copies `orders` between two PostgreSQL databases with SyncDB."""

import json
import sys

from syncdb import DatabaseConfig, SyncDB

job = json.loads(sys.argv[1])
source, target = (
    DatabaseConfig(engine="postgresql", connection_string=job[end]) for end in ["url", "target"]
)
sync = SyncDB(source, target, batch_size=int(job["variant"]), progress_mode="none", verbose=None)
sync.sync_tables(
    {"orders": {"source": "public.orders", "destination": "public.orders", "mode": "full_refresh"}}
)
