"""The queue: which cases to show, and in what order."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import sqlalchemy as sa

from trustguard.desk.cases import Alert, Case, State
from trustguard.desk.tables import alerts, cases
from trustguard.scoring.verdicts import Recommendation

PAGE = 25
ORDER = cases.c.urgency.desc(), cases.c.stake.desc(), cases.c.number.desc()
"""The worst first: what a rule or list declines, what it holds, then by priority and what is at stake."""
_UNCLOSED = (State.OPEN, State.ESCALATED)


class View(StrEnum):
    OPEN = "Open"
    MINE = "Mine"
    DUE = "Due"
    ESCALATED = "Escalated"
    APPROVAL = "To approve"
    CLOSED = "Closed"
    ALL = "All"


class Sort(StrEnum):
    """Named as the queue's columns are."""

    CASE = "Case"
    VERDICT = "Verdict"
    ACCOUNT = "Account"
    STAKE = "At stake"
    SCORE = "Score"
    ALERTS = "Alerts"
    AGE = "Age"


_SEVERITY = sa.case({action.value: rank for rank, action in enumerate(Recommendation)}, value=cases.c.action)
_SORTED_BY: dict[Sort, list[sa.ColumnElement]] = {
    Sort.CASE: [],
    Sort.VERDICT: [_SEVERITY, cases.c.urgency, cases.c.stake],
    Sort.ACCOUNT: [sa.func.length(sa.func.coalesce(cases.c.account, "")), cases.c.account],
    Sort.STAKE: [cases.c.stake],
    Sort.SCORE: [cases.c.probability],
    Sort.ALERTS: [cases.c.alerts],
    Sort.AGE: [cases.c.opened_at],
}


@dataclass(frozen=True, kw_only=True)
class Search:
    view: View = View.OPEN
    product: str | None = None
    account: str = ""
    """Any part of it, such as a card's last four digits."""
    assignee: str | None = None
    """An empty name finds the cases that nobody has."""
    least_loss: float = 0.0
    """Of what is at stake."""
    least_probability: float = 0.0
    by_rule: bool = False
    action: Recommendation | None = None
    sort: Sort | None = None
    """None is the queue's own order."""
    ascending: bool = False


@dataclass(frozen=True)
class Page:
    cases: list[Case]
    total: int


def page(connection: sa.Connection, search: Search, me: str, number: int = 1, size: int = PAGE) -> Page:
    """Pages count from 1."""
    conditions, order = _conditions(search, me), _order(search)
    # Only numbers are sorted, and only the page's own cases are read whole.
    numbers = sa.select(cases.c.number).where(*conditions).order_by(*order)
    query = cases.select().where(cases.c.number.in_(numbers.limit(size).offset((number - 1) * size)))
    query = query.order_by(*order)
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


def _order(search: Search) -> list[sa.ColumnElement]:
    if search.sort is None:
        return [cases.c.due_at, *ORDER] if search.view is View.DUE else [*ORDER]
    rising = search.ascending != (search.sort is Sort.AGE)
    return [each.asc() if rising else each.desc() for each in (*_SORTED_BY[search.sort], cases.c.number)]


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
        conditions.append(column.stake >= search.least_loss)
    if search.least_probability:
        conditions.append(column.probability >= search.least_probability)
    if search.action:
        conditions.append(column.action == search.action.value)
    if search.by_rule:
        conditions.append(column.rule_alerts > 0)
    return conditions
