"""A model's probabilities on labelled rows that it did not learn from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trustguard.models.evaluation.metrics import Floats, Metrics, evaluate


@dataclass(frozen=True)
class ScoredRows:
    rows: NDArray[np.int64]
    """Positions in the frame that they came from, counted from 0."""
    labels: NDArray[np.int8]
    probability: Floats
    amounts: Floats | None
    legit_weight: float
    days: float | None
    """How many days of the whole traffic these rows stand for, where there is a time column."""

    def figures(self, threshold: float) -> Metrics:
        return evaluate(
            self.labels, self.probability, threshold, amounts=self.amounts, legit_weight=self.legit_weight
        )
