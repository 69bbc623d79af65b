"""A case's account over time: what it paid and received, and the amounts that are usual for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from trustguard.data.events import Status, has_direction
from trustguard.data.facts import ACCOUNT, AMOUNT, CELL, COUNTERPARTY, INCOMING, LABEL, STATUS, TIME
from trustguard.data.schema import Role
from trustguard.desk.cases import Alert, gathering_key
from trustguard.ledger.records import KEY, on_clock
from trustguard.ledger.snapshot import STANDING, Snapshot

MAX_POINTS = 400
MIN_FOR_A_NORM = 3


@dataclass(frozen=True)
class Norm:
    """The amounts that the account paid before the case's first transaction."""

    median: float
    low: float
    high: float
    """Eight in ten lie from `low` to here."""
    payments: int


@dataclass(frozen=True)
class AccountTimeline:
    rows: pl.DataFrame
    """time, amount, party, incoming, status, fraud, in_case."""
    norm: Norm | None


def account_timeline(
    history: Snapshot, alerts: Sequence[Alert], *, shared_ids: bool
) -> AccountTimeline | None:
    """Without `shared_ids`, customer 5 is not terminal 5. None if the history lacks the account."""
    account, schema = gathering_key(alerts[0].account), history.schema
    if account is None or not schema.has(Role.TIME):
        return None
    named = holds = pl.col(ACCOUNT).eq_missing(account)
    if shared_ids and not has_direction(schema):  # Its receipts have no rows of their own.
        named |= pl.col(COUNTERPARTY) == account
    records = history.labelled(history.records(STANDING & named & pl.col(TIME).is_not_null()))
    if records.is_empty():
        return None
    payer, payee = (
        pl.col(CELL + schema[role]).cast(pl.String) if schema.has(role) else pl.lit(None, pl.String)
        for role in (Role.ACCOUNT, Role.COUNTERPARTY)
    )
    in_case = pl.col(KEY).is_in([alert.key for alert in alerts])
    rows = records.select(
        time=on_clock(records[TIME], schema),
        amount=pl.col(AMOUNT).abs(),
        party=pl.when(holds).then(payee).otherwise(payer),
        incoming=pl.col(INCOMING) == holds,
        status=STATUS,
        fraud=pl.col(LABEL).eq_missing(1) & ~in_case,
        in_case=in_case,
    )
    start = pl.col("time").filter("in_case").min().fill_null(pl.col("time").max())
    paid = ~pl.col("incoming"), pl.col("status") == Status.SETTLED.value, ~pl.col("fraud")
    before = rows.filter(*paid, pl.col("time") < start)["amount"].drop_nulls()
    norm = None
    if len(before) >= MIN_FOR_A_NORM:
        median, low, high = (float(before.quantile(share, "linear") or 0) for share in (0.5, 0.1, 0.9))
        norm = Norm(median, low, high, len(before))
    distance = (pl.col("time").to_physical() - start.to_physical()).abs()
    return AccountTimeline(rows.sort(~pl.col("in_case"), distance).head(MAX_POINTS).sort("time"), norm)
