"""The current rows of a history table."""

from collections.abc import Iterator, Sequence

from lakefeed.sql.binding import Version
from lakefeed.sql.catalog import Place
from lakefeed.sql.connection import Column, listed, quoted
from lakefeed.sql.incremental.keys import Restriction, Term, distinct_keys, key_name, scan_filter
from lakefeed.sql.incremental.relations import (
    Relation,
    scanned,
    stored_changes,
    unless_too_many,
)
from lakefeed.sql.incremental.work import Kept, Side, Work, difference, has_one_form, netted

_SYSTEM = ("__timestamp", "__is_deleted", "__is_full_load")


class Current(Relation):
    """Finds the newest rows of a few keys in SQL, and leaves whole tables to the engine."""

    def __init__(
        self, place: Place, version: Version, stored: list[Column], columns: list[Column]
    ) -> None:
        self._place = place
        self.columns = columns
        self._stored = stored
        self._key = [column for column in stored if column.name in version.info["key"]]
        # In what sql2deltalake wrote, rows of one key can tie; only the engine knows which wins.
        ours = version.info["properties"].keys() & {"lakefeed.key", "lakefeed.sql2deltalake"}
        self._by_key = (
            ours == {"lakefeed.key"} and bool(self._key) and all(map(has_one_form, self._key))
        )
        self._full_loads: dict[tuple[int, int], int | None] = {}

    def rows(self, work: Work, side: Side, wanted: Sequence[Restriction] = ()) -> str:
        version = work.version(self._place, side)
        where = scan_filter(work, wanted, self.columns)
        if where is None or not self._by_key:
            source = work.once(
                (version, "current", where),
                lambda: work.connection.register(version.current_scan(where)),
            )
            return f"SELECT {listed(self.columns)} FROM {source}"
        # A key that once had a wanted value may have lost it, so all its rows are looked at.
        return self._newest(work, version, self._keys_of(work, scanned(work, version, where)))

    def changes(self, work: Work) -> str | None:
        old, new = (work.version(self._place, side) for side in Side)
        used = {*_SYSTEM, *(column.name for column in self._key + self.columns)}
        history = stored_changes(work, self._place, [c for c in self._stored if c.name in used])
        if not history or not history.rows:
            return None
        full_load = work.connection.run(
            f"SELECT 1 FROM {history.name} WHERE __is_full_load LIMIT 1"
        )
        if full_load or not self._by_key:
            after, before = self.rows(work, Side.NEW), self.rows(work, Side.OLD)
        else:
            self._full_loads = {
                _identity(version): self._last_full_load(work, old) for version in (old, new)
            }
            keys = self._keys_of(work, history.name)
            after, before = self._newest(work, new, keys), self._newest(work, old, keys)
        changes = work.keep(netted(difference(after, before), self.columns))
        return unless_too_many(changes, self._place, new)

    def explain(self) -> Iterator[str]:
        how = "from the keys that changed" if self._by_key else "by comparing them all"
        yield f"current rows of {self._place.name}, {how}"

    def _keys_of(self, work: Work, source: str) -> Kept:
        return distinct_keys(work, [quoted(column.name) for column in self._key], source)

    def _newest(self, work: Work, version: Version, keys: Kept) -> str:
        terms = (Term(quoted(c.name), c.name, key_name(at), True) for at, c in enumerate(self._key))
        restriction = Restriction(keys, tuple(terms))
        source = scanned(work, version, scan_filter(work, [restriction], self._key))
        start = self._last_full_load(work, version)
        era = "" if start is None else f"WHERE epoch_us(__timestamp) >= {start}"
        newest = f"row_number() OVER (PARTITION BY {listed(self._key)} ORDER BY __timestamp DESC)"
        return (
            f"SELECT {listed(self.columns)} FROM {source}{restriction.semi_join} {era}"
            f" QUALIFY {newest} = 1 AND __is_deleted IS NOT TRUE"
        )

    def _last_full_load(self, work: Work, version: Version) -> int | None:
        """In microseconds. It is carried from step to step, since finding it takes a scan."""
        if _identity(version) not in self._full_loads:
            source = scanned(work, version, "__is_full_load")
            [(start,)] = work.connection.run(f"SELECT epoch_us(max(__timestamp)) FROM {source}")
            self._full_loads[_identity(version)] = start
        return self._full_loads[_identity(version)]


def _identity(version: Version) -> tuple[int, int]:
    return version.number, version.info["bytes"]
