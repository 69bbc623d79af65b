"""The features that a model draws from an entity's history, each with its sentence."""

import re
from collections.abc import Iterator

import polars as pl

from trustguard.data.display import column_label, readable
from trustguard.data.facts import AMOUNT, COUNTERPARTY, TYPE
from trustguard.data.inference.entities import noun_of
from trustguard.data.schema import Role, Schema
from trustguard.features.entities import PART_OF_DAY, THE_ACCOUNT, THE_AMOUNT, Entity, EntityPart, Within
from trustguard.features.entity_history import column_of
from trustguard.features.feature import Absence, Feature, Unit
from trustguard.features.history import PREFIX

_MIN_PAYMENTS_FOR_HOURS = 5
_INNER_NOUNS = {
    Within.NETWORK: "IP network",
    Within.DOMAIN: "e-mail domain",
    Within.BIN: "BIN",
    Within.BANK: "bank",
}

Wording = tuple[str, str, Unit, str, str]
"""A measure, its label and unit, its sentence, and the sentence for an entity that has no such history."""


def entity_label(entity: Entity, schema: Schema) -> str:
    """As a card names it: `Device ID`, `IP address's network`, `Device ID by account`."""
    own, owner = (" with ".join(_label(p, schema) for p in side) for side in (entity.parts, entity.owner))
    if not owner:
        return own
    return f"{own} by {owner.lower() if entity.owner == (THE_ACCOUNT,) else owner}"


def entity_features(entity: Entity, schema: Schema) -> Iterator[Feature]:
    title = entity_label(entity, schema)
    named = entity.owner if entity.parts == (THE_ACCOUNT,) and entity.owner else entity.parts
    it = _subject(named, schema)
    absent = Absence(f"{entity.name}: count", f"{it.replace('this ', 'the ', 1)} is not given")
    for measure, label, unit, phrase, otherwise in _wordings(entity, it, schema):
        formula = _formula(entity, measure, schema)
        yield Feature(
            f"{entity.name}: {measure}", f"{title}: {label}", unit, formula, phrase, otherwise, absent
        )


def _wordings(entity: Entity, it: str, schema: Schema) -> list[Wording]:
    if entity.parts == (PART_OF_DAY,):
        phrase = "{} of the account's payments are made at this time of day"
        return [("share", "share of payments", Unit.SHARE, phrase, "the account has no usual hours yet")]
    if entity.owner and entity.parts == (THE_ACCOUNT,):
        return [("others", "other accounts", Unit.NUMBER, f"{it} has served {{}} other account(s)", "")]
    found = _of_a_pair(entity, it, schema) if entity.owner else _of_one(it)
    has_amounts = schema.has(Role.AMOUNT) and THE_AMOUNT not in entity.parts
    return [wording for wording in found if has_amounts or not wording[0].startswith("amount")]


def _of_one(it: str) -> list[Wording]:
    new = f"{it} has never been seen before"
    seen = [
        (f"count_{window}", f"payments in the last {window}", Unit.NUMBER, phrase, "")
        for window in ("hour", "day", "week")
        for phrase in [f"{it} was seen {{}} time(s) in the last {window}"]
    ]
    return [
        ("count", "earlier payments", Unit.NUMBER, f"{it} has been seen {{}} time(s) before", new),
        ("age", "time since first seen", Unit.SECONDS, f"{it} was first seen {{}} earlier", new),
        ("idle", "time since last seen", Unit.SECONDS, f"{it} was last seen {{}} earlier", new),
        *seen,
        (
            "amount_vs_norm",
            "amount against the norm",
            Unit.TIMES,
            f"the amount is {{}} the usual for {it}",
            new,
        ),
        (
            "amount_day",
            "amount in the last day",
            Unit.MONEY,
            f"payments with {it} came to {{}} in the last day",
            "",
        ),
        (
            "fraud_rate",
            "known fraud rate",
            Unit.SHARE,
            f"{{}} of the labelled payments with {it} were fraud",
            f"no payment with {it} has a label yet",
        ),
        ("frauds", "known frauds", Unit.NUMBER, f"{it} is tied to {{}} known fraud(s)", ""),
        (
            "since_fraud",
            "time since a known fraud",
            Unit.SECONDS,
            f"the latest fraud with {it} would have become known {{}} earlier",
            f"{it} is tied to no known fraud",
        ),
    ]


def _of_a_pair(entity: Entity, it: str, schema: Schema) -> list[Wording]:
    who, first = _subject(entity.owner, schema), entity.parts[0]
    used = "paid" if first.source in (COUNTERPARTY, AMOUNT) else "used"
    used = "paid from" if noun_of(first.column or "") in ("city", "country") else used
    new = f"{who} has never {used} {it} before"
    return [
        ("count", "earlier payments", Unit.NUMBER, f"{who} has {used} {it} {{}} time(s) before", new),
        ("age", "time since first seen", Unit.SECONDS, f"{who} first {used} {it} {{}} earlier", new),
        ("idle", "time since last seen", Unit.SECONDS, f"{who} last {used} {it} {{}} earlier", new),
        ("others", "other values", Unit.NUMBER, f"besides {it}, {who} has {used} {{}} other(s)", ""),
        (
            "count_day",
            "payments in the last day",
            Unit.NUMBER,
            f"{who} {used} {it} {{}} time(s) in the last day",
            "",
        ),
        (
            "amount_vs_norm",
            "amount against the norm",
            Unit.TIMES,
            f"the amount is {{}} what {who} usually pays with {it}",
            new,
        ),
        (
            "fraud_rate",
            "known fraud rate",
            Unit.SHARE,
            f"{{}} of the labelled payments by {who} with {it} were fraud",
            f"no payment by {who} with {it} has a label yet",
        ),
    ]


def _formula(entity: Entity, measure: str, schema: Schema) -> pl.Expr:
    if measure == "share":
        total = pl.col(f"{PREFIX}account_count")
        share = (pl.col(column_of(entity, "count")) / total).clip(0, 1)
        return pl.when(total >= _MIN_PAYMENTS_FOR_HOURS).then(share)
    if measure == "amount_vs_norm":
        usual = pl.col(column_of(entity, "usual_amount"))
        return pl.col(schema[Role.AMOUNT]).abs() / pl.when(usual > 0).then(usual)
    return pl.col(column_of(entity, measure))


def _label(part: EntityPart, schema: Schema) -> str:
    if part == PART_OF_DAY:
        return "Time of day"
    name = part.column or schema[Role(part.source)]
    whole = next((column_label(c) for c in schema.columns if c.name == name), readable(name))
    return f"{whole}'s {part.within}" if part.within else whole


def _subject(parts: tuple[EntityPart, ...], schema: Schema) -> str:
    """Such as `this device`, `the counterparty's bank` or `this combination of 'card1' and 'addr1'`."""
    if len(parts) > 1:
        *others, last = (f"'{part.column}'" if part.column else part.source for part in parts)
        return f"this combination of {', '.join(others)} and {last}"
    (part,) = parts
    if part.column is None:
        if part.within or part == THE_ACCOUNT:
            return f"the {part.source}'s {part.within}" if part.within else "the account"
        return "this kind of payment" if part.source == TYPE else f"this {part.source}"
    if part.within:
        return f"this {_INNER_NOUNS[part.within]}"
    familiar = noun_of(part.column)
    used = [column.name for column in schema.columns if column.role in (Role.ENTITY, Role.INPUT)]
    if familiar and sum(noun_of(name) == familiar for name in used) == 1:
        return f"this {familiar}"
    is_plain = re.fullmatch(r"[A-Z]?[a-z]{3,}(?:[ _][A-Z]?[a-z]+)*", part.column)
    if is_plain:
        return f"this {readable(part.column).lower()}"
    return f"this {part.column}" if familiar and " " in part.column else f"this value of '{part.column}'"
