"""The statutory clock of a disputed transfer, from the Payment Systems and Electronic Fund Transfers Act."""

from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from trustguard.desk.cases import Case, Outcome
from trustguard.desk.policy import Policy
from trustguard.desk.tables import cases

_CORRECT = (1, "Correct the error and credit the account", "section 37")
_EXPLAIN = (3, "Explain to the customer why no error was found", "section 38")
# Closing is the last day on which a finding can have been made. A payment that was no fraud may be an error.
_WITHOUT_A_FINDING = {
    Outcome.FRAUD: _CORRECT,
    Outcome.LEGITIMATE: (3, "Record the finding. If there was no error, explain why", "section 38"),
}


@dataclass(frozen=True)
class Deadline:
    on: date
    duty: str
    provision: str


def deadlines(case: Case, policy: Policy) -> list[Deadline]:
    """What the customer is owed, the earliest first. The Act does not cover cheques."""
    if case.notice_on is None or case.by_cheque:
        return []
    result = "Give the customer the result in writing"
    if case.error_found is None and case.outcome is Outcome.INCONCLUSIVE:
        result = "Determine whether there was an error, and give the customer the result in writing"
    owed = [(case.notice_on, 10, result, "section 36(2)")]
    if case.determined_on:
        owed.append((case.determined_on, *(_CORRECT if case.error_found else _EXPLAIN)))
    elif case.closed_at and case.outcome in _WITHOUT_A_FINDING:
        owed.append((case.closed_at.astimezone().date(), *_WITHOUT_A_FINDING[case.outcome]))
    found = [Deadline(policy.business_days_after(day, count), *duty) for day, count, *duty in owed]
    return sorted(found, key=lambda deadline: deadline.on)


def due_date(case: Case, policy: Policy) -> date | None:
    return next((deadline.on for deadline in deadlines(case, policy)), None)


def reschedule(connection: sa.Connection, policy: Policy) -> None:
    """Holidays are often announced late, so running clocks follow the calendar."""
    for row in connection.execute(cases.select().where(cases.c.due_on.is_not(None))).mappings().all():
        due = due_date(Case.of(row), policy)
        connection.execute(cases.update().where(cases.c.number == row["number"]).values(due_on=due))
