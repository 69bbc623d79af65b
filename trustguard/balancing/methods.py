"""The balancing methods by name, and the training examples that each one leaves."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.balancing.drain import drained_copies
from trustguard.balancing.smote import smote_frauds
from trustguard.features.feature_set import FeatureSet, Matrix
from trustguard.features.timeline import Ints
from trustguard.progress import Progress

Labels = NDArray[np.int8]
_LEGITIMATE_PER_FRAUD = 50
_ENOUGH_LEGITIMATE_ROWS = 200_000


class Balance(StrEnum):
    AUTO = "auto"
    """Thin out a very large set, and weight frauds up to one in fifty where they are rarer than that."""
    NONE = "none"
    WEIGHTS = "weights"
    UNDERSAMPLE = "undersample"
    SMOTE = "smote"
    DRAIN = "drain"
    DRAIN_SMOTE = "drain-smote"
    GAN = "gan"


@dataclass(frozen=True, kw_only=True)
class Balancing:
    method: Balance = Balance.AUTO
    smote_ratio: float = 0.3
    """Frauds for each legitimate row after SMOTE."""
    undersample_ratio: float = 0.1
    """Frauds for each legitimate row after undersampling."""
    gan_recipe: Literal["default", "ffd"] = "default"


@dataclass(frozen=True)
class Stage:
    name: str
    rows: int
    frauds: int
    fraud_rate: float
    """As the classifier feels it, class weights included."""


@dataclass(frozen=True)
class Examples:
    matrix: Matrix
    labels: Labels
    fraud_weight: float = 1.0
    signs: NDArray[np.float64] | None = None
    """For each column, how far a high or a low value warns of fraud by its meaning. NaN where unknown."""

    @property
    def weights(self) -> NDArray[np.float32]:
        return np.where(self.labels == 1, self.fraud_weight, 1).astype(np.float32)


def stage(name: str, labels: Labels, fraud_weight: float = 1.0) -> Stage:
    frauds = int(labels.sum())
    felt = frauds * fraud_weight
    return Stage(name, len(labels), frauds, felt / (felt + len(labels) - frauds))


def thinned(rows: Ints, labels: Labels, max_legitimate: int, seed: int) -> tuple[Ints, float]:
    """Every fraud among `rows` and a sample of the rest, in order; and the sample's weight."""
    fraud = labels[rows] == 1
    legitimate = np.flatnonzero(~fraud)
    if len(legitimate) <= max_legitimate:
        return rows, 1.0
    kept = np.random.default_rng(seed).choice(legitimate, max_legitimate, replace=False, shuffle=False)
    fraud[kept] = True
    return rows[fraud], len(legitimate) / max_legitimate


def rows_to_learn(rows: Ints, labels: Labels, balancing: Balancing, seed: int) -> tuple[Ints, float]:
    """Undersampling picks rows before their features are computed, which is what makes it quick."""
    frauds = int(labels[rows].sum())
    if balancing.method is Balance.UNDERSAMPLE:
        return thinned(rows, labels, round(frauds / balancing.undersample_ratio), seed)
    if balancing.method is Balance.AUTO:
        return thinned(rows, labels, max(_ENOUGH_LEGITIMATE_ROWS, 20 * frauds), seed)
    return rows, 1.0


def balanced(
    rows: pl.DataFrame,
    real: Examples,
    features: FeatureSet,
    balancing: Balancing,
    seed: int,
    progress: Progress,
) -> tuple[Examples, list[Stage]]:
    """`real` holds the features of `rows`. Made-up frauds are appended after them."""
    matrix, labels, stages = real.matrix, real.labels, []

    def add(name: str, frauds: Matrix) -> None:
        nonlocal matrix, labels
        matrix, labels = np.vstack([matrix, frauds]), np.append(labels, np.ones(len(frauds), np.int8))
        stages.append(stage(name, labels))

    if balancing.method in (Balance.DRAIN, Balance.DRAIN_SMOTE):
        progress("Simulating drains")
        add(
            "Drain simulation",
            features.matrix(features.values(drained_copies(rows, features.schema, seed=seed))),
        )
    if balancing.method in (Balance.SMOTE, Balance.DRAIN_SMOTE):
        progress("Oversampling with SMOTE")
        add("SMOTE", smote_frauds(matrix, labels, features.discrete, ratio=balancing.smote_ratio, seed=seed))
    if balancing.method is Balance.GAN:
        from trustguard.balancing.gan.recipes import gan_recipe
        from trustguard.balancing.gan.synthesis import generated_frauds

        recipe = gan_recipe(balancing.gan_recipe)
        made = generated_frauds(rows, features.schema, recipe, seed=seed, progress=progress)
        add("GAN", features.matrix(features.values(made)))
    odds = float((labels == 0).sum() / labels.sum())
    weight = {Balance.WEIGHTS: odds, Balance.AUTO: max(1, odds / _LEGITIMATE_PER_FRAUD)}.get(
        balancing.method, 1
    )
    if weight != 1:
        return Examples(matrix, labels, weight), [stage("Class weights", labels, weight)]
    return Examples(matrix, labels), stages
