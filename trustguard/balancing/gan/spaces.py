"""The scale on which each recipe's networks see a row, and the way back from it."""

from typing import Protocol

import numpy as np

from trustguard.balancing.gan.marginals import Floats, midpoints
from trustguard.balancing.gan.row_encoder import RowEncoder
from trustguard.features.timeline import Ints

_GROUP_ROWS = 26
_MAX_CLUSTERS = 40
_MIN_IN_A_GROUP = 10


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

    def __init__(self, encoder: RowEncoder) -> None:
        self._encoder = encoder
        self._centre = np.array([marginal.values.mean() for marginal in encoder.marginals])
        self._spread = np.array([marginal.values.std() or 1 for marginal in encoder.marginals])

    def points(self, random: np.random.Generator) -> Floats:
        points, count = (
            (_filled(self._encoder, random) - self._centre) / self._spread,
            self._encoder.pattern_count,
        )
        return np.hstack([points, np.eye(count)[self._encoder.patterns]]) if count > 1 else points

    def groups(self, points: Floats, seed: int) -> Ints:
        return np.full(len(points), -1)

    def decoded(self, made: Floats, anchors: Ints, usual: Floats) -> tuple[Floats, Ints]:
        numbers, indicators = np.hsplit(made, [len(self._centre)])
        patterns = indicators.argmax(axis=1) if indicators.size else np.zeros(len(made), np.int64)
        return numbers * self._spread + self._centre, patterns


class Ranked:
    """A quantile transform to the normal distribution. Long tails shrink, and ties are spread out."""

    def __init__(self, encoder: RowEncoder) -> None:
        self._encoder = encoder

    def points(self, random: np.random.Generator) -> Floats:
        from scipy.special import ndtri

        numbers = _filled(self._encoder, random)
        ranks = np.lexsort((random.random(numbers.shape), numbers), axis=0).argsort(axis=0)
        return ndtri(midpoints(len(numbers)))[ranks]

    def groups(self, points: Floats, seed: int) -> Ints:
        """Clusters within each pattern. Rare patterns share a group, or their few rows would be memorised."""
        from sklearn.cluster import KMeans

        patterns = self._encoder.patterns
        pooled = np.where(np.bincount(patterns)[patterns] < _MIN_IN_A_GROUP, -1, patterns)
        size = max(_GROUP_ROWS, len(points) // _MAX_CLUSTERS)
        groups = np.full(len(points), -1)
        for pattern in np.unique(pooled):
            members = pooled == pattern
            clusters = KMeans(max(1, members.sum() // size), n_init=2, random_state=seed)
            groups[members] = groups.max() + 1 + clusters.fit_predict(points[members])
        return groups

    def decoded(self, made: Floats, anchors: Ints, usual: Floats) -> tuple[Floats, Ints]:
        """A point's rank among the generator's own picks the real quantile, so marginals come out right."""
        shares = midpoints(len(usual))
        numbers = [
            marginal.quantile(np.interp(values, ordered, shares))
            for marginal, values, ordered in zip(self._encoder.marginals, made.T, usual.T, strict=True)
        ]
        return np.column_stack(numbers), self._encoder.patterns[anchors]


def _filled(encoder: RowEncoder, random: np.random.Generator) -> Floats:
    """A number that a row has no use for is drawn from the column's others, which keeps its marginal."""
    draws = np.column_stack(
        [random.choice(marginal.values, len(encoder.numbers)) for marginal in encoder.marginals]
    )
    return np.where(np.isnan(encoder.numbers), draws, encoder.numbers)
