"""What analysts do to a case. Each step is refused if the case has changed since they last saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from trustguard.desk import notices, policy
from trustguard.desk.cases import Alert, Case, Outcome, State, gathering_key, get
from trustguard.desk.deadlines import scheduled
from trustguard.desk.evidence import Record
from trustguard.desk.queue import ORDER
from trustguard.desk.tables import alerts, cases, decisions, events
from trustguard.errors import InputError
from trustguard.ledger import labels
from trustguard.ledger.labels import LabelSource
from trustguard.workspace import audit

MAX_TEXT_LENGTH = 5_000
NO_FINDING: dict[str, Any] = {"error_found": None, "determined_on": None}
_LABELS: dict[Outcome, tuple[LabelSource, int | None]] = {
    Outcome.FRAUD: (LabelSource.DECISION, 1),
    Outcome.LEGITIMATE: (LabelSource.DECISION, 0),
    Outcome.INCONCLUSIVE: (LabelSource.INCONCLUSIVE, None),
}
NOTED, CONFIRMED, CLEARED = "wrote a note", "confirmed a suggestion", "cleared a suggestion"
STATED = "stated the facts"


class Stale(InputError):
    """The case has changed since the analyst's view of it was read."""


@dataclass(frozen=True)
class CaseSession:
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


def written(text: str, what: str, limit: int = MAX_TEXT_LENGTH) -> str:
    """An analyst's words, kept as written. Only NUL goes, which PostgreSQL cannot store."""
    text = text.replace("\0", "")
    if not text.strip():
        raise InputError(f"The {what} is empty. Write a few words.")
    if len(text) > limit:
        raise InputError(f"The {what} has {len(text):,} characters. Shorten it to {limit:,}.")
    return text


def note(session: CaseSession, number: int, action: str, text: str = "") -> None:
    event = {"case_number": number, "at": session.at, "actor": session.actor, "action": action, "text": text}
    session.connection.execute(events.insert(), event)


def hold(session: CaseSession, number: int) -> None:
    """Others who change this case wait until the session ends."""
    session.connection.execute(sa.select(cases.c.number).where(cases.c.number == number).with_for_update())


def take_next(session: CaseSession) -> Case | None:
    """The first free case of the queue. Writers that run side by side skip one another's."""
    free = cases.select().where(cases.c.assignee.is_(None), cases.c.state == State.OPEN)
    first = free.order_by(*ORDER).limit(1)
    row = session.connection.execute(first.with_for_update(skip_locked=True)).mappings().first()
    return change(session, Case.of(row), "took the case", assignee=session.actor) if row else None


def assign(session: CaseSession, case: Case, assignee: str | None) -> Case:
    _while_open(case)
    return change(
        session, case, "assigned it" if assignee else "unassigned it", assignee or "", assignee=assignee
    )


def escalate(session: CaseSession, case: Case, reason: str) -> Case:
    """It leaves its analyst's list and is never handed out by `take_next`."""
    _while_open(case)
    return change(session, case, "escalated it", reason, state=State.ESCALATED, assignee=None)


def decide(session: CaseSession, case: Case, decision: Decision) -> Case:
    _while_open(case)
    if decision.alert.withdrawn_at:
        raise InputError(f"Alert {decision.alert.number} has been withdrawn, so there is nothing to decide.")
    changed = change(session, case, f"marked alert {decision.alert.number} {decision.outcome}")
    _keep(session, [decision])
    notices.alert_decided(session.connection, changed, decision.alert.number, decision.outcome)
    if decision.outcome is Outcome.FRAUD and case.due_on and case.error_found is None:
        today = policy.current(session.connection).day_of(session.at)
        return note_finding(session, changed, today, error_found=True)
    return changed


def close(session: CaseSession, case: Case, outcome: Outcome, reason: str, rest: Sequence[Decision]) -> Case:
    """`rest` decides the alerts that had no decision of their own."""
    _while_open(case)
    ending = {"state": State.CLOSED, "outcome": outcome, "closed_at": session.at, "gathers": None}
    assignee = case.assignee or session.actor
    closed = change(session, case, f"closed it as {outcome}", reason, **ending, assignee=assignee)
    _keep(session, rest)
    frauds = sa.exists().where(alerts.c.case_number == case.number, alerts.c.outcome == Outcome.FRAUD)
    if session.connection.scalar(sa.select(frauds)) != (outcome is Outcome.FRAUD):
        raise InputError(
            f"{case.title} is a fraud exactly if one of its transactions is. "
            "Change the outcome, or the decisions on its transactions."
        )
    notices.case_closed(session.connection, closed)
    return closed


def reopen(session: CaseSession, case: Case, reason: str) -> Case:
    """Its labels are withdrawn until it is decided again. Its earlier decisions stay on record."""
    if not case.closed:
        raise InputError(f"{case.title} is not closed, so it cannot be reopened.")
    account = gathering_key(case.account)
    rival = sa.exists().where(cases.c.gathers == account, cases.c.product == case.product)
    gathers = None if not case.account or session.connection.scalar(sa.select(rival)) else account
    # A finding stands for as long as the customer is owed something for it.
    finding = {} if case.due_on else NO_FINDING
    opening: dict[str, Any] = {"state": State.OPEN, "outcome": None, "closed_at": None, "gathers": gathers}
    if case.notice_on:
        opening["complaint"] = replace(case.complaint, answered_at=None)
    reopened = change(session, case, "reopened it", reason, **opening, **finding, assignee=session.actor)
    own = alerts.c.case_number == case.number
    decided = session.connection.scalars(
        sa.select(alerts.c.key).where(own, alerts.c.outcome.is_not(None))
    ).all()
    labels.add(session.connection, case.product, [(key, LabelSource.REOPENED, None, 0.0) for key in decided])
    session.connection.execute(alerts.update().where(own).values(outcome=None))
    notices.case_reopened(session.connection, reopened)
    return reopened


def note_finding(session: CaseSession, case: Case, on: date, *, error_found: bool) -> Case:
    action = "found an error" if error_found else "found no error"
    return change(session, case, action, f"Determined on {on}", error_found=error_found, determined_on=on)


def state_facts(session: CaseSession, case: Case, facts: Sequence[str]) -> Case:
    _while_open(case)
    return change(session, case, STATED, ", ".join(facts) or "none", facts=list(facts))


def answer_suggestion(session: CaseSession, case: Case, key: str, *, holds: bool) -> Case:
    """A confirmed suggestion joins the case's facts. A cleared one is known by its line in the history."""
    _while_open(case)
    facts = [fact for fact in case.facts if fact != key]
    return change(
        session, case, CONFIRMED if holds else CLEARED, key, facts=[*facts, key] if holds else facts
    )


def stale(connection: sa.Connection, case: Case) -> Stale:
    """The refusal of a step on a case that has changed since it was read."""
    return Stale(
        f"{case.title} changed while you had it open: {_news(connection, case)}. "
        "Nothing was saved. Look at it again, then repeat your step."
    )


def _while_open(case: Case) -> None:
    if case.closed:
        raise InputError(f"{case.title} is closed. Reopen it first.")


def change(session: CaseSession, case: Case, action: str, text: str = "", /, **values: Any) -> Case:
    """Saves a step with its line in the case's history. A dispute's clocks follow whatever it changes."""
    if case.notice_on or "notice_on" in values:
        values |= scheduled(replace(case, **values), policy.current(session.connection))
    unchanged = cases.update().where(cases.c.number == case.number, cases.c.version == case.version)
    if not session.connection.execute(unchanged.values(version=case.version + 1, **values)).rowcount:
        raise stale(session.connection, case)
    note(session, case.number, action, text)
    return replace(case, version=case.version + 1, **values)


def _news(connection: sa.Connection, case: Case) -> str:
    if get(connection, case.number).alerts > case.alerts:
        return "a new alert joined it"
    latest = events.select().where(events.c.case_number == case.number).order_by(events.c.number.desc())
    event = connection.execute(latest.limit(1)).first()
    return f"{event.actor} {event.action}" if event else "someone edited it"


def _keep(session: CaseSession, made: Sequence[Decision]) -> None:
    for decision in made:
        number, outcome = decision.alert.number, decision.outcome
        row = {"alert_number": number, "outcome": outcome, "actor": session.actor, "at": session.at}
        session.connection.execute(decisions.insert(), row | vars(decision.record))
        session.connection.execute(alerts.update().where(alerts.c.number == number).values(outcome=outcome))
        if outcome is Outcome.LEGITIMATE and decision.alert.held and decision.alert.case_number:
            held = alerts.update().where(alerts.c.number == number, alerts.c.released_at.is_(None))
            if session.connection.execute(held.values(released_at=session.at)).rowcount:
                note(session, decision.alert.case_number, f"released the payment of alert {number}")
                facts = {
                    "alert": number,
                    "transaction": decision.alert.transaction_id,
                    "reason": "legitimate",
                }
                case = f"Case {decision.alert.case_number}"
                audit.append(session.connection, session.actor, "payment released", case, facts)
    if made:
        told = [(decision.alert.key, *_LABELS[decision.outcome], decision.dated) for decision in made]
        labels.add(session.connection, made[0].alert.product, told)
