"""From transactions to a bundle, tested wherever there are labels."""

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
from trustguard.features.listed_labels import labelled_by_list
from trustguard.features.row_features import INPUT_ROLES
from trustguard.features.side_tables.attaching import with_tables
from trustguard.features.timeline import Ints
from trustguard.features.transactions import Transactions
from trustguard.models.anomaly_fitting import fit_anomaly, held_out_fit
from trustguard.models.bundle import Bundle
from trustguard.models.card import CrossValidation, ModelCard, Part, Refit
from trustguard.models.evaluation.metrics import Floats, Metrics, average_precision
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.few_labels import best_for_few_labels, with_usable_threshold
from trustguard.models.fitting import Fit, fit, refit, tested
from trustguard.models.predictor import Predictor
from trustguard.models.recipes import Recipe, recipe_named
from trustguard.models.reference import Reference
from trustguard.models.splits import MIN_FRAUDS
from trustguard.models.training_data import Extract, TrainingData
from trustguard.models.traits import without_idle_traits
from trustguard.progress import Progress, silent

_REFERENCE_ROWS = 50_000
_UNUSUAL = (
    "Its anomaly score says how unusual a transaction is: one in 200 scores 0.5 or more. "
    "Many unusual transactions are honest."
)
_UNMEASURED = "There are too few labels to test it on, so nobody knows yet how much fraud it catches."
_ONLY_MEASURED = "It learnt nothing from the labels, which were used only to measure it."
_NO_SIGN = "Without labels, nothing says which of its values are risky."


@dataclass(frozen=True)
class Training:
    """The scored rows are for curves and comparisons. They point at customers, so no bundle holds them."""

    bundle: Bundle
    validation: ScoredRows | None
    test: ScoredRows | None
    """Both are None for an anomaly model that had too few labels to be measured by."""
    transactions: Transactions


def train(
    table: Any,
    *,
    label: str | None = None,
    legit_weight: float = 1.0,
    schema: Schema | None = None,
    recipe: str = "default",
    frauds: Any = None,
    test: Any = None,
    test_weight: float | None = None,
    join: Any = None,
    progress: Progress = silent,
    **settings: Any,
) -> Bundle:
    """Train on a Polars or pandas frame, or a file. Column roles are inferred unless `schema` is given.

    `settings` change the recipe, as in `model="logistic", balance="smote", history=False, seed=1`.
    `model="anomaly"` needs no labels, and `frauds` gives them as a separate list.
    `roles`, `fraud_value`, `legit_value`, `day_first`, `time_unit` and `complete` overrule what is inferred.
    `join` takes side tables, such as customers and logins: one, a list, or a mapping of names to them.
    """
    corrections, settings = split_corrections(settings)
    chosen = asked_recipe(recipe, settings)
    progress("Reading")
    frame = as_frame(table)
    schema = schema or infer_schema(frame, label=label, legit_weight=legit_weight)
    frame, schema, sides = with_tables(frame, schema, join, corrections)
    test = None if test is None else sides.beside(as_frame(test))
    notes = []
    if frauds is not None:
        listed = labelled_by_list(frame, schema, frauds, chosen.features.label_delay_days)
        frame, schema, notes = listed.frame, listed.schema, [listed.words]
        if chosen.blend and not chosen.protocol and frame[schema[Role.LABEL]].sum() < MIN_FRAUDS:
            chosen = chosen.changed(model="anomaly")
            notes.append(f"Learning from frauds takes at least {MIN_FRAUDS}, so this is an anomaly model.")
    bundle = run_training(frame, schema, chosen, test=test, test_weight=test_weight, progress=progress).bundle
    return replace(bundle, card=replace(bundle.card, notes=(*notes, *bundle.card.notes)))


def asked_recipe(name: str, settings: dict[str, Any]) -> Recipe:
    """A family that was asked for by name is the one that is trained, however few the labels are."""
    return recipe_named(name, **{"blend": "model" not in settings, **settings})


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
    if prepared.transactions.rules:
        recipe = replace(
            recipe, features=replace(recipe.features, entities=prepared.transactions.rules.entities)
        )
    training = (_supervised if recipe.needs_labels else _anomalous)(prepared, recipe, progress)
    bundle, card, given_weight = training.bundle, training.bundle.card, schema.legit_weight
    notes = (*card.notes, *_notes(prepared, recipe, given_weight))
    card = replace(card, notes=notes, seconds=time.perf_counter() - started)
    # Our own sampling of a large table says nothing about the traffic that the model will meet.
    if card.sample and card.sample.partial_history:
        given_weight = card.sample.weight or given_weight
    features = replace(bundle.features, schema=replace(bundle.schema, legit_weight=given_weight))
    return replace(training, bundle=replace(bundle, features=features, card=card))


def _supervised(prepared: TrainingData, recipe: Recipe, progress: Progress) -> Training:
    prepared = without_idle_traits(prepared, recipe, progress)
    recipe, notes = best_for_few_labels(prepared, recipe, progress)
    fitted, on_threshold = with_usable_threshold(fit(prepared, prepared.split, recipe, progress), prepared)
    recipe = replace(recipe, hyperparameters=dict(fitted.settings), search_seconds=0)
    cross_validation = _cross_validated(prepared, recipe, progress) if recipe.folds else None
    scored, by_rule = tested(prepared, fitted, prepared.split.test, progress)

    predictor, validation, refitted = fitted.predictor, fitted.validation, None
    if recipe.refit and not recipe.protocol:
        every_row = np.flatnonzero(prepared.labels[: prepared.own_rows] >= 0)
        latest = None if prepared.has_separate_test or prepared.hastened else scored
        predictor, refitted = (
            refit(prepared, fitted, every_row, latest, recipe, progress),
            _refit(prepared, every_row),
        )

    progress("Writing the model card")
    reference = _reference(fitted.validation_rows, predictor, validation.probability, validation.legit_weight)
    card = _measured(_card(prepared, recipe, predictor, fitted.threshold), fitted, scored, by_rule)
    card = replace(card, cross_validation=cross_validation, refit=refitted, notes=(*notes, *on_threshold))
    held_out = fitted.predictor if refitted else None
    bundle = Bundle(
        **vars(predictor), threshold=card.threshold, reference=reference, card=card, held_out=held_out
    )
    return Training(bundle, validation, scored, prepared.transactions)


def _anomalous(prepared: TrainingData, recipe: Recipe, progress: Progress) -> Training:
    """Labels only measure it, and there is nothing to balance, search or cross-validate."""
    recipe = replace(recipe, balancing=Recipe().balancing, folds=0, search_seconds=0)
    every_row = np.arange(prepared.own_rows)
    saved = fit_anomaly(prepared, every_row, recipe, progress)
    predictor, threshold = saved.predictor, saved.volume.threshold_for(recipe.alerts_a_day)
    reference = _reference(saved.recent, predictor, saved.scores, prepared.schema.legit_weight)
    card = _card(prepared, recipe, predictor, threshold)
    read = {column.name for column in predictor.features.inputs}
    unread = [c.name for c in prepared.schema.columns if c.role in INPUT_ROLES and c.name not in read]
    card = replace(card, volume=saved.volume, left_out=card.left_out | dict.fromkeys(unread, _NO_SIGN))
    bundle = Bundle(**vars(predictor), threshold=threshold, reference=reference, card=card)
    if not len(prepared.split.test):
        card = replace(card, notes=(_UNUSUAL, _UNMEASURED))
        return Training(replace(bundle, card=card), None, None, prepared.transactions)
    fitted = held_out_fit(prepared, threshold, recipe)
    scored, by_rule = tested(prepared, fitted, prepared.split.test, progress)
    card = replace(card, refit=_refit(prepared, every_row), notes=(_UNUSUAL, _ONLY_MEASURED))
    bundle = replace(bundle, card=_measured(card, fitted, scored, by_rule), held_out=fitted.predictor)
    return Training(bundle, fitted.validation, scored, prepared.transactions)


def _card(prepared: TrainingData, recipe: Recipe, predictor: Predictor, threshold: float) -> ModelCard:
    """All that can be said without testing the model."""
    split, schema, rules = prepared.split, prepared.schema, prepared.transactions.rules
    periods = [period for rows in (split.train, split.validation) if (period := prepared.period(rows))]
    return ModelCard(
        recipe=recipe if rules else replace(recipe, features=replace(recipe.features, entities=())),
        trained_at=datetime.now(UTC).replace(microsecond=0),
        seconds=0,
        data_fingerprint=prepared.fingerprint,
        simulated=schema.simulated,
        legit_weight=schema.legit_weight,
        moment="after" if any(map(schema.has, SETTLED_BALANCES)) else "before",
        split="random" if prepared.splitter.seconds is None else "time",
        separate_test=prepared.has_separate_test,
        parts={name: _part(prepared, rows) for name, rows in split.parts.items() if len(rows)},
        unlabelled_rows=int((prepared.labels < 0).sum()),
        seen_until=max((last for _, last in periods), default=None),
        features=tuple(feature.label for feature in predictor.features.features),
        left_out=left_out(schema, prepared.taken, rules),
        stages=(),
        threshold=threshold,
        sample=prepared.weights.sample,
        test_sample=prepared.weights.test_sample,
        copies_by=prepared.copies_by,
        entities=tuple(entity_label(entity, schema) for entity in rules.entities) if rules else (),
    )


def _measured(card: ModelCard, fitted: Fit, scored: ScoredRows, by_rule: ScoredRows) -> ModelCard:
    return replace(
        card,
        stages=fitted.stages,
        validation_ap=_ap(fitted.validation),
        test=scored.figures(fitted.threshold),
        baseline_rule=fitted.one_rule.words(fitted.predictor.features),
        baseline=by_rule.figures(1),
        by_protocol=_by_protocol(scored, fitted.threshold, card.recipe),
        search_trials=fitted.trials,
    )


def _part(prepared: TrainingData, rows: Ints) -> Part:
    return Part(len(rows), int((prepared.labels[rows] == 1).sum()))


def _refit(prepared: TrainingData, rows: Ints) -> Refit:
    period = prepared.period(rows)
    return Refit(**vars(_part(prepared, rows)), seen_until=period[1] if period else None)


def _reference(rows: pl.DataFrame, predictor: Predictor, scores: Floats, legit_weight: float) -> Reference:
    every = slice(None, None, max(1, rows.height // _REFERENCE_ROWS))
    return Reference.of(rows[every], predictor.features, scores[every], legit_weight)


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
    labelled = np.flatnonzero(labels[: prepared.own_rows] >= 0)
    if recipe.needs_labels and (early := len(prepared.splitter.settled(labelled)[1])):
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
