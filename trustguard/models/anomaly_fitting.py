"""Fitting the anomaly model, and putting its output on a scale from 0 to 1."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trustguard.balancing.methods import Examples, thinned
from trustguard.data.schema import Role
from trustguard.errors import InputError
from trustguard.features.feature_set import FeatureSet
from trustguard.features.history import DAY
from trustguard.features.timeline import Ints
from trustguard.models.alert_volume import USUAL_SHARE, AlertVolume
from trustguard.models.calibration import Calibration
from trustguard.models.classifiers.anomaly import Anomaly
from trustguard.models.evaluation.metrics import Floats
from trustguard.models.evaluation.one_rule import OneRule
from trustguard.models.fitting import Fit
from trustguard.models.predictor import Predictor
from trustguard.models.recipes import Recipe
from trustguard.models.splits import HELD_SHARE
from trustguard.models.training_data import TrainingData
from trustguard.models.warning_signs import warning_signs
from trustguard.progress import Progress, silent

MIN_ROWS = 200
_MAX_ROWS, _RECENT_ROWS = 200_000, 2_000
_WARM_UP_SHARE = 1 / 3
"""In the first part of a file every device and payee looks new, so the model learns from the rest."""


@dataclass(frozen=True)
class AnomalyFit:
    predictor: Predictor
    volume: AlertVolume
    recent: pl.DataFrame
    """The rows behind `volume`, with their history."""
    scores: Floats


def fit_anomaly(prepared: TrainingData, rows: Ints, recipe: Recipe, progress: Progress) -> AnomalyFit:
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"An anomaly model needs at least {MIN_ROWS} rows to see what is usual, and has {len(rows):,}. "
            "Export a longer period."
        )
    progress("Computing features")
    if (seconds := prepared.splitter.seconds) is not None:
        rows = rows[np.argsort(np.nan_to_num(seconds[rows], nan=-np.inf), kind="stable")]
    warm = rows[int(len(rows) * _WARM_UP_SHARE) :] if prepared.transactions.rules else rows
    latest = warm if seconds is None else warm[-max(int(len(rows) * HELD_SHARE), _RECENT_ROWS) :]

    table = prepared.transactions.rows(_drawn(warm, recipe.seed))
    features = _warning_features(table, prepared, recipe)
    matrix = features.matrix(features.values(table))
    examples = Examples(matrix, np.zeros(len(matrix), np.int8), signs=warning_signs(features))
    classifier = Anomaly.fit(examples, examples, {}, recipe.seed, progress)

    drawn = _drawn(latest, recipe.seed)
    recent = prepared.transactions.rows(drawn)
    output = classifier.output(features.matrix(features.values(recent)))
    weights = np.where(prepared.labels[drawn] == 1, 1.0, prepared.schema.legit_weight)
    line = _scale(AlertVolume.of(output, weights, None))
    first, last = prepared.period(latest) or (0, 0)
    rows_a_day = float(len(latest) * weights.mean() * DAY / (last - first)) if last > first else None
    scores = line.probability(output)
    volume = AlertVolume.of(scores, weights, rows_a_day)
    return AnomalyFit(Predictor(features, classifier, line), volume, recent, scores)


def held_out_fit(prepared: TrainingData, threshold: float, recipe: Recipe) -> Fit:
    """The model as made from the rows before the test period, for the labels to measure."""
    split, labels = prepared.split, prepared.labels
    predictor = fit_anomaly(prepared, np.union1d(split.train, split.validation), recipe, silent).predictor
    (learnt, thinning), (validated, validation_thinning) = (
        thinned(rows, labels, _MAX_ROWS, recipe.seed) for rows in (split.train, split.validation)
    )
    examples = Examples(predictor.matrix(prepared.transactions.rows(learnt)), labels[learnt])
    rule = OneRule.fit(examples, prepared.schema.legit_weight * thinning)
    rows = prepared.transactions.rows(validated)
    scored = prepared.scored(validated, predictor.probability(predictor.matrix(rows)), validation_thinning)
    return Fit(predictor, threshold, {}, 0, (), rule, scored, rows, 1)


def _drawn(rows: Ints, seed: int) -> Ints:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:_MAX_ROWS])


def _warning_features(table: pl.DataFrame, prepared: TrainingData, recipe: Recipe) -> FeatureSet:
    schema, rules = prepared.schema, prepared.transactions.rules
    as_usual = table.with_columns(pl.lit(0, pl.Int8).alias(schema[Role.LABEL]))
    every = FeatureSet.fit(as_usual, schema, recipe.features, prepared.taken, rules)
    warns = iter(warning_signs(every) != 0)
    columns, computed = (
        tuple(name for name in names if next(warns)) for names in (every.columns, every.computed)
    )
    if not (columns or computed):
        raise InputError(
            "An anomaly model finds nothing to judge here. Add the amount, or the time and the account."
        )
    return replace(every, columns=columns, computed=computed)


def _scale(outputs: AlertVolume) -> Calibration:
    """One row in 200 scores 0.5 or more, and one in 20 scores 0.02 or more."""
    rare, uncommon = outputs.threshold_at(USUAL_SHARE), outputs.threshold_at(10 * USUAL_SHARE)
    slope = math.log(0.98 / 0.02) / max(rare - uncommon, 1.0)
    return Calibration(slope, -slope * rare)
