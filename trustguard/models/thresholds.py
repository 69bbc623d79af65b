"""Choosing the probability from which a transaction raises an alert."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trustguard.errors import InputError
from trustguard.models.evaluation.metrics import Floats, count_alerts
from trustguard.models.evaluation.scored_rows import ScoredRows


@dataclass(frozen=True)
class Tradeoff:
    """What each threshold would catch and cost, from the highest to one that catches every fraud."""

    thresholds: Floats
    caught: Floats
    false_alerts: Floats
    value_caught: Floats | None
    days: float | None

    @classmethod
    def of(cls, scored: ScoredRows) -> Self:
        """At every threshold worth choosing: one just below each fraud's score."""
        levels = np.unique(scored.probability[scored.labels == 1])
        scores = np.sort(scored.probability)
        # Halfway down to the next lower score catches the same rows here and leaves room for new ones.
        lower = np.append(0, scores)[np.searchsorted(scores, levels)]
        halfway = (levels + lower) / 2
        return cls._counted(scored, np.where(halfway > lower, halfway, levels)[::-1])

    @classmethod
    def at(cls, scored: ScoredRows, thresholds: ArrayLike) -> Self:
        """At the given thresholds, and at 0, where every row is an alert."""
        return cls._counted(scored, np.union1d(thresholds, [0])[::-1])

    @classmethod
    def _counted(cls, scored: ScoredRows, thresholds: Floats) -> Self:
        counts = count_alerts(
            scored.labels, scored.probability, thresholds, scored.amounts, scored.legit_weight
        )
        return cls(thresholds, *counts, days=scored.days)

    @property
    def alerts(self) -> Floats:
        return self.caught + self.false_alerts

    @property
    def precision(self) -> Floats:
        """0 where nothing alerts."""
        return np.divide(self.caught, self.alerts, out=np.zeros_like(self.caught), where=self.alerts > 0)

    @property
    def recall(self) -> Floats:
        return self.caught / self.caught[-1]

    def cost(self, review_price: float) -> Floats:
        """The amounts of the missed frauds, plus the price of reviewing every alert."""
        if self.value_caught is None:
            raise InputError("Choosing by cost needs an amount column. Choose by recall instead.")
        return self.value_caught[-1] - self.value_caught + review_price * self.alerts

    def for_best_f1(self) -> float:
        return float(self.thresholds[np.argmax(self.caught / (self.alerts + self.caught[-1]))])

    def for_recall(self, target: float) -> float:
        """The highest threshold that catches this share of the frauds."""
        if not 0 < target <= 1:
            raise InputError("A recall target lies above 0% and at most at 100%.")
        return float(self.thresholds[np.argmax(self.recall >= target)])

    def for_cost(self, review_price: float) -> float:
        return float(self.thresholds[np.argmin(self.cost(review_price))])

    def for_alerts_a_day(self, max_alerts: float) -> float:
        """The threshold that catches the most fraud within a daily number of alerts."""
        if not self.days:
            raise InputError("Choosing by alerts a day needs a time column. Choose by recall instead.")
        affordable = np.flatnonzero(self.alerts / self.days <= max_alerts)
        if not len(affordable):
            least = self.alerts[0] / self.days
            raise InputError(f"Catching any fraud takes {least:,.1f} alerts a day. Allow at least that many.")
        return float(self.thresholds[affordable[-1]])
