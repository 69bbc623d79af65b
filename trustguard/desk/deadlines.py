"""The statutory clock of a disputed transfer, from the Payment Systems and Electronic Fund Transfers Act."""

from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from trustguard.desk.cases import Case, Outcome
from trustguard.desk.policy import Policy
from trustguard.desk.tables import cases


@dataclass(frozen=True)
class Deadline:
    on: date
    duty: str
    provision: str


def deadlines(case: Case, policy: Policy) -> list[Deadline]:
    """What the customer is owed, the earliest first. Closing a case is taken as the day of its finding."""
    if case.notice_on is None:
        return []
    owed = [(case.notice_on, 10, "Give the customer the result in writing", "section 36(2)")]
    if case.closed_at:
        closed_on = case.closed_at.astimezone().date()
        if case.outcome is Outcome.FRAUD:
            owed.append((closed_on, 1, "Correct the error and credit the account", "section 37"))
        else:
            owed.append((closed_on, 3, "Explain to the customer why no error was found", "section 38"))
    found = [Deadline(policy.business_days_after(day, count), *duty) for day, count, *duty in owed]
    return sorted(found, key=lambda deadline: deadline.on)


def due_date(case: Case, policy: Policy) -> date | None:
    return next((deadline.on for deadline in deadlines(case, policy)), None)


def reschedule(connection: sa.Connection, policy: Policy) -> None:
    """Holidays are often announced late, so running clocks follow the calendar."""
    for row in connection.execute(cases.select().where(cases.c.due_on.is_not(None))).mappings().all():
        due = due_date(Case.of(row), policy)
        connection.execute(cases.update().where(cases.c.number == row["number"]).values(due_on=due))
