"""What scoring one transaction gives back."""

from dataclasses import dataclass
from typing import Any

from trustguard.data.schema import Schema
from trustguard.data.score_kinds import ScoreKind
from trustguard.models.tiers import Tier
from trustguard.scoring.verdicts import Recommendation, Verdict, model_action


@dataclass(frozen=True)
class Contribution:
    feature: str
    label: str
    value: float | str | None
    shown: str
    """The value as a reader wants it: with separators, currency or unit."""
    shap: float
    sentence: str
    """The fact in words, such as "the transfer takes 100% of the balance"."""


@dataclass(frozen=True)
class Explanation:
    probability: float
    """The score, which for an anomaly model is none: name it and show it through `score_kind`."""
    tier: Tier
    alert: bool
    threshold: float
    base: float
    output: float
    """`base` plus every contribution's `shap`, on `scale`."""
    scale: str
    contributions: tuple[Contribution, ...]
    """Largest effect first, with one entry for all the one-hot columns of a category."""
    reasons: tuple[str, ...]
    """The facts that raise the risk most."""
    reassurances: tuple[str, ...]
    """The facts that lower it most."""
    problems: tuple[str, ...]
    """Blank, unknown, impossible or inconsistent values."""
    history_rows: int | None
    """Earlier transactions of this account; None if the model uses no history."""
    transaction: dict[str, Any]
    """The row as it was read, under the schema's column names."""
    schema: Schema
    model_version: str
    score_kind: ScoreKind = ScoreKind.PROBABILITY
    verdict: Verdict | None = None
    """What a workspace's rules and lists made of it. All the other fields are the model's own."""

    @property
    def action(self) -> Recommendation:
        return self.verdict.action if self.verdict else model_action(self.tier, self.score_kind)

    @property
    def score(self) -> float:
        return self.probability
