"""Giving a case to a chosen transaction or a suppressed alert, and releasing a held payment."""

from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.desk import filing, holds
from trustguard.desk.cases import Alert
from trustguard.desk.casework import CaseSession, note, written
from trustguard.desk.tables import alerts
from trustguard.errors import InputError
from trustguard.models.bundle import Bundle
from trustguard.services.context import Clearance, Context
from trustguard.services.history import keeps_records
from trustguard.services.ingestion import Arrival, Receipt, ingest
from trustguard.services.side_tables import read_with_tables
from trustguard.workspace.database import now


def open_case(context: Context, product: str, bundle: Bundle, transaction: dict[str, Any]) -> int:
    """The case of any transaction, alert or not: the one that it has, its account's, or a new one."""
    context.require(Clearance.ANALYST)
    if not keeps_records(context, bundle.schema):
        raise InputError(
            "A model of simulated data opens cases only in the demo. Train one on your own data."
        )
    read = read_with_tables(context, product, bundle, pl.DataFrame([transaction]))
    if read.unreadable[0]:
        raise InputError(f"This transaction cannot be scored: {read.problems[0]}")

    def give_case(connection: sa.Connection, receipt: Receipt) -> None:
        session, (alert,) = CaseSession(connection, context.actor.name, now()), receipt.alerts
        if alert.case is None or (receipt.filed and receipt.filed.new):
            alert.case = alert.case or filing.release(session, alert.number or 0)
            note(session, alert.case, "added a transaction")
            context.record(connection, "case opened", f"Case {alert.case}")

    return ingest(context, Arrival(product, bundle, read, by_hand=True), finish=give_case).alerts[0].case or 0


def open_suppressed(context: Context, alert_number: int) -> int:
    """Give a suppressed alert a case after all. Doing it again leads to the same case."""
    context.require(Clearance.ANALYST)
    with context.workspace.writing() as connection:
        if given := connection.scalar(sa.select(alerts.c.case_number).where(alerts.c.number == alert_number)):
            return given
        session = CaseSession(connection, context.actor.name, now())
        number = filing.release(session, alert_number)
        note(session, number, "added a suppressed alert")
        context.record(connection, "case opened", f"Case {number}", alert=alert_number)
    return number


def release_payment(context: Context, alert: Alert, reason: str) -> None:
    """The payment system learns of it when it next reads the transaction's state."""
    context.require(Clearance.ANALYST)
    why = written(reason, "reason")
    told = {"alert": alert.number, "transaction": alert.transaction_id, "reason": why}
    with context.changing(
        Clearance.ANALYST, "payment released", f"Case {alert.case_number}", **told
    ) as connection:
        holds.release(CaseSession(connection, context.actor.name, now()), alert, why)
