"""What traffic looked like when a model was made: coarse enough to hold no customer's values."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.schema import Column, Kind, Role
from trustguard.features.feature import Unit
from trustguard.features.feature_set import FeatureSet
from trustguard.models.evaluation.metrics import Floats

_DIGITS = 3
_DECILES = np.arange(1, 10) / 10
_SCORE_QUANTILES = np.array([0.25, 0.5, 0.75, 0.9, 0.97, 0.99])


@dataclass(frozen=True)
class BinnedDistribution:
    edges: tuple[float, ...]
    shares: tuple[float, ...]
    """One for each band that the edges make, then one for blanks."""

    @classmethod
    def of(cls, values: Floats, weights: Floats, edges: Floats) -> Self:
        band = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
        shares = np.bincount(band, weights, len(edges) + 2) / weights.sum()
        return cls(tuple(edges.tolist()), tuple(shares.round(6).tolist()))


@dataclass(frozen=True)
class Reference:
    features: dict[str, BinnedDistribution]
    scores: BinnedDistribution
    typical: dict[str, float | str | None]
    """A rounded median or the commonest value of each input column, to start a form with."""
    blanks: dict[str, float] = field(default_factory=dict)
    """The share of blanks in each input column. Bundles of version 0.1.0 lack it."""

    @classmethod
    def of(cls, rows: pl.DataFrame, features: FeatureSet, probability: Floats, legit_weight: float) -> Self:
        legitimate = rows[features.schema[Role.LABEL]].ne_missing(1).to_numpy()
        weights = np.where(legitimate, legit_weight, 1.0)
        distributions = {}
        for name, values in feature_numbers(features, features.values(rows)).items():
            if name in features.categories:
                edges = np.arange(-1.0, len(features.categories[name]) - 1)
            else:
                edges = _edges(values[legitimate], _DECILES)
            distributions[name] = BinnedDistribution.of(values, weights, edges)
        scores = BinnedDistribution.of(
            probability, weights, _edges(probability[legitimate], _SCORE_QUANTILES)
        )
        usual = rows.filter(legitimate)
        typical = {column.name: _typical(usual[column.name], column, features) for column in features.inputs}
        blanks = {
            column.name: round(float(np.average(rows[column.name].is_null().to_numpy(), weights=weights)), 4)
            for column in features.inputs
        }
        return cls(distributions, scores, typical, blanks)


def feature_numbers(features: FeatureSet, values: pl.DataFrame) -> dict[str, Floats]:
    """Feature values as the distributions count them: a category by its code."""
    return {
        f.name: (
            features.codes(values[f.name]) if f.unit is Unit.CATEGORY else values[f.name].to_numpy()
        ).astype(float)
        for f in features.features
    }


def _edges(values: Floats, quantiles: Floats) -> Floats:
    known = values[~np.isnan(values)]
    return np.unique([_rounded(edge) for edge in np.quantile(known, quantiles)] if len(known) else [])


def _typical(cells: pl.Series, column: Column, features: FeatureSet) -> float | str | None:
    if column.name in features.categories:
        return next(iter(features.categories[column.name]), None)
    if column.role in (Role.DIRECTION, Role.STATUS, Role.TYPE):
        return cells.cast(pl.String).drop_nulls().mode().sort().first()  # type: ignore[return-value]
    if column.role is Role.CREDIT:
        return None
    if column.kind not in (Kind.NUMBER, Kind.DATETIME) or cells.null_count() == len(cells):
        return None
    if column.kind is Kind.NUMBER:
        return _rounded(cells.cast(pl.Float64).to_frame().median().item())
    middle = cells.to_frame().median().item()
    return f"{middle:%Y}-01-01 00:00:00" if column.role is Role.BIRTH_DATE else f"{middle:%Y-%m-%d} 12:00:00"


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")
