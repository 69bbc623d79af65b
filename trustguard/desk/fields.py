"""What a rule can test: a table's columns, the features that follow from them, and the model's score.

A column with a role is known by its role, so that a rule outlives a change of export format.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import polars as pl

from trustguard.data import events
from trustguard.data.display import column_label
from trustguard.data.payment_kinds import is_cash
from trustguard.data.schema import Role, Schema
from trustguard.data.values import name_key
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import ENTITIES, PREFIX, HistoryRules, supports_history
from trustguard.features.history_features import history_features
from trustguard.features.row_features import INPUT_ROLES, USUAL_FOR_TYPE, column_feature, derived_features
from trustguard.models.bundle import Bundle

SCORE = "desk:score"


def fields_of(bundle: Bundle) -> dict[str, Feature]:
    return _fields(bundle.schema, history_rules(bundle))


def history_rules(bundle: Bundle) -> HistoryRules:
    """A rule may look at history although the model does not."""
    return bundle.features.history or HistoryRules()


def has_history(schema: Schema) -> bool:
    """The traffic that rules see is whole, even where the model learnt from a sample."""
    return supports_history(replace(schema, legit_weight=1.0))


def needs_history(field: Feature) -> bool:
    return any(name.startswith(PREFIX) for name in field.formula.meta.root_names())


@lru_cache(maxsize=16)
def _fields(schema: Schema, rules: HistoryRules) -> dict[str, Feature]:
    found = [*_columns(schema), Feature("score", "Model's score", Unit.SHARE, pl.col(SCORE))]
    found += [f for f in derived_features(schema) if USUAL_FOR_TYPE not in f.formula.meta.root_names()]
    if schema.has(Role.TYPE):
        found.append(Feature("cash", "Cash", Unit.FLAG, _in_cash(pl.col(schema[Role.TYPE]).cast(pl.String))))
    if events.has_direction(schema):
        found.append(Feature("incoming", "Money coming in", Unit.FLAG, events.incoming(schema)))
    for status in (events.Status.DECLINED, events.Status.REVERSED) if events.has_status(schema) else ():
        name = status.name.lower()
        found.append(Feature(name, name.capitalize(), Unit.FLAG, events.status(schema) == status.value))
    if has_history(schema):
        found += [*history_features(schema, rules), *_running_totals(schema)]
    return {field.name: field for field in found}


def _columns(schema: Schema) -> Iterator[Feature]:
    for column in schema.columns:
        if column.role in INPUT_ROLES:
            key = f"column {name_key(column.name)}" if column.role is Role.INPUT else column.role.value
            yield replace(column_feature(column, schema), name=key)
        elif column.role in ENTITIES:
            yield Feature(column.role.value, column_label(column), Unit.CATEGORY, pl.col(column.name))


def _running_totals(schema: Schema) -> Iterator[Feature]:
    """Unlike a history feature, a limit counts the payment in hand. Only money sent can break it."""
    for window in ("day", "month") if schema.has(Role.ACCOUNT, Role.AMOUNT) else ():
        sent = ~events.incoming(schema) & (events.status(schema) == events.Status.SETTLED.value)
        total = (
            pl.when(sent)
            .then(pl.col(f"{PREFIX}account_amount_{window}") + pl.col(schema[Role.AMOUNT]).abs())
            .round(2)
        )
        yield Feature(
            f"total_{window}", f"Account: last {window}'s total with this payment", Unit.MONEY, total
        )


def _in_cash(types: pl.Expr) -> pl.Expr:
    def judged(cells: pl.Series) -> pl.Series:
        return cells.is_in([kind for kind in cells.unique().drop_nulls() if is_cash(kind)])

    return types.map_batches(judged, pl.Boolean)
