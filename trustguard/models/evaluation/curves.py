"""The points of the evaluation charts: a few hundred points, however many rows there are."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.models.evaluation.metrics import Floats, share_interval
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.thresholds import Tradeoff

_MAX_POINTS = 400
_CALIBRATION_EDGES = (0.001, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9)


@dataclass(frozen=True)
class Curve:
    """Both the precision-recall and the ROC curve, from the highest threshold to the lowest."""

    thresholds: Floats
    recall: Floats
    precision: Floats
    false_alert_rate: Floats


def curve(scored: ScoredRows) -> Curve:
    tradeoff = Tradeoff.of(scored)
    kept = np.unique(np.linspace(0, len(tradeoff.thresholds) - 1, _MAX_POINTS).round().astype(int))
    legitimate = (scored.labels == 0).sum() * scored.legit_weight
    points = (tradeoff.thresholds, tradeoff.recall, tradeoff.precision, tradeoff.false_alerts / legitimate)
    return Curve(*(values[kept] for values in points))


def calibration_bands(scored: ScoredRows) -> pl.DataFrame:
    """For bands of probability: what the model `predicted`, and the share `observed` to be fraud.

    `low` and `high` are a 95% Wilson interval, found on the rows at hand and then weighted like the share.
    """
    rows = _weighted(scored).with_columns(band=np.searchsorted(_CALIBRATION_EDGES, scored.probability))
    weight, count, frauds = pl.col("weight"), pl.col("rows"), pl.col("frauds")
    bands = rows.group_by("band").agg(
        rows=pl.len().cast(pl.Float64),
        frauds=pl.col("fraud").sum().cast(pl.Float64),
        predicted=(pl.col("probability") * weight).sum() / weight.sum(),
    )
    low, high = share_interval(frauds, count)
    shares = {"observed": frauds / count, "low": low, "high": high}
    return bands.sort("band").with_columns(
        (share / (share + (1 - share) * scored.legit_weight)).clip(0, 1).alias(name)
        for name, share in shares.items()
    )


def by_type(scored: ScoredRows, types: pl.Series, threshold: float) -> pl.DataFrame:
    """Frauds, catches and false alerts for each type of transaction, those with most fraud first."""
    fraud, alert, weight = pl.col("fraud"), pl.col("probability") >= threshold, pl.col("weight")
    caught = pl.col("caught")
    groups = _weighted(scored).with_columns(type=types).group_by("type")
    counts = groups.agg(
        transactions=weight.sum(),
        frauds=fraud.sum(),
        caught=(fraud & alert).sum(),
        false_alerts=weight.filter(alert & ~fraud).sum(),
    )
    return counts.with_columns(
        recall=(caught / pl.col("frauds")).fill_nan(None),
        precision=(caught / (caught + pl.col("false_alerts"))).fill_nan(None),
    ).sort("frauds", "transactions", "type", descending=[True, True, False])


def _weighted(scored: ScoredRows) -> pl.DataFrame:
    fraud = scored.labels == 1
    weight = np.where(fraud, 1.0, scored.legit_weight)
    return pl.DataFrame({"fraud": fraud, "probability": scored.probability, "weight": weight})
