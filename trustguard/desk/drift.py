"""Whether recent traffic still looks like the traffic that a model was calibrated on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.data.schema import Role
from trustguard.desk.fields import SCORE, needs_history
from trustguard.features.feature import Unit
from trustguard.features.history import DAY
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.alert_rate import excess_alerts
from trustguard.models.evaluation.metrics import Floats
from trustguard.models.reference import BinnedDistribution, feature_numbers

MIN_ROWS, MAX_ROWS = 500, 20_000
WATCH, DRIFTED = 0.1, 0.25
"""The customary marks for the population stability index."""
_MIN_SHARE = 1e-3
_SETTLED_HISTORY = ("_hour", "_day", "amount_vs_norm", "inflow_passed_on")


@dataclass(frozen=True)
class Shift:
    name: str
    label: str
    index: float
    """The population stability index, less what chance alone gives in a sample of this size."""
    expected: BinnedDistribution
    seen: BinnedDistribution
    counts: bool = True
    """False where it moves by itself: with the history's age, the arrival of labels, or a part of the day."""


@dataclass(frozen=True)
class Drift:
    rows: int
    scores: Shift
    features: list[Shift]
    """The largest shift first."""
    excess_alerts: str | None = None
    """The warning, if the rows alert far more often than the model's card says."""

    @property
    def most_shifted(self) -> Shift | None:
        """The steady feature that has shifted most."""
        return next((shift for shift in self.features if shift.counts), None)

    def beyond(self, mark: float) -> list[Shift]:
        return [shift for shift in (self.scores, *self.features) if shift.counts and shift.index >= mark]


def sample_of(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.gather_every(-(-rows.height // MAX_ROWS) or 1)


def drift_of(bundle: Bundle, rows: pl.DataFrame, history: pl.DataFrame | None = None) -> Drift | None:
    """`rows` are conformed, and `history` holds facts. None if they are too few to say anything."""
    if rows.height < MIN_ROWS:
        return None
    return _measured(bundle, _with_history(bundle, rows, history))


def drift_by_group(
    bundle: Bundle, rows: pl.DataFrame, groups: pl.Series, history: pl.DataFrame | None
) -> dict[int, Drift]:
    """The same for each group that has rows enough. The history is indexed once."""
    parts = _with_history(bundle, rows, history).group_by(groups.alias("drift group")) if rows.height else ()
    return {group: _measured(bundle, part) for (group,), part in parts if part.height >= MIN_ROWS}


def _with_history(bundle: Bundle, rows: pl.DataFrame, history: pl.DataFrame | None) -> pl.DataFrame:
    return Transactions.of(rows, bundle.schema, bundle.features.history, history).rows(np.arange(rows.height))


def _measured(bundle: Bundle, rows: pl.DataFrame) -> Drift:
    features, reference, schema = bundle.features, bundle.reference, bundle.schema
    values = features.values(rows)
    numbers, probability = feature_numbers(features, values), bundle.probability(features.matrix(values))
    span = rows.select(schema.seconds().max() - schema.seconds().min()).item() if schema.has(Role.TIME) else 0
    shifts = [
        _shift(
            f.name, f.label, reference.features[f.name], numbers[f.name], _steady(bundle, f.name, span or 0)
        )
        for f in features.features
    ]
    # The score follows every feature, so it proves nothing once one that moves by itself has drifted.
    telling = all(shift.counts or shift.index < DRIFTED for shift in shifts)
    # The reference scores are the held-out fit's. A refit spreads the low scores differently on any traffic.
    first = bundle.held_out
    comparable = first.probability(first.matrix(rows)) if first else probability
    scores = _shift(SCORE, "The model's score", reference.scores, comparable, telling)
    excess = excess_alerts(bundle, int((probability >= bundle.threshold).sum()), rows.height)
    return Drift(rows.height, scores, sorted(shifts, key=lambda shift: -shift.index), excess)


def _steady(bundle: Bundle, name: str, span: float) -> bool:
    feature = next(feature for feature in bundle.features.features if feature.name == name)
    if name in bundle.features.columns:
        return feature.unit is not Unit.SECONDS  # The time since a date grows with the calendar.
    if any(name == formula.feature_name for formula in bundle.features.formulas):
        return False  # It may read anything that moves by itself, and what it reads is watched anyway.
    if ": " in name and needs_history(feature):
        return False  # Thousands of rows share one bank or network, so its history is no sample of them.
    if name == "hour":
        return span >= 3 * DAY
    return not needs_history(feature) or name.endswith(_SETTLED_HISTORY)


def _shift(name: str, label: str, expected: BinnedDistribution, values: Floats, counts: bool) -> Shift:
    seen = BinnedDistribution.of(values, np.ones(len(values)), np.array(expected.edges))
    before, after = (np.maximum(side.shares, _MIN_SHARE) for side in (expected, seen))
    index = float(((after - before) * np.log(after / before)).sum()) - len(expected.edges) / len(values)
    return Shift(name, label, max(index, 0.0), expected, seen, counts)
