"""The features that a model draws from an entity's history, each with its sentence."""

from collections.abc import Iterator

import polars as pl

from trustguard.data.display import column_label, readable
from trustguard.data.facts import TYPE
from trustguard.data.inference.entities import noun_of
from trustguard.data.schema import Role, Schema
from trustguard.features.entities import PART_OF_DAY, THE_ACCOUNT, THE_AMOUNT, Entity, EntityPart
from trustguard.features.entity_history import column_of
from trustguard.features.feature import Absence, Feature, Unit
from trustguard.features.history import PREFIX

_MIN_PAYMENTS_FOR_HOURS = 5


def entity_label(entity: Entity, schema: Schema) -> str:
    """As a card names it: `Device ID`, `IP address's network`, `Device ID by account`."""
    own, owner = (" with ".join(_label(p, schema) for p in side) for side in (entity.parts, entity.owner))
    if not owner:
        return own
    return f"{own} by {owner.lower() if entity.owner == (THE_ACCOUNT,) else owner}"


def entity_features(entity: Entity, schema: Schema) -> Iterator[Feature]:
    title, it = entity_label(entity, schema), _noun(entity.parts, schema)
    owner = _noun(entity.owner, schema) if entity.owner else ""
    absent = Absence(
        f"{entity.name}: count", f"the {owner if entity.parts == (THE_ACCOUNT,) else it} is not given"
    )

    def stored(measure: str) -> pl.Expr:
        return pl.col(column_of(entity, measure))

    def feature(
        measure: str, label: str, unit: Unit, phrase: str, otherwise: str = "", formula: pl.Expr | None = None
    ) -> Feature:
        formula = stored(measure) if formula is None else formula
        return Feature(
            f"{entity.name}: {measure}", f"{title}: {label}", unit, formula, phrase, otherwise, absent
        )

    if entity.parts == (PART_OF_DAY,):
        total = pl.col(f"{PREFIX}account_count")
        share = pl.when(total >= _MIN_PAYMENTS_FOR_HOURS).then((stored("count") / total).clip(0, 1))
        phrase = "{} of the account's payments are made at this time of day"
        yield feature(
            "share", "share of payments", Unit.SHARE, phrase, "the account has no usual hours yet", share
        )
        return
    if entity.owner and entity.parts == (THE_ACCOUNT,):
        yield feature(
            "others", "other accounts", Unit.NUMBER, f"this {owner} has served {{}} other account(s)"
        )
        return

    subject = f"this {it}"
    by = f" for this {owner}" if owner else ""
    new = f"{subject} is new{by}"
    yield feature("count", "earlier payments", Unit.NUMBER, f"{subject} has had {{}} earlier payment(s){by}")
    yield feature(
        "age", "time since first seen", Unit.SECONDS, f"{subject} was first seen{by} {{}} earlier", new
    )
    yield feature(
        "idle", "time since last seen", Unit.SECONDS, f"{subject} was last seen{by} {{}} earlier", new
    )
    if owner:
        yield feature("others", "others used", Unit.NUMBER, f"this {owner} has had {{}} other {it}(s)")
    for window in ("day",) if owner else ("hour", "day", "week"):
        phrase = f"{subject} had {{}} payment(s){by} in the last {window}"
        yield feature(f"count_{window}", f"payments in the last {window}", Unit.NUMBER, phrase)
    if schema.has(Role.AMOUNT) and THE_AMOUNT not in entity.parts:
        usual = pl.when(stored("usual_amount") > 0).then(stored("usual_amount"))
        whose = f"this {owner}'s" if owner else "the"
        phrase = f"the amount is {{}} {whose} usual for {subject}"
        against = pl.col(schema[Role.AMOUNT]).abs() / usual
        yield feature("amount_vs_norm", "amount against the norm", Unit.TIMES, phrase, new, against)
        if not owner:
            phrase = f"{subject} moved {{}} in the last day"
            yield feature("amount_day", "amount in the last day", Unit.MONEY, phrase)
    yield feature(
        "fraud_rate",
        "known fraud rate",
        Unit.SHARE,
        f"{{}} of {subject}'s labelled payments{by} were fraud",
        f"{subject} has no labelled payment{by} yet",
    )
    if not owner:
        yield feature("frauds", "known frauds", Unit.NUMBER, f"{subject} has {{}} known fraud(s)")
        yield feature(
            "since_fraud",
            "time since a known fraud",
            Unit.SECONDS,
            f"{subject}'s latest fraud became known {{}} earlier",
            f"{subject} has no known fraud",
        )


def _label(part: EntityPart, schema: Schema) -> str:
    if part == PART_OF_DAY:
        return "Time of day"
    name = part.column or schema[Role(part.source)]
    whole = next((column_label(c) for c in schema.columns if c.name == name), readable(name))
    return f"{whole}'s {part.within}" if part.within else whole


def _noun(parts: tuple[EntityPart, ...], schema: Schema) -> str:
    """The header stands in where it names nothing familiar, or two columns hold the same kind of thing."""
    if len(parts) > 1:
        return "combination of " + " and ".join(_noun((part,), schema) for part in parts)
    (part,) = parts
    if part.column is None:
        noun = "kind of payment" if part.source == TYPE else part.source
    else:
        familiar = noun_of(part.column)
        used = [column.name for column in schema.columns if column.role in (Role.ENTITY, Role.INPUT)]
        is_clear = familiar and sum(noun_of(name) == familiar for name in used) == 1
        noun = familiar if familiar and is_clear else f"'{part.column}'"
    return f"{noun}'s {part.within}" if part.within else noun
