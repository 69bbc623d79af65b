"""The queue: which cases to show, and in what order."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import sqlalchemy as sa

from trustguard.desk.cases import Alert, Case, State
from trustguard.desk.tables import alerts, cases

PAGE = 25
_UNCLOSED = (State.OPEN, State.ESCALATED)


class View(StrEnum):
    OPEN = "Open"
    MINE = "Mine"
    DUE = "Due"
    ESCALATED = "Escalated"
    APPROVAL = "To approve"
    CLOSED = "Closed"
    ALL = "All"


@dataclass(frozen=True, kw_only=True)
class Search:
    view: View = View.OPEN
    product: str | None = None
    account: str = ""
    """Any part of it, such as a card's last four digits."""
    assignee: str | None = None
    """An empty name finds the cases that nobody has."""
    least_loss: float = 0.0
    least_probability: float = 0.0
    by_rule: bool = False


@dataclass(frozen=True)
class Page:
    cases: list[Case]
    total: int


def page(connection: sa.Connection, search: Search, me: str, number: int = 1, size: int = PAGE) -> Page:
    """By expected loss, except that what is due comes by date. Pages count from 1."""
    conditions = _conditions(search, me)
    order: list[sa.ColumnElement] = [cases.c.due_at] if search.view is View.DUE else []
    order += [cases.c.expected_loss.desc(), cases.c.number.desc()]
    query = cases.select().where(*conditions).order_by(*order).limit(size).offset((number - 1) * size)
    found = [Case.of(row) for row in connection.execute(query).mappings()]
    return Page(found, len(found) if number == 1 and len(found) < size else _count(connection, conditions))


def count(connection: sa.Connection, view: View, me: str) -> int:
    return _count(connection, _conditions(Search(view=view), me))


def assignees(connection: sa.Connection) -> list[str]:
    """One step through the index for each name, where DISTINCT would read every case."""
    names: list[str] = []
    following = sa.select(sa.func.min(cases.c.assignee))
    while name := connection.scalar(following.where(cases.c.assignee > (names[-1] if names else ""))):
        names.append(name)
    return names


def suppressed(connection: sa.Connection, number: int = 1, size: int = PAGE) -> tuple[list[Alert], int]:
    """A page of the alerts that a rule kept out of the queue, newest first, and how many there are."""
    kept_out = alerts.c.case_number.is_(None) & alerts.c.withdrawn_at.is_(None)
    query = (
        alerts.select()
        .where(kept_out)
        .order_by(alerts.c.number.desc())
        .limit(size)
        .offset((number - 1) * size)
    )
    total = connection.execute(sa.select(sa.func.count()).where(kept_out)).scalar_one()
    return [Alert(**row) for row in connection.execute(query).mappings()], total


def _count(connection: sa.Connection, conditions: list[sa.ColumnElement[bool]]) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(cases).where(*conditions)).scalar_one()


def _conditions(search: Search, me: str) -> list[sa.ColumnElement[bool]]:
    # A range finds the few filled cells through an index, where IS NOT NULL may read the table.
    column = cases.c
    conditions: list[sa.ColumnElement[bool]] = {
        View.OPEN: [column.state == State.OPEN],
        View.MINE: [column.assignee == me, column.state.in_(_UNCLOSED)],
        View.DUE: [column.due_on > sa.literal(date.min)],
        View.ESCALATED: [column.state == State.ESCALATED],
        View.APPROVAL: [column.str_recommended_by > "", column.str_approved_by.is_(None)],
        View.CLOSED: [column.state == State.CLOSED],
        View.ALL: [],
    }[search.view]
    if account := search.account.strip(" •\0"):
        conditions.append(column.account.icontains(account, autoescape=True))
    if search.product:
        conditions.append(column.product == search.product)
    if search.assignee is not None:
        conditions.append(column.assignee == (search.assignee or None))
    if search.least_loss:
        conditions.append(column.expected_loss >= search.least_loss)
    if search.least_probability:
        conditions.append(column.probability >= search.least_probability)
    if search.by_rule:
        conditions.append(column.rule_alerts > 0)
    return conditions
