"""A trained generator. It runs in NumPy, so making rows needs no TensorFlow."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.balancing.gan.marginals import Floats, midpoints
from trustguard.balancing.gan.recipes import LEAK, Architecture, GanRecipe
from trustguard.balancing.gan.row_encoder import RowEncoder
from trustguard.data.schema import Schema
from trustguard.errors import InputError
from trustguard.features.timeline import Ints

_GROUP_ROWS = 26
_MAX_CLUSTERS = 40
_MIN_IN_A_GROUP = 10

Weights = list[NDArray[np.float32]]
MAX_ROWS = 5_000_000
_BATCH_ROWS = 50_000
_CALIBRATION_ROWS = 4000
_MIN_VALID_SHARE = 0.02
_NORMALISATION_EPSILON = 1e-3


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


def encoder_and_space(frauds: pl.DataFrame, schema: Schema, recipe: GanRecipe) -> tuple[RowEncoder, Space]:
    encoder = RowEncoder(frauds, schema, time_of_day=not recipe.published)
    return encoder, Standardised(encoder) if recipe.published else Ranked(encoder)


def indicators(groups: Ints, count: int) -> NDArray[np.float32]:
    return (groups[:, None] == np.arange(count)).astype(np.float32)


def check_row_count(count: int) -> None:
    if not 1 <= count <= MAX_ROWS:
        raise InputError(f"A GAN writes 1 to {MAX_ROWS:,} rows at a time, not {count:,}. Ask for fewer.")


@dataclass(frozen=True)
class Generator:
    encoder: RowEncoder
    space: Space
    groups: Ints
    architecture: Architecture
    weights: Weights
    """In the order of Keras's `get_weights`."""

    def rows(self, count: int, *, seed: int = 0) -> pl.DataFrame:
        """Made-up frauds in the learnt columns. One that is out of range or a copy is drawn again."""
        check_row_count(count)
        random = np.random.default_rng(seed)
        batches, kept, drawn = [], 0, 0
        while kept < count:
            size = min(max(2 * (count - kept), 500), _BATCH_ROWS)
            batches.append(self.encoder.acceptable(self.unchecked_rows(size, random)))
            kept, drawn = kept + batches[-1].height, drawn + size
            if kept < _MIN_VALID_SHARE * drawn:
                raise InputError(
                    "Nearly every row that this generator makes is out of range or repeats a real fraud. "
                    "Give it more columns or more frauds to learn from, or use the default recipe."
                )
        return pl.concat(batches).head(count)

    def unchecked_rows(self, count: int, random: np.random.Generator) -> pl.DataFrame:
        return self.encoder.rows(*self.space.decoded(*self.points(count, random), self._usual), random)

    def points(self, count: int, random: np.random.Generator) -> tuple[Floats, Ints]:
        """The network's output, and for each point the real fraud in whose group it was made."""
        anchors = random.integers(len(self.groups), size=count)
        conditions = indicators(self.groups[anchors], int(self.groups.max()) + 1)
        noise = random.standard_normal((count, self.architecture.inputs - conditions.shape[1]), np.float32)
        return self.output(np.hstack([noise, conditions])).astype(np.float64), anchors

    def output(self, signal: NDArray[np.float32]) -> NDArray[np.float32]:
        weights = iter(self.weights)
        for layer in self.architecture.layers:
            signal = signal @ next(weights) + next(weights)
            if layer.activation != "linear":
                signal = np.maximum(signal, 0 if layer.activation == "relu" else LEAK * signal)
            if layer.normalised:
                gain, shift, mean, variance = (next(weights) for _ in range(4))
                signal = (signal - mean) * (gain / np.sqrt(variance + _NORMALISATION_EPSILON)) + shift
        return signal

    def save(self, folder: Path) -> None:
        self.encoder.frauds.write_parquet(folder / "frauds.parquet")
        np.savez(folder / "generator.npz", self.groups, *self.weights)

    @classmethod
    def load(cls, folder: Path, schema: Schema, recipe: GanRecipe) -> Self:
        encoder, space = encoder_and_space(
            pl.read_parquet(folder / "frauds.parquet", glob=False), schema, recipe
        )
        with np.load(folder / "generator.npz") as arrays:
            groups, *weights = arrays.values()
        architecture, _ = recipe.architectures(len(weights[-1]), int(groups.max()) + 1)
        return cls(encoder, space, groups, architecture, weights)

    @cached_property
    def _usual(self) -> Floats:
        return np.sort(self.points(_CALIBRATION_ROWS, np.random.default_rng(0))[0], axis=0)
