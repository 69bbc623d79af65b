"""A model that needs no labels: it adds up how rare each of a row's warning signs is.

A value's surprise is minus the log of the share of rows that go at least as far. Columns of unknown meaning
have no risky side, so they are judged together, by the Mahalanobis distance of their normal scores.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.data.score_kinds import ScoreKind
from trustguard.features.feature_set import Matrix
from trustguard.models.classifiers.base import FITTING, Classifier, Floats, Settings, by_feature
from trustguard.progress import Progress

_KNOTS, _DIGITS = 65, 4
_FURTHEST_RANK = 3
"""A table stops short of the most extreme rows, whose values belong to single customers."""
_COMMONPLACE = 1.0
"""The surprise that counts for nothing: about a third of all rows go as far."""
_INLIER_SHARE, _TRIMMINGS, _RIDGE = 0.99, 4, 0.01
_NORMAL = NormalDist()


class Anomaly(Classifier):
    title = "Anomaly model"
    hyperparameters: ClassVar = {}
    scale = "points of surprise"
    score_kind = ScoreKind.ANOMALY

    @classmethod
    def fit(cls, train: Examples, held: Examples, settings: Settings, seed: int, progress: Progress) -> Self:
        """It reads no label. Without `train.signs`, every column is of unknown meaning."""
        progress(FITTING)
        matrix = train.matrix
        signs = np.full(matrix.shape[1], np.nan) if train.signs is None else train.signs
        tables = [
            _table(column, _normal_scores) if np.isnan(sign) else _table(np.sign(sign) * column, _surprises)
            for column, sign in zip(matrix.T, signs, strict=True)
        ]
        state = {"signs": signs, "tables": np.array(tables)}
        normal = cls(state)._levels(matrix)[:, np.isnan(signs)]
        state["centre"], state["precision"] = _shape_of_the_bulk(normal)
        distances = _parts_of_distance(normal, state["centre"], state["precision"]).sum(axis=1)
        state["distances"] = _table(distances, _surprises)
        state["means"] = cls(state)._points(matrix).mean(axis=0)
        return cls(state)

    def output(self, matrix: Matrix) -> Floats:
        return self._points(matrix).sum(axis=1)

    def shap(self, matrix: Matrix, owners: NDArray[np.intp]) -> tuple[float, Floats]:
        means = self.state["means"]
        return float(means.sum()), by_feature(self._points(matrix) - means, owners)

    def _points(self, matrix: Matrix) -> Floats:
        """What each cell adds to its row's output. The joint surprise is shared as the distance is."""
        signs, levels = self.state["signs"], self._levels(matrix)
        points, unknown = levels * np.abs(signs), np.isnan(signs)
        if unknown.any():
            parts = _parts_of_distance(levels[:, unknown], self.state["centre"], self.state["precision"])
            distance, (knots, surprises) = parts.sum(axis=1).clip(1e-9), self.state["distances"]
            beyond = np.log(np.maximum(distance / max(knots[-1], 1e-9), 1))
            joint = np.sqrt(unknown.sum()) * (np.interp(distance, knots, surprises) + beyond)
            points[:, unknown] = parts * (joint / distance)[:, None]
        return points

    def _levels(self, matrix: Matrix) -> Floats:
        """Each cell's surprise or normal score. A blank is not unusual."""
        levels = np.zeros(matrix.shape, order="F")
        for column, (sign, table) in enumerate(zip(self.state["signs"], self.state["tables"], strict=True)):
            if sign != 0:
                cells = -matrix[:, column] if sign < 0 else matrix[:, column]
                levels[:, column] = np.where(np.isnan(cells), 0, np.interp(cells, *table))
        return np.ascontiguousarray(levels)


def _table(values: NDArray[np.floating], level: Callable[[Floats, Floats], Floats]) -> Floats:
    """Rounded values, closer together in the tails, and the level of each."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) <= 2 * _FURTHEST_RANK:
        return np.zeros((2, _KNOTS))
    reach = -_NORMAL.inv_cdf(_FURTHEST_RANK / len(known))
    ranks = [int(_NORMAL.cdf(z) * len(known)) for z in np.linspace(-reach, reach, _KNOTS)]
    knots = np.array([float(f"{value:.{_DIGITS}g}") for value in known[ranks]], known.dtype)
    below, up_to = (
        (np.searchsorted(known, knots, side) + 0.5) / (len(known) + 1) for side in ("left", "right")
    )
    return np.array([knots, level(below, up_to)], np.float64)


def _surprises(below: Floats, _: Floats) -> Floats:
    return np.maximum(-np.log(1 - below) - _COMMONPLACE, 0)


def _normal_scores(below: Floats, up_to: Floats) -> Floats:
    return np.array([_NORMAL.inv_cdf(share) for share in (below + up_to) / 2])


def _shape_of_the_bulk(normal: Floats) -> tuple[Floats, Floats]:
    """The mean and the inverse covariance, without the outliers, which would otherwise hide themselves."""
    inliers = normal
    for _ in range(_TRIMMINGS):
        centre = inliers.mean(axis=0)
        covariance = (inliers - centre).T @ (inliers - centre) / len(inliers)
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(centre)))
        distances = _parts_of_distance(normal, centre, precision).sum(axis=1)
        inliers = normal[distances <= np.quantile(distances, _INLIER_SHARE)]
    # Rounded, so that the order in which a machine adds numbers does not reach the model's version.
    return centre.round(6), precision.round(6)


def _parts_of_distance(normal: Floats, centre: Floats, precision: Floats) -> Floats:
    """Each column's Shapley value in the squared Mahalanobis distance."""
    away = normal - centre
    return away * np.einsum("rc,cd->rd", away, precision)
