"""Logistic regression: the model that an auditor can check by hand."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.features.feature_set import Matrix
from trustguard.models.classifiers.base import (
    FITTING,
    Classifier,
    Floats,
    Hyperparameter,
    Settings,
    by_feature,
)
from trustguard.models.classifiers.scaling import LOG_SCALE, fit_scaling, scaled, scaled_owners
from trustguard.progress import Progress


class Logistic(Classifier):
    title = "Logistic regression"
    hyperparameters: ClassVar = {
        "penalty": Hyperparameter("L2 penalty", 1.0, 1e-4, 1e4, (0.1, 1, 10, 100)),
        "log_scale": LOG_SCALE,
    }

    @classmethod
    def fit(cls, train: Examples, held: Examples, settings: Settings, seed: int, progress: Progress) -> Self:
        from sklearn.linear_model import LogisticRegression

        progress(FITTING)
        state = fit_scaling(train, log_scale=bool(settings["log_scale"]))
        model = LogisticRegression(C=1 / settings["penalty"], solver="newton-cholesky", max_iter=200)
        model.fit(scaled(train.matrix, state), train.labels, train.weights)
        return cls({**state, "weights": model.coef_[0], "intercept": model.intercept_[0]})

    def output(self, matrix: Matrix) -> Floats:
        return scaled(matrix, self.state) @ self.state["weights"] + self.state["intercept"]

    def shap(self, matrix: Matrix, owners: NDArray[np.intp]) -> tuple[float, Floats]:
        reference, weights = self.state["reference"], self.state["weights"]
        effects = (scaled(matrix, self.state) - reference) * weights
        base = float(reference @ weights + self.state["intercept"])
        return base, by_feature(effects, scaled_owners(owners, self.state))
