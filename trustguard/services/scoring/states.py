"""Where a transaction stands now, whether it came by a call or in a file."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import polars as pl

from trustguard.data.events import Status
from trustguard.data.facts import ID, KNOWN, LABEL, STATUS, TIME, identifier_key
from trustguard.desk import cases
from trustguard.desk.cases import Alert
from trustguard.desk.tables import alerts
from trustguard.ledger import labels
from trustguard.ledger.records import FIXED, KEY
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.scoring.verdicts import Recommendation
from trustguard.services.context import Clearance, Context
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.scoring.submissions import Refusal, Unknown
from trustguard.workspace import idempotency


class TransactionState(StrEnum):
    ALLOWED = "allowed"
    IN_REVIEW = "in_review"
    HELD = "held"
    RELEASED = "released"
    DECLINED = "declined"
    CONFIRMED_FRAUD = "confirmed_fraud"


@dataclass(frozen=True)
class Standing:
    product: str
    state: TransactionState
    action: Recommendation
    """What its caller was told, or else its alert's verdict."""
    case: int | None
    released_at: datetime | None


@dataclass(frozen=True)
class _Found:
    product: str
    key: int | None
    told: str | None = None
    label: int | None = None
    """The one that came with the data."""


def standing_of(context: Context, scorers: list[Scorer], name: str, product: str | None = None) -> Standing:
    """`name` is a call's id, or else the id in a file's row. A call is found without reading any file."""
    context.require(Clearance.ANALYST)
    found = _answered(context, name, product) or [
        each
        for scorer in scorers
        if product in (None, scorer.product)
        for each in _stored(context, scorer, name)
    ]
    if not found:
        raise Unknown("No call and no recorded file has a transaction with this id.", None, "id")
    if len({each.product for each in found}) > 1:
        raise Refusal("Several products have a transaction with this id. Name the product.", None, "id")
    one = found[0]
    keys = pl.Series(KEY, [one.key], pl.Int64).drop_nulls()
    with context.workspace.reading() as connection:
        filed = cases.alerts_where(connection, alerts.c.key.in_(keys), alerts.c.product == one.product)
        told = labels.read(connection, one.product, keys)
    record = pl.DataFrame(
        [{KEY: one.key, LABEL: one.label}], {name: FIXED[name] for name in (KEY, TIME, LABEL, KNOWN)}
    )
    alert = next((alert for alert in filed if not alert.withdrawn_at), None)
    action = Recommendation(one.told or (alert.action if alert else Recommendation.ALLOW))
    if labels.resolved(record, told)[LABEL][0] == 1:
        state = TransactionState.CONFIRMED_FRAUD
    else:
        state = _state(action, alert, recorded=one.key is not None)
    case, released_at = (alert.case_number, alert.released_at) if alert else (None, None)
    return Standing(one.product, state, action, case, released_at)


def _state(action: Recommendation, alert: Alert | None, *, recorded: bool) -> TransactionState:
    """A payment that was let through is never said to be held or declined, whatever is learnt later."""
    if action is Recommendation.DECLINE:
        return TransactionState.DECLINED
    if action is not Recommendation.HOLD:
        waits = alert and alert.case_number and not alert.outcome
        return TransactionState.IN_REVIEW if waits else TransactionState.ALLOWED
    if alert and alert.action == Recommendation.DECLINE and not alert.released_at:
        return TransactionState.DECLINED
    return TransactionState.HELD if not recorded or (alert and alert.held) else TransactionState.RELEASED


def _answered(context: Context, name: str, product: str | None) -> list[_Found]:
    with context.workspace.reading() as connection:
        answers = idempotency.find(connection, [name]).get(name, ())
    return [_Found(a.product, a.key, a.answer["action"]) for a in answers if product in (None, a.product)]


def _stored(context: Context, scorer: Scorer, name: str) -> list[_Found]:
    """Where ids start again, the latest. A payment comes before its reversal."""
    history = Snapshot.of(context.workspace, scorer.product, scorer.bundle.schema)
    rows = history.facts(STANDING & (pl.col(ID) == identifier_key(pl.Series([name]))[0]))
    first = rows.sort(pl.col(STATUS) != Status.REVERSED.value, TIME, descending=True, nulls_last=True).head(1)
    return [_Found(scorer.product, key, label=label) for key, label in first.select(KEY, LABEL).rows()]
