"""The steps of a customer's dispute: recording it, correcting it, the finding, the answer, a withdrawal."""

from dataclasses import replace
from datetime import date, datetime
from typing import Any

from trustguard.desk import policy as policies
from trustguard.desk.cases import CHEQUE, Case, Outcome
from trustguard.desk.casework import NO_FINDING, CaseSession, change, note_finding
from trustguard.desk.complaints import Complaint, check, described, reference
from trustguard.desk.policy import OWN_CLOCKS, Policy
from trustguard.errors import InputError

MAX_YEARS_AGO = 10


def record(
    session: CaseSession,
    case: Case,
    notice: date,
    details: Complaint | None = None,
    *,
    by_cheque: bool = False,
) -> Case:
    """Records a dispute, or corrects the one that the case has. `notice` is a day, or a day and time."""
    if case.closed and not case.notice_on:
        raise InputError(f"{case.title} is closed, and a dispute must be investigated. Reopen it first.")
    policy, held = policies.current(session.connection), case.complaint
    complaint = _read(details or held, notice, policy, session.at)
    notice_on = policy.day_of(complaint.notice_at) if complaint.notice_at else notice
    if notice_on > policy.day_of(session.at):
        raise InputError(
            f"The date of notice, {notice_on}, is in the future. Give the day the customer told you."
        )
    check(complaint, notice_on, policy, session.at)
    # A notice that is later than the finding or the answer is a new complaint, which they do not settle.
    answered = held.answered_at if held.answered_at and notice_on <= policy.day_of(held.answered_at) else None
    complaint = replace(complaint, recorded_at=held.recorded_at or session.at, answered_at=answered)
    values: dict[str, Any] = {"notice_on": notice_on, "complaint": complaint}
    if case.determined_on and notice_on > case.determined_on:
        values |= NO_FINDING
    if by_cheque and case.notice_on is None and not case.by_cheque:
        values["facts"] = [*case.facts, CHEQUE]
    before = described(held, case.notice_on, policy, case.currency) if case.notice_on else {}
    changes = _changes(before, described(complaint, notice_on, policy, case.currency))
    if not changes:
        raise InputError("Nothing in the complaint has changed, so nothing was saved.")
    return change(session, case, "updated the dispute" if before else "recorded a dispute", changes, **values)


def withdraw(session: CaseSession, case: Case, reason: str) -> Case:
    """The customer took it back, or it was recorded on the wrong case. The history keeps what it said."""
    if not case.notice_on:
        raise InputError(f"{case.title} has no dispute to withdraw.")
    held = described(case.complaint, case.notice_on, policies.current(session.connection), case.currency)
    text = f"{reason}\n{_changes({}, held)}"
    return change(
        session, case, "withdrew the dispute", text, notice_on=None, complaint=Complaint(), **NO_FINDING
    )


def determine(session: CaseSession, case: Case, on: date, *, error_found: bool) -> Case:
    """Records, or corrects, what the investigation found."""
    if not (case.notice_on and case.due_on):
        raise InputError(f"{case.title} has no dispute whose clock is running. Record the dispute first.")
    if not case.notice_on <= on <= policies.current(session.connection).day_of(session.at):
        raise InputError(
            f"The date of the finding, {on}, must be between the notice, {case.notice_on}, and today."
        )
    return note_finding(session, case, on, error_found=error_found)


def answer_customer(session: CaseSession, case: Case) -> Case:
    """Stops the clocks."""
    if not (case.due_on and (case.closed or case.determined_on)):
        raise InputError(
            f"{case.title} has no result that is owed to the customer. Record a dispute's finding first."
        )
    if case.outcome is Outcome.INCONCLUSIVE and not case.determined_on:
        raise InputError(
            f"{case.title} was inconclusive, but the customer is owed a finding on whether there was an "
            "error. Record the finding first."
        )
    answered = replace(case.complaint, answered_at=session.at)
    return change(session, case, "answered the customer", complaint=answered)


def _read(details: Complaint, notice: date, policy: Policy, now: datetime) -> Complaint:
    """With its times in the desk's zone, and its references on one line."""
    times = {
        "notice_at": notice if isinstance(notice, datetime) else None,
        "blocked_at": details.blocked_at,
        "raised_at": details.raised_at,
    }
    for given in filter(None, (notice, *times.values())):
        if abs(now.toordinal() - given.toordinal()) > MAX_YEARS_AGO * 365.25:
            raise InputError(
                f"The date {given.isoformat()[:10]} is over {MAX_YEARS_AGO} years away. Check its year."
            )
    placed: dict[str, Any] = {name: at and policy.placed(at) for name, at in times.items()}
    return replace(
        details,
        **placed,
        number=reference(details.number, "complaint's number"),
        raised_reference=reference(details.raised_reference, "dispute's reference"),
        not_needed=tuple(key for key in OWN_CLOCKS if key in details.not_needed),
    )


def _changes(before: dict[str, str], after: dict[str, str]) -> str:
    """
    >>> print(_changes({"Notice": "1 May", "Liable": "Shared"}, {"Notice": "2 May", "Recovered": "5"}))
    Notice: 2 May (was 1 May)
    Liable: none (was Shared)
    Recovered: 5
    """
    return "\n".join(
        f"{label}: {after.get(label, 'none')}" + (f" (was {before[label]})" if label in before else "")
        for label in before | after
        if before.get(label) != after.get(label)
    )
