"""Which features warn of fraud, and on which side. It follows from what they mean, so it needs no labels."""

import math

import numpy as np
import polars as pl

from trustguard.data.schema import Role, Schema
from trustguard.features.entities import (
    PART_OF_DAY,
    THE_ACCOUNT,
    THE_AMOUNT,
    THE_COUNTERPARTY,
    THE_TYPE,
    Entity,
)
from trustguard.features.entity_candidates import suggested_entities, usual_hours
from trustguard.features.feature import Unit
from trustguard.features.feature_set import FeatureSet
from trustguard.models.entity_selection import MAX_ENTITIES, MAX_ENTITY_ROWS, MAX_ROWS_FOR_HOURS_ALONE
from trustguard.models.evaluation.metrics import Floats

# A weight is positive where a high value warns, and negative where a low one does.
# Features that tell much the same story have less each.
_AMOUNT, _FORMULA = 0.75, 1.0
_COMPUTED = {
    "amount_vs_norm": 1.0,
    "amount_vs_type": 0.5,
    "week_vs_norm": 0.75,
    "amount_ratio": 0.5,
    "whole_balance": 1.0,
    "inflow_passed_on": 0.5,
    "account_amount_hour": 0.75,
    "account_amount_day": 0.5,
    "account_count_hour": 0.5,
    "account_declines_hour": 0.5,
    "counterparty_amount_hour": 0.5,
    "new_payee": 0.5,
    "travel_speed": 0.5,
    "from_usual_place": 0.5,
    "from_home": 0.5,
}
_RECENT_EVENT = -1.0
_JUDGED_ROWS = 200_000


def warning_signs(features: FeatureSet) -> Floats:
    """Each feature's weight: 0 if it is no warning sign, and NaN for a number whose meaning is unknown."""
    schema, entities = features.schema, features.history.entities if features.history else ()
    weights = _COMPUTED | {schema.name(Role.AMOUNT) or "": _AMOUNT}
    weights |= {formula.feature_name: _FORMULA for formula in features.formulas}
    kinds = [_measures(entity, schema) for entity in entities]
    for entity, measures in zip(entities, kinds, strict=True):
        # A new device, a new IP address and a new city often come together.
        alike = math.sqrt(kinds.count(measures))
        weights |= {f"{entity.name}: {measure}": weight / alike for measure, weight in measures.items()}
    inputs = {column.name for column in schema.columns if column.role is Role.INPUT}
    # The time since an event already says what its counts would.
    inputs -= {name for name, (_, column) in schema.joined.items() if column.window}
    for feature in features.features:
        if feature.name in inputs:
            by_unit = {Unit.SECONDS: _RECENT_EVENT, Unit.CATEGORY: 0.0}
            weights[feature.name] = by_unit.get(feature.unit, math.nan)
    return np.array([weights.get(f.name.removesuffix(" (computed)"), 0.0) for f in features.features])


def warning_entities(rows: pl.DataFrame, schema: Schema, table_rows: int) -> tuple[Entity, ...]:
    """The entities whose history holds a warning sign, within the budget for a table of `table_rows`."""
    rows = rows.tail(_JUDGED_ROWS).with_columns(pl.lit(None, pl.Int8).alias(schema[Role.LABEL]))
    suggested = [entity for entity in suggested_entities(rows, schema) if _measures(entity, schema)]
    if not suggested and table_rows > MAX_ROWS_FOR_HOURS_ALONE:
        return ()
    budget = int(np.clip(MAX_ENTITY_ROWS // table_rows, 1, MAX_ENTITIES))
    return (*usual_hours(rows, schema), *suggested)[:budget]


def _measures(entity: Entity, schema: Schema) -> dict[str, float]:
    (part, *_) = entity.parts
    if not entity.owner:
        # Where there are accounts, a burst shows in theirs.
        return {} if schema.has(Role.ACCOUNT) else {"count_hour": 1.0, "amount_vs_norm": 1.0}
    if any(each.within for each in (*entity.parts, *entity.owner)) or part == THE_AMOUNT:
        return {}
    by_part = {
        PART_OF_DAY: {"share": -1.0},
        THE_ACCOUNT: {"others": 1.0},
        THE_TYPE: {"amount_vs_norm": 0.5},
        THE_COUNTERPARTY: {"age": -0.75},
    }
    return by_part.get(part, {"count": -0.75, "age": -0.75})
