"""Tables around Parquet files that other programs wrote."""

import json


def table_around(target, **types):
    """Makes the Parquet files in `target` a Delta table with these types of columns."""
    fields = [{"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in types.items()]
    features = ["variantType", "variantShredding"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    metadata = {
        "id": "0",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": {},
    }
    actions = [
        {"protocol": protocol | {"readerFeatures": features, "writerFeatures": features}},
        {"metaData": metadata},
    ]
    for file in target.glob("*.parquet"):
        add = {"path": file.name, "size": file.stat().st_size, "partitionValues": {}}
        actions.append({"add": add | {"modificationTime": 0, "dataChange": True}})
    (target / "_delta_log").mkdir()
    (target / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
