"""How columns are spread among frauds and among legitimate rows, and how they move together."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import BALANCES, Column, Kind, Role, Schema
from trustguard.data.values import spread

ROWS_A_CLASS = 50_000
MAX_CORRELATED = 12
_CLASSES = {"fraud": 1, "legitimate": 0, "unlabelled": None}
_BINS = 40
_MAX_CATEGORIES = 15
_SKEWED = 50


@dataclass(frozen=True)
class Distribution:
    bins: list[float] | list[str]
    """The edges of a number's bins, or else the commonest values."""
    shares: dict[str, list[float]]
    """For each class, the share of its filled cells in each bin."""
    logarithmic: bool = False

    @property
    def binned(self) -> bool:
        return isinstance(self.bins[0], float)


def _inputs(schema: Schema, *kinds: Kind) -> list[Column]:
    roles = (Role.AMOUNT, *BALANCES, Role.TYPE, Role.INPUT)
    return [
        column for role in roles for column in schema.columns if column.role is role and column.kind in kinds
    ]


def _class_rows(label: pl.Series) -> dict[str, tuple[pl.Series, int]]:
    """A sample of each class that is present, with the class's size. It seldom misses a fraud."""
    rows = {name: label.eq_missing(value).arg_true() for name, value in _CLASSES.items()}
    if len(rows["unlabelled"]) < len(label):
        del rows["unlabelled"]
    return {
        name: (spread(found, ROWS_A_CLASS).sort(), len(found)) for name, found in rows.items() if len(found)
    }


def distributions(frame: pl.DataFrame, schema: Schema, label: pl.Series) -> dict[str, Distribution]:
    classes = _class_rows(label)
    found = {}
    for column in _inputs(schema, Kind.NUMBER, Kind.CATEGORY):
        cells = {name: frame[column.name].gather(rows) for name, (rows, _) in classes.items()}
        if distribution := distribution_of(cells):
            found[column.name] = distribution
    return found


def distribution_of(cells: dict[str, pl.Series]) -> Distribution | None:
    """One column's cells in each class, on shared bins; None if all are blank."""
    filled = {name: values.drop_nulls() for name, values in cells.items() if values.count()}
    if not filled:
        return None
    together = pl.concat(filled.values())
    many = together.dtype.is_numeric() and together.n_unique() > _MAX_CATEGORIES
    return _histogram(filled) if many else _commonest(filled)


def _commonest(cells: dict[str, pl.Series]) -> Distribution:
    shares = {
        name: dict(values.rename("value").value_counts(normalize=True).rows())
        for name, values in cells.items()
    }
    values = sorted({value for share in shares.values() for value in share})
    values.sort(key=lambda value: -max(share.get(value, 0) for share in shares.values()))
    kept = values[:_MAX_CATEGORIES]
    kept = kept if isinstance(kept[0], str) else sorted(kept)
    names = [value if isinstance(value, str) else f"{value:g}" for value in kept]
    return Distribution(
        names, {name: [share.get(value, 0.0) for value in kept] for name, share in shares.items()}
    )


def _histogram(cells: dict[str, pl.Series]) -> Distribution:
    """The outermost bins take in the tails, so that one huge value does not flatten the picture."""
    values = {name: numbers.cast(pl.Float64).to_numpy() for name, numbers in cells.items()}
    quantiles = np.array([np.quantile(numbers, [0.002, 0.25, 0.998]) for numbers in values.values()])
    low, quartile, high = quantiles[:, 0].min(), quantiles[:, 1].min(), quantiles[:, 2].max()
    logarithmic = bool(low >= 0 and high - low > _BINS and high > _SKEWED * max(quartile, 1))
    if high - low <= _BINS and all((numbers % 1 == 0).all() for numbers in values.values()):
        edges = np.arange(np.floor(low), np.ceil(high) + 2) - 0.5  # One bin a value, or some would be empty.
    elif logarithmic:
        edges = np.geomspace(max(low, 1), high, _BINS + 1)
    else:
        edges = np.linspace(low, max(high, low + 1e-9), _BINS + 1)
    shares = {
        name: (np.histogram(numbers.clip(edges[0], edges[-1]), edges)[0] / len(numbers)).tolist()
        for name, numbers in values.items()
    }
    return Distribution(edges.tolist(), shares, logarithmic)


def correlations(frame: pl.DataFrame, schema: Schema, label: pl.Series) -> pl.DataFrame | None:
    """Pearson's, at the real fraud rate, between the label and the numbers that follow it most closely."""
    names = [
        *filter(None, [schema.name(Role.LABEL)]),
        *(column.name for column in _inputs(schema, Kind.NUMBER)),
    ]
    classes = _class_rows(label)
    if len(names) < 2 or not classes:
        return None
    rows = pl.concat([sample for sample, _ in classes.values()])
    weights = np.concatenate(
        [
            np.full(len(sample), size / len(sample) * (schema.legit_weight if name == "legitimate" else 1))
            for name, (sample, size) in classes.items()
        ]
    )
    numbers = pl.DataFrame(
        [cells for name in names if (cells := frame[name].gather(rows)).drop_nulls().n_unique() > 1]
    )
    if numbers.width < 2:
        return None
    matrix = _weighted_correlations(numbers.cast(pl.Float64).fill_null(strategy="mean").to_numpy(), weights)
    kept = np.sort(np.argsort(-np.abs(matrix[0]), kind="stable")[:MAX_CORRELATED])
    return pl.DataFrame(matrix[np.ix_(kept, kept)], schema=[numbers.columns[index] for index in kept])


def _weighted_correlations(values: NDArray, weights: NDArray) -> NDArray:
    covariance = np.cov(values, rowvar=False, aweights=weights, bias=True)
    deviation = np.sqrt(np.diag(covariance))
    return covariance / np.outer(deviation, deviation)
