"""How well scores rank and catch fraud, at the real fraud rate, with bootstrap intervals."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trustguard.errors import InputError

Floats = NDArray[np.float64]
_RESAMPLES = 400
_Z = 1.96
_TAILS = (2.5, 97.5)


@dataclass(frozen=True)
class Metrics:
    rows: int
    frauds: int
    fraud_rate: float
    ap: float
    ap_interval: tuple[float, float]
    auc: float
    auc_interval: tuple[float, float]
    precision: float
    recall: float
    f1: float
    value_caught: float | None
    """The share of the frauds' amount that raised an alert."""
    caught: int
    missed: int
    false_alerts: float
    passed: float
    """Like `false_alerts`, counts each legitimate row of a sample by its weight."""

    @property
    def legit_weight(self) -> float:
        return round((self.false_alerts + self.passed) / (self.rows - self.frauds), 6)

    @property
    def alert_rate(self) -> float:
        return (self.caught + self.false_alerts) / (self.frauds + self.false_alerts + self.passed)

    @property
    def accuracy(self) -> float:
        return (self.caught + self.passed) / (self.frauds + self.false_alerts + self.passed)


@dataclass(frozen=True)
class Difference:
    """One model's AP less another's on the same rows, with its 95% paired interval."""

    ap: float
    interval: tuple[float, float]

    @property
    def exceeds_noise(self) -> bool:
        return self.interval[0] > 0 or self.interval[1] < 0


class AlertCounts(NamedTuple):
    """For each of several thresholds, what the rows that reach it add up to."""

    caught: Floats
    false_alerts: Floats
    value_caught: Floats | None


def count_alerts(
    labels: ArrayLike,
    probability: ArrayLike,
    thresholds: ArrayLike,
    amounts: ArrayLike | None,
    legit_weight: float,
) -> AlertCounts:
    """What each threshold catches. The model card, the curves and the choice of a threshold all use it.

    >>> [counts.tolist() for counts in count_alerts([1, 0, 1], [0.9, 0.5, 0.2], [0.5, 0], [70, 5, 30], 2)]
    [[1.0, 2.0], [2.0, 2.0], [70.0, 100.0]]
    """
    fraud, scores = np.asarray(labels) == 1, np.asarray(probability, np.float64)
    caught, false_alerts = (
        len(part) - np.searchsorted(np.sort(part), np.asarray(thresholds))
        for part in (scores[fraud], scores[~fraud])
    )
    value_caught = None
    if amounts is not None:
        value = np.nan_to_num(np.abs(np.asarray(amounts, np.float64)[fraud]))
        value_caught = np.append(0, value[np.argsort(-scores[fraud], kind="stable")].cumsum())[caught]
    return AlertCounts(caught.astype(float), false_alerts.astype(float) * legit_weight, value_caught)


def evaluate(
    labels: ArrayLike,
    probability: ArrayLike,
    threshold: float,
    *,
    amounts: ArrayLike | None = None,
    legit_weight: float = 1.0,
) -> Metrics:
    """Figures for labelled rows. `legit_weight` is how many legitimate rows each one stands for."""
    fraud, scores = _both_classes(labels), np.asarray(probability, np.float64)
    ranking = _Rankings(fraud, [scores], legit_weight)
    (ap, auc), resampled = ranking.measured()[0], ranking.resampled()[:, 0]
    counts = count_alerts(fraud, scores, [threshold, -np.inf], amounts, legit_weight)
    caught, frauds = map(int, counts.caught)
    false_alerts, legitimate = map(float, counts.false_alerts)
    value_caught, value = (0, 0) if counts.value_caught is None else counts.value_caught
    return Metrics(
        rows=len(fraud),
        frauds=frauds,
        fraud_rate=frauds / (frauds + legitimate),
        ap=float(ap),
        ap_interval=_interval(resampled[:, 0]),
        auc=float(auc),
        auc_interval=_interval(resampled[:, 1]),
        precision=caught / (caught + false_alerts) if caught else 0.0,
        recall=caught / frauds,
        f1=2 * caught / (caught + false_alerts + frauds),
        value_caught=float(value_caught / value) if value else None,
        caught=caught,
        missed=frauds - caught,
        false_alerts=false_alerts,
        passed=legitimate - false_alerts,
    )


def average_precision(labels: ArrayLike, probability: ArrayLike, *, legit_weight: float = 1.0) -> float:
    """
    >>> average_precision([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], legit_weight=2)
    0.75
    """
    return float(_Rankings(_both_classes(labels), [np.asarray(probability)], legit_weight).measured()[0, 0])


def paired_difference(
    labels: ArrayLike, first: ArrayLike, second: ArrayLike, *, legit_weight: float = 1.0
) -> Difference:
    """Resampling the same rows for both models cancels the luck of the draw that they share."""
    rankings = _Rankings(_both_classes(labels), [np.asarray(first), np.asarray(second)], legit_weight)
    measured, resampled = rankings.measured(), rankings.resampled()
    return Difference(
        float(measured[0, 0] - measured[1, 0]), _interval(resampled[:, 0, 0] - resampled[:, 1, 0])
    )


def share_interval(hits: Any, count: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval of `hits / count`, for numbers or Polars expressions.

    >>> [round(end, 2) for end in share_interval(8, 10)]
    [0.49, 0.94]
    """
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * (hits * (count - hits) / count + _Z**2 / 4) ** 0.5 / (count + _Z**2)
    return centre - reach, centre + reach


class _Rankings:
    """Rows grouped by where each model ranks them among the frauds.

    AP and AUC depend on nothing finer, so a resample costs as much as there are frauds, not rows.
    """

    def __init__(self, fraud: NDArray[np.bool_], scores: list[Floats], legit_weight: float) -> None:
        cell = fraud.astype(np.int64)
        places = []
        for score in scores:
            levels = np.unique(score[fraud])
            below = np.searchsorted(levels, score)
            places.append(2 * below + (levels[np.minimum(below, len(levels) - 1)] == score))
            cell = cell * (2 * len(levels) + 1) + places[-1]
        sizes = [2, *(2 * len(np.unique(score[fraud])) + 1 for score in scores)]
        cells, self._counts = np.unique(cell, return_counts=True)
        is_fraud, *self._places = np.unravel_index(cells, sizes)
        self._fraud = is_fraud.astype(np.float64)
        self._legitimate = (1 - self._fraud) * legit_weight

    def measured(self) -> Floats:
        return self._ap_and_auc(self._counts)

    def resampled(self) -> Floats:
        """Frauds and legitimate rows are resampled apart, so that every resample has both."""
        random = np.random.default_rng(0)
        counts = np.empty((_RESAMPLES, len(self._counts)), np.int64)
        for part in (self._fraud == 1, self._fraud == 0):
            total = self._counts[part].sum()
            counts[:, part] = random.multinomial(total, self._counts[part] / total, _RESAMPLES)
        return np.array([self._ap_and_auc(resample) for resample in counts])

    def _ap_and_auc(self, counts: NDArray[np.int64]) -> Floats:
        figures = []
        for place in self._places:
            frauds, legitimate = (
                np.bincount(place, counts * part)[::-1] for part in (self._fraud, self._legitimate)
            )
            caught, false_alerts = frauds.cumsum(), legitimate.cumsum()
            precision = caught / np.maximum(caught + false_alerts, 1e-12)
            outranked = (false_alerts[-1] - false_alerts + legitimate / 2) / false_alerts[-1]
            figures.append([(frauds * precision).sum() / caught[-1], (frauds * outranked).sum() / caught[-1]])
        return np.array(figures)


def _both_classes(labels: ArrayLike) -> NDArray[np.bool_]:
    fraud = np.asarray(labels) == 1
    if fraud.all() or not fraud.any():
        raise InputError(
            "Measuring a model needs both frauds and legitimate rows. Add labelled rows of each."
        )
    return fraud


def _interval(resampled: Floats) -> tuple[float, float]:
    low, high = np.percentile(resampled, _TAILS)
    return float(low), float(high)
