"""The versions of a stream's inputs, and whether the output was made from them."""

from collections import Counter
from collections.abc import Mapping

from lakefeed.errors import Error, RetryableError
from lakefeed.sql import tree
from lakefeed.sql.binding import BoundQuery, Version
from lakefeed.sql.catalog import Place
from lakefeed.sql.incremental.work import NotIncremental

Versions = dict[Place, Version]


def versions_in(query: BoundQuery) -> Versions:
    return {each.place: each.version for each in query.references.values() if not each.pinned}


def shape(version: Version) -> list[object]:
    """What a plan is made for."""
    info = version.info
    columns = [(field.name, str(field.type)) for field in version.schema]
    # A column that is dropped and added again differs only in these.
    stored_as = [
        node["metadata"].get("delta.columnMapping.physicalName", node["name"])
        for node in tree.walk(info["schema"])
        if "nullable" in node and isinstance(node.get("metadata"), dict)
    ]
    return [info["id"], columns, stored_as, info.get("key"), info.get("mirror")]


def shapes(versions: Versions) -> dict[Place, list[object]]:
    return {place: shape(version) for place, version in versions.items()}


def fingerprint(version: Version) -> list[object]:
    """Also tells a version from one of the same number, after the folder was put back in time."""
    return [*shape(version), version.number, *map(version.info.get, ("rows", "files", "bytes"))]


def position_names(versions: Versions) -> dict[Place, str]:
    """Each table's id. A copy of a table's folder has the same, so it gets a number too."""
    seen: Counter[str] = Counter()
    names = {}
    for place, version in versions.items():
        table = version.info["id"]
        seen[table] += 1
        names[place] = table if seen[table] == 1 else f"{table}:{seen[table]}"
    return names


def recorded(latest: Versions, positions: Mapping[str, int]) -> Versions:
    """The versions that `positions` name."""
    versions, names = {}, position_names(latest)
    for place, version in latest.items():
        position = positions.get(names[place])
        if position is None or position > version.number:
            raise NotIncremental(f"{place.name} was made anew")
        found = version if position == version.number else _try_open(place, position)
        if found is None:
            raise NotIncremental(f"the log of {place.name} no longer has version {position}")
        versions[place] = found
    return versions


def following(latest: Versions, positions: Mapping[str, int]) -> Versions:
    """The version after each position, or else the first that the log still has after it.

    Versions from before the columns last changed are passed over: the query may not fit them.
    """
    versions, names = {}, position_names(latest)
    for place, version in latest.items():
        low, high = positions.get(names[place], -1) + 1, version.number
        versions[place] = version
        probe = low
        while low < high:
            found = _try_open(place, probe)
            if found and shape(found) == shape(version):
                versions[place], high = found, probe
            else:
                low = probe + 1
            probe = (low + high) // 2
    return versions


def _try_open(place: Place, number: int) -> Version | None:
    try:
        return Version(place.open(number))
    except RetryableError:
        raise
    except Error:
        return None
