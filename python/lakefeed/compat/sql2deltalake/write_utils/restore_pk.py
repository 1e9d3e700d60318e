"""Rebuilds `latest_pk_version` without a load."""

from ..consistency import repair_latest_pk
from ..write_init import WriteConfigAndInfos

__all__ = ["restore_last_pk"]


def restore_last_pk(infos: WriteConfigAndInfos) -> bool:
    """False if there is no history to rebuild it from."""
    if not (infos.destination / "delta/_delta_log").exists():
        return False
    repair_latest_pk(infos)
    return True
