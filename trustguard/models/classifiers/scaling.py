"""Inputs for the models that cannot take raw amounts or blanks as trees do."""

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.features.feature_set import Matrix
from trustguard.models.classifiers.base import Arrays, Floats, Hyperparameter

LOG_SCALE = Hyperparameter("Put inputs on a log scale (1) or not (0)", 1, 0, 1)
_MAX_DEVIATIONS = 30


def fit_scaling(train: Examples, *, log_scale: bool) -> Arrays:
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(_squashed(train.matrix, log_scale))
    state = {
        "log_scale": np.array(log_scale),
        "centre": np.nan_to_num(scaler.mean_),
        "spread": np.nan_to_num(scaler.scale_, nan=1.0),
        "sometimes_blank": np.flatnonzero(np.isnan(train.matrix).any(axis=0)),
    }
    # Explanations compare a row with the average legitimate one, which is no customer's row.
    return {**state, "reference": scaled(train.matrix[train.labels == 0], state).mean(axis=0)}


def scaled(matrix: Matrix, state: Arrays) -> Floats:
    """Standardised columns with a blank at the mean, then a flag for each column that is sometimes blank."""
    standard = (_squashed(matrix, bool(state["log_scale"])) - state["centre"]) / state["spread"]
    standard = np.nan_to_num(standard, copy=False).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
    return np.hstack([standard, np.isnan(matrix[:, state["sometimes_blank"]])])


def scaled_owners(owners: NDArray[np.intp], state: Arrays) -> NDArray[np.intp]:
    return np.append(owners, owners[state["sometimes_blank"]])


def _squashed(matrix: Matrix, log_scale: bool) -> Floats:
    return np.arcsinh(matrix, dtype=np.float64) if log_scale else matrix.astype(np.float64)
