"""The scale on which each recipe's networks see a row, and the way back from it."""

from typing import Protocol

import numpy as np

from trustguard.balancing.gan.form import RowForm
from trustguard.balancing.gan.margins import Floats, midpoints
from trustguard.features.timeline import Ints

_GROUP_ROWS = 26
_MOST_CLUSTERS = 40
_FEWEST_IN_A_GROUP = 10


class Space(Protocol):
    def points(self, random: np.random.Generator) -> Floats:
        """The real frauds, as the discriminator sees them."""

    def groups(self, points: Floats, seed: int) -> Ints:
        """The group that both networks are told for each real fraud; -1 where they are told none."""

    def decoded(self, made: Floats, anchors: Ints, usual: Floats) -> tuple[Floats, Ints]:
        """Numbers and patterns for the points made in the groups of the frauds `anchors`.

        `usual` is a large sample of the same generator's points, each column in order.
        """


class Standardised:
    """As published: mean 0 and deviation 1. Where there are several patterns, each has an indicator."""

    def __init__(self, form: RowForm) -> None:
        self._form = form
        self._centre = np.array([margin.values.mean() for margin in form.margins])
        self._spread = np.array([margin.values.std() or 1 for margin in form.margins])

    def points(self, random: np.random.Generator) -> Floats:
        points, count = (_filled(self._form, random) - self._centre) / self._spread, self._form.pattern_count
        return np.hstack([points, np.eye(count)[self._form.patterns]]) if count > 1 else points

    def groups(self, points: Floats, seed: int) -> Ints:
        return np.full(len(points), -1)

    def decoded(self, made: Floats, anchors: Ints, usual: Floats) -> tuple[Floats, Ints]:
        numbers, indicators = np.hsplit(made, [len(self._centre)])
        patterns = indicators.argmax(axis=1) if indicators.size else np.zeros(len(made), np.int64)
        return numbers * self._spread + self._centre, patterns


class Ranked:
    """Each number by its rank, on a bell curve: long tails shrink, and a recurring value is a stretch."""

    def __init__(self, form: RowForm) -> None:
        self._form = form

    def points(self, random: np.random.Generator) -> Floats:
        from scipy.special import ndtri

        numbers = _filled(self._form, random)
        ranks = np.lexsort((random.random(numbers.shape), numbers), axis=0).argsort(axis=0)
        return ndtri(midpoints(len(numbers)))[ranks]

    def groups(self, points: Floats, seed: int) -> Ints:
        """Clusters within each pattern. Rare patterns share a group, or their few rows would be memorised."""
        from sklearn.cluster import KMeans

        patterns = self._form.patterns
        pooled = np.where(np.bincount(patterns)[patterns] < _FEWEST_IN_A_GROUP, -1, patterns)
        size = max(_GROUP_ROWS, len(points) // _MOST_CLUSTERS)
        groups = np.full(len(points), -1)
        for pattern in np.unique(pooled):
            members = pooled == pattern
            clusters = KMeans(max(1, members.sum() // size), n_init=2, random_state=seed)
            groups[members] = groups.max() + 1 + clusters.fit_predict(points[members])
        return groups

    def decoded(self, made: Floats, anchors: Ints, usual: Floats) -> tuple[Floats, Ints]:
        """A point's rank among the generator's own picks the real quantile, so margins come out right."""
        shares = midpoints(len(usual))
        numbers = [
            margin.quantile(np.interp(values, ordered, shares))
            for margin, values, ordered in zip(self._form.margins, made.T, usual.T, strict=True)
        ]
        return np.column_stack(numbers), self._form.patterns[anchors]


def _filled(form: RowForm, random: np.random.Generator) -> Floats:
    """A number that a row has no use for is drawn from the column's others, which keeps its margin."""
    draws = np.column_stack([random.choice(margin.values, len(form.numbers)) for margin in form.margins])
    return np.where(np.isnan(form.numbers), draws, form.numbers)
