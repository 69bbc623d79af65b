"""Which columns a model may learn from, and the reason for each that it may not."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from trustguard.data.parsing.names import literal_name
from trustguard.data.schema import BALANCES, COORDINATES, SETTLED_BALANCES, Column, Kind, Role, Schema
from trustguard.errors import InputError
from trustguard.features.entities import Entity
from trustguard.features.formulas import Vocabulary, check_names
from trustguard.features.history import HistoryRules
from trustguard.features.leaks import leaking_columns
from trustguard.features.places import HOME, PLACE
from trustguard.features.row_features import INPUT_ROLES

_NOT_INPUTS = {
    Role.TIME: "A raw timestamp says when the data was taken, not what fraud looks like.",
    Role.ACCOUNT: "An identifier: a model would memorise accounts.",
    Role.COUNTERPARTY: "An identifier: a model would memorise counterparties.",
    Role.ID: "An identifier of the row.",
    Role.ENTITY: "An identifier or a large category: only its history can be used.",
    **dict.fromkeys(COORDINATES, "A coordinate pins down one place; only distances are used."),
    Role.BIRTH_DATE: "A birth date identifies a customer; only the age is used.",
    Role.LABEL_DATE: "It is known only once the label is.",
    Role.STATUS: "It is known only once the payment has been decided. Earlier declines are used.",
}
_KEPT_ENTITY = "An identifier or a large category: the model reads its history, and none of its values."
_DROPPED_ENTITY = "An identifier or a large category whose history added nothing on the validation rows."
_NO_DISTANCE = "A coordinate is used only for distances, and no distance can be measured from this one."
_DESCRIBE_THE_AMOUNT = (Role.CREDIT, Role.DIRECTION, Role.STATUS)
"""These say how to read a row's amount. They are no inputs, and are read even if the user leaves them out."""


@dataclass(frozen=True, kw_only=True)
class FeatureChoice:
    kind: Literal["all", "twelve", "numeric"] = "all"
    """`twelve` and `numeric` are the inputs of the published recipes."""
    derived: bool = True
    history: bool = True
    balances: bool = True
    moment: Literal["before", "after"] = "after"
    """Whether scoring happens before or after the payment settles."""
    include: tuple[str, ...] = ()
    """Columns to learn from although they would be left out."""
    exclude: tuple[str, ...] = ()
    entities: tuple[Entity, ...] | None = None
    """What history is kept for besides the parties. By default they are chosen on the validation rows."""
    formulas: dict[str, str] = field(default_factory=dict)
    """Further features by name, as in {"Share of the week": "amount / account_amount_week"}."""
    label_delay_days: float = 7.0
    trust_label_dates: bool = False
    """Believe the label dates although they follow their payments too closely."""

    def __post_init__(self) -> None:
        for names in ("include", "exclude"):
            object.__setattr__(self, names, tuple(map(literal_name, getattr(self, names))))
        check_names(self.formulas)

    @property
    def without_formulas(self) -> "FeatureChoice":
        return replace(self, formulas={})

    def entities_in_formulas(self, schema: Schema, rules: HistoryRules | None) -> list[Entity]:
        """A model keeps these, whether or not they help. A formula that has a fault is refused."""
        if not self.formulas:
            return []
        vocabulary = Vocabulary.on_offer(schema, rules, self.entities)
        return [
            read.entity for read in vocabulary.read_by(*vocabulary.formulas(self.formulas)) if read.entity
        ]


def overruled(schema: Schema, choice: FeatureChoice, frame: pl.DataFrame) -> tuple[Schema, tuple[str, ...]]:
    """The schema as the user's choice changes it, and the columns taken in against the usual rules."""
    names = [column.name for column in schema.columns if column.role is not Role.LABEL]
    for name in (*choice.include, *choice.exclude):
        if name not in names:
            raise InputError(f"There is no input column '{name}'. Choose from: {', '.join(names)}.")
    plain = [c.name for c in schema.columns if c.name in frame.columns and c.role not in _DESCRIBE_THE_AMOUNT]
    published: dict[str, list[Any]] = {
        "all": [],
        "twelve": [schema.name(Role.TIME)],
        "numeric": [name for name in plain if frame[name].dtype.is_numeric()],
    }
    taken = tuple(name for name in names if name in (*published[choice.kind], *choice.include))
    columns = tuple(_as_input(column, frame) if column.name in taken else column for column in schema.columns)
    return without(replace(schema, columns=columns), _excluded(columns, choice)), taken


def screened(schema: Schema, choice: FeatureChoice, training: pl.DataFrame) -> Schema:
    """The schema without the columns that give the label away in the training rows."""
    leaks = leaking_columns(training, schema)
    return without(schema, {name: why for name, why in leaks.items() if name not in choice.include})


def left_out(
    schema: Schema, taken: tuple[str, ...] = (), rules: HistoryRules | None = None
) -> dict[str, str]:
    """Each column that is no input by itself, with the reason. `rules` are those of a trained model."""
    reasons = {
        column.name: column.reason or _NOT_INPUTS.get(column.role, "It is marked as ignored.")
        for column in schema.columns
        if column.role is Role.IGNORED or (column.role in _NOT_INPUTS and column.name not in taken)
    }
    for needed in (PLACE, (*PLACE, *HOME)):
        if not schema.has(*needed):
            reasons |= {schema[role]: _NO_DISTANCE for role in needed[-2:] if schema.has(role)}
    for column in schema.columns if rules else ():
        if column.role is Role.ENTITY and rules:
            reasons[column.name] = _KEPT_ENTITY if column.name in rules.columns else _DROPPED_ENTITY
    return reasons


def _as_input(column: Column, frame: pl.DataFrame) -> Column:
    if column.role not in (Role.IGNORED, Role.ENTITY, *COORDINATES):
        return column
    numeric = column.name in frame.columns and frame[column.name].dtype.is_numeric()
    kind = Kind.NUMBER if numeric else Kind.CATEGORY if column.kind is Kind.TEXT else column.kind
    return Column(column.name, Role.INPUT, kind)


def _excluded(columns: tuple[Column, ...], choice: FeatureChoice) -> dict[str, str]:
    reasons = dict.fromkeys(choice.exclude, "You left it out.")
    without_amount = any(column.role is Role.AMOUNT and column.name in reasons for column in columns)
    for column in columns:
        if without_amount and (column.role is Role.CREDIT or column.derived):
            reasons[column.name] = "You left the amount out."
        elif column.role in _DESCRIBE_THE_AMOUNT:
            reasons.pop(column.name, None)
        elif column.role in BALANCES and not choice.balances:
            reasons[column.name] = "This model is trained without balances."
        elif column.role in SETTLED_BALANCES and choice.moment == "before":
            reasons[column.name] = "It is known only after the payment settles."
        elif choice.kind != "all" and column.role in (Role.ENTITY, *COORDINATES):
            reasons[column.name] = "It is not among the published recipe's inputs."
        elif column.name in choice.include or column.role not in INPUT_ROLES:
            continue
        elif choice.kind == "numeric" and column.kind is not Kind.NUMBER:
            reasons[column.name] = "The published recipe takes numeric columns only."
        elif choice.kind == "twelve" and column.role in (Role.CURRENCY, Role.INPUT):
            reasons[column.name] = "It is not among the published recipe's inputs."
    return reasons


def without(schema: Schema, reasons: Mapping[str, str]) -> Schema:
    columns = tuple(
        replace(column, role=Role.IGNORED, reason=reasons[column.name]) if column.name in reasons else column
        for column in schema.columns
    )
    return replace(schema, columns=columns)
