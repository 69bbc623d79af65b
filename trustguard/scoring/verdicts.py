"""What should happen to a payment, once the model, the rules and the lists have all had their say."""

from dataclasses import dataclass
from enum import StrEnum

from trustguard.data.score_kinds import ScoreKind
from trustguard.models.tiers import Tier


class Recommendation(StrEnum):
    """From the mildest to the worst."""

    ALLOW = "allow"
    REVIEW = "review"
    HOLD = "hold"
    DECLINE = "decline"


@dataclass(frozen=True)
class Verdict:
    action: Recommendation = Recommendation.ALLOW
    raised_by: str | None = None
    """The rules and lists that raised an alert, the one that decided first."""
    suppressed_by: str | None = None


def worst(*actions: str) -> Recommendation:
    """
    >>> worst("review", "decline", "hold").value, worst().value
    ('decline', 'allow')
    """
    return max(map(Recommendation, actions), key=list(Recommendation).index, default=Recommendation.ALLOW)


def model_action(tier: str | None, kind: ScoreKind) -> Recommendation:
    """An anomaly score says that a payment is unusual, which is too little to hold it."""
    if tier == Tier.CRITICAL and kind is ScoreKind.PROBABILITY:
        return Recommendation.HOLD
    return Recommendation.REVIEW if tier in (Tier.HIGH, Tier.CRITICAL) else Recommendation.ALLOW
