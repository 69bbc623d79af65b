"""A feed-forward network. Keras trains it; scoring is four matrix products and needs no TensorFlow."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.features.feature_set import Matrix
from trustguard.libraries import load_library
from trustguard.models.classifiers.base import Classifier, Floats, Hyperparameter, Settings
from trustguard.models.classifiers.scaling import LOG_SCALE, fit_scaling, scaled, scaled_owners
from trustguard.progress import Progress

_LAYERS = 4
_ORDERS = 8
_ROWS_AT_ONCE = 8192


class Network(Classifier):
    title = "Neural network"
    hyperparameters: ClassVar = {
        "epochs": Hyperparameter("Most epochs", 70, 1, 1000),
        "batch": Hyperparameter("Batch size", 512, 8, 65536, (192, 512, 1024)),
        "learning_rate": Hyperparameter("Learning rate", 0.003, 1e-6, 1, (0.0003, 0.001, 0.003, 0.01)),
        "patience": Hyperparameter("Stop after this many epochs with no gain (0: never)", 8, 0, 1000),
        "log_scale": LOG_SCALE,
    }

    @classmethod
    def fit(cls, train: Examples, held: Examples, settings: Settings, seed: int, progress: Progress) -> Self:
        load_library("tensorflow")
        from trustguard.models.classifiers.network_training import trained_layers

        state = fit_scaling(train, log_scale=bool(settings["log_scale"]))
        train, held = (
            Examples(scaled(part.matrix, state).astype(np.float32), part.labels, part.fraud_weight)
            for part in (train, held)
        )
        for depth, (weights, bias) in enumerate(trained_layers(train, held, settings, seed, progress)):
            state |= {f"weights_{depth}": weights, f"bias_{depth}": bias}
        return cls(state)

    def settings_to_refit(self, settings: Settings, steps: int, growth: float) -> Settings:
        return {**settings, "epochs": steps}

    def output(self, matrix: Matrix) -> Floats:
        parts = np.split(matrix, range(_ROWS_AT_ONCE, len(matrix), _ROWS_AT_ONCE))
        return np.concatenate([self._forward(scaled(part, self.state)) for part in parts])

    def shap(self, matrix: Matrix, owners: NDArray[np.intp]) -> tuple[float, Floats]:
        """Shapley values by sampling: switch features from the reference to the row in fixed random orders.

        Each order is also walked backwards, which makes pairwise effects exact. Every walk adds up.
        """
        reference, count = self.state["reference"], int(owners.max()) + 1
        ranks = np.random.default_rng(0).permuted(np.tile(np.arange(count), (_ORDERS, 1)), axis=1)
        ranks = np.vstack([ranks, count - 1 - ranks])
        switched = ranks[:, None, scaled_owners(owners, self.state)] < np.arange(count + 1)[:, None]
        values = np.empty((len(matrix), count))
        for row, point in enumerate(scaled(matrix, self.state)):
            walks = self._forward(np.where(switched, point, reference).reshape(-1, len(point)))
            steps = np.diff(walks.reshape(len(ranks), count + 1))
            values[row] = np.take_along_axis(steps, ranks, axis=1).mean(axis=0)
        return float(self._forward(reference[None])[0]), values

    def _forward(self, signal: Floats) -> Floats:
        for depth in range(_LAYERS):
            signal = signal @ self.state[f"weights_{depth}"] + self.state[f"bias_{depth}"]
            if depth < _LAYERS - 1:
                np.maximum(signal, 0, out=signal)
        return signal[:, 0]
