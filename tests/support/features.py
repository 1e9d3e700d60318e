"""What the random tests make their Delta tables from."""

PARTS = ["a b", "a/b", "5%", "é:+", None]
FEATURES = [
    {"delta.enableDeletionVectors": True},
    {"delta.enableChangeDataFeed": True},
    {"delta.columnMapping.mode": "name"},
    {"delta.checkpointPolicy": "v2"},
    {"delta.enableInCommitTimestamps": True},
    {"delta.enableRowTracking": True},
]
