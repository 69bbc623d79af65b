"""Platt scaling: from a model's log-odds to a probability that holds at the real fraud rate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trustguard.models.evaluation.metrics import Floats

_FLATTEST = 0.01
_LEGITIMATE_GROUPS = 2000


@dataclass(frozen=True)
class Calibration:
    """A rising straight line in log-odds, so it reorders no rows and SHAP values still add up."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, log_odds: Floats, labels: NDArray[np.int8], legit_weight: float) -> Self:
        from scipy.optimize import minimize

        frauds = log_odds[labels == 1]
        legitimate, counts = _grouped(log_odds[labels == 0])
        points = np.append(frauds, legitimate)
        weights = np.append(np.ones(len(frauds)), counts * legit_weight) / len(frauds)
        # Platt's softened targets keep the line finite when the classes do not overlap.
        soft = (len(frauds) + 1) / (len(frauds) + 2), 1 / (counts.sum() * legit_weight + 2)
        targets = np.repeat(soft, [len(frauds), len(legitimate)])

        def loss_and_gradient(line: Floats) -> tuple[float, Floats]:
            calibrated = line[0] * points + line[1]
            error = weights * (_sigmoid(calibrated) - targets)
            loss = (weights * (np.logaddexp(0, calibrated) - targets * calibrated)).sum()
            return loss, np.array([(error * points).sum(), error.sum()])

        start = [1.0, -np.log(legit_weight)]
        best = minimize(loss_and_gradient, start, jac=True, bounds=[(_FLATTEST, None), (None, None)])
        return cls(float(best.x[0]), float(best.x[1]))

    def corrected(self, probability: Floats, labels: NDArray[np.int8], legit_weight: float) -> Self:
        """The line that holds on further rows, to which this one gave `probability`."""
        given = probability.clip(1e-300, 1 - 1e-15)
        more = self.fit(np.log(given / (1 - given)), labels, legit_weight)
        return type(self)(more.slope * self.slope, more.slope * self.intercept + more.intercept)

    def log_odds(self, log_odds: Floats) -> Floats:
        return self.slope * log_odds + self.intercept

    def probability(self, log_odds: Floats) -> Floats:
        return _sigmoid(self.log_odds(log_odds))


def _grouped(log_odds: Floats) -> tuple[Floats, Floats]:
    """The mean and size of narrow bands of scores, which stand in for the many legitimate rows."""
    band = ((log_odds - log_odds.min()) * (_LEGITIMATE_GROUPS / (np.ptp(log_odds) or 1))).astype(np.intp)
    counts, sums = np.bincount(band), np.bincount(band, log_odds)
    return sums[counts > 0] / counts[counts > 0], counts[counts > 0].astype(np.float64)


def _sigmoid(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))
