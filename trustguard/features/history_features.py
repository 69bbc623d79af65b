"""The features that a model draws from the history columns."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from trustguard.data import events
from trustguard.data.schema import Role, Schema
from trustguard.features.entity_features import entity_features
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import (
    DAY,
    DECLINE_WINDOWS,
    LABEL_WINDOWS,
    PARTIES,
    PREFIX,
    WINDOWS,
    HistoryRules,
)
from trustguard.features.places import travel_features


def history_features(schema: Schema, rules: HistoryRules) -> Iterator[Feature]:
    for role in filter(schema.has, PARTIES):
        yield from _activity(role, with_amounts=schema.has(Role.AMOUNT))
        yield from (replace(f, topic=f"{role} outcomes") for f in _known_outcomes(role, schema, rules))
        yield from _declines(role) if events.has_status(schema) else ()
    if schema.has(Role.ACCOUNT, Role.AMOUNT):
        yield from _against_habit(_if_outgoing(pl.col(schema[Role.AMOUNT]).abs(), schema), rules)
        if events.has_direction(schema):
            yield _stored(
                "account_received_day",
                "Account: amount received in the last day",
                Unit.MONEY,
                "the account received {} in the last day",
            )
            yield _stored(
                "account_receipts_day",
                "Account: credits in the last day",
                Unit.NUMBER,
                "the account had {} credit(s) in the last day",
            )
    if schema.has(*PARTIES):
        yield Feature(
            "new_payee",
            "New payee",
            Unit.FLAG,
            _if_outgoing(pl.col(f"{PREFIX}new_payee"), schema),
            "the account has never paid this counterparty before",
            "the account has paid this counterparty before",
        )
        yield _stored(
            "senders_week",
            "Counterparty: senders in the last week",
            Unit.NUMBER,
            "{} account(s) paid the counterparty in the last week",
        )
    yield from travel_features(schema) if rules.places else ()
    for entity in rules.entities:
        for feature in entity_features(entity, schema):
            from_labels = feature.name.endswith((": fraud_rate", ": frauds", ": since_fraud"))
            yield _with_the_delay(feature, schema, rules) if from_labels else feature


def _activity(role: Role, *, with_amounts: bool) -> Iterator[Feature]:
    who, verb = role.capitalize(), "moved" if role is Role.ACCOUNT else "received"
    for window in WINDOWS:
        yield _stored(
            f"{role}_count_{window}",
            f"{who}: payments in the last {window}",
            Unit.NUMBER,
            f"the {role} had {{}} payment(s) in the last {window}",
        )
        if with_amounts:
            yield _stored(
                f"{role}_amount_{window}",
                f"{who}: amount in the last {window}",
                Unit.MONEY,
                f"the {role} {verb} {{}} in the last {window}",
            )
    yield _stored(
        f"{role}_idle",
        f"{who}: time since last payment",
        Unit.SECONDS,
        f"the {role}'s last payment was {{}} earlier",
        f"the {role} has no earlier payments",
    )


def _known_outcomes(role: Role, schema: Schema, rules: HistoryRules) -> Iterator[Feature]:
    who = role.capitalize()
    for outcome, words in (("fraud", "fraud"), ("good", "good payment")):
        since = _stored(
            f"{role}_since_{outcome}",
            f"{who}: time since a known {words}",
            Unit.SECONDS,
            f"the {role}'s latest {words} would have become known {{}} earlier",
            f"the {role} has no known {words}",
        )
        yield _with_the_delay(since, schema, rules)
    streak = _stored(
        f"{role}_fraud_streak",
        f"{who}: known frauds in a row",
        Unit.NUMBER,
        f"the {role} has had {{}} known fraud(s) since its last known good payment",
    )
    yield _with_the_delay(streak, schema, rules)
    for window in LABEL_WINDOWS:
        # Where no label has a date, those of the last week belong to the payments of an earlier week.
        ages = f"{rules.label_delay_days:.3g} to {rules.label_delay_days + WINDOWS[window] / DAY:.3g}"
        which = f"labelled in the last {window}" if schema.has(Role.LABEL_DATE) else f"of {ages} days earlier"
        rate = _stored(
            f"{role}_fraud_rate_{window}",
            f"{who}: known fraud rate, last {window}",
            Unit.SHARE,
            f"{{}} of the {role}'s payments {which} were fraud",
            f"none of the {role}'s payments was labelled in the last {window}",
        )
        yield _with_the_delay(rate, schema, rules)


def _with_the_delay(feature: Feature, schema: Schema, rules: HistoryRules) -> Feature:
    """When an undated label became known is an assumption, so each sentence that rests on it says so."""
    labels = "undated labels" if schema.has(Role.LABEL_DATE) else "labels"
    caveat = (
        f" (if {labels} take {rules.label_delay_days:.3g} day{'' if rules.label_delay_days == 1 else 's'})"
    )
    return replace(
        feature, phrase=feature.phrase + caveat, otherwise=feature.otherwise and feature.otherwise + caveat
    )


def _declines(role: Role) -> Iterator[Feature]:
    whose = "by the account" if role is Role.ACCOUNT else "to the counterparty"
    for window in DECLINE_WINDOWS[role]:
        yield _stored(
            f"{role}_declines_{window}",
            f"{role.capitalize()}: declines in the last {window}",
            Unit.NUMBER,
            f"the last {window} saw {{}} declined attempt(s) {whose}",
        )


def _if_outgoing(value: pl.Expr, schema: Schema) -> pl.Expr:
    """A credit has no payee, and says nothing about the account's spending."""
    return pl.when(~events.incoming(schema)).then(value) if events.has_direction(schema) else value


def _against_habit(amount: pl.Expr, rules: HistoryRules) -> Iterator[Feature]:
    """Computed from the row's own amount, so that they stay true for a made-up row."""
    usual = _positive("account_usual_amount")
    yield Feature(
        "amount_vs_norm",
        "Amount against the account's norm",
        Unit.TIMES,
        amount / usual,
        "the amount is {} the account's usual",
        "the account has no usual amount yet",
    )
    yield Feature(
        "week_vs_norm",
        "Last week's amounts against the norm",
        Unit.TIMES,
        pl.col(f"{PREFIX}account_amount_week").cast(pl.Float32) / _positive("account_count_week") / usual,
        "the account's payments in the last week averaged {} its usual",
        "the account made no payment in the last week",
    )
    if rules.accounts_receive:
        yield Feature(
            "inflow_passed_on",
            "Amount against the last day's inflow",
            Unit.SHARE,
            amount / _positive("inflow_day"),
            "the amount is {} of what the account received in the last day",
            "the account received nothing in the last day",
        )


def _stored(name: str, label: str, unit: Unit, phrase: str, otherwise: str = "") -> Feature:
    return Feature(name, label, unit, pl.col(PREFIX + name), phrase, otherwise)


def _positive(name: str) -> pl.Expr:
    column = pl.col(PREFIX + name)
    return pl.when(column > 0).then(column)
