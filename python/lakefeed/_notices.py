"""Where the package says what the command would print as a note."""

import logging
from collections.abc import Iterable

logger = logging.getLogger("lakefeed")


def log_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        logger.warning("%s", notice)
