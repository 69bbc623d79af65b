"""From labelled transactions to a tested bundle."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.corrections import split_corrections
from trustguard.data.inference.assumptions import lost_cells
from trustguard.data.inference.entities import is_sensitive
from trustguard.data.inference.shapes import sampled
from trustguard.data.reading import as_frame
from trustguard.data.roles import infer_schema
from trustguard.data.schema import SETTLED_BALANCES, Column, Role, Schema
from trustguard.features.choice import left_out
from trustguard.features.entity_features import entity_label
from trustguard.features.history import supports_history
from trustguard.features.side_tables.attaching import with_tables
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle
from trustguard.models.card import CrossValidation, ModelCard, Part, Refit
from trustguard.models.evaluation.metrics import Metrics, average_precision
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.fitting import fit, refit, tested
from trustguard.models.recipes import Recipe, recipe_named
from trustguard.models.reference import Reference
from trustguard.models.training_data import Extract, TrainingData
from trustguard.models.traits import without_idle_traits
from trustguard.progress import Progress, silent

_REFERENCE_ROWS = 50_000


@dataclass(frozen=True)
class Training:
    """The scored rows are for curves and comparisons. They point at customers, so no bundle holds them."""

    bundle: Bundle
    validation: ScoredRows
    test: ScoredRows
    transactions: Transactions


def train(
    table: Any,
    *,
    label: str | None = None,
    legit_weight: float = 1.0,
    schema: Schema | None = None,
    recipe: str = "default",
    test: Any = None,
    test_weight: float | None = None,
    join: Any = None,
    progress: Progress = silent,
    **settings: Any,
) -> Bundle:
    """Train on a Polars or pandas frame, or a file. Column roles are inferred unless `schema` is given.

    `settings` change the recipe, as in `model="logistic", balance="smote", history=False, seed=1`.
    `roles`, `fraud_value`, `legit_value`, `day_first`, `time_unit` and `complete` overrule what is inferred.
    `join` takes side tables, such as customers and logins: one, a list, or a mapping of names to them.
    """
    corrections, settings = split_corrections(settings)
    chosen = recipe_named(recipe, **settings)
    progress("Reading")
    frame = as_frame(table)
    schema = schema or infer_schema(frame, label=label, legit_weight=legit_weight)
    frame, schema, sides = with_tables(frame, schema, join, corrections)
    test = None if test is None else sides.beside(as_frame(test))
    return run_training(frame, schema, chosen, test=test, test_weight=test_weight, progress=progress).bundle


def run_training(
    frame: pl.DataFrame,
    schema: Schema,
    recipe: Recipe,
    *,
    test: pl.DataFrame | None = None,
    test_weight: float | None = None,
    extract: Extract | None = None,
    progress: Progress = silent,
) -> Training:
    """`test_weight` is the sampling weight of `test`, where it is not that of `frame`."""
    started = time.perf_counter()
    prepared = TrainingData.of(frame, schema, recipe, test, progress, extract, test_weight=test_weight)
    prepared, given_weight = without_idle_traits(prepared, recipe, progress), schema.legit_weight
    split, schema = prepared.split, prepared.schema
    fitted = fit(prepared, split, recipe, progress)
    entities = prepared.transactions.rules.entities if prepared.transactions.rules else ()
    recipe = replace(
        recipe,
        hyperparameters=dict(fitted.settings),
        search_seconds=0,
        features=replace(recipe.features, entities=entities),
    )
    cross_validation = _cross_validated(prepared, recipe, progress) if recipe.folds else None
    scored, by_rule = tested(prepared, fitted, split.test, progress)

    predictor, validation, refitted = fitted.predictor, fitted.validation, None
    if recipe.refit and not recipe.protocol:
        every_row = np.flatnonzero(prepared.labels[: prepared.own_rows] >= 0)
        latest = None if test is not None or prepared.hastened else scored
        predictor = refit(prepared, fitted, every_row, latest, recipe, progress)
        period = prepared.period(every_row)
        refitted = Refit(len(every_row), int(prepared.labels[every_row].sum()), period[1] if period else None)

    progress("Writing the model card")
    every = slice(None, None, max(1, len(validation.rows) // _REFERENCE_ROWS))
    reference = Reference.of(
        fitted.validation_rows[every],
        predictor.features,
        validation.probability[every],
        validation.legit_weight,
    )
    periods = [period for rows in (split.train, split.validation) if (period := prepared.period(rows))]
    card = ModelCard(
        recipe=recipe,
        trained_at=datetime.now(UTC).replace(microsecond=0),
        data_fingerprint=prepared.fingerprint,
        simulated=schema.simulated,
        legit_weight=schema.legit_weight,
        moment="after" if any(map(schema.has, SETTLED_BALANCES)) else "before",
        split="random" if prepared.splitter.seconds is None else "time",
        separate_test=test is not None,
        parts={name: Part(len(rows), int(prepared.labels[rows].sum())) for name, rows in split.parts.items()},
        unlabelled_rows=int((prepared.labels < 0).sum()),
        seen_until=max((last for _, last in periods), default=None),
        features=tuple(feature.label for feature in predictor.features.features),
        left_out=left_out(schema, prepared.taken, prepared.transactions.rules),
        stages=fitted.stages,
        threshold=fitted.threshold,
        validation_ap=_ap(validation),
        test=scored.figures(fitted.threshold),
        baseline_rule=fitted.one_rule.words(fitted.predictor.features),
        baseline=by_rule.figures(1),
        by_protocol=_by_protocol(scored, fitted.threshold, recipe),
        cross_validation=cross_validation,
        search_trials=fitted.trials,
        notes=tuple(_notes(prepared, recipe, given_weight)),
        sample=prepared.weights.sample,
        test_sample=prepared.weights.test_sample,
        copies_by=prepared.copies_by,
        refit=refitted,
        entities=tuple(entity_label(entity, schema) for entity in entities),
        seconds=time.perf_counter() - started,
    )
    # Our own sampling of a large table says nothing about the traffic that the model will meet.
    if card.sample and card.sample.partial_history:
        given_weight = card.sample.weight or given_weight
    features = replace(predictor.features, schema=replace(schema, legit_weight=given_weight))
    bundle = Bundle(features, predictor.classifier, predictor.calibration, fitted.threshold, reference, card)
    bundle = replace(bundle, held_out=fitted.predictor) if refitted else bundle
    return Training(bundle, validation, scored, prepared.transactions)


def _cross_validated(prepared: TrainingData, recipe: Recipe, progress: Progress) -> CrossValidation:
    """Each fold repeats the whole recipe, balancing included, on rows outside the test part."""
    figures: list[Metrics] = []
    for fold in prepared.splitter.folds(
        np.union1d(prepared.split.train, prepared.split.validation), recipe.folds
    ):
        progress("Cross-validating", len(figures) / recipe.folds)
        fitted = fit(prepared, fold, recipe, silent)
        figures.append(tested(prepared, fitted, fold.test, silent)[0].figures(fitted.threshold))
    return CrossValidation(tuple(fold.ap for fold in figures), tuple(fold.f1 for fold in figures))


def _ap(scored: ScoredRows) -> float:
    return average_precision(scored.labels, scored.probability, legit_weight=scored.legit_weight)


def _by_protocol(scored: ScoredRows, threshold: float, recipe: Recipe) -> Metrics | None:
    if recipe.protocol is None:
        return None
    balancing_weight = float((scored.labels == 1).sum() / (scored.labels == 0).sum())
    return replace(scored, legit_weight=balancing_weight if recipe.protocol == "balanced" else 1.0).figures(
        threshold
    )


def _notes(prepared: TrainingData, recipe: Recipe, given_weight: float) -> Iterator[str]:
    schema, weights, labels = prepared.schema, prepared.weights, prepared.labels
    if early := len(prepared.splitter.settled(np.flatnonzero(labels[: prepared.own_rows] >= 0))[1]):
        yield (
            f"The latest period is mostly unlabelled. Its {early:,} labelled rows were learnt from, "
            "and the figures come from the period before it."
        )
    if prepared.split.moved:
        yield "The frauds are unevenly spread in time, so the split was moved to give each part its share."
    if sensitive := [
        f"'{c.name}'" for c in schema.columns if c.role is Role.INPUT and _is_sensitive(prepared, c)
    ]:
        yield f"It learns from sensitive traits, as you chose: {', '.join(sensitive)}. Check that you may."
    if prepared.hastened:
        yield (
            "The data covers less than twice the label delay. The model learnt as if labels came sooner, so "
            "that it can use them when live. It was tested with the true delay, and so with few known labels."
        )
    if schema.simulated:
        yield "Trained on simulated data: its figures say nothing about real traffic."
    if weights.own > 1:
        on_test = f" ({weights.test:g} in the test set)" if weights.test != weights.own else ""
        stands_for = f"{weights.own:g}{on_test}"
        yield f"Trained on a sample: in every figure, each legitimate row stands for {stands_for}."
    partial = given_weight > 1 or (weights.sample and weights.sample.partial_history)
    if partial and recipe.features.history and supports_history(replace(schema, legit_weight=1)):
        yield "Account history is off, because a sample holds only part of each account's payments."
    if (firsts := prepared.splitter.first_copies) is not None:
        copies = int((firsts != np.arange(len(firsts))).sum())
        yield f"Rows that repeat an earlier row: {copies:,}. Each was kept in the same part as that row."
    if prepared.own_rows < len(labels) and (
        seen := int((labels[prepared.own_rows :] >= 0).sum()) - len(prepared.split.test)
    ):
        yield f"Test rows that are also among the rows learnt from, and were left out: {seen:,}."
    yield from lost_cells(prepared.lost, schema)
    if account := schema.name(Role.ACCOUNT):
        blank = prepared.transactions.frame[account].null_count() - prepared.lost[account]
        if blank > 0:
            yield f"Rows with no account, which were used without an account's history: {blank:,}."


def _is_sensitive(prepared: TrainingData, column: Column) -> bool:
    return is_sensitive(sampled(prepared.transactions.frame[column.name].head(1000)))
