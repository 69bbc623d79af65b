"""How like real frauds the made-up ones are, and whether they are merely the training rows again."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.balancing.gan.formulas import own_features
from trustguard.balancing.gan.marginals import Floats
from trustguard.balancing.gan.row_encoder import learnt_part
from trustguard.data.schema import Schema
from trustguard.features.feature import Feature, Unit
from trustguard.features.row_features import INPUT_ROLES, column_feature
from trustguard.features.timeline import Ints

COPYING_BELOW = 0.8
COLLAPSE_BELOW = 0.75
_SAFE_DISTANCE = 0.9
_MAX_INDICATORS = 64
_NEIGHBOURS = 5
_EPSILON = 1e-5


@dataclass(frozen=True)
class Fidelity:
    detection: float
    """The AUC of a random forest that tells made-up rows from real ones; 0.5 is perfect."""
    ks: dict[str, float]
    correlation_error: float
    """The mean gap between the two sets' correlations."""
    distance: float
    """The median distance to the nearest training row, over the same for real frauds that were not learnt."""
    close_distance: float
    """The same at the 5th percentile."""
    copies: float
    """The share of made-up rows that equal a training row in every measured feature."""
    coverage: float
    """The share of real frauds with a made-up row near them."""

    @property
    def mean_ks(self) -> float:
        return float(np.mean(list(self.ks.values())))

    @property
    def faults(self) -> list[str]:
        found = []
        if self.coverage < COLLAPSE_BELOW:
            found.append(
                f"Mode collapse: only {self.coverage:.0%} of the real frauds have a generated row near them."
            )
        if self.distance < COPYING_BELOW:
            found.append(
                f"Copying: generated rows lie {self.distance:.2f} times as far from the training rows as new "
                "real frauds do. Treat them as real customers' data."
            )
        return found

    @property
    def shortfall(self) -> float:
        """Lower is better. Copying is the easy way to fool a detector, so it costs more than it can gain."""
        copying = max(0.0, _SAFE_DISTANCE - self.distance)
        return max(self.detection, 0.5) + self.mean_ks + self.correlation_error + 3 * copying


class FidelityEvaluator:
    """Measures rows by the features that a classifier would see, standardised on the learnt frauds."""

    def __init__(self, learnt: pl.DataFrame, schema: Schema) -> None:
        schema = learnt_part(schema)
        features = [column_feature(column, schema) for column in schema.columns if column.role in INPUT_ROLES]
        self.features: dict[str, Feature] = {}
        for feature in (*features, *own_features(schema)):
            taken = feature.label in self.features
            self.features[f"{feature.label} ({feature.name})" if taken else feature.label] = feature
        values = self.values(learnt)
        self._categories = {
            cells.name: cells.alias("value").value_counts().sort("count", "value", descending=True)["value"]
            for cells in values.select(pl.selectors.string())
        }
        numbers = values.drop(list(self._categories))
        self._centre = {cells.name: cells.mean() or 0.0 for cells in numbers}
        self._spread = {cells.name: cells.std(ddof=0) or 1.0 for cells in numbers}
        self._learnt, self._hashes = self._points(values), values.hash_rows().implode()

    def values(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One column for each feature, under its label."""
        return rows.select(
            (f.formula if f.unit is Unit.CATEGORY else _finite(f.formula)).alias(label)
            for label, f in self.features.items()
        )

    def nearest(self, rows: pl.DataFrame) -> Ints:
        """The position of the learnt fraud that each row is most like."""
        return _neighbours(self._learnt, self._points(self.values(rows)), 1)[1][:, 0]

    def measure(
        self, made: pl.DataFrame, real: pl.DataFrame, *, learnt: bool = False, thorough: bool = False
    ) -> Fidelity:
        """`made` has at least as many rows as `real`. Say so if the real rows are among the `learnt` ones.

        Detection is by five folds of 200 trees if `thorough`, and otherwise by 50 trees' out-of-bag votes.
        """
        made_values, real_values = self.values(made), self.values(real)
        made_points, real_points = self._points(made_values), self._points(real_values)
        made_codes, real_codes = self._codes(made_values), self._codes(real_values)
        gaps = _neighbours(self._learnt, made_points, 1)[0][:, 0]
        real_gaps = _neighbours(self._learnt, real_points, 1 + learnt)[0][:, -1]
        ratios = (np.percentile(gaps, [50, 5]) + _EPSILON) / (np.percentile(real_gaps, [50, 5]) + _EPSILON)
        return Fidelity(
            detection=_detection(made_codes[: real.height], real_codes, thorough),
            ks=dict(zip(self.features, map(_ks, made_codes.T, real_codes.T), strict=True)),
            correlation_error=_correlation_error(made_codes, real_codes),
            distance=float(ratios[0]),
            close_distance=float(ratios[1]),
            copies=int(made_values.hash_rows().is_in(self._hashes).sum()) / made.height,
            coverage=_coverage(made_points[: real.height], real_points),
        )

    def _codes(self, values: pl.DataFrame) -> Floats:
        """One number for each feature: a category by how common it is, a blank as the mean."""
        return np.column_stack([self._coded(cells) for cells in values])

    def _coded(self, cells: pl.Series) -> Floats:
        if (known := self._categories.get(cells.name)) is not None:
            return cells.replace_strict(known, range(len(known)), default=len(known)).to_numpy()
        return ((cells - self._centre[cells.name]) / self._spread[cells.name]).fill_null(0).to_numpy()

    def _points(self, values: pl.DataFrame) -> Floats:
        """For distances, categories are indicators: no two are nearer than any other two."""
        parts = []
        for name, codes in zip(values.columns, self._codes(values).T, strict=True):
            count = min(len(self._categories.get(name, ())), _MAX_INDICATORS)
            parts.append(codes[:, None] == np.arange(count) if count else codes)
        return np.column_stack(parts).astype(np.float64)


def _finite(formula: pl.Expr) -> pl.Expr:
    numbers = formula.cast(pl.Float64)
    return pl.when(numbers.is_finite()).then(numbers)


def _neighbours(among: Floats, points: Floats, count: int) -> tuple[Floats, Ints]:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=count).fit(among).kneighbors(points)


def _coverage(made: Floats, real: Floats) -> float:
    """Near is by the spacing of either set, so that a generator that is merely blurred has not collapsed."""
    made_reach, real_reach = (_neighbours(part, part, 1 + _NEIGHBOURS)[0][:, -1] for part in (made, real))
    gaps, nearest = _neighbours(made, real, 1)
    return float((gaps <= np.maximum(real_reach[:, None], made_reach[nearest]) + _EPSILON).mean())


def _detection(made: Floats, real: Floats, thorough: bool) -> float:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    points, is_made = np.vstack([real, made]), np.repeat([0, 1], [len(real), len(made)])
    if thorough:
        forest, folds = (
            RandomForestClassifier(200, random_state=0),
            StratifiedKFold(5, shuffle=True, random_state=0),
        )
        return float(cross_val_score(forest, points, is_made, cv=folds, scoring="roc_auc").mean())
    forest = RandomForestClassifier(50, oob_score=True, random_state=0).fit(points, is_made)
    return float(roc_auc_score(is_made, forest.oob_decision_function_[:, 1]))


def _ks(made: Floats, real: Floats) -> float:
    """The widest gap between two cumulative distributions.

    >>> _ks(np.array([1, 2, 3, 4]), np.array([3, 4, 5, 6]))
    0.5
    """
    both = np.concatenate([made, real])
    shares = [np.searchsorted(np.sort(part), both, "right") / len(part) for part in (made, real)]
    return float(np.abs(shares[0] - shares[1]).max())


def _correlation_error(made: Floats, real: Floats) -> float:
    """By rank, since one outlier can decide a plain correlation between amounts."""
    from scipy.stats import rankdata

    def correlations(points: Floats) -> Floats:
        ranks = rankdata(points, axis=0) - (len(points) + 1) / 2
        ranks /= np.maximum(np.linalg.norm(ranks, axis=0), _EPSILON)
        return (ranks.T @ ranks)[np.triu_indices(points.shape[1], 1)]

    gaps = np.abs(correlations(made) - correlations(real))
    return float(gaps.mean()) if len(gaps) else 0.0
