"""Which features a model leans on, over many transactions: global SHAP importance and the beeswarm."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from trustguard.features.feature import Unit
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.scoring.words import shown

_ROWS_OF_EACH_CLASS = 250


@dataclass(frozen=True)
class Influence:
    """One feature. The tuples have an entry for each sampled transaction."""

    label: str
    on_frauds: float
    on_legitimate: float
    """Like `on_frauds`, the mean absolute SHAP value."""
    effects: tuple[float, ...]
    ranks: tuple[float | None, ...]
    """Where the value lies in the sample, from 0 to 1; None for a blank or a category."""
    values: tuple[str, ...]


@dataclass(frozen=True)
class Importance:
    scale: str
    frauds: int
    legitimate: int
    features: tuple[Influence, ...]
    """The strongest first."""

    @classmethod
    def of(cls, bundle: Bundle, transactions: Transactions, scored: ScoredRows) -> Self:
        """Frauds are sampled apart: at their real rate, what finds them would hardly show."""
        random = np.random.default_rng(0)
        frauds, legitimate = (
            random.choice(rows, min(len(rows), _ROWS_OF_EACH_CLASS), replace=False)
            for rows in (scored.rows[scored.labels == 1], scored.rows[scored.labels == 0])
        )
        values = bundle.features.values(transactions.rows(np.concatenate([frauds, legitimate])))
        effects = bundle.attribution(bundle.features.matrix(values)).values
        influences = [
            Influence(
                label=feature.label,
                on_frauds=float(np.abs(column[: len(frauds)]).mean()),
                on_legitimate=float(np.abs(column[len(frauds) :]).mean()),
                effects=tuple(column.round(5).tolist()),
                ranks=(None,) * len(column)
                if feature.unit is Unit.CATEGORY
                else _ranks(values[feature.name]),
                values=tuple(shown(feature, value, bundle.schema) for value in values[feature.name]),
            )
            for feature, column in zip(bundle.features.features, effects.T, strict=True)
        ]
        influences.sort(key=lambda influence: -influence.on_frauds - influence.on_legitimate)
        return cls(bundle.classifier.scale, len(frauds), len(legitimate), tuple(influences))


def _ranks(values: pl.Series) -> tuple[float | None, ...]:
    """
    >>> _ranks(pl.Series([0, 0, 0, 900, None, 7]))
    (0.0, 0.0, 0.0, 1.0, None, 0.5)
    """
    steps = values.rank("dense").cast(pl.Float64) - 1
    return tuple((steps / max(values.drop_nulls().n_unique() - 1, 1)).round(2))
