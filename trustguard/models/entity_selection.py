"""Choosing a model's entities on its validation rows, within a budget. Test rows play no part."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.balancing.methods import Examples, Labels, thinned
from trustguard.data.schema import Role, Schema
from trustguard.features.choice import FeatureChoice
from trustguard.features.entities import Entity, EntityPart, parts_in
from trustguard.features.entity_candidates import suggested_entities, usual_hours
from trustguard.features.entity_features import entity_features
from trustguard.features.feature_set import FeatureSet, Matrix
from trustguard.features.history import DAY, HistoryRules
from trustguard.features.timeline import Ints
from trustguard.features.transactions import Transactions
from trustguard.models.classifiers.boosting import Boosting
from trustguard.models.entity_search import anonymous_parts, entities_by_evidence
from trustguard.models.evaluation.metrics import Floats
from trustguard.models.splits import HELD_SHARE
from trustguard.progress import Progress, silent

MAX_ENTITIES, MAX_CANDIDATES = 12, 28
MAX_ENTITY_ROWS = 36_000_000
"""The budget: a table's rows times its entities. Each costs about as much to index as a party does."""
TRIAL_ROWS, _SEARCHED_ROWS = 500_000, 200_000
MAX_ROWS_FOR_HOURS_ALONE = 1_000_000
_MIN_FRAUDS, _SURE_FRAUDS = 5, 200
_LEARNT_LEGITIMATE_ROWS, _HELD_LEGITIMATE_ROWS = 50_000, 30_000
_MIN_GAIN = 0.002


def chosen_entities(
    frame: pl.DataFrame,
    schema: Schema,
    rules: HistoryRules,
    choice: FeatureChoice,
    usable: Ints,
    seed: int,
    progress: Progress = silent,
) -> tuple[Entity, ...]:
    """`usable` are the training and validation rows of a conformed table."""
    if choice.entities is not None:
        return tuple(entity for entity in choice.entities if _is_available(entity, schema))
    budget = int(np.clip(MAX_ENTITY_ROWS // frame.height, 1, MAX_ENTITIES))
    glimpse = frame[usable[-_SEARCHED_ROWS:]]
    anonymous = anonymous_parts(glimpse, schema) if schema.has(Role.LABEL) else []
    suggested, hours = suggested_entities(glimpse, schema), usual_hours(glimpse, schema)
    if not (anonymous or suggested):
        return tuple(hours) if frame.height <= MAX_ROWS_FOR_HOURS_ALONE else ()

    progress("Choosing entities")
    trial = _Trial.of(frame, schema, choice, usable, seed)
    if trial is None:
        return (*hours, *suggested)[:budget]
    found = trial.search(anonymous, rules.label_delay_days) if anonymous else []
    if found and not schema.has(Role.ACCOUNT):
        owner = next((entity for entity in found if len(entity.parts) > 1), found[0])
        suggested = suggested_entities(glimpse, schema, owner.parts)
    gains = trial.gains(rules.with_entities([*found, *hours, *suggested][:MAX_CANDIDATES]))
    # A few frauds cannot show that an entity is of no use, so then only one that did harm is dropped.
    least = _MIN_GAIN if trial.labels[trial.held].sum() >= _SURE_FRAUDS else -_MIN_GAIN
    best = sorted(gains, key=lambda entity: -gains[entity])[:budget]
    return tuple(entity for entity in gains if entity in best and gains[entity] > least and gains[entity])


@dataclass(frozen=True)
class _Trial:
    """The latest rows before the test period, in order of time, for quick models to be tried on."""

    rows: pl.DataFrame
    schema: Schema
    choice: FeatureChoice
    labels: Labels
    seconds: Floats
    learnt: Ints
    held: Ints
    seed: int

    @classmethod
    def of(
        cls, frame: pl.DataFrame, schema: Schema, choice: FeatureChoice, usable: Ints, seed: int
    ) -> "_Trial | None":
        """None if there are too few frauds to judge by."""
        if not schema.has(Role.LABEL):
            return None
        seconds = np.nan_to_num(frame.select(schema.seconds()).to_series().to_numpy(), nan=-np.inf)
        # Rows that have no label are history too.
        wanted = frame[schema[Role.LABEL]].is_null().to_numpy() & (seconds <= seconds[usable].max())
        wanted[usable] = True
        order = np.flatnonzero(wanted)
        order = order[np.argsort(seconds[order], kind="stable")][-TRIAL_ROWS:]
        rows = frame[order]
        labels = rows[schema[Role.LABEL]].fill_null(-1).to_numpy()
        labelled = np.flatnonzero(labels >= 0)
        learnt, held = np.split(labelled, [int(len(labelled) * (1 - HELD_SHARE))])
        if any(min(labels[part].sum(), (1 - labels[part]).sum()) < _MIN_FRAUDS for part in (learnt, held)):
            return None
        return cls(rows, schema, choice, labels, seconds[order], learnt, held, seed)

    def search(self, parts: list[EntityPart], label_delay_days: float) -> list[Entity]:
        first = max(self.rows.height - _SEARCHED_ROWS, 0)
        learnt = self.learnt[self.learnt >= first]
        if self.labels[learnt].sum() < _MIN_FRAUDS:
            return []
        features, model, thinning = self._fitted(Transactions(self.rows, self.schema, None, None), learnt)
        rows, labelled = self.rows.slice(first), self.labels[first:] >= 0
        odds = np.exp(model.output(features.matrix(features.values(rows))).clip(-20, 20)) / thinning
        start, seconds = self.seconds[self.held[0]], self.seconds[first:]
        known_by = max(start - label_delay_days * DAY, np.median(self.seconds[learnt]))
        known, late = labelled & (seconds < known_by), labelled & (seconds >= start)
        return entities_by_evidence(rows, self.schema, parts, odds / (1 + odds), known, late)

    def gains(self, rules: HistoryRules) -> dict[Entity, float]:
        """By what share the held rows' log loss grows when each entity's features are shuffled."""
        if not rules.entities:
            return {}
        transactions = Transactions.of(self.rows, self.schema, rules)
        features, model, thinning = self._fitted(transactions, self.learnt)
        held, weight = thinned(self.held, self.labels, _HELD_LEGITIMATE_ROWS, self.seed)
        matrix, fraud = features.matrix(features.values(transactions.rows(held))), self.labels[held] == 1

        def loss(matrix: Matrix) -> float:
            margin = model.output(matrix)
            return (
                np.logaddexp(0, -margin[fraud]).sum()
                + np.logaddexp(0, margin[~fraud]).sum() * weight / thinning
            )

        whole, order = loss(matrix), np.random.default_rng(self.seed).permutation(len(held))
        names, gains = np.array([feature.name for feature in features.features])[features.owners], {}
        for entity in rules.entities:
            own = np.isin(names, [feature.name for feature in entity_features(entity, self.schema)])
            kept = matrix[:, own]
            matrix[:, own] = kept[order]
            gains[entity] = loss(matrix) / whole - 1
            matrix[:, own] = kept
        return gains

    def _fitted(self, transactions: Transactions, rows: Ints) -> tuple[FeatureSet, Boosting, float]:
        rows, thinning = thinned(rows, self.labels, _LEARNT_LEGITIMATE_ROWS, self.seed)
        table = transactions.rows(rows)
        features = FeatureSet.fit(table, self.schema, self.choice, (), transactions.rules)
        examples = Examples(features.matrix(features.values(table)), self.labels[rows])
        return features, Boosting.quick(examples, self.seed), thinning


def _is_available(entity: Entity, schema: Schema) -> bool:
    used = [column.name for column in schema.columns if column.role is not Role.IGNORED]
    return all(
        part.column in used if part.column else schema.has(Role(part.source)) for part in parts_in([entity])
    )
