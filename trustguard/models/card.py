"""The model card: what a model learnt from, how, and how well it did on rows that it never saw."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from trustguard.balancing.methods import Stage
from trustguard.models.evaluation import Figures
from trustguard.models.recipes import Recipe


@dataclass(frozen=True)
class Part:
    rows: int
    frauds: int


@dataclass(frozen=True)
class CrossValidation:
    ap: tuple[float, ...]
    f1: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    recipe: Recipe
    """With the hyperparameters that were used, so that training with it again gives the same model."""
    trained_at: datetime
    seconds: float
    data_fingerprint: str
    simulated: bool
    legit_weight: float
    moment: Literal["before", "after"]
    split: Literal["time", "random"]
    separate_test: bool
    parts: dict[str, Part]
    unlabelled_rows: int
    seen_until: float | None
    """The time, in the schema's seconds, of the latest row that it was trained or validated on."""
    features: tuple[str, ...]
    left_out: dict[str, str]
    stages: tuple[Stage, ...]
    threshold: float
    """The threshold behind the figures below."""
    validation_ap: float
    test: Figures
    baseline_rule: str
    baseline: Figures
    by_protocol: Figures | None = None
    """A published recipe's figures, measured the way that its authors did."""
    cross_validation: CrossValidation | None = None
    search_trials: int = 0
    notes: tuple[str, ...] = ()
