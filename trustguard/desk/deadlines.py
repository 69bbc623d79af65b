"""A complaint's clocks: those of the EFT Act, which are cited, and the institution's own, which are not."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from trustguard.desk import policy as policies
from trustguard.desk.cases import Case, Outcome
from trustguard.desk.complaints import CARD_STOLEN, SCAM, TAKEOVER
from trustguard.desk.policy import ANSWER, BLOCK, OWN_CLOCKS, RAISE, Period, Policy
from trustguard.desk.tables import cases

_CORRECT = "Correct the error and credit the account"
_EXPLAIN = "Explain to the customer why no error was found"


@dataclass(frozen=True)
class Deadline:
    key: str
    """Names the clock within its case."""
    duty: str
    period: Period
    at: datetime
    """In the desk's time zone. A period of business days runs to the end of its last day."""
    met_at: datetime | date | None
    provision: str = ""
    """Empty for a clock that the institution set itself."""

    @property
    def on(self) -> date:
        return self.at.date()

    @property
    def due(self) -> datetime | date:
        """As exact as its period."""
        return self.on if self.period.in_days else self.at

    @property
    def basis(self) -> str:
        return f"EFT Act, {self.provision}" if self.provision else f"desk setting of {self.period}"

    @property
    def met_late(self) -> bool:
        if isinstance(self.met_at, datetime):
            return self.met_at.replace(second=0, microsecond=0) > self.at
        return self.met_at is not None and self.met_at > self.on


def clocks(case: Case, policy: Policy) -> list[Deadline]:
    """Every clock of its complaint, met or not, the earliest first."""
    if case.notice_on is None:
        return []
    found = [*_own(case, case.notice_on, policy), *_statutory(case, case.notice_on, policy)]
    return sorted(found, key=lambda deadline: deadline.at)


def deadlines(case: Case, policy: Policy) -> list[Deadline]:
    """The clocks that still run. Answering the customer stops them all."""
    return [] if case.complaint.answered_at else [d for d in clocks(case, policy) if not d.met_at]


def falling_due(connection: sa.Connection, before: datetime) -> list[tuple[Case, Deadline]]:
    """Every running clock that ends by then, overdue ones included, the earliest first."""
    policy = policies.current(connection)
    found = map(Case.of, connection.execute(cases.select().where(cases.c.due_at <= before)).mappings().all())
    due = [
        (case, deadline) for case in found for deadline in deadlines(case, policy) if deadline.at <= before
    ]
    return sorted(due, key=lambda pair: (pair[1].at, pair[0].number))


def scheduled(case: Case, policy: Policy) -> dict[str, Any]:
    """The columns by which the queue finds and orders what is due."""
    first = next(iter(deadlines(case, policy)), None)
    return {"due_on": first and first.on, "due_at": first and first.at}


def reschedule(connection: sa.Connection, policy: Policy) -> None:
    """Holidays are often announced late, so running clocks follow the settings."""
    disputed = cases.select().where(cases.c.notice_on.is_not(None))
    for case in map(Case.of, connection.execute(disputed).mappings().all()):
        if not case.complaint.answered_at:
            connection.execute(cases.update().where(cases.c.number == case.number), scheduled(case, policy))


def _own(case: Case, notice_on: date, policy: Policy) -> Iterator[Deadline]:
    complaint, kinds = case.complaint, {case.complaint.kind, *case.facts}
    if not complaint.recorded_at:
        return  # It was recorded before complaints had times.
    # A notice with no time of day came, at the latest, when it was recorded or when its day ended.
    start = complaint.notice_at or min(complaint.recorded_at, policy.end_of(notice_on))
    for key, applies, met_at in (
        (BLOCK, bool(kinds & {TAKEOVER, CARD_STOLEN}), complaint.blocked_at),
        (RAISE, bool(kinds & {TAKEOVER, SCAM}), complaint.raised_at),
        (ANSWER, True, complaint.answered_at),
    ):
        if applies and key not in complaint.not_needed and (period := policy.clocks.get(key)):
            yield Deadline(key, OWN_CLOCKS[key], period, policy.after(start, period), met_at)


def _statutory(case: Case, notice_on: date, policy: Policy) -> Iterator[Deadline]:
    """The Act does not cover cheques."""
    if case.by_cheque:
        return
    answered = case.complaint.answered_at

    def clock(provision: str, duty: str, days: int, start: date, met: date | None = None) -> Deadline:
        period = Period(days)
        return Deadline(
            provision, duty, period, policy.after(policy.end_of(start), period), met or answered, provision
        )

    result = "Give the customer the result in writing"
    if case.error_found is None and case.outcome is Outcome.INCONCLUSIVE:
        result = "Determine whether there was an error, and give the customer the result in writing"
    yield clock("section 36(2)", result, 10, notice_on)
    # A finding was made by closing at the latest. A payment that was no fraud may still be an error.
    found_on = case.determined_on or (case.closed_at and policy.day_of(case.closed_at))
    if not found_on or (answered and found_on > policy.day_of(answered)):
        return
    if case.error_found or (case.error_found is None and case.outcome is Outcome.FRAUD):
        yield clock("section 37", _CORRECT, 1, found_on, case.complaint.refunded_on)
    elif case.error_found is False:
        yield clock("section 38", _EXPLAIN, 3, found_on)
    elif case.outcome is Outcome.LEGITIMATE:
        yield clock("section 38", "Record the finding. If there was no error, explain why", 3, found_on)
