"""Recording a customer's complaint and what became of it, and listing the clocks that fall due."""

from dataclasses import asdict
from datetime import date, datetime

from trustguard.desk import cases, deadlines, disputes
from trustguard.desk.cases import Case
from trustguard.desk.casework import written
from trustguard.desk.complaints import Complaint
from trustguard.desk.deadlines import Deadline
from trustguard.desk.tables import alerts
from trustguard.reports.payment import is_on_paper
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.cases import MAX_LISTED_ALERTS, case_session, take_step, types_of


def record_dispute(context: Context, case: Case, notice: date, details: Complaint | None = None) -> Case:
    """Also corrects one. A case whose transactions are all cheques is marked as such."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        filed = cases.alerts_where(connection, alerts.c.case_number == case.number, limit=MAX_LISTED_ALERTS)
    by_cheque = all(map(is_on_paper, types_of(context, filed)))
    with case_session(context) as session:
        changed = disputes.record(session, case, notice, details, by_cheque=by_cheque)
        before, after = _fields(case), _fields(changed)
        new = {name: value for name, value in after.items() if value != before[name]}
        if case.notice_on:
            earlier = {name: before[name] for name in new}
            context.record(session.connection, "dispute corrected", case.title, **new, before=earlier)
        else:
            context.record(session.connection, "dispute recorded", case.title, **new)
    return changed


def withdraw_dispute(context: Context, case: Case, reason: str) -> Case:
    why = written(reason, "reason")
    return take_step(
        context,
        case,
        "dispute withdrawn",
        lambda session, _: disputes.withdraw(session, case, why),
        reason=why,
    )


def record_finding(context: Context, case: Case, on: date, *, error_found: bool) -> Case:
    return take_step(
        context,
        case,
        "dispute determined",
        lambda session, _: disputes.determine(session, case, on, error_found=error_found),
        on=on,
        error_found=error_found,
    )


def answer_customer(context: Context, case: Case) -> Case:
    return take_step(context, case, "dispute answered", disputes.answer_customer)


def falling_due(context: Context, before: datetime) -> list[tuple[Case, Deadline]]:
    """Every running clock that ends by then, overdue ones included, the earliest first."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return deadlines.falling_due(connection, before)


def _fields(case: Case) -> dict[str, object]:
    return {"notice": case.notice_on, **asdict(case.complaint), "recorded_at": None}
