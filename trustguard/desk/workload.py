"""How the desk is doing: alerts filed, what is waiting and for how long, and what the decisions found."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise

import sqlalchemy as sa

from trustguard.desk.cases import Outcome, State
from trustguard.desk.tables import alerts, cases

AGES = {"Under a day": 0, "1 to 3 days": 1, "3 to 7 days": 3, "7 to 30 days": 7, "Over 30 days": 30}


@dataclass(frozen=True)
class Verdicts:
    frauds: int = 0
    legitimate: int = 0
    inconclusive: int = 0

    @property
    def decided(self) -> int:
        return self.frauds + self.legitimate

    @property
    def precision(self) -> float | None:
        return self.frauds / self.decided if self.decided else None


@dataclass(frozen=True, kw_only=True)
class Workload:
    volume: list[tuple[date, int, int]]
    """Each day in UTC, its alerts in cases, and its quietened ones."""
    backlog: dict[str, int]
    """Unclosed cases by age."""
    oldest: datetime | None
    verdicts: Verdicts
    model_verdicts: Verdicts
    """On the alerts that the given model raised itself."""
    caught: dict[str | None, float]
    """The value of confirmed frauds, by currency."""


def workload(connection: sa.Connection, model_version: str, *, days: int, at: datetime) -> Workload:
    """The backlog is all of it. The rest is about the alerts filed in the last `days`."""
    recent = alerts.c.filed_at >= at - timedelta(days=days)
    day = sa.func.date(alerts.c.filed_at, type_=sa.Date)
    daily = sa.select(
        day, sa.func.count(alerts.c.case_number), sa.func.count() - sa.func.count(alerts.c.case_number)
    )
    own = sa.and_(alerts.c.by_model, alerts.c.model_version == model_version).label("own")
    groups = alerts.c.outcome, alerts.c.currency, own
    totals = sa.select(*groups, sa.func.count(), sa.func.sum(sa.func.abs(alerts.c.amount))).group_by(*groups)
    found, models, caught = Counter[str](), Counter[str](), dict[str | None, float]()
    for outcome, currency, is_own, count, amount in connection.execute(
        totals.where(recent, alerts.c.outcome.in_(Outcome))
    ):
        found[outcome] += count
        models[outcome] += count if is_own else 0
        if outcome == Outcome.FRAUD and amount:
            caught[currency] = caught.get(currency, 0.0) + amount
    unclosed = cases.c.state.in_([State.OPEN, State.ESCALATED])
    older = [
        connection.execute(
            sa.select(sa.func.count()).where(unclosed, cases.c.opened_at <= at - timedelta(age))
        ).scalar_one()
        for age in AGES.values()
    ]
    return Workload(
        volume=[
            (on, filed, quiet)
            for on, filed, quiet in connection.execute(daily.where(recent).group_by(day).order_by(day))
        ],
        backlog={name: more - fewer for name, (more, fewer) in zip(AGES, pairwise([*older, 0]), strict=True)},
        oldest=connection.scalar(sa.select(sa.func.min(cases.c.opened_at)).where(unclosed)),
        verdicts=Verdicts(*(found[outcome] for outcome in Outcome)),
        model_verdicts=Verdicts(*(models[outcome] for outcome in Outcome)),
        caught=caught,
    )
