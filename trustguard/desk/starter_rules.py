"""Rules that fraud teams commonly start with, built from the fields that some traffic has."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from trustguard.data.schema import Role
from trustguard.desk.backtest import Backtest, Past, try_rule
from trustguard.desk.fields import fields_of
from trustguard.desk.rules import MAX_NAME_LENGTH, Condition, Fields, Rule
from trustguard.desk.screening import look_at_history
from trustguard.features.entities import THE_ACCOUNT, Entity
from trustguard.features.entity_candidates import entity_parts
from trustguard.features.feature import Unit

MAX_SHARE = 0.001
"""A starter's limit is set so that it matches at most about this share of the past transactions."""
_AIRLINER_KM_H = 900.0


@dataclass(frozen=True)
class _Pattern:
    name: str
    field: str
    least: float
    """The field must exceed a limit that the traffic sets, and that is never below this."""
    given: tuple[Condition, ...] = ()


_PATTERNS = (
    _Pattern("Far above the account's usual amount", "amount_vs_norm", 3),
    _Pattern("Large payment to a new payee", "amount", 0, (Condition("new_payee", "is", True),)),
    _Pattern("Burst of payments", "account_count_hour", 2),
    _Pattern("Much sent within an hour", "account_amount_hour", 0),
    _Pattern("Nearly the whole balance", "amount", 0, (Condition("amount_ratio", "≥", 0.9),)),
    _Pattern(
        "Money in and straight out",
        "amount",
        0,
        (Condition("inflow_passed_on", "≥", 0.8), Condition("inflow_passed_on", "≤", 1.0)),
    ),
    _Pattern("Payment after repeated declines", "account_declines_hour", 1),
    _Pattern("Impossible travel", "from_last_place", 100, (Condition("travel_speed", ">", _AIRLINER_KM_H),)),
)
_OUTGOING = Condition("incoming", "is", False)


def starter_rules(past: Past) -> dict[Rule, Backtest]:
    """Each with what it would have done. One that would never have fired is left out."""
    fields, currency, tried = fields_of(past.bundle), past.bundle.schema.currency, {}
    for pattern in _patterns(past, fields):
        given = (*pattern.given, *([_OUTGOING] if _OUTGOING.fits(fields) else []))
        draft = Rule(pattern.name, (Condition(pattern.field, ">", pattern.least), *given))
        if draft.obstacle(fields, currency) or (past.is_sample and look_at_history([draft], past.bundle)):
            continue
        values = past.rows.filter(draft.holds(past.rows, fields)).select(fields[pattern.field].formula)
        limit = _limit(values.to_series(), pattern.least, math.ceil(MAX_SHARE * past.rows.height))
        if fields[pattern.field].unit is Unit.MONEY and not limit:
            continue
        conditions = (Condition(pattern.field, ">", limit), *given)
        rule = Rule(pattern.name[:MAX_NAME_LENGTH], conditions, currency=currency)
        if (backtest := try_rule(rule, past)).matches:
            tried[rule] = backtest
    return tried


def _patterns(past: Past, fields: Fields) -> Iterator[_Pattern]:
    schema = past.bundle.schema
    yield from _PATTERNS
    if not schema.has(Role.ACCOUNT):
        yield _Pattern("Very large amount", "amount", 0)
    for part in entity_parts(schema):
        title, pair = part.column, Entity((part,), (THE_ACCOUNT,)).name
        is_new = Condition(f"{pair}: count", "=", 0.0)
        yield _Pattern(f"Unusual amount with a new {title}", "amount_vs_norm", 2, (is_new,))
        yield _Pattern(f"Many accounts on one {title}", f"{Entity((THE_ACCOUNT,), (part,)).name}: others", 2)
        if not schema.has(Role.ACCOUNT):
            yield _Pattern(f"Burst from one {title}", f"{Entity((part,)).name}: count_hour", 2)


def _limit(values: pl.Series, least: float, most_matches: int) -> float:
    """A round figure that at most `most_matches` of the values exceed.

    >>> _limit(pl.Series([5, 1234, 80_000]), 0, 1), _limit(pl.Series([5]), 3, 1)
    (1300.0, 3.0)
    """
    if len(values) <= most_matches:
        return float(least)
    value = values.sort(descending=True)[most_matches]
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return round(math.ceil(round(value / step, 6)) * step, 6)
