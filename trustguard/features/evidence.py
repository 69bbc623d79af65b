"""Whether frauds and legitimate rows differ in one value by more than chance would make them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_EDGES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
_CHANCE = 0.001


def differs_by_band(bands: NDArray[np.integer], fraud: NDArray[np.bool_]) -> bool:
    """By a chi-square test of how the frauds fall into the bands."""
    from scipy.special import chdtrc

    expected = np.bincount(bands) * fraud.mean()
    seen = np.bincount(bands[fraud], minlength=len(expected))
    statistic = ((seen - expected) ** 2 / np.maximum(expected * (1 - fraud.mean()), 1)).sum()
    return bool(chdtrc(max((expected > 0).sum() - 1, 1), statistic) < _CHANCE)


def differs_by_size(values: pl.Series, fraud: NDArray[np.bool_]) -> bool:
    """The top hundredth is a band of its own, since only a few frauds may be far away or too fast."""
    numbers = values.to_numpy()
    known = ~np.isnan(numbers)
    if not fraud[known].any():
        return False
    return differs_by_band(np.quantile(numbers[known], _EDGES).searchsorted(numbers[known]), fraud[known])
