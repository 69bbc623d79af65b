"""Boosted trees and the anomaly model together, for when known frauds are too few to show every kind."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.features.feature_set import Matrix
from trustguard.models.calibration import Calibration
from trustguard.models.classifiers.anomaly import Anomaly
from trustguard.models.classifiers.base import Classifier, Floats, Hyperparameter, Settings
from trustguard.models.classifiers.boosting import Boosting
from trustguard.progress import Progress, silent

SHARE = "anomaly_share"


class Blend(Classifier):
    """A weighted mean of the two models' log-odds, so their SHAP values add up in the same way."""

    title = "Blend"
    hyperparameters: ClassVar = {
        SHARE: Hyperparameter("Share of the anomaly model", 0.5, 0, 1, (0.25, 0.5, 0.75)),
        **Boosting.hyperparameters,
    }

    @classmethod
    def fit(cls, train: Examples, held: Examples, settings: Settings, seed: int, progress: Progress) -> Self:
        trees = Boosting.fit(train, held, settings, seed, progress)
        honest = train.labels == 0
        usual = replace(train, matrix=train.matrix[honest], labels=train.labels[honest])
        anomaly = Anomaly.fit(usual, held, {}, seed, silent)
        line = Calibration.fit(anomaly.output(train.matrix), train.labels, 1 / train.fraud_weight)
        mix = {"line": np.array([line.slope, line.intercept]).round(6), SHARE: np.array(settings[SHARE])}
        return cls(trees.state | anomaly.state | mix)

    def with_share(self, share: float) -> Self:
        return type(self)(self.state | {SHARE: np.array(share)})

    def output(self, matrix: Matrix) -> Floats:
        share, (slope, intercept) = self.state[SHARE], self.state["line"]
        unusual = slope * self._anomaly.output(matrix) + intercept
        return (1 - share) * self._trees.output(matrix) + share * unusual

    def shap(self, matrix: Matrix, owners: NDArray[np.intp]) -> tuple[float, Floats]:
        share, (slope, intercept) = self.state[SHARE], self.state["line"]
        (base, learnt), (usual, unusual) = (
            part.shap(matrix, owners) for part in (self._trees, self._anomaly)
        )
        start = (1 - share) * base + share * (slope * usual + intercept)
        return float(start), (1 - share) * learnt + share * slope * unusual

    def settings_to_refit(self, settings: Settings, steps: int, growth: float) -> Settings:
        return self._trees.settings_to_refit(settings, steps, growth)

    @cached_property
    def _trees(self) -> Boosting:
        return Boosting(self.state)

    @cached_property
    def _anomaly(self) -> Anomaly:
        return Anomaly(self.state)
