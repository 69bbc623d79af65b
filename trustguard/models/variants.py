"""Training several recipes on one split, and setting each against the first on the same rows."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from trustguard.balancing.methods import Stage
from trustguard.data.schema import Schema
from trustguard.errors import InputError
from trustguard.features.transactions import Transactions
from trustguard.models.evaluation.metrics import Difference, Metrics, paired_difference
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.fitting import fit, tested
from trustguard.models.recipes import Recipe
from trustguard.models.training_data import TrainingData
from trustguard.progress import Progress, silent


@dataclass(frozen=True)
class Variant:
    name: str
    recipe: Recipe
    skipped: str = ""
    """Why it does not apply, if it does not."""


@dataclass(frozen=True)
class VariantResult:
    """Choose by the validation rows. The test rows only show whether the choice holds."""

    name: str
    validation: Metrics
    test: Metrics
    validation_gain: Difference
    test_gain: Difference
    stages: tuple[Stage, ...]
    seconds: float


@dataclass(frozen=True)
class Experiment:
    outcomes: tuple[VariantResult, ...]
    """The first is the reference that every gain is measured from."""
    skipped: dict[str, str]


def compare_variants(
    frame: pl.DataFrame,
    schema: Schema,
    variants: Sequence[Variant],
    *,
    test: pl.DataFrame | None = None,
    test_weight: float | None = None,
    indexed: Transactions | None = None,
    progress: Progress = silent,
) -> Experiment:
    """A later variant that the data cannot support is skipped with its reason. No model is kept."""
    if len({(variant.recipe.split, variant.recipe.seed) for variant in variants}) > 1:
        raise InputError("Variants can be compared only on the same rows. Give them one split and one seed.")
    skipped = {variant.name: variant.skipped for variant in variants if variant.skipped}
    wanted = [variant for variant in variants if not variant.skipped]
    outcomes: list[VariantResult] = []
    reference: list[ScoredRows] = []
    for variant, prepared in _studied(frame, schema, wanted, test, test_weight, indexed, progress):
        started = time.perf_counter()
        try:
            fitted = fit(prepared, prepared.split, variant.recipe, silent)
        except InputError as error:
            if not outcomes:
                raise
            skipped[variant.name] = str(error)
            continue
        held, _ = tested(prepared, fitted, prepared.split.test, silent)
        scored = [fitted.validation, held]
        seconds, reference = time.perf_counter() - started, reference or scored
        on_validation, on_test = (rows.figures(fitted.threshold) for rows in scored)
        validation_gain, test_gain = map(gain, scored, reference)
        outcomes.append(
            VariantResult(
                variant.name, on_validation, on_test, validation_gain, test_gain, fitted.stages, seconds
            )
        )
    return Experiment(tuple(outcomes), skipped)


def gain(scored: ScoredRows, over: ScoredRows) -> Difference:
    return paired_difference(
        scored.labels, scored.probability, over.probability, legit_weight=scored.legit_weight
    )


def gain_words(difference: Difference) -> str:
    """
    >>> gain_words(Difference(0.0312, (-0.004, 0.07))), gain_words(Difference(-0.0002, (-0.0004, -0.0001)))
    ('+0.031 AP, 95% interval -0.004 to +0.070', '-0.0002 AP, 95% interval -0.0004 to -0.0001')
    """
    low, high = difference.interval
    digits = 4 if 0 < min(abs(low), abs(high)) < 0.001 else 3
    return f"{difference.ap:+.{digits}f} AP, 95% interval {low:+.{digits}f} to {high:+.{digits}f}"


def _studied(
    frame: pl.DataFrame,
    schema: Schema,
    variants: Sequence[Variant],
    test: pl.DataFrame | None,
    test_weight: float | None,
    indexed: Transactions | None,
    progress: Progress,
) -> Iterator[tuple[Variant, TrainingData]]:
    """Neighbours with the same features share one reading of the rows and their history."""
    for position, variant in enumerate(variants):
        progress(f"Training: {variant.name}", position / len(variants))
        if not position or variant.recipe.features != variants[position - 1].recipe.features:
            prepared = TrainingData.of(
                frame, schema, variant.recipe, test, silent, indexed=indexed, test_weight=test_weight
            )
        yield variant, prepared
