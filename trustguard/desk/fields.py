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
from trustguard.data.score_kinds import ScoreKind
from trustguard.data.values import name_key
from trustguard.desk.lists import ListName
from trustguard.features.entity_candidates import named_entities
from trustguard.features.entity_features import entity_features, entity_label
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import PARTIES, PREFIX, HistoryRules, supports_history
from trustguard.features.history_features import history_features
from trustguard.features.row_features import INPUT_ROLES, USUAL_FOR_TYPE, column_feature, derived_features
from trustguard.models.bundle import Bundle

SCORE = "desk:score"
ON_LIST = "desk:list:"
"""Before the name of a list, a colon, and the column that is on it. With no column, any will do."""
_ENTITY = "entity "
_SCORES = {
    ScoreKind.PROBABILITY: Feature("score", "Model's score", Unit.SHARE, pl.col(SCORE)),
    ScoreKind.ANOMALY: Feature("anomaly score", "Anomaly score", Unit.NUMBER, pl.col(SCORE)),
}
"""Two fields, since a limit on one means nothing for the other."""


def fields_of(bundle: Bundle) -> dict[str, Feature]:
    return _fields(bundle.schema, history_rules(bundle), bundle.score_kind, bundle.features.formula_features)


def entity_fields(bundle: Bundle) -> dict[str, list[str]]:
    """The fields that come from each entity's history, under the entity's label."""
    rules, schema = history_rules(bundle), bundle.schema
    return {
        entity_label(entity, schema): [feature.name for feature in entity_features(entity, schema)]
        for entity in (rules.entities if rules else ())
    }


def history_rules(bundle: Bundle) -> HistoryRules | None:
    """All the history that a rule may read, which is more than the model does."""
    return _history_rules(bundle.features.history, bundle.schema)


@lru_cache(maxsize=16)
def _history_rules(rules: HistoryRules | None, schema: Schema) -> HistoryRules | None:
    if rules is None and not supports_history(replace(schema, legit_weight=1.0)):
        return None
    return (rules or HistoryRules()).with_entities(named_entities(schema))


def has_parties(schema: Schema) -> bool:
    return schema.has(Role.TIME) and any(map(schema.has, PARTIES))


def is_identifier(field: str) -> bool:
    return field in PARTIES or field.startswith(_ENTITY)


def needs_history(field: Feature) -> bool:
    return any(name.startswith(PREFIX) for name in field.columns)


@lru_cache(maxsize=16)
def _fields(
    schema: Schema, rules: HistoryRules | None, kind: ScoreKind, formulas: tuple[Feature, ...]
) -> dict[str, Feature]:
    found = [*_columns(schema), _SCORES[kind], *formulas]
    found += [f for f in derived_features(schema) if USUAL_FOR_TYPE not in f.formula.meta.root_names()]
    if schema.has(Role.TYPE):
        found.append(Feature("cash", "Cash", Unit.FLAG, _in_cash(pl.col(schema[Role.TYPE]).cast(pl.String))))
    if events.has_direction(schema):
        found.append(Feature("incoming", "Money coming in", Unit.FLAG, events.incoming(schema)))
    for status in (events.Status.DECLINED, events.Status.REVERSED) if events.has_status(schema) else ():
        name = status.name.lower()
        found.append(Feature(name, name.capitalize(), Unit.FLAG, events.status(schema) == status.value))
    if rules:
        found += [*history_features(schema, rules), *_running_totals(schema)]
    return {field.name: field for field in (*found, *_on_lists(schema))}


def _on_lists(schema: Schema) -> Iterator[Feature]:
    named = [field for field in _columns(schema) if is_identifier(field.name)]
    for name in ListName:
        yield Feature(
            f"on {name} list", f"Anything on the {name} list", Unit.FLAG, pl.col(f"{ON_LIST}{name}:")
        )
        for field in named:
            flag = pl.col(f"{ON_LIST}{name}:{field.formula.meta.output_name()}")
            yield Feature(
                f"{field.name} on {name} list", f"{field.label} on the {name} list", Unit.FLAG, flag
            )


def _columns(schema: Schema) -> Iterator[Feature]:
    for column in schema.columns:
        if column.role in INPUT_ROLES:
            key = f"column {name_key(column.name)}" if column.role is Role.INPUT else column.role.value
            yield replace(column_feature(column, schema), name=key)
        elif column.role in PARTIES:
            yield Feature(column.role.value, column_label(column), Unit.CATEGORY, pl.col(column.name))
        elif column.role is Role.ENTITY:
            name = _ENTITY + name_key(column.name)
            yield Feature(name, column_label(column), Unit.CATEGORY, pl.col(column.name))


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
