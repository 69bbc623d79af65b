"""What one column's real values allow: their range, their step, and the exact values that recur."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
CENT = 0.0101
"""How far apart two sums of money may lie by rounding alone."""
_MAX_DECIMALS = 4
_FEW_VALUES = 20
_RECURRING_SHARE = 0.02


@dataclass(frozen=True)
class Marginal:
    values: Floats
    """In order, without blanks."""
    levels: Floats
    exact: NDArray[np.bool_]
    """Which of the distinct `levels` are kept exactly: zero, a favourite amount, or one of a few codes."""
    step: float | None

    @classmethod
    def of(cls, cells: Floats) -> Self:
        values = np.sort(cells[~np.isnan(cells)])
        levels, counts = np.unique(values, return_counts=True)
        codes = len(levels) <= min(_FEW_VALUES, len(values) / 3)
        exact = codes | (levels == 0) | (counts >= max(3, _RECURRING_SHARE * len(values)))
        return cls(values, levels, exact, step_of(levels))

    def quantile(self, shares: Floats) -> Floats:
        return np.interp(shares, midpoints(len(self.values)), self.values)

    def allowed(self, made: Floats) -> Floats:
        """The nearest values that a real row could hold.

        >>> Marginal.of(np.array([-7.25, 0, 3.5, 90])).allowed(np.array([-20, 0.4, 41.13])).tolist()
        [-7.25, 0.0, 41.25]
        """
        nearest = np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, made)
        made = np.where(self.exact[nearest], self.levels[nearest], rounded(made, self.step))
        return made.clip(self.levels[0], self.levels[-1])


def midpoints(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def step_of(values: Floats) -> float | None:
    """The largest step of which every value is a multiple; None for measurements that have none.

    >>> step_of(np.array([1.5, 0.07])), step_of(np.array([500.0, 1200])), step_of(np.array([np.pi]))
    (0.01, 100.0, None)
    """
    values = values[np.abs(values) < 1e14]
    for decimals in range(_MAX_DECIMALS + 1):
        # The tolerance is that of a 32-bit float, in which files often hold their cents.
        if np.allclose(values.round(decimals), values, rtol=1e-7, atol=1e-7):
            return float(np.gcd.reduce(np.rint(values * 10**decimals).astype(np.int64)) or 1) / 10**decimals
    return None


def rounded(values: Floats, step: float | None) -> Floats:
    return values if step is None else (np.rint(values / step) * step).round(_MAX_DECIMALS) + 0.0
