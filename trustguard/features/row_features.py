"""The features that one row gives by itself. Which exist follows from the schema's roles.

A row's own status is never among them. It is unknown until the payment has been decided, and a decline by
the bank's fraud system would give the label away. So a model sees every row as if it had settled.
"""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from trustguard.data.display import column_label
from trustguard.data.events import Status, has_direction, has_status, incoming, status
from trustguard.data.schema import BALANCES, SETTLED_BALANCES, Column, Kind, Role, Schema
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import DAY, HOUR
from trustguard.features.places import home_features
from trustguard.features.side_tables.wording import event_feature

MONEY_ROLES = (Role.AMOUNT, *BALANCES)
INPUT_ROLES = (*MONEY_ROLES, Role.TYPE, Role.CURRENCY, Role.INPUT)
USUAL_FOR_TYPE = "fitted:usual amount for the type"
BALANCE_PAIRS = {
    Role.BALANCE_AFTER: Role.BALANCE_BEFORE,
    Role.COUNTERPARTY_BALANCE_AFTER: Role.COUNTERPARTY_BALANCE_BEFORE,
}
SIGNED_GAPS = {"balanceDiff": "balance_gap", "counterpartyDiff": "counterparty_gap"}
"""The published gaps take every row for money sent. Their successors follow direction and status."""
YEAR = 365.25 * DAY
_HALF_CENT = 0.005


def column_feature(column: Column, schema: Schema) -> Feature:
    """A column as it stands. A date becomes its distance from the transaction, which does not drift."""
    if (source := schema.joined.get(column.name)) and source[0].events:
        return event_feature(*source, schema)
    label, cells = column_label(column), pl.col(column.name)
    if column.kind is Kind.CATEGORY:
        return Feature(column.name, label, Unit.CATEGORY, cells.cast(pl.String))
    if column.kind is not Kind.DATETIME:
        unit = Unit.MONEY if column.role in MONEY_ROLES else Unit.NUMBER
        number = cells.cast(pl.Float64, strict=False)
        return Feature(column.name, label, unit, number)
    if column.role is Role.INPUT and schema.dated:
        elapsed = schema.seconds() - cells.dt.epoch("s")
        return Feature(column.name, f"Time since {label}", Unit.SECONDS, elapsed)
    return Feature(column.name, label, Unit.NUMBER, cells.dt.epoch("s"))


def input_feature(column: Column, schema: Schema) -> Feature:
    """A column as a model sees it. A balance that did not move would show that the payment was declined."""
    feature = column_feature(column, schema)
    if column.role not in SETTLED_BALANCES or not (has_status(schema) and schema.has(Role.AMOUNT)):
        return feature
    return replace(
        feature, label=f"{feature.label}, if settled", formula=_balance_if_settled(column.role, schema)
    )


def current_features(schema: Schema) -> list[Feature]:
    """The derived features that a new model takes: those without a successor."""
    features = {feature.name: feature for feature in derived_features(schema)}
    return [feature for name, feature in features.items() if SIGNED_GAPS.get(name) not in features]


def derived_features(schema: Schema) -> Iterator[Feature]:
    """All that a stored model or rule may name."""
    if has_direction(schema):
        yield Feature(
            "incoming",
            "Incoming",
            Unit.FLAG,
            incoming(schema),
            "it is money coming in",
            "it is money going out",
        )
    if schema.has(Role.AMOUNT):
        yield from _money_features(schema)
    if schema.has(Role.TIME):
        yield Feature("hour", "Hour of day", Unit.HOUR, schema.seconds() % DAY // HOUR, "it was made at {}")
    yield from home_features(schema)
    if schema.has(Role.BIRTH_DATE) and schema.dated:
        # An exact age would let a model memorise the few customers who were defrauded.
        decade = age_in_years(schema) // 10 * 10
        yield Feature("age", "Customer's age", Unit.DECADE, decade, "the customer is aged {}")


def age_in_years(schema: Schema) -> pl.Expr:
    return (schema.seconds() - schema.seconds(Role.BIRTH_DATE)) / YEAR


def amount_moved(schema: Schema) -> pl.Expr:
    """What a fraud costs: its amount, or nothing if it was declined or reversed."""
    amount = _money(Role.AMOUNT, schema)
    return (
        pl.when(status(schema) == Status.SETTLED).then(amount).otherwise(0.0)
        if has_status(schema)
        else amount
    )


def _money(role: Role, schema: Schema) -> pl.Expr:
    return pl.col(schema[role]).cast(pl.Float64)


def _expected_change(after: Role, schema: Schema) -> pl.Expr:
    """How the payment changes the account's or the counterparty's balance when it settles."""
    amount = _money(Role.AMOUNT, schema)
    gain = pl.when(incoming(schema)).then(amount).otherwise(-amount)
    return gain if after is Role.BALANCE_AFTER else -gain


def _balance_if_settled(role: Role, schema: Schema) -> pl.Expr:
    after, change = _money(role, schema), _expected_change(role, schema)
    if not has_status(schema):
        return after
    if not schema.has(BALANCE_PAIRS[role]):
        return pl.when(status(schema) == Status.DECLINED).then((after + change).round(2)).otherwise(after)
    before, unsettled = _money(BALANCE_PAIRS[role], schema), status(schema) != Status.SETTLED
    if role is Role.COUNTERPARTY_BALANCE_AFTER:
        # Exports show zero on both sides for a counterparty whose balance they do not know.
        unsettled &= (before != 0) | after.ne_missing(0)
    return pl.when(unsettled).then((before + change).round(2)).otherwise(after)


def _balance_gap(after: Role, schema: Schema) -> pl.Expr:
    """How far a balance ends above where the payment should leave it. Zero where the books agree."""
    expected = _money(BALANCE_PAIRS[after], schema) + _expected_change(after, schema)
    return (_balance_if_settled(after, schema) - expected).round(2)


def _money_features(schema: Schema) -> Iterator[Feature]:
    amount, has_events = _money(Role.AMOUNT, schema), has_direction(schema) or has_status(schema)
    if schema.has(Role.BALANCE_BEFORE):
        before = _money(Role.BALANCE_BEFORE, schema)
        yield Feature("amount_ratio", "Amount as a share of the balance", Unit.SHARE, amount / (before + 1))
        whole = ((amount.abs() - before).abs() < _HALF_CENT) & (before != 0) & ~incoming(schema)
        yield Feature("whole_balance", "Amount is the whole balance", Unit.FLAG, whole)
    if schema.has(Role.BALANCE_BEFORE, Role.BALANCE_AFTER):
        gap = _money(Role.BALANCE_BEFORE, schema) - _money(Role.BALANCE_AFTER, schema) - amount
        yield Feature("balanceDiff", "Fall in balance, less the amount", Unit.MONEY, gap.round(2))
        if has_events:
            gap = _balance_gap(Role.BALANCE_AFTER, schema)
            yield Feature("balance_gap", "Unexplained change in the balance", Unit.MONEY, gap)
    if schema.has(Role.COUNTERPARTY_BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_AFTER):
        gap = (
            _money(Role.COUNTERPARTY_BALANCE_AFTER, schema)
            - _money(Role.COUNTERPARTY_BALANCE_BEFORE, schema)
            - amount
        )
        yield Feature("counterpartyDiff", "Recipient's gain, less the amount", Unit.MONEY, gap.round(2))
        if has_events:
            gap = _balance_gap(Role.COUNTERPARTY_BALANCE_AFTER, schema)
            yield Feature(
                "counterparty_gap", "Unexplained change in the counterparty's balance", Unit.MONEY, gap
            )
    if schema.has(Role.TYPE):
        yield Feature(
            "amount_vs_type",
            "Amount against the usual for its type",
            Unit.TIMES,
            amount / pl.col(USUAL_FOR_TYPE),
            "the amount is {} the usual for this type of payment",
        )
