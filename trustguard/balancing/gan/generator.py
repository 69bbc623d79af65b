"""A trained generator. It runs in NumPy, so making rows needs no TensorFlow."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.balancing.gan.marginals import Floats
from trustguard.balancing.gan.recipes import LEAK, Architecture, GanRecipe
from trustguard.balancing.gan.row_encoder import RowEncoder
from trustguard.balancing.gan.spaces import Ranked, Space, Standardised
from trustguard.data.schema import Schema
from trustguard.errors import InputError
from trustguard.features.timeline import Ints

Weights = list[NDArray[np.float32]]
MAX_ROWS = 5_000_000
_BATCH_ROWS = 50_000
_CALIBRATION_ROWS = 4000
_MIN_VALID_SHARE = 0.02
_NORMALISATION_EPSILON = 1e-3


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
