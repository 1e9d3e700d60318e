"""Seeded random histories. LAKEFEED_TEST_SEEDS=FIRST-LAST runs others than the usual ones."""

import pytest

from support.seeds import seeds
from support.story import Story


@pytest.mark.parametrize("seed", seeds("1-12"))
def test_random_history(db, target, seed):
    Story(db, target, seed).tell(steps=25)
