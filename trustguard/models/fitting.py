"""Fitting one calibrated model on the training and validation rows of a split. It never touches test rows."""

import time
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
from trustguard.progress import Progress, silent

_VALIDATED_LEGITIMATE_ROWS = 300_000
_WATCHED_LEGITIMATE_ROWS = 60_000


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


def fit(prepared: TrainingData, split: Split, recipe: Recipe, progress: Progress) -> Fit:
    progress("Computing features")
    labels, transactions = prepared.labels, prepared.transactions
    learnt, thinning = rows_to_learn(split.train, labels, recipe.balancing, recipe.seed)
    rows = transactions.rows(learnt)
    features = FeatureSet.fit(rows, prepared.schema, recipe.features, prepared.taken, transactions.rules)
    real = Examples(features.matrix(features.values(rows)), labels[learnt])
    stages = [stage("Training rows", labels[split.train])]
    stages += [stage("Undersampling", real.labels)] if thinning > 1 else []
    examples, later_stages = balanced(rows, real, features, recipe.balancing, recipe.seed, progress)
    stages += later_stages

    validated, validation_thinning = thinned(
        split.validation, labels, _VALIDATED_LEGITIMATE_ROWS, recipe.seed
    )
    validation_rows = transactions.rows(validated)
    validation = Examples(features.matrix(features.values(validation_rows)), labels[validated])
    weight = prepared.schema.legit_weight * validation_thinning
    classifier, settings, trials = _best(
        examples, validation, weight, stages[-1].fraud_rate, recipe, progress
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
    )


def tested(
    prepared: TrainingData, fitted: Fit, rows: Ints, progress: Progress
) -> tuple[ScoredRows, ScoredRows]:
    """The model's and the one-rule baseline's scores on `rows`."""

    def scores(_: Ints, chunk: pl.DataFrame) -> tuple[Floats, NDArray[np.bool_]]:
        matrix = fitted.predictor.matrix(chunk)
        return fitted.predictor.probability(matrix), fitted.one_rule.fires(matrix)

    probability, fired = zip(
        *prepared.transactions.in_chunks(scores, partial(progress, "Testing"), rows), strict=True
    )
    scored = prepared.scored(rows, np.concatenate(probability))
    return scored, replace(scored, probability=np.concatenate(fired).astype(np.float64))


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
    settings: Settings = family.settings(recipe.hyperparameters)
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
