"""The features that one row gives by itself. Which exist follows from the schema's roles."""

from collections.abc import Iterator

import polars as pl

from trustguard.data.display import column_label
from trustguard.data.schema import BALANCES, Column, Kind, Role, Schema
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import DAY, HOUR

MONEY_ROLES = (Role.AMOUNT, *BALANCES)
INPUT_ROLES = (*MONEY_ROLES, Role.TYPE, Role.INPUT)
USUAL_FOR_TYPE = "fitted:usual amount for the type"
_YEAR = 365.25 * DAY
_HALF_CENT = 0.005
_BALANCE_PHRASES = {
    Role.BALANCE_BEFORE: "the account held {} beforehand",
    Role.BALANCE_AFTER: "the account is left with {}",
    Role.COUNTERPARTY_BALANCE_BEFORE: "the recipient held {} beforehand",
    Role.COUNTERPARTY_BALANCE_AFTER: "the recipient now holds {}",
}


def column_feature(column: Column, schema: Schema) -> Feature:
    """A column as it stands. A date becomes its distance from the transaction, which does not drift."""
    label, cells = column_label(column), pl.col(column.name)
    if column.kind is Kind.CATEGORY:
        return Feature(column.name, label, Unit.CATEGORY, cells.cast(pl.String))
    if column.kind is not Kind.DATETIME:
        unit = Unit.MONEY if column.role in MONEY_ROLES else Unit.NUMBER
        number = cells.cast(pl.Float64, strict=False)
        return Feature(column.name, label, unit, number, _BALANCE_PHRASES.get(column.role, ""))
    if column.role is Role.INPUT and schema.dated:
        elapsed = schema.seconds() - cells.dt.epoch("s")
        return Feature(column.name, f"Time since {label}", Unit.SECONDS, elapsed)
    return Feature(column.name, label, Unit.NUMBER, cells.dt.epoch("s"))


def derived_features(schema: Schema) -> Iterator[Feature]:
    if schema.has(Role.AMOUNT):
        yield from _money_features(schema)
    if schema.has(Role.TIME):
        yield Feature("hour", "Hour of day", Unit.HOUR, schema.seconds() % DAY // HOUR, "it was made at {}")
    if schema.has(Role.BIRTH_DATE) and schema.dated:
        # An exact age would let a model memorise the few customers who were defrauded.
        decade = age_in_years(schema) // 10 * 10
        yield Feature("age", "Customer's age", Unit.DECADE, decade, "the customer is aged {}")


def age_in_years(schema: Schema) -> pl.Expr:
    return (schema.seconds() - schema.seconds(Role.BIRTH_DATE)) / _YEAR


def _money_features(schema: Schema) -> Iterator[Feature]:
    def money(role: Role) -> pl.Expr:
        return pl.col(schema[role]).cast(pl.Float64)

    amount = money(Role.AMOUNT)
    if schema.has(Role.BALANCE_BEFORE):
        before = money(Role.BALANCE_BEFORE)
        yield Feature("amount_ratio", "Amount as a share of the balance", Unit.SHARE, amount / (before + 1))
        whole = ((amount.abs() - before).abs() < _HALF_CENT) & (before != 0)
        yield Feature("whole_balance", "Amount is the whole balance", Unit.FLAG, whole)
    if schema.has(Role.BALANCE_BEFORE, Role.BALANCE_AFTER):
        gap = money(Role.BALANCE_BEFORE) - money(Role.BALANCE_AFTER) - amount
        yield Feature("balanceDiff", "Fall in balance, less the amount", Unit.MONEY, gap.round(2))
    if schema.has(Role.COUNTERPARTY_BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_AFTER):
        gap = money(Role.COUNTERPARTY_BALANCE_AFTER) - money(Role.COUNTERPARTY_BALANCE_BEFORE) - amount
        yield Feature("counterpartyDiff", "Recipient's gain, less the amount", Unit.MONEY, gap.round(2))
    if schema.has(Role.TYPE):
        yield Feature(
            "amount_vs_type",
            "Amount against the usual for its type",
            Unit.TIMES,
            amount / pl.col(USUAL_FOR_TYPE),
            "the amount is {} the usual for this type of payment",
        )
