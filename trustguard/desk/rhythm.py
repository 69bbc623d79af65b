"""Noticing that a feed has stopped, from the times at which it used to deliver."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import sqlalchemy as sa

from trustguard.features.history import DAY, HOUR
from trustguard.ledger import uploads
from trustguard.workspace import idempotency

REMEMBERED = timedelta(35)
REPLACED_AFTER = timedelta(14)
"""A feed is no longer expected once the other has gone on without it for so long."""
MIN_DELIVERIES, MIN_SPAN = 4, 2.5 * DAY
ONE_DELIVERY = timedelta(minutes=30)
"""What arrives within this time counts once."""
_WEEK = 7 * DAY


def file_deliveries(connection: sa.Connection, product: str) -> list[datetime]:
    """A file that brings nothing new is no delivery."""
    own = uploads.table.c.product == product, uploads.table.c.kind == uploads.SCORED
    times = sorted(
        upload.at for upload in uploads.listed(connection, *own, limit=5_000) if upload.counts.get("added")
    )
    kept: list[datetime] = []
    for at in reversed(times):
        if not kept or (kept[-1] - at >= ONE_DELIVERY and (kept[0] - at <= REMEMBERED or len(kept) < 8)):
            kept.append(at)
    return kept[::-1]


def call_deliveries(connection: sa.Connection, product: str, now: datetime) -> list[datetime]:
    """One look into the index for each half hour, however many calls there were.

    While calls are coming, only the last is looked for.
    """
    column = idempotency.table.c
    latest = sa.select(sa.func.max(column.at)).where(column.product == product)
    earlier, kept = latest.where(column.at <= sa.bindparam("before")), list[datetime]()
    at = connection.scalar(latest)
    if at and now - at <= ONE_DELIVERY:
        return [at]
    while at and (not kept or kept[0] - at <= REMEMBERED):
        kept.append(at)
        at = connection.scalar(earlier, {"before": at - ONE_DELIVERY})
    return kept[::-1]


def longest_silence(deliveries: Sequence[datetime]) -> timedelta | None:
    """How long the feed may be silent after its last delivery. None until it has shown a rhythm.

    A regular feed is held to its pauses at the same time in earlier weeks, so a quiet weekend is allowed
    and a quiet Tuesday is not. An irregular one is held to twice its longest pause.
    """
    times = np.array([at.timestamp() for at in deliveries])
    if len(times) < MIN_DELIVERIES or times[-1] - times[0] < MIN_SPAN:
        return None
    pauses = np.diff(times)
    usual, age = np.median(pauses), times[-1] - times[:-1]
    if np.mean(np.abs(pauses - usual) <= usual / 4) < 0.7:
        return timedelta(seconds=2 * pauses.max())
    off_the_week = np.abs(age - _WEEK * np.maximum(np.round(age / _WEEK), 1))
    alike = pauses[off_the_week <= max(usual / 2, 3 * HOUR)]
    return timedelta(seconds=1.25 * max(usual, (alike if len(alike) else pauses).max()) + HOUR)
