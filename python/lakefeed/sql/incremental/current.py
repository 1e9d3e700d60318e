"""The current rows of a history table."""

from collections.abc import Iterator, Sequence

from lakefeed._quoting import quoted
from lakefeed.sql.binding import Version
from lakefeed.sql.catalog import Place
from lakefeed.sql.connection import Column, listed
from lakefeed.sql.incremental.keys import Restriction, Term, distinct_keys, key_name, scan_filter
from lakefeed.sql.incremental.relations import (
    Relation,
    scanned,
    stored_changes,
    unless_too_many,
)
from lakefeed.sql.incremental.work import (
    WEIGHT,
    Side,
    Work,
    difference,
    has_one_form,
    netted,
    union_all,
    with_sign,
)

_SYSTEM = ("__timestamp", "__is_deleted", "__is_full_load")


class Current(Relation):
    """Finds the newest rows of a few keys in SQL, and leaves whole tables to the engine."""

    def __init__(
        self, place: Place, version: Version, stored: list[Column], columns: list[Column]
    ) -> None:
        self._place = place
        self.columns = columns
        self._key = [column for column in stored if column.name in version.info["key"]]
        used = {*_SYSTEM, *(column.name for column in self._key + columns)}
        self._used = [column for column in stored if column.name in used]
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
        history = self._history_of(work, version, scanned(work, version, where))
        return self._newest(work, version, history)

    def changes(self, work: Work) -> str | None:
        old, new = (work.version(self._place, side) for side in Side)
        history = stored_changes(work, self._place, self._used)
        if not history or not history.rows:
            return None
        [(full_load, only_added)] = work.connection.run(
            f"SELECT bool_or(__is_full_load), min({WEIGHT}) = 1 FROM {history.name}"
        )
        if full_load or not self._by_key:
            after, before = self.rows(work, Side.NEW), self.rows(work, Side.OLD)
        else:
            self._full_loads = {
                _identity(version): self._last_full_load(work, old) for version in (old, new)
            }
            earlier = work.keep(self._history_of(work, old, history.name)).sql
            if only_added:
                later = union_all([earlier, with_sign(history, 1)])
            else:
                later = self._history_of(work, new, history.name)
            after, before = self._newest(work, new, later), self._newest(work, old, earlier)
        changes = work.keep(netted(difference(after, before), self.columns))
        return unless_too_many(changes, self._place, new)

    def explain(self) -> Iterator[str]:
        how = "from the keys that changed" if self._by_key else "by comparing them all"
        yield f"current rows of {self._place.name}, {how}"

    def _history_of(self, work: Work, version: Version, rows: str) -> str:
        """All that `version` has for the keys in `rows`."""
        keys = distinct_keys(work, [quoted(column.name) for column in self._key], rows)
        terms = (Term(quoted(c.name), c.name, key_name(at), True) for at, c in enumerate(self._key))
        restriction = Restriction(keys, tuple(terms))
        source = scanned(work, version, scan_filter(work, [restriction], self._key))
        return f"SELECT {listed(self._used)} FROM {source}{restriction.semi_join}"

    def _newest(self, work: Work, version: Version, history: str) -> str:
        start = self._last_full_load(work, version)
        era = "" if start is None else f"WHERE epoch_us(__timestamp) >= {start}"
        newest = f"row_number() OVER (PARTITION BY {listed(self._key)} ORDER BY __timestamp DESC)"
        return (
            f"SELECT {listed(self.columns)} FROM ({history}) {era}"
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
