"""The baseline that a model must beat: the best single cut on a single feature."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.data.display import readable
from trustguard.features.feature import Unit
from trustguard.features.feature_set import FeatureSet, Matrix
from trustguard.features.history import DAY, HOUR

_LEGITIMATE_ROWS = 60_000

_DURATIONS = ((DAY, " days"), (HOUR, " hours"), (60, " minutes"))


@dataclass(frozen=True)
class OneRule:
    column: int
    sign: int
    cut: float

    @classmethod
    def fit(cls, real: Examples, legit_weight: float) -> Self:
        """The rule with the best F1 on the training rows."""
        legitimate_rows = np.flatnonzero(real.labels == 0)
        stride = max(1, len(legitimate_rows) // _LEGITIMATE_ROWS)
        frauds, legitimate = real.matrix[real.labels == 1], real.matrix[legitimate_rows[::stride]]
        candidates = [
            (
                *_best_cut(sign * frauds[:, column], sign * legitimate[:, column], legit_weight * stride),
                column,
                sign,
            )
            for column in range(frauds.shape[1])
            for sign in (1, -1)
        ]
        _, cut, column, sign = max(candidates, key=lambda candidate: candidate[0])
        return cls(column, sign, cut)

    def fires(self, matrix: Matrix) -> NDArray[np.bool_]:
        return self.sign * matrix[:, self.column] >= self.cut

    def words(self, features: FeatureSet) -> str:
        owner = features.owners[self.column]
        feature, negation = features.features[owner], "" if self.sign > 0 else "not "
        if feature.unit is Unit.CATEGORY:
            code = features.indicators(feature.name)[self.column - np.searchsorted(features.owners, owner)]
            return f"{feature.label} is {negation}{readable(features.categories[feature.name][code])}"
        if feature.unit is Unit.FLAG:
            return f"{negation}{feature.label}".capitalize()
        cut, unit = self.sign * self.cut, ""
        if feature.unit is Unit.SECONDS:
            length, unit = next((each for each in _DURATIONS if abs(cut) >= 2 * each[0]), (1, " seconds"))
            cut /= length
        cut = float(f"{cut:.3g}")
        return f"{feature.label} is at {'least' if self.sign > 0 else 'most'} {cut:,.10g}{unit}"


def _best_cut(
    frauds: NDArray[np.float32], legitimate: NDArray[np.float32], weight: float
) -> tuple[float, float]:
    known, others = np.sort(frauds[~np.isnan(frauds)]), np.sort(legitimate[~np.isnan(legitimate)])
    if not len(known):
        return 0.0, np.inf
    caught = len(known) - np.searchsorted(known, known)
    f1 = 2 * caught / (caught + len(frauds) + weight * (len(others) - np.searchsorted(others, known)))
    return float(f1.max()), float(known[f1.argmax()])
