"""Releasing a payment that was held."""

from trustguard.desk import notices
from trustguard.desk.cases import Alert, Outcome, get
from trustguard.desk.casework import CaseSession
from trustguard.desk.filing import recount
from trustguard.desk.tables import alerts
from trustguard.errors import InputError
from trustguard.scoring.verdicts import Recommendation


def release(session: CaseSession, alert: Alert, reason: str) -> None:
    """It gives the transaction no label, and its case stays as it is."""
    chosen = alerts.c.number == alert.number
    now = session.connection.execute(alerts.select().where(chosen)).one()
    if now.action != Recommendation.HOLD or now.released_at or now.withdrawn_at or not now.case_number:
        raise InputError(f"The payment of alert {alert.number} is not held, so there is nothing to release.")
    if now.outcome == Outcome.FRAUD:
        raise InputError(f"Alert {alert.number} was decided as fraud. Change that decision first.")
    session.connection.execute(alerts.update().where(chosen).values(released_at=session.at))
    recount(session, [(now.case_number, f"released the payment of alert {alert.number}")], reason)
    notices.payment_released(session.connection, get(session.connection, now.case_number), alert.number)
