"""A feature's value as a reader wants it, and as a fact in a sentence."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from trustguard.data.display import money, readable
from trustguard.data.masking import masked
from trustguard.data.payment_kinds import is_incoming, kind_of
from trustguard.data.schema import Role, Schema
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import DAY, HOUR

Values = Mapping[str, Any]
_MAX_REASONS = 3
_NEGLIGIBLE_SHARE = 0.05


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
        case Unit.FLAG:
            return "yes" if value else "no"
    return _number(value, 3)


def sentence(feature: Feature, values: Values, schema: Schema) -> str:
    """`values` holds all the row's features, since a fact about one may need another."""
    value = values[feature.name]
    if value is None:
        known_absent = feature.otherwise and feature.unit is not Unit.FLAG
        return feature.otherwise if known_absent else f"{_lowered(feature.label)} is unknown"
    if feature.name in _BALANCE_FACTS and schema.has(Role.AMOUNT) and not _is_column(feature, schema):
        return _BALANCE_FACTS[feature.name](values, schema)
    if feature.unit is Unit.FLAG and feature.phrase:
        return feature.phrase if value else feature.otherwise
    text = shown(feature, value, schema)
    if not feature.phrase:
        return f"{_lowered(feature.label)} is {text}"
    return feature.phrase.replace("(s)", "" if value == 1 else "s").format(text)


def strongest(effects: Iterable[tuple[float, Feature]], values: Values, schema: Schema) -> tuple[str, ...]:
    """The facts behind the largest positive effects. Features that state one fact count together."""
    same_fact = {"whole_balance", "amount_ratio"}
    if values.get("whole_balance") and values.get(after := schema.name(Role.BALANCE_AFTER) or "") == 0:
        same_fact.add(after)
    facts: dict[str, tuple[float, Feature]] = {}
    for effect, feature in effects:
        topic = "amount_ratio" if feature.name in same_fact else feature.name
        facts[topic] = (effect + facts[topic][0] if topic in facts else effect, feature)
    ranked = sorted(facts.values(), key=lambda fact: -fact[0])[:_MAX_REASONS]
    least = max(0, _NEGLIGIBLE_SHARE * ranked[0][0])
    return tuple(sentence(feature, values, schema) for effect, feature in ranked if effect > least)


def _share_of_balance(values: Values, schema: Schema) -> str:
    amount, before = values.get(schema[Role.AMOUNT]), values.get(schema[Role.BALANCE_BEFORE])
    kind = values.get(schema.name(Role.TYPE) or "")
    noun = kind_of(kind)
    if amount is None or before is None:
        return f"the {noun} is {_share(values.get('amount_ratio') or 0)} of the balance"
    if before <= 0:
        return f"the account held nothing before the {noun}"
    share = abs(amount) / before
    if share >= 2:
        return f"the {noun} is {_number(share, 2)}× the balance"
    if is_incoming(kind):
        return f"the {noun} adds {_share(share)} to the balance"
    return f"the {noun} takes {_share(share)} of the balance"


def _sender_books(values: Values, schema: Schema) -> str:
    gap, amount = values["balanceDiff"], values.get(schema[Role.AMOUNT]) or 0
    if gap == 0:
        return "the sender's balance falls by exactly the amount"
    return _movement("the sender's balance", -(gap + amount), schema)


def _recipient_books(values: Values, schema: Schema) -> str:
    gap, amount = values["counterpartyDiff"], values.get(schema[Role.AMOUNT]) or 0
    if gap == 0:
        return "the recipient's balance rises by exactly the amount"
    return _movement("the recipient's balance", gap + amount, schema)


def _movement(subject: str, change: float, schema: Schema) -> str:
    if abs(change) < 0.005:
        return f"{subject} does not move"
    return f"{subject} {'rises' if change > 0 else 'falls'} by {money(abs(change), schema.currency)}"


_BALANCE_FACTS: dict[str, Callable[[Values, Schema], str]] = {
    "amount_ratio": _share_of_balance,
    "whole_balance": _share_of_balance,
    "balanceDiff": _sender_books,
    "counterpartyDiff": _recipient_books,
}


def _is_column(feature: Feature, schema: Schema) -> bool:
    return any(column.name == feature.name for column in schema.columns)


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
