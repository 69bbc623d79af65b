"""Four risk tiers, anchored on the alert threshold so that the top two are exactly the alerts."""

from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Tier(StrEnum):
    LOW = "Low"
    MEDIUM = "Medium"
    HIGH = "High"
    CRITICAL = "Critical"


def tier_floors(threshold: float) -> dict[Tier, float]:
    """The lowest probability of each tier.

    >>> list(tier_floors(0.5).values())
    [0.0, 0.05, 0.5, 0.9]
    """
    return {
        Tier.LOW: 0.0,
        Tier.MEDIUM: threshold / 10,
        Tier.HIGH: threshold,
        Tier.CRITICAL: max(0.9, (1 + threshold) / 2),
    }


def tier_ranks(probability: ArrayLike, threshold: float) -> NDArray[np.intp]:
    """Each probability's position in `list(Tier)`."""
    floors = list(tier_floors(threshold).values())
    return np.searchsorted(floors[1:], np.atleast_1d(probability), side="right")
