"""Fitting a calibrated model on a split's training and validation rows, and then again on all the rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples, Stage, balanced, rows_to_learn, stage, thinned
from trustguard.features.feature_set import FeatureSet
from trustguard.features.timeline import Ints
from trustguard.models.calibration import Calibration
from trustguard.models.classifiers.base import Classifier, Settings
from trustguard.models.classifiers.families import FAMILIES
from trustguard.models.evaluation.metrics import Floats, average_precision
from trustguard.models.evaluation.one_rule import OneRule
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.predictor import Predictor
from trustguard.models.recipes import Recipe
from trustguard.models.splits import Split
from trustguard.models.thresholds import Tradeoff
from trustguard.models.training_data import TrainingData
from trustguard.models.warning_signs import warning_signs
from trustguard.progress import Progress, silent

_VALIDATED_LEGITIMATE_ROWS = 300_000
_WATCHED_LEGITIMATE_ROWS = 60_000
_WIDE_COLUMNS, _MANY_FRAUDS = 100, 2000
_WATCHED_IN_REFIT = 20
_FRAUDS_TO_RECALIBRATE = 50
REFITTING = "Learning from all the rows"


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    threshold: float
    settings: Settings
    trials: int
    stages: tuple[Stage, ...]
    one_rule: OneRule
    validation: ScoredRows
    validation_rows: pl.DataFrame
    steps: int
    """How many trees or epochs it went through."""


def fit(prepared: TrainingData, split: Split, recipe: Recipe, progress: Progress) -> Fit:
    progress("Computing features")
    labels, transactions = prepared.labels, prepared.to_learn_from
    features, real, thinning, examples, stages = _examples(prepared, split.train, recipe, progress)

    validated, validation_thinning = thinned(
        split.validation, labels, _VALIDATED_LEGITIMATE_ROWS, recipe.seed
    )
    validation_rows = transactions.rows(validated)
    validation = Examples(features.matrix(features.values(validation_rows)), labels[validated])
    weight = prepared.schema.legit_weight * validation_thinning
    steps = [1]

    def counting(stage: str, fraction: float | None = None, /, **figures: float) -> None:
        steps.append(int(figures.get("step", 1)))
        progress(stage, fraction, **figures)

    classifier, settings, trials = _best(
        examples, validation, weight, stages[-1].fraud_rate, recipe, counting
    )

    progress("Calibrating")
    log_odds = classifier.log_odds(classifier.output(validation.matrix))
    calibration = Calibration.fit(log_odds, validation.labels, weight)
    scored = prepared.scored(validated, calibration.probability(log_odds), validation_thinning)
    published_cut = float(calibration.probability(np.zeros(1))[0])
    return Fit(
        predictor=Predictor(features, classifier, calibration),
        threshold=published_cut if recipe.protocol else Tradeoff.of(scored).for_best_f1(),
        settings=settings,
        trials=trials,
        stages=tuple(stages),
        one_rule=OneRule.fit(real, prepared.schema.legit_weight * thinning),
        validation=scored,
        validation_rows=validation_rows,
        steps=max(steps),
    )


def refit(
    prepared: TrainingData,
    first: Fit,
    rows: Ints,
    latest: ScoredRows | None,
    recipe: Recipe,
    progress: Progress,
) -> Predictor:
    """The same model, learnt from `rows`, which include those that `first` was validated and tested on.

    No unseen row is left to calibrate it. So it takes the first fit's calibration, corrected on the `latest`
    rows that that fit scored, and moved by as much as balancing has changed the odds of fraud.
    """

    def stepping(_: str, fraction: float | None = None, /, **figures: float) -> None:
        progress(REFITTING, fraction)

    stepping(REFITTING)
    features, _, _, examples, stages = _examples(prepared, rows, recipe, stepping)
    growth = stages[0].frauds / first.stages[0].frauds
    settings = first.predictor.classifier.settings_to_refit(first.settings, first.steps, growth)
    watched = Examples(examples.matrix[::_WATCHED_IN_REFIT], examples.labels[::_WATCHED_IN_REFIT])
    if len(np.unique(watched.labels)) < 2:
        watched = examples
    watched = replace(watched, fraud_weight=examples.fraud_weight)
    classifier = FAMILIES[recipe.model].fit(examples, watched, settings, recipe.seed, stepping)

    line = first.predictor.calibration
    if latest is not None and latest.labels.sum() >= _FRAUDS_TO_RECALIBRATE:
        line = line.corrected(latest.probability, latest.labels, latest.legit_weight)
    shift = _added_log_odds(stages) - _added_log_odds(first.stages)
    return Predictor(features, classifier, replace(line, intercept=line.intercept - line.slope * shift))


def tested(
    prepared: TrainingData, fitted: Fit, rows: Ints, progress: Progress
) -> tuple[ScoredRows, ScoredRows]:
    """The model's and the one-rule baseline's scores on `rows`."""

    def scores(_: Ints, chunk: pl.DataFrame) -> tuple[Floats, NDArray[np.bool_]]:
        matrix = fitted.predictor.matrix(chunk)
        return fitted.predictor.probability(matrix), fitted.one_rule.fires(matrix)

    wanted = fitted.predictor.features.columns_read
    chunks = prepared.transactions.in_chunks(scores, partial(progress, "Testing"), rows, wanted)
    probability, fired = zip(*chunks, strict=True)
    scored = prepared.scored(rows, np.concatenate(probability))
    return scored, replace(scored, probability=np.concatenate(fired).astype(np.float64))


def _examples(
    prepared: TrainingData, rows: Ints, recipe: Recipe, progress: Progress
) -> tuple[FeatureSet, Examples, float, Examples, list[Stage]]:
    """The features, the real examples and their thinning, then the balanced examples and their stages."""
    labels, transactions = prepared.labels, prepared.to_learn_from
    learnt, thinning = rows_to_learn(rows, labels, recipe.balancing, recipe.seed)
    table = transactions.rows(learnt)
    features = FeatureSet.fit(
        table, prepared.schema, recipe.features, prepared.taken, prepared.transactions.rules
    )
    real = Examples(features.matrix(features.values(table)), labels[learnt])
    stages = [stage("Training rows", labels[rows])]
    stages += [stage("Undersampling", real.labels)] if thinning > 1 else []
    examples, later_stages = balanced(table, real, features, recipe.balancing, recipe.seed, progress)
    examples = replace(examples, signs=warning_signs(features)[features.owners])
    return features, real, thinning, examples, stages + later_stages


def _added_log_odds(stages: Sequence[Stage]) -> float:
    real, felt = (stage.fraud_rate / (1 - stage.fraud_rate) for stage in (stages[0], stages[-1]))
    return math.log(felt / real)


def _best(
    examples: Examples,
    validation: Examples,
    weight: float,
    fraud_rate: float,
    recipe: Recipe,
    progress: Progress,
) -> tuple[Classifier, Settings, int]:
    """The recipe's own settings, or the best on validation AP of those that the search has time for."""
    family, held = FAMILIES[recipe.model], _watched(validation, fraud_rate, recipe.seed)
    is_wide = examples.matrix.shape[1] >= _WIDE_COLUMNS and examples.labels.sum() >= _MANY_FRAUDS
    settings: Settings = family.settings(
        {**(family.for_wide_tables if is_wide else {}), **recipe.hyperparameters}
    )
    started = time.perf_counter()
    classifier = family.fit(examples, held, settings, recipe.seed, progress)
    if not recipe.search_seconds:
        return classifier, settings, 0

    def merit(candidate: Classifier) -> float:
        return average_precision(validation.labels, candidate.output(validation.matrix), legit_weight=weight)

    best, trials = (merit(classifier), classifier, settings), 0
    longest, others = time.perf_counter() - started, _other_settings(family, settings, recipe.seed)
    started = time.perf_counter()
    for trial in others:
        spent = time.perf_counter() - started
        if spent + (longest if trials else 0) > recipe.search_seconds:
            break
        progress("Searching hyperparameters", spent / recipe.search_seconds)
        candidate = family.fit(examples, held, trial, recipe.seed, silent)
        best = max(best, (merit(candidate), candidate, trial), key=lambda entry: entry[0])
        trials, longest = trials + 1, max(longest, time.perf_counter() - started - spent)
    return best[1], best[2], trials


def _other_settings(family: type[Classifier], settings: Settings, seed: int) -> list[Settings]:
    from sklearn.model_selection import ParameterGrid

    grid = ParameterGrid({name: spec.tried for name, spec in family.hyperparameters.items() if spec.tried})
    drawn = (
        family.settings({**settings, **grid[i]}) for i in np.random.default_rng(seed).permutation(len(grid))
    )
    return [trial for trial in drawn if trial != settings]


def _watched(validation: Examples, fraud_rate: float, seed: int) -> Examples:
    """Validation rows weighted to the fraud rate that the model trains at, so that the two losses compare."""
    rows, _ = thinned(np.arange(len(validation.labels)), validation.labels, _WATCHED_LEGITIMATE_ROWS, seed)
    labels = validation.labels[rows]
    odds = labels.sum() / (labels == 0).sum()
    return Examples(validation.matrix[rows], labels, float(fraud_rate / (1 - fraud_rate) / odds))
