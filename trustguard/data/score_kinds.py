"""What a model's score is called and how it is written. Every column, page and report asks here."""

from collections.abc import Container
from enum import StrEnum
from typing import Any

from trustguard.data.display import chance


class ScoreKind(StrEnum):
    """Both run from 0 to 1. The value is the name of the result column and of the API's field."""

    PROBABILITY = "fraud_probability"
    ANOMALY = "anomaly_score"

    @classmethod
    def among(cls, columns: Container[str]) -> "ScoreKind | None":
        """The kind of the scores in a table that has been scored."""
        return next((kind for kind in cls if kind.value in columns), None)

    @property
    def noun(self) -> str:
        return "anomaly score" if self is ScoreKind.ANOMALY else "probability of fraud"

    @property
    def caption(self) -> str:
        """The everyday name, to stand beside a figure."""
        return "anomaly score" if self is ScoreKind.ANOMALY else "chance of fraud"

    @property
    def heading(self) -> str:
        """For a narrow column."""
        return "Anomaly" if self is ScoreKind.ANOMALY else "Chance"

    @property
    def stake(self) -> str:
        """What the score times the amount is called."""
        return "Weighted amount" if self is ScoreKind.ANOMALY else "Expected loss"

    def shown(self, score: float) -> str:
        """An anomaly score has no percent sign, so that nobody takes it for a probability.

        >>> ScoreKind.PROBABILITY.shown(0.256), ScoreKind.ANOMALY.shown(0.256), ScoreKind.ANOMALY.shown(1)
        ('25.6%', '0.256', '>0.999')
        """
        if self is ScoreKind.PROBABILITY:
            return chance(score)
        return ">0.999" if score > 0.999 else "<0.001" if score < 0.001 else f"{score:.3f}"

    def spelt(self, score: float) -> str:
        """Inside a sentence.

        >>> [ScoreKind.PROBABILITY.spelt(score) for score in (0.99999, 0.4567, 0.00001)]
        ['over 99.9%', '45.7%', 'under 0.01%']
        """
        return self.shown(score).replace("<", "under ").replace(">", "over ")

    def exact(self, score: float) -> str:
        """With digits enough to tell two thresholds apart."""
        return f"{score:.4g}" if self is ScoreKind.ANOMALY else f"{100 * score:.4g}%"

    def named(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A record for export, whose `probability` and `expected_loss` get the names that fit this kind."""
        own = {"probability": self.value, "expected_loss": "weighted_amount"}
        return {own.get(name, name): v for name, v in fields.items()} if self is ScoreKind.ANOMALY else fields
