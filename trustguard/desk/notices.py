"""What the desk tells the outside world.

A message says where to look and never why. It has no reason, rule name, note or other text of an analyst's,
so it cannot tell of an STR or name a customer.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from trustguard.data.display import money
from trustguard.data.masking import masked_text
from trustguard.desk import policy
from trustguard.desk.cases import Case
from trustguard.desk.deadlines import falling_due
from trustguard.desk.tables import alerts
from trustguard.models.tiers import Tier, tier_floors
from trustguard.scoring.verdicts import Recommendation
from trustguard.workspace import outbox
from trustguard.workspace.outbox import Event, Topic, last_four, safe_text

MAX_LISTED = 500
Row = Mapping[str, Any]


def critical_alerts(
    connection: sa.Connection, filed: Iterable[Any], before: Sequence[sa.Row], threshold: float
) -> None:
    """One event for all the `filed` alerts of a file or call that were not critical `before` it."""
    floor = tier_floors(threshold)[Tier.CRITICAL]

    def is_critical(alert: Row) -> bool:
        return alert["probability"] >= floor or alert["action"] != Recommendation.REVIEW

    told = {old.key for old in before if old.outcome or (old.case_number and is_critical(old._asdict()))}
    found = [new for new in filed if new.case and is_critical(new.alert) and new.alert["key"] not in told]
    if not found or not outbox.listening(connection, Topic.ALERTS):
        return
    found.sort(key=lambda new: -abs(new.alert["amount"] or 0))
    listed = [_about(new.alert, new.number, new.case) for new in found[:MAX_LISTED]]
    first, product = listed[0], safe_text(found[0].alert["product"])
    parts = [f"case {first['case']}"]
    if first["amount"] is not None:
        parts.append(money(first["amount"], first["currency"]))
    if first["account"]:
        parts.append(f"account {first['account']}")
    lead = f"{len(found):,} critical alerts in {product}. The largest"
    text = f"{lead if len(found) > 1 else f'A critical alert in {product}'}: {', '.join(parts)}."
    data = {"product": product, "count": len(found), "case": first["case"], "alerts": listed}
    outbox.publish(connection, Topic.ALERTS, Event("alert.critical", text, data))


def alert_decided(connection: sa.Connection, case: Case, alert: int, outcome: str) -> None:
    _decision(connection, case, "alert.decided", f"has an alert that was marked {outcome}", alert)


def case_closed(connection: sa.Connection, case: Case) -> None:
    _decision(connection, case, "case.closed", f"was closed as {case.outcome}")


def case_reopened(connection: sa.Connection, case: Case) -> None:
    _decision(connection, case, "case.reopened", "was reopened")


def payment_released(connection: sa.Connection, case: Case, alert: int) -> None:
    _decision(connection, case, "payment.released", "has a held payment that was released", alert)


def _decision(connection: sa.Connection, case: Case, kind: str, words: str, alert: int | None = None) -> None:
    """A decision on the case or on one `alert`, with the alerts' outcomes as they now stand."""
    if not outbox.listening(connection, Topic.DECISIONS):
        return
    chosen = alerts.c.number == alert if alert else alerts.c.case_number == case.number
    query = alerts.select().where(chosen, alerts.c.withdrawn_at.is_(None)).order_by(alerts.c.number)
    rows = [row._asdict() for row in connection.execute(query.limit(MAX_LISTED))]
    listed = [_about(row, row["number"], case.number) | {"outcome": row["outcome"]} for row in rows]
    data = {
        "product": safe_text(case.product),
        "case": case.number,
        "outcome": case.outcome,
        "alerts": listed,
    }
    outbox.publish(connection, Topic.DECISIONS, Event(kind, f"{case.title} {words}.", data))


def deadlines_near(connection: sa.Connection, at: datetime) -> list[Event]:
    """Each clock of a complaint is told once as it comes near, and once when it has run out.

    One of business days is near from the business day before, and a shorter one in its last hour.
    """
    settings, events = policy.current(connection), []
    tomorrow = settings.end_of(settings.business_days_after(settings.day_of(at), 1))
    for case, deadline in falling_due(connection, tomorrow):
        if not deadline.period.in_days and deadline.at - at > timedelta(hours=1):
            continue
        stage, verb = ("missed", "was") if deadline.at < at else ("near", "is")
        when = (
            f"on {deadline.on}" if deadline.period.in_days else f"at {deadline.at:%H:%M %Z} on {deadline.on}"
        )
        data = {
            "product": safe_text(case.product),
            "case": case.number,
            "duty": deadline.duty,
            "due_at": deadline.at,
        }
        once = f"deadline {case.number} {deadline.key} {deadline.at.timestamp()} {stage}"
        events.append(
            Event(f"deadline.{stage}", f"{case.title}: “{deadline.duty}” {verb} due {when}.", data, once)
        )
    return events


def _about(alert: Row, number: int, case: int) -> dict[str, Any]:
    return {
        "alert": number,
        "case": case,
        "transaction_id": _reference(alert),
        "action": alert["action"],
        "account": last_four(alert["account"]),
        "counterparty": last_four(alert["counterparty"]),
        "amount": alert["amount"],
        "currency": alert["currency"],
        "score": round(alert["probability"], 4),
    }


def _reference(alert: Row) -> str | None:
    """The payment system needs its own id back. Some systems build theirs from a party's number."""
    if not (reference := alert["transaction_id"]):
        return None
    numbers = (re.sub(r"\D", "", alert[party] or "")[-8:] for party in ("account", "counterparty"))
    if any(len(number) >= 5 and number in re.sub(r"\D", "", reference) for number in numbers):
        return last_four(reference)
    return masked_text(reference)
