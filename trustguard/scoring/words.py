"""A feature's value as a reader wants it, and as a fact in a sentence."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import filterfalse, islice
from typing import Any

import polars as pl

from trustguard.data.display import money, readable
from trustguard.data.events import Status, has_direction, incoming, status
from trustguard.data.masking import masked
from trustguard.data.payment_kinds import PaymentKind, is_incoming, kind_of
from trustguard.data.schema import BALANCES, Role, Schema
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import DAY, HOUR

Values = Mapping[str, Any]
_MAX_REASONS = 3
_NEGLIGIBLE_SHARE = 0.05
_HALF_CENT = 0.005
_ONLY_FOR_MONEY_OUT = ("amount_vs_norm", "inflow_passed_on", "new_payee")
_INCOMING, _STATUS = "event:incoming", "event:status"


def with_events(values: pl.DataFrame, rows: pl.DataFrame, schema: Schema) -> Iterator[Values]:
    """Each row's feature values, with the direction and status that its sentences need."""
    events = {_INCOMING: incoming(schema), _STATUS: status(schema)}
    return values.hstack(rows.with_columns(**events).select(*events)).iter_rows(named=True)


def shown(feature: Feature, value: Any, schema: Schema) -> str:
    if value is None:
        return "none" if feature.otherwise and feature.unit is not Unit.FLAG else "blank"
    match feature.unit:
        case Unit.CATEGORY:
            return readable(masked(value))
        case Unit.MONEY:
            return money(value, schema.currency)
        case Unit.SHARE:
            return _share(value)
        case Unit.TIMES:
            return f"{_number(value, 2)}×"
        case Unit.SECONDS:
            return _duration(value)
        case Unit.HOUR:
            return f"{value:02.0f}:00–{value:02.0f}:59"
        case Unit.DECADE:
            return f"{value:.0f}–{value + 9:.0f}"
        case Unit.KM:
            return f"{_number(value, 2)} km"
        case Unit.SPEED:
            return f"{_number(value, 2)} km/h"
        case Unit.FLAG:
            return "yes" if value else "no"
    return _number(value, 3)


def sentence(feature: Feature, values: Values, schema: Schema) -> str:
    """`values` is a row of `with_events`, since a fact about one feature may need the others."""
    value = values[feature.name]
    if _is_blank_for_a_credit(feature, values):
        return "it is money coming in"
    if value == 0 and feature.absence and feature.name == feature.absence.count:
        return feature.otherwise
    if value is None and feature.absence:
        is_new = feature.otherwise and values.get(feature.absence.count, 0) is not None
        return feature.otherwise if is_new else feature.absence.phrase
    if value is None:
        known_absent = feature.otherwise and feature.unit is not Unit.FLAG
        return feature.otherwise if known_absent else f"{_lowered(feature.label)} is unknown"
    role = next((column.role for column in schema.columns if column.name == feature.name), None)
    if role in BALANCES:
        return _Movement(values, schema).balance(role)
    if role is None and feature.name in _BALANCE_FACTS:
        return _BALANCE_FACTS[feature.name](_Movement(values, schema), value)
    if feature.unit is Unit.FLAG and feature.phrase:
        return feature.phrase if value else feature.otherwise
    text = shown(feature, value, schema)
    if not feature.phrase:
        return f"{_lowered(feature.label)} is {text}"
    return feature.phrase.replace("(s)", "" if value == 1 else "s").replace("{}", text, 1)


def strongest(effects: Iterable[tuple[float, Feature]], values: Values, schema: Schema) -> tuple[str, ...]:
    """The facts behind the largest positive effects. Features that state one fact count together.

    That a value is unknown comes after the other facts.
    """
    same_fact = {"whole_balance", "amount_ratio"}
    if values.get("whole_balance") and values.get(after := schema.name(Role.BALANCE_AFTER) or "") == 0:
        same_fact.add(after)
    facts: dict[str, tuple[float, Feature]] = {}
    leading: dict[str, tuple[float, Feature]] = {}
    for effect, feature in effects:
        topic = "amount_ratio" if feature.name in same_fact else feature.name
        if _is_blank_for_a_credit(feature, values):
            topic = "incoming"
        elif shared := (feature.absence.phrase if feature.absence else feature.topic):
            topic = shared  # One sentence for each entity or topic, that of its strongest feature.
            leading[topic] = max(
                leading.get(topic, (effect, feature)), (effect, feature), key=lambda each: each[0]
            )
            feature = leading[topic][1]
        facts[topic] = (effect + facts[topic][0] if topic in facts else effect, feature)
    ranked = sorted(facts.values(), key=lambda fact: -fact[0])
    least = max(0, _NEGLIGIBLE_SHARE * ranked[0][0])
    told = (sentence(feature, values, schema) for effect, feature in ranked if effect > least)
    first = list(islice(told, _MAX_REASONS))
    if all(map(_is_unknown, first)) and (known := next(filterfalse(_is_unknown, told), None)):
        first[-1] = known
    return tuple(sorted(first, key=_is_unknown))


def without_unknowns(reasons: str) -> str:
    """That a value is missing may move a score, but it tells an analyst nothing.

    >>> without_unknowns("V14 is unknown; it was made at night")
    'it was made at night'
    """
    return "; ".join(filterfalse(_is_unknown, reasons.split("; ")))


def _is_unknown(fact: str) -> bool:
    return fact.lower().endswith((" is unknown", " is not given"))


def _is_blank_for_a_credit(feature: Feature, values: Values) -> bool:
    return bool(
        feature.name in _ONLY_FOR_MONEY_OUT and values.get(_INCOMING) and values[feature.name] is None
    )


@dataclass(frozen=True)
class _Movement:
    """Sentences about one row's money. They follow its direction, and say "would" unless it settled."""

    values: Values
    schema: Schema

    def share_of_balance(self) -> str:
        amount, before, noun = self._value(Role.AMOUNT), self._value(Role.BALANCE_BEFORE), self._noun
        if amount is None or before is None:
            return f"the {noun} is {_share(self.values.get('amount_ratio') or 0)} of the balance"
        if before <= 0:
            return f"the account held nothing before the {noun}"
        share = abs(amount) / before
        if share >= 2:
            return f"the {noun} is {_number(share, 2)}× the balance"
        if self._incoming:
            return f"the {noun} {'adds' if self._settled else 'would add'} {_share(share)} to the balance"
        return f"the {noun} {'takes' if self._settled else 'would take'} {_share(share)} of the balance"

    def balance(self, role: Role) -> str:
        held = money(self._value(role), self.schema.currency)
        own = role in (Role.BALANCE_BEFORE, Role.BALANCE_AFTER)
        party = "the account" if own else self._party(own=False)
        if role in (Role.BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_BEFORE):
            return f"{party} held {held} beforehand"
        if not self._settled:
            return f"{party} would hold {held} had the payment gone through"
        return f"{party} is left with {held}" if own and not self._incoming else f"{party} now holds {held}"

    def books(self, surplus: float, *, own: bool, signed: bool = True) -> str:
        """`surplus` is the change beyond the expected one. Unless `signed`, that is of money going out."""
        if not self._settled:
            return f"the {self._noun} moved no money in the end"
        amount = self._value(Role.AMOUNT) or 0
        should_rise = own == (signed and self._incoming)
        change = surplus + (amount if should_rise else -amount)
        subject, verb = f"{self._party(own=own)}'s balance", "rises" if change > 0 else "falls"
        if abs(change) < _HALF_CENT:
            return f"{subject} does not move"
        if abs(abs(change) - abs(amount)) < _HALF_CENT and (change > 0) == (own == self._incoming):
            return f"{subject} {verb} by exactly the amount"
        return f"{subject} {verb} by {money(abs(change), self.schema.currency)}"

    def _party(self, *, own: bool) -> str:
        if own:
            return "the account" if self._incoming else "the sender"
        return "the sender" if self._incoming else "the recipient"

    def _value(self, role: Role) -> Any:
        return self.values.get(self.schema.name(role) or "")

    @property
    def _incoming(self) -> bool:
        if has_direction(self.schema):
            return bool(self.values.get(_INCOMING, self.values.get("incoming")))
        return is_incoming(self._value(Role.TYPE))

    @property
    def _settled(self) -> bool:
        return not self.values.get(_STATUS)

    @property
    def _noun(self) -> str:
        kind = kind_of(self._value(Role.TYPE))
        noun = "credit" if self._incoming and kind in _NOT_SAID_OF_CREDITS else kind.value
        return noun if self._settled else f"{Status(self.values[_STATUS]).name.lower()} {noun}"


_NOT_SAID_OF_CREDITS = (PaymentKind.OTHER, PaymentKind.PURCHASE, PaymentKind.WITHDRAWAL, PaymentKind.FEE)
_BALANCE_FACTS: dict[str, Callable[[_Movement, float], str]] = {
    "amount_ratio": lambda row, _: row.share_of_balance(),
    "whole_balance": lambda row, _: row.share_of_balance(),
    "balance_gap": lambda row, gap: row.books(gap, own=True),
    "counterparty_gap": lambda row, gap: row.books(gap, own=False),
    "balanceDiff": lambda row, gap: row.books(-gap, own=True, signed=False),
    "counterpartyDiff": lambda row, gap: row.books(gap, own=False, signed=False),
}


def _lowered(label: str) -> str:
    """
    >>> _lowered("Amount"), _lowered("V14"), _lowered("ATM fee")
    ('the amount', 'V14', 'ATM fee')
    """
    return f"the {label.lower()}" if label[1:].islower() else label


def _share(share: float) -> str:
    """Never rounds a part up to the whole, or down to nothing.

    >>> [_share(share) for share in (1, 0.9971, 0.42, 0.0004)]
    ['100%', '99.7%', '42%', '0.04%']
    """
    if abs(share) >= 10:
        return f"{_number(share, 2)}×"
    if 0.995 <= share < 0.9999:
        return f"{min(share, 0.999):.1%}"
    return f"{_number(100 * share, 2 if abs(share) >= 0.01 else 1)}%"


def _number(value: float, digits: int) -> str:
    if abs(value) >= 10 ** (digits - 1) or value == int(value):
        return f"{value:,.0f}"
    return f"{float(f'{value:.{digits}g}'):.10f}".rstrip("0").rstrip(".")


def _duration(seconds: float) -> str:
    """
    >>> _duration(45), _duration(3600), _duration(400_000)
    ('45 seconds', '1 hour', '5 days')
    """
    units = (("day", DAY), ("hour", HOUR), ("minute", 60))
    name, length = next((unit for unit in units if abs(seconds) >= unit[1]), ("second", 1))
    count = round(seconds / length)
    return f"{count:,} {name}{'' if count == 1 else 's'}"
