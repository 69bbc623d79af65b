"""The windows, parties and rules that transaction history is counted by."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from trustguard.data.facts import identifier_key
from trustguard.data.schema import Role, Schema
from trustguard.features.entities import THE_ACCOUNT, Entity

HOUR = 3600
DAY = 24 * HOUR
WINDOWS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}
LABEL_WINDOWS = ("week", "month")
DECLINE_WINDOWS = {Role.ACCOUNT: ("hour", "day"), Role.COUNTERPARTY: ("day",)}
PARTIES = (Role.ACCOUNT, Role.COUNTERPARTY)
PREFIX = "history:"
EARLIER_ROWS = f"{PREFIX}rows"
LIMIT_COLUMNS = {
    f"{PREFIX}{role}_{measure}_{window}": (role, measure, window)
    for role in PARTIES
    for measure in ("count", "amount")
    for window in WINDOWS
}
"""The columns that a rule's limit counts in its own way."""


@dataclass(frozen=True)
class HistoryRules:
    label_delay_days: float = 7.0
    """How long after a transaction its label is known, where the label has no date."""
    accounts_receive: bool = False
    """Whether an id means the same party as an account and as a counterparty."""
    whole_days: bool = False
    """Whether a label date with no time counts from the end of its day, and one that is not after its
    payment counts as no date. Bundles of version 0.1.0 take every date as it stands."""
    entities: tuple[Entity, ...] = ()
    """What history is kept for besides the two parties."""
    places: tuple[str, str] | None = None
    """The columns of latitude and longitude, if the account's earlier places are kept."""

    def __hash__(self) -> int:
        """Hashing every entity would slow each API call."""
        return hash((self.label_delay_days, len(self.entities)))

    @classmethod
    def of(cls, rows: pl.DataFrame, schema: Schema, label_delay_days: float) -> Self:
        """The rules for a new model of these conformed rows, before its entities are chosen."""
        travels = schema.has(Role.ACCOUNT, Role.LATITUDE, Role.LONGITUDE)
        return cls(
            label_delay_days,
            accounts_receive(rows, schema),
            whole_days=schema.dated and schema.has(Role.LABEL_DATE),
            places=(schema[Role.LATITUDE], schema[Role.LONGITUDE]) if travels else None,
        )

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns whose cells history needs beside the facts."""
        names = (name for entity in self.entities for name in entity.columns)
        return tuple(dict.fromkeys([*names, *(self.places or ())]))

    @property
    def reaches_beyond_parties(self) -> bool:
        """Whether a row's history may hold rows that share neither party with it."""
        return any(entity.home != (THE_ACCOUNT,) for entity in self.entities)

    def with_entities(self, entities: Iterable[Entity]) -> Self:
        return replace(self, entities=tuple(dict.fromkeys([*self.entities, *entities])))

    def covers(self, other: Self) -> bool:
        """Whether a history that is kept by these rules has all the columns of the other."""
        return replace(other, entities=self.entities) == self and set(other.entities) <= set(self.entities)


def end_of_day(seconds: pl.Expr) -> pl.Expr:
    """Moves midnight, which is how a date with no time is read, to the last second of that day."""
    return pl.when(seconds % DAY == 0).then(seconds + DAY - 1).otherwise(seconds)


def supports_history(schema: Schema) -> bool:
    """A sample holds only part of each account's rows, and those are rich in fraud: history would leak."""
    has_someone = any(map(schema.has, (*PARTIES, Role.ENTITY)))
    return schema.has(Role.TIME) and has_someone and schema.legit_weight <= 1


def accounts_receive(frame: pl.DataFrame, schema: Schema) -> bool:
    """Customer 5 is not terminal 5: ids are shared only if they overlap and are not mere counters."""
    if not schema.has(*PARTIES, Role.AMOUNT):
        return False
    payers, payees = (identifier_key(frame[schema[role]].head(200_000)).drop_nulls() for role in PARTIES)
    common = payees.filter(payees.is_in(payers.implode()))
    return not common.str.contains(r"^\d{1,6}$").all()
