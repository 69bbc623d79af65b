"""How many alerts each threshold raises, which can be known without a single label."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trustguard.errors import InputError
from trustguard.models.evaluation.metrics import Floats

USUAL_SHARE, MAX_USUAL_A_DAY, MIN_USUAL_A_DAY = 0.005, 100, 1
MAX_SHARE = 0.2
_POINTS = 80


@dataclass(frozen=True)
class AlertVolume:
    """On the latest rows that a model was made from."""

    rows: int
    rows_a_day: float | None
    thresholds: tuple[float, ...]
    """Rising."""
    shares: tuple[float, ...]
    """The share of traffic that reaches each."""

    @classmethod
    def of(cls, scores: Floats, weights: Floats, rows_a_day: float | None) -> Self:
        """A row of a sample has the weight of the rows that it stands for."""
        order = np.argsort(-scores)
        falling, reached = scores[order], weights[order].cumsum() / weights.sum()
        places = np.searchsorted(reached, np.geomspace(reached[0], 1, _POINTS)).clip(max=len(order) - 1)
        thresholds = np.unique(falling[places])
        shares = reached[np.searchsorted(-falling, -thresholds, "right") - 1]
        return cls(len(scores), rows_a_day, tuple(thresholds.tolist()), tuple(shares.tolist()))

    def share_at(self, threshold: float) -> float:
        return float(np.interp(threshold, self.thresholds, self.shares))

    def a_day_at(self, threshold: float) -> float | None:
        return self.share_at(threshold) * self.rows_a_day if self.rows_a_day else None

    def words(self, threshold: float) -> str:
        """Such as "about 12 alerts a day (0.50% of transactions)"."""
        share, a_day = f"{self.share_at(threshold):.2%} of transactions", self.a_day_at(threshold)
        if a_day is None:
            return f"alerts on about {share}"
        count = f"{a_day:,.0f}" if a_day >= 10 else f"{a_day:.2g}"
        return f"about {count} alert{'' if count == '1' else 's'} a day ({share})"

    def threshold_for(self, alerts_a_day: float | None) -> float:
        """By default, for one row in 200, within what a small team can review."""
        if not self.rows_a_day:
            if alerts_a_day is not None:
                raise InputError("Alerts a day need a time column, and this data has none that varies.")
            return self.threshold_at(USUAL_SHARE)
        if alerts_a_day is None:
            usual = np.clip(USUAL_SHARE * self.rows_a_day, MIN_USUAL_A_DAY, MAX_USUAL_A_DAY)
            return self.threshold_at(min(usual / self.rows_a_day, 4 * USUAL_SHARE))
        if alerts_a_day > MAX_SHARE * self.rows_a_day:
            raise InputError(
                f"This traffic has about {self.rows_a_day:,.0f} transactions a day, and at most a fifth of "
                f"them can be unusual. Ask for at most {MAX_SHARE * self.rows_a_day:,.1f} alerts a day."
            )
        return self.threshold_at(alerts_a_day / self.rows_a_day)

    def threshold_at(self, share: float) -> float:
        return float(np.interp(share, self.shares[::-1], self.thresholds[::-1]))
