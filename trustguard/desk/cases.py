"""A case, its alerts and its history, as they are read."""

from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from typing import Any, Self

import polars as pl
import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.data.facts import identifier_key
from trustguard.desk.complaints import Complaint
from trustguard.desk.tables import alerts, cases, events
from trustguard.errors import InputError
from trustguard.scoring.words import without_unknowns

CHEQUE = "cheque"
"""The fact that takes a dispute outside the EFT Act."""
_COMPLAINT = TypeAdapter(Complaint)


class State(StrEnum):
    OPEN = "open"
    ESCALATED = "escalated"
    CLOSED = "closed"


class Outcome(StrEnum):
    FRAUD = "fraud"
    LEGITIMATE = "legitimate"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Case:
    number: int
    version: int
    """Rises with every change, so that an edit made on an older view can be refused."""
    product: str
    account: str | None
    gathers: str | None
    state: State
    assignee: str | None
    alerts: int
    rule_alerts: int
    amount: float
    currency: str | None
    expected_loss: float
    probability: float
    """That of its likeliest fraud."""
    headline: str
    opened_at: datetime
    closed_at: datetime | None
    outcome: Outcome | None
    """None in a closed case if all its alerts were withdrawn."""
    notice_on: date | None
    """When the customer disputed it."""
    due_on: date | None
    """Set for as long as the customer is owed something."""
    facts: list[str]
    """What the data cannot show, as keys of the report's circumstances."""
    str_recommended_by: str | None
    str_approved_by: str | None
    error_found: bool | None = None
    """The dispute's finding, if there is one. A wrong transfer or a short payout is an error too."""
    determined_on: date | None = None
    complaint: Complaint = field(default_factory=Complaint)
    due_at: datetime | None = None
    """When its earliest running clock ends. `due_on` is that day."""
    action: str = "review"
    """The worst verdict among its alerts."""
    urgency: int = 0
    """That of its worst alert. The queue goes by this, then by `stake`."""
    stake: float = 0.0
    """As the expected loss, but a rule's alert counts in full, and so do attempts that were declined."""
    largest_stake: float = 0.0
    """That of the alert which gave it its headline."""
    pattern: str | None = None

    @classmethod
    def of(cls, row: Any) -> Self:
        outcome = row["outcome"] and Outcome(row["outcome"])
        complaint = _COMPLAINT.validate_python(row["complaint"] or {})
        return cls(**{**row, "state": State(row["state"]), "complaint": complaint, "outcome": outcome})

    @property
    def title(self) -> str:
        return f"Case {self.number}"

    @property
    def why(self) -> str:
        """Its patterns, then what raised its worst alert."""
        reasons = without_unknowns(self.headline) or "The model's score"
        return f"{self.pattern}: {reasons}" if self.pattern else reasons[:1].upper() + reasons[1:]

    @property
    def closed(self) -> bool:
        return self.state is State.CLOSED

    @property
    def by_cheque(self) -> bool:
        return CHEQUE in self.facts

    @property
    def awaits_approval(self) -> bool:
        return bool(self.str_recommended_by and not self.str_approved_by)


@dataclass(frozen=True)
class Alert:
    number: int
    key: int
    """Its transaction's, in the product's history."""
    upload: int
    case_number: int | None
    product: str
    transaction_id: str | None
    account: str | None
    counterparty: str | None
    time: float | None
    """A date's microseconds, or ticks."""
    amount: float | None
    currency: str | None
    probability: float
    by_model: bool
    raised_by: str | None
    """The names and versions of the rules that fired."""
    suppressed_by: str | None
    model: str
    model_version: str
    filed_at: datetime
    outcome: str | None
    headline: str | None
    withdrawn_at: datetime | None
    """Set once its upload was withdrawn, or a correction left it without a cause. It no longer counts."""
    action: str = "review"
    urgency: int = 0
    """Above 0 if a rule or list holds or declines it, or a rule with a priority raised it."""
    pattern: str | None = None
    moved: bool = True
    """False if the payment was declined or reversed, so that no money was lost."""
    released_at: datetime | None = None

    @property
    def held(self) -> bool:
        return self.action == "hold" and not (self.released_at or self.withdrawn_at)


@dataclass(frozen=True)
class Event:
    at: datetime
    actor: str
    action: str
    text: str


def gathering_key(account: str | None) -> str | None:
    """The same for every spelling of an account, so that its alerts share a case."""
    return identifier_key(pl.Series([account], dtype=pl.String))[0]


def get(connection: sa.Connection, number: int) -> Case:
    row = connection.execute(cases.select().where(cases.c.number == number)).mappings().first()
    if row is None:
        raise InputError(f"There is no case {number} in this workspace. Choose one from the queue.")
    return Case.of(row)


def alerts_where(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[Alert]:
    """The worst first, as the queue orders cases."""
    weight = sa.case((alerts.c.raised_by.is_(None), alerts.c.probability), else_=1.0)
    loss = weight * sa.func.abs(sa.func.coalesce(alerts.c.amount, 1))
    query = (
        alerts.select()
        .where(*conditions)
        .order_by(alerts.c.withdrawn_at.is_not(None), alerts.c.urgency.desc(), loss.desc(), alerts.c.number)
        .limit(limit)
    )
    return [Alert(**row) for row in connection.execute(query).mappings()]


def history(connection: sa.Connection, number: int) -> list[Event]:
    """Newest first."""
    query = sa.select(events.c.at, events.c.actor, events.c.action, events.c.text)
    rows = connection.execute(query.where(events.c.case_number == number).order_by(events.c.number.desc()))
    return [Event(*row) for row in rows]
