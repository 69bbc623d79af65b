"""The day's work at a glance: what waits in the queue, and how each live model is doing."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from trustguard.desk import queue
from trustguard.desk.cases import Case, State
from trustguard.desk.health import Check
from trustguard.desk.queue import Search, View
from trustguard.desk.tables import cases
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.monitoring import check_health
from trustguard.services.labels import history_state
from trustguard.services.scoring.scorers import Scorer

FIRST_CASES = 4
SECONDS_A_CHECK_LASTS = 600
"""A feed can go silent without any change to the history."""
_KEPT = TypeAdapter(dict[str, list[Check]])
_checker = ThreadPoolExecutor(1, "health")


@dataclass(frozen=True)
class DaysWork:
    counts: dict[View, int]
    at_stake: dict[str | None, float]
    """In open and escalated cases, by currency. The currency of most cases is first."""
    first_due: Case | None
    first_open: list[Case]


def days_work(context: Context) -> DaysWork:
    context.require(Clearance.ANALYST)
    me, views = context.actor.name, (View.OPEN, View.MINE, View.DUE, View.ESCALATED, View.APPROVAL)
    stakes = (
        sa.select(cases.c.currency, sa.func.sum(cases.c.stake))
        .where(cases.c.state.in_((State.OPEN, State.ESCALATED)))
        .group_by(cases.c.currency)
        .order_by(sa.func.count().desc())
    )
    with context.workspace.reading() as connection:
        return DaysWork(
            {view: queue.count(connection, view, me) for view in views},
            {currency: float(stake) for currency, stake in connection.execute(stakes)},
            next(iter(queue.page(connection, Search(view=View.DUE), me, size=1).cases), None),
            queue.page(connection, Search(), me, size=FIRST_CASES).cases,
        )


def health_of(context: Context, scorer: Scorer) -> Future[list[Check]]:
    """Checking a long history takes seconds, so it happens in the background, one product at a time."""
    checks = _health(context, scorer, (history_state(context, scorer), time.time() // SECONDS_A_CHECK_LASTS))
    if checks.done() and checks.exception():
        _health.cache_clear()  # The next visit tries again.
    return checks


@lru_cache(maxsize=256)
def _health(context: Context, scorer: Scorer, _state: object) -> Future[list[Check]]:
    return _checker.submit(_demo_health if context.workspace.demo else check_health, context, scorer)


def _demo_health(context: Context, scorer: Scorer) -> list[Check]:
    """The demo has no feed to go silent, so its checks are kept in a file, which new sandboxes inherit."""
    path = context.workspace.folder / f"health-{scorer.path.stem}.json"
    state = repr(history_state(context, scorer))
    with suppress(OSError, ValidationError):
        if checks := _KEPT.validate_json(path.read_bytes()).get(state):
            return checks
    checks = check_health(context, scorer)
    with suppress(OSError):  # Its sandbox may have expired meanwhile.
        path.write_bytes(_KEPT.dump_json({state: checks}))
    return checks
