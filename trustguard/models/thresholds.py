"""Choosing the probability from which a transaction raises an alert."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trustguard.errors import InputError
from trustguard.models.evaluation import Floats
from trustguard.models.scored_rows import ScoredRows


@dataclass(frozen=True)
class Tradeoff:
    """What each threshold worth having would catch and cost, from the highest threshold to the lowest."""

    thresholds: Floats
    caught: Floats
    false_alerts: Floats
    value_caught: Floats | None
    days: float | None

    @classmethod
    def of(cls, scored: ScoredRows) -> Self:
        fraud = scored.labels == 1
        levels, level = np.unique(scored.probability[fraud], return_inverse=True)
        legitimate = np.sort(scored.probability[~fraud])
        passed = np.searchsorted(legitimate, levels)
        # Halfway down to the next lower score catches the same rows here and leaves room for new ones.
        lower = np.maximum(np.append(0, legitimate)[passed], np.append(0, levels[:-1]))
        halfway = (levels + lower) / 2
        value = None if scored.amounts is None else np.nan_to_num(np.abs(scored.amounts[fraud]))
        return cls(
            thresholds=np.where(halfway > lower, halfway, levels)[::-1],
            caught=np.bincount(level)[::-1].cumsum().astype(np.float64),
            false_alerts=((len(legitimate) - passed).astype(np.float64) * scored.legit_weight)[::-1],
            value_caught=None if value is None else np.bincount(level, value)[::-1].cumsum(),
            days=scored.days,
        )

    @property
    def alerts(self) -> Floats:
        return self.caught + self.false_alerts

    @property
    def precision(self) -> Floats:
        return self.caught / self.alerts

    @property
    def recall(self) -> Floats:
        return self.caught / self.caught[-1]

    def for_best_f1(self) -> float:
        return float(self.thresholds[np.argmax(self.caught / (self.alerts + self.caught[-1]))])

    def for_recall(self, target: float) -> float:
        """The highest threshold that catches this share of the frauds."""
        if not 0 < target <= 1:
            raise InputError("A recall target lies above 0% and at most at 100%.")
        return float(self.thresholds[np.argmax(self.recall >= target)])

    def for_cost(self, review_price: float) -> float:
        """The threshold at which missed frauds' amounts plus the price of reviews is least."""
        if self.value_caught is None:
            raise InputError("Choosing by cost needs an amount column. Choose by recall instead.")
        return float(self.thresholds[np.argmax(self.value_caught - review_price * self.alerts)])

    def for_alerts_a_day(self, most: float) -> float:
        """The threshold that catches the most fraud within a daily number of alerts."""
        if not self.days:
            raise InputError("Choosing by alerts a day needs a time column. Choose by recall instead.")
        affordable = np.flatnonzero(self.alerts / self.days <= most)
        if not len(affordable):
            least = self.alerts[0] / self.days
            raise InputError(f"Catching any fraud takes {least:,.1f} alerts a day. Allow at least that many.")
        return float(self.thresholds[affordable[-1]])
