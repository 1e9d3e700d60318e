"""Compares `latest_pk_version` with the history. `lakefeed.verify` compares with the source."""

from typing import TYPE_CHECKING, Any

from lakefeed import Error, Rows, _engine
from lakefeed._arguments import encode

from .load_lock import naming_other_loads

if TYPE_CHECKING:
    from .write_init import WriteConfigAndInfos

__all__ = ["InconsistentPrimaryKeyError", "check_latest_pk"]


class InconsistentPrimaryKeyError(Error):
    """`invalid_data` has the key, the delta column and the `difference` of each row."""

    def __init__(self, message: str, invalid_data: list[dict[str, Any]]) -> None:
        super().__init__(message)
        self.message = message
        self.invalid_data = invalid_data

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.invalid_data)


def _differences(infos: "WriteConfigAndInfos", repair: bool) -> list[dict[str, Any]]:
    if infos.delta_col is None or not infos.pk_cols:
        raise ValueError("there is no latest_pk_version to check without a key and a delta column")
    stored = infos.write_config.get_target_name
    arguments = {
        **infos.destination._engine_arguments(),
        "key": [stored(column) for column in infos.pk_cols],
        "delta_column": stored(infos.delta_col),
        "sql2deltalake": {},
    }
    with naming_other_loads():
        return list(
            Rows(_engine.check_latest_keys(encode(arguments), repair)).to_arrow().to_pylist()
        )


def check_latest_pk(
    infos: "WriteConfigAndInfos", raise_if_not_consistent: bool = True
) -> list[dict[str, Any]]:
    differences = _differences(infos, repair=False)
    if differences and raise_if_not_consistent:
        raise InconsistentPrimaryKeyError(
            f"latest_pk_version of {infos.destination} does not match the history; "
            "check_delta_consistency(auto_fix=True) rewrites it",
            differences,
        )
    return differences


def repair_latest_pk(infos: "WriteConfigAndInfos") -> list[dict[str, Any]]:
    """Rewrites it if it differs, and returns how it did."""
    differences = _differences(infos, repair=True)
    if differences:
        infos.logger.warning("latest_pk_version did not match the history, and was rewritten")
        infos.logger.flush()
    return differences
