"""Targets that are given by their name in Spark's catalog."""

import re
from typing import Any

from lakefeed.errors import UsageError

_PART = re.compile(r"`(?:[^`]|``)+`|[^.`]+")


def is_name(target: object) -> bool:
    return isinstance(target, str) and not re.search("[/:]", target)


def location_of(spark: Any, name: str, wanted: str | None) -> str:
    """Where the table is or, if there is none, where it should be."""
    if spark.catalog.tableExists(name):
        rows = spark.sql("DESCRIBE TABLE EXTENDED IDENTIFIER(:name)", {"name": name}).collect()
        facts = {row[0]: row[1] for row in rows}
        if facts.get("Provider", "").lower() != "delta" or "Location" not in facts:
            raise UsageError(f"{name} is not a Delta table; choose another target")
        return str(facts["Location"])
    if wanted:
        return wanted
    *schema, table = _PART.findall(name) or [""]
    folder = spark.catalog.getDatabase(".".join(schema) or spark.catalog.currentDatabase())
    if not folder.locationUri or not re.fullmatch(r"\w+", table.strip("`")):
        raise UsageError(f"there is no table {name} yet; say where to put it, with location=")
    return f"{folder.locationUri.rstrip('/')}/{table.strip('`').lower()}"


def declare(spark: Any, name: str, location: str) -> None:
    if not spark.catalog.tableExists(name):
        spark.catalog.createTable(name, path=location, source="delta")
