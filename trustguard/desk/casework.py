"""What analysts do to a case. Each step is refused if the case has changed since they last saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from trustguard.desk import policy
from trustguard.desk.cases import Alert, Case, Outcome, State, gathering_key, get
from trustguard.desk.deadlines import due_date
from trustguard.desk.evidence import Record
from trustguard.desk.tables import alerts, cases, decisions, events
from trustguard.errors import InputError
from trustguard.ledger import labels
from trustguard.ledger.labels import Origin

LONGEST_TEXT = 5_000
MAX_NOTICE_YEARS = 10
_LABELS: dict[Outcome, tuple[Origin, int | None]] = {
    Outcome.FRAUD: (Origin.DECISION, 1),
    Outcome.LEGITIMATE: (Origin.DECISION, 0),
    Outcome.INCONCLUSIVE: (Origin.INCONCLUSIVE, None),
}


class Stale(InputError):
    """The case has changed since the analyst's view of it was read."""


@dataclass(frozen=True)
class Hand:
    """Who is changing cases, when, and in which transaction."""

    connection: sa.Connection
    actor: str
    at: datetime


@dataclass(frozen=True)
class Decision:
    alert: Alert
    outcome: Outcome
    record: Record
    dated: float
    """Now, in its product's seconds."""


def written(text: str, what: str) -> str:
    """An analyst's words, kept as written. Only NUL goes, which PostgreSQL cannot store."""
    text = text.replace("\0", "")
    if not text.strip():
        raise InputError(f"The {what} is empty. Write a few words.")
    if len(text) > LONGEST_TEXT:
        raise InputError(f"The {what} has {len(text):,} characters. Shorten it to {LONGEST_TEXT:,}.")
    return text


def note(hand: Hand, number: int, action: str, text: str = "") -> None:
    event = {"case_number": number, "at": hand.at, "actor": hand.actor, "action": action, "text": text}
    hand.connection.execute(events.insert(), event)


def take_next(hand: Hand) -> Case | None:
    """The free case with the largest expected loss. Writers that run side by side skip one another's."""
    free = cases.select().where(cases.c.assignee.is_(None), cases.c.state == State.OPEN)
    first = free.order_by(cases.c.expected_loss.desc(), cases.c.number.desc()).limit(1)
    row = hand.connection.execute(first.with_for_update(skip_locked=True)).mappings().first()
    return _change(hand, Case.of(row), "took the case", assignee=hand.actor) if row else None


def assign(hand: Hand, case: Case, assignee: str | None) -> Case:
    _while_open(case)
    return _change(
        hand, case, "assigned it" if assignee else "unassigned it", assignee or "", assignee=assignee
    )


def escalate(hand: Hand, case: Case, reason: str) -> Case:
    """It leaves its analyst's list and is never handed out by `take_next`."""
    _while_open(case)
    return _change(hand, case, "escalated it", reason, state=State.ESCALATED, assignee=None)


def decide(hand: Hand, case: Case, decision: Decision) -> Case:
    _while_open(case)
    if decision.alert.withdrawn_at:
        raise InputError(f"Alert {decision.alert.number} has been withdrawn, so there is nothing to decide.")
    changed = _change(hand, case, f"marked alert {decision.alert.number} {decision.outcome}")
    _keep(hand, [decision])
    return changed


def close(hand: Hand, case: Case, outcome: Outcome, reason: str, rest: Sequence[Decision]) -> Case:
    """`rest` decides the alerts that had no decision of their own."""
    _while_open(case)
    ending = {"state": State.CLOSED, "outcome": outcome, "closed_at": hand.at, "gathers": None}
    due = _due(hand, replace(case, **ending)) if case.due_on else None  # type: ignore[arg-type]
    assignee = case.assignee or hand.actor
    closed = _change(hand, case, f"closed it as {outcome}", reason, **ending, due_on=due, assignee=assignee)
    _keep(hand, rest)
    frauds = sa.exists().where(alerts.c.case_number == case.number, alerts.c.outcome == Outcome.FRAUD)
    if hand.connection.scalar(sa.select(frauds)) != (outcome is Outcome.FRAUD):
        raise InputError(
            f"{case.title} is a fraud exactly if one of its transactions is. "
            "Change the outcome, or the decisions on its transactions."
        )
    return closed


def reopen(hand: Hand, case: Case, reason: str) -> Case:
    """Its labels are withdrawn until it is decided again. Its earlier decisions stay on record."""
    if not case.closed:
        raise InputError(f"{case.title} is not closed, so it cannot be reopened.")
    account = gathering_key(case.account)
    rival = sa.exists().where(cases.c.gathers == account, cases.c.product == case.product)
    gathers = None if not case.account or hand.connection.scalar(sa.select(rival)) else account
    due = _due(hand, replace(case, closed_at=None, outcome=None))
    opening = {"state": State.OPEN, "outcome": None, "closed_at": None, "gathers": gathers, "due_on": due}
    reopened = _change(hand, case, "reopened it", reason, **opening, assignee=hand.actor)
    own = alerts.c.case_number == case.number
    decided = hand.connection.scalars(sa.select(alerts.c.key).where(own, alerts.c.outcome.is_not(None))).all()
    labels.add(hand.connection, case.product, [(key, Origin.REOPENED, None, 0.0) for key in decided])
    hand.connection.execute(alerts.update().where(own).values(outcome=None))
    return reopened


def dispute(hand: Hand, case: Case, notice_on: date) -> Case:
    if case.closed:
        raise InputError(f"{case.title} is closed, and a dispute must be investigated. Reopen it first.")
    today = hand.at.astimezone().date()
    if (today - notice_on).days > MAX_NOTICE_YEARS * 365.25:
        raise InputError(
            f"The date of notice, {notice_on}, is over {MAX_NOTICE_YEARS} years ago. Check its year."
        )
    if notice_on > today:
        raise InputError(
            f"The date of notice, {notice_on}, is in the future. Give the day the customer told you."
        )
    due = _due(hand, replace(case, notice_on=notice_on))
    return _change(
        hand, case, "recorded a dispute", f"Notice on {notice_on}", notice_on=notice_on, due_on=due
    )


def answer_customer(hand: Hand, case: Case) -> Case:
    """Stops the clock."""
    if not (case.closed and case.due_on):
        raise InputError(
            f"{case.title} has no result that is owed to the customer. Close a disputed case first."
        )
    return _change(hand, case, "answered the customer", due_on=None)


def state_facts(hand: Hand, case: Case, facts: Sequence[str]) -> Case:
    _while_open(case)
    return _change(hand, case, "stated the facts", ", ".join(facts) or "none", facts=list(facts))


def recommend_str(hand: Hand, case: Case, grounds: str, *, alone: bool) -> Case:
    """Someone who works `alone` has nobody to ask."""
    if case.str_recommended_by:
        raise InputError(f"{case.str_recommended_by} has already recommended an STR on {case.title}.")
    by = {"str_recommended_by": hand.actor, "str_approved_by": hand.actor if alone else None}
    return _change(hand, case, "recommended an STR", grounds, **by)


def review_str(hand: Hand, case: Case, reason: str, *, approve: bool) -> Case:
    if not case.awaits_approval:
        raise InputError(f"No recommendation on {case.title} is waiting for approval.")
    if not approve:
        return _change(hand, case, "declined the STR", reason, str_recommended_by=None)
    if hand.actor == case.str_recommended_by:
        raise InputError("You recommended this STR, so a second person must approve it. Ask a colleague.")
    return _change(hand, case, "approved the STR", reason, str_approved_by=hand.actor)


def stale(connection: sa.Connection, case: Case) -> Stale:
    """The refusal of a step on a case that has changed since it was read."""
    return Stale(
        f"{case.title} changed while you had it open: {_news(connection, case)}. "
        "Nothing was saved. Look at it again, then repeat your step."
    )


def _while_open(case: Case) -> None:
    if case.closed:
        raise InputError(f"{case.title} is closed. Reopen it first.")


def _due(hand: Hand, case: Case) -> date | None:
    return due_date(case, policy.current(hand.connection))


def _change(hand: Hand, case: Case, action: str, text: str = "", /, **values: Any) -> Case:
    unchanged = cases.update().where(cases.c.number == case.number, cases.c.version == case.version)
    if not hand.connection.execute(unchanged.values(version=case.version + 1, **values)).rowcount:
        raise stale(hand.connection, case)
    note(hand, case.number, action, text)
    return replace(case, version=case.version + 1, **values)


def _news(connection: sa.Connection, case: Case) -> str:
    if get(connection, case.number).alerts > case.alerts:
        return "a new alert joined it"
    latest = events.select().where(events.c.case_number == case.number).order_by(events.c.number.desc())
    event = connection.execute(latest.limit(1)).first()
    return f"{event.actor} {event.action}" if event else "someone edited it"


def _keep(hand: Hand, made: Sequence[Decision]) -> None:
    for decision in made:
        number, outcome = decision.alert.number, decision.outcome
        row = {"alert_number": number, "outcome": outcome, "actor": hand.actor, "at": hand.at}
        hand.connection.execute(decisions.insert(), row | vars(decision.record))
        hand.connection.execute(alerts.update().where(alerts.c.number == number).values(outcome=outcome))
    if made:
        told = [(decision.alert.key, *_LABELS[decision.outcome], decision.dated) for decision in made]
        labels.add(hand.connection, made[0].alert.product, told)
