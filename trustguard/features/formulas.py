"""Features that a user writes as formulas: what their names may mean, and how a model keeps them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import polars as pl

from trustguard.data.display import column_label, readable
from trustguard.data.facts import CELL
from trustguard.data.inference.entities import noun_of
from trustguard.data.parsing.origin import excerpt
from trustguard.data.schema import COORDINATES, Column, Kind, Role, Schema
from trustguard.data.values import name_key, words
from trustguard.errors import InputError
from trustguard.features.entities import (
    THE_ACCOUNT,
    Entity,
    EntityPart,
    Within,
)
from trustguard.features.entity_candidates import entity_parts, named_entities
from trustguard.features.entity_features import entity_features, entity_label
from trustguard.features.feature import Feature, Unit
from trustguard.features.formula_language import FormulaError, Value, ValueType, translated
from trustguard.features.history import PARTIES, HistoryRules
from trustguard.features.history_features import history_features
from trustguard.features.row_features import INPUT_ROLES, USUAL_FOR_TYPE, current_features, input_feature

MAX_FORMULAS, MAX_NAME_LENGTH = 20, 60
_IDENTIFIER_ROLES = (*PARTIES, Role.ENTITY)
_WITHIN = {"IP address": Within.NETWORK, "e-mail address": Within.DOMAIN, "card": Within.BIN}
_RESERVED = ("and", "or", "not", "in", "is", "if", "else", "true", "false")
_REFUSALS = {
    Role.LABEL: "It is the label, which is not known when a payment is scored.",
    Role.LABEL_DATE: "It is known only once the label is.",
    Role.STATUS: "It is known only once the payment has been decided. Earlier declines can be used.",
    Role.ID: "It is the identifier of the row.",
    Role.BIRTH_DATE: "A birth date identifies a customer. Use age.",
    Role.DIRECTION: "Use incoming.",
    Role.CREDIT: "Use amount and incoming.",
    Role.TIME_OF_DAY: "Use hour or time.",
}


@dataclass(frozen=True)
class Formula:
    name: str
    text: str
    reads: tuple[tuple[str, str], ...]
    """Each name in the text with the key of its field, so that a stored formula keeps its meaning."""

    @property
    def feature_name(self) -> str:
        return f"formula {'_'.join(words(self.name)).lower()}"


@dataclass(frozen=True, eq=False)
class Field:
    """Something that a formula may read."""

    key: str
    spelling: str
    """How it is offered. Letter case, spaces and punctuation make no difference."""
    feature: Feature
    type: ValueType
    entity: Entity | None = None

    @property
    def value(self) -> Value:
        kinds = {ValueType.NUMBER: pl.Float64, ValueType.FLAG: pl.Boolean}
        cells = self.feature.formula.cast(kinds.get(self.type, pl.String))
        return Value(cells, self.type)


class Vocabulary:
    """The fields of a schema and its history, by every name that a formula may call them."""

    def __init__(self, schema: Schema, rules: HistoryRules | None) -> None:
        self._schema, self._has_history = schema, rules is not None
        self.fields = {field.key: field for field in _fields(schema, rules)}

    @classmethod
    def on_offer(
        cls, schema: Schema, rules: HistoryRules | None, chosen: tuple[Entity, ...] | None
    ) -> "Vocabulary":
        """Before training, when any entity could still be kept. `chosen` are those that a recipe names."""
        used = {column.name for column in schema.columns if column.role is not Role.IGNORED}
        named = [entity for entity in chosen or () if used.issuperset(entity.columns)]
        return cls(schema, rules and rules.with_entities([*_offered_entities(schema), *named]))

    def formulas(self, texts: Mapping[str, str]) -> tuple[Formula, ...]:
        """Checked, in an order that does not depend on how they were given."""
        found = []
        for name, text in sorted(texts.items()):
            try:
                found.append(self.formula(name, text))
            except FormulaError as error:
                raise InputError(
                    f"The formula '{name}' has a fault. {error}\n{pointer(text, error)}"
                ) from None
        return tuple(found)

    def formula(self, name: str, text: str) -> Formula:
        """Raises a FormulaError for a fault in the text."""
        reads: dict[str, str] = {}

        def look_up(typed: str) -> Value:
            field = self._find(typed)
            reads[typed] = field.key
            return field.value

        translated(text, look_up)
        if self._column(name) or self._feature(name):
            raise InputError(f"'{name}' is the name of a column or a feature. Give the formula another.")
        return Formula(name, text, tuple(reads.items()))

    def feature(self, formula: Formula) -> Feature:
        keys, label = dict(formula.reads), readable(formula.name)
        value = translated(formula.text, lambda typed: self.fields[keys[typed]].value)
        if value.type is ValueType.NUMBER:
            return Feature(formula.feature_name, label, Unit.NUMBER, value.expression)
        phrases = f"'{label}' applies", f"'{label}' does not apply"
        return Feature(formula.feature_name, label, Unit.FLAG, value.expression, *phrases)

    def read_by(self, *formulas: Formula) -> list[Field]:
        keys = dict.fromkeys(key for formula in formulas for _, key in formula.reads)
        return [self.fields[key] for key in keys]

    def _find(self, typed: str) -> Field:
        """A column's own name comes first, then a feature's name or label, then a column's role."""
        column = self._column(typed)
        if column is None and (feature := self._feature(typed)):
            return feature
        by_role = (c for c in self._schema.columns if name_key(c.role) == name_key(typed))
        column = column or next(
            (c for c in by_role if c.role not in (Role.INPUT, Role.ENTITY, Role.IGNORED)), None
        )
        if column is None:
            raise InputError(f"There is no column or feature '{excerpt(typed)}'.{self._suggestion(typed)}")
        if CELL + column.name not in self.fields:
            why = column.reason or _REFUSALS.get(column.role, "It is marked as ignored.")
            raise InputError(f"A formula cannot read '{column.name}'. {why}")
        return self.fields[CELL + column.name]

    def _column(self, typed: str) -> Column | None:
        alike = [column for column in self._schema.columns if name_key(column.name) == name_key(typed)]
        return next((column for column in alike if column.name == typed), next(iter(alike), None))

    def _feature(self, typed: str) -> Field | None:
        return self._computed.get(name_key(typed))

    @cached_property
    def _computed(self) -> dict[str, Field]:
        fields = [field for field in self.fields.values() if not field.key.startswith(CELL)]
        by_label = {name_key(field.feature.label): field for field in fields}
        return by_label | {name_key(field.spelling): field for field in fields}

    def _suggestion(self, typed: str) -> str:
        spellings = {
            name_key(name): field.spelling
            for field in self.fields.values()
            for name in (field.feature.label, field.spelling)
        }
        close = get_close_matches(name_key(typed), spellings, 1, 0.75)
        if close:
            return f" Did you mean {spellings[close[0]]}?"
        return "" if self._has_history else " This model has no history to read."


def check_names(texts: Mapping[str, str]) -> None:
    if len(texts) > MAX_FORMULAS:
        raise InputError(f"A model has at most {MAX_FORMULAS} formulas. Remove some.")
    seen: set[str] = set()
    for name in texts:
        if not (words(name) and len(name) <= MAX_NAME_LENGTH and name.isprintable()):
            raise InputError(f"A formula needs a name of at most {MAX_NAME_LENGTH} characters. Type one.")
        if name_key(name) in seen:
            raise InputError(f"Two formulas are called '{name}'. Give one another name.")
        seen.add(name_key(name))


def pointer(text: str, error: FormulaError, width: int = 90) -> str:
    """Two lines: the formula, or its part around the fault, and marks under the fault.

    >>> error = FormulaError(); error.span = (4, 7)
    >>> print(pointer("1 + amt", error))
    1 + amt
        ^^^
    """
    start, end = error.span
    first = max(0, min(start - width // 3, len(text) - width))
    shown = "".join(mark if mark.isprintable() else " " for mark in text[first : first + width])
    return f"{shown}\n{' ' * (start - first)}{'^' * max(1, min(end, first + width) - start)}"


def _fields(schema: Schema, rules: HistoryRules | None) -> Iterator[Field]:
    for column in schema.columns:
        if feature := _column_feature(column, schema):
            kind = ValueType.IDENTIFIER if column.role in _IDENTIFIER_ROLES else _type_of(feature)
            yield Field(CELL + column.name, _column_spelling(column, schema), feature, kind)
    of_entities = {
        feature.name: entity
        for entity in (rules.entities if rules else ())
        for feature in entity_features(entity, schema)
    }
    taken = {name_key(column.name) for column in schema.columns}
    for feature in (*current_features(schema), *(history_features(schema, rules) if rules else ())):
        if USUAL_FOR_TYPE in feature.formula.meta.root_names():
            continue  # It depends on the rows that a model is fitted on, and so a rule could not read it.
        entity = of_entities.get(feature.name)
        name = (
            f"{entity_label(entity, schema)} {feature.name.rpartition(': ')[2]}" if entity else feature.name
        )
        spelling = _snake_case(f"{name} computed" if name_key(name) in taken else name)
        yield Field(feature.name, spelling, feature, _type_of(feature), entity)


def _column_feature(column: Column, schema: Schema) -> Feature | None:
    if column.role in (*INPUT_ROLES, *COORDINATES):
        return input_feature(column, schema)
    if column.role in _IDENTIFIER_ROLES:
        return Feature(column.name, column_label(column), Unit.CATEGORY, pl.col(column.name))
    if column.role is Role.TIME:
        return Feature(column.name, "Local time", Unit.SECONDS, schema.seconds())
    return None


def _type_of(feature: Feature) -> ValueType:
    return {Unit.CATEGORY: ValueType.TEXT, Unit.FLAG: ValueType.FLAG}.get(feature.unit, ValueType.NUMBER)


def _column_spelling(column: Column, schema: Schema) -> str:
    if sum(name_key(other.name) == name_key(column.name) for other in schema.columns) > 1:
        return f"`{column.name}`"
    return _snake_case(column.name) if words(column.name) else f"`{column.name}`"


def _snake_case(name: str) -> str:
    spelt = "_".join(words(name.replace("'", ""))).lower()
    return spelt if spelt[0].isalpha() and spelt not in _RESERVED else f"`{spelt}`"


def _offered_entities(schema: Schema) -> list[Entity]:
    """Those that the headers suggest, since the rows may not be at hand."""
    headers = {part: part.column or "" for part in entity_parts(schema)}
    headers |= {EntityPart(role.value): schema[role] for role in PARTIES if schema.has(role)}
    inner = [EntityPart(part.source, within) for part, name in headers.items() if (within := _within(name))]
    found = [*named_entities(schema), *(Entity((part,)) for part in inner)]
    if not schema.has(Role.ACCOUNT):
        return found
    inner = [part for part in inner if part.source != THE_ACCOUNT.source]
    roles = (Role.TIME, Role.TYPE, Role.COUNTERPARTY, Role.AMOUNT)
    inputs = [c.name for c in schema.columns if c.role is Role.INPUT and c.kind is Kind.CATEGORY]
    sources = [*(role.value for role in roles if schema.has(role)), *(CELL + name for name in inputs)]
    found += [Entity((part,), (THE_ACCOUNT,)) for part in (*map(EntityPart, sources), *inner)]
    return found + [Entity((THE_ACCOUNT,), (part,)) for part in inner]


def _within(header: str) -> Within | None:
    return Within.BANK if "iban" in name_key(header) else _WITHIN.get(noun_of(header) or "")
