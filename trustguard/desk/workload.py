"""How the desk is doing: alerts filed, what is waiting and for how long, and what the decisions found."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Self

import polars as pl
import sqlalchemy as sa

from trustguard.data.events import Status
from trustguard.data.facts import AMOUNT, LABEL, STATUS
from trustguard.desk.cases import State
from trustguard.desk.tables import alerts, cases
from trustguard.ledger.labels import CONFLICT, ORIGIN, LabelSource
from trustguard.ledger.records import KEY
from trustguard.ledger.snapshot import STANDING, Snapshot

AGES = {"Under a day": 0, "1 to 3 days": 1, "3 to 7 days": 3, "7 to 30 days": 7, "Over 30 days": 30}
LOSS = "loss"


def settled_value() -> pl.Expr:
    """What a stored transaction costs if it is fraud. A declined attempt or a reversal costs nothing."""
    return pl.when(pl.col(STATUS) == Status.SETTLED.value).then(pl.col(AMOUNT).abs()).fill_null(0.0)


@dataclass(frozen=True)
class Verdicts:
    """Alerts by the label that stands for their transactions."""

    frauds: int = 0
    legitimate: int = 0
    inconclusive: int = 0
    conflicts: int = 0
    """Those whose sources disagree, such as an analyst and a chargeback."""

    @classmethod
    def of(cls, outcomes: pl.DataFrame) -> Self:
        counted = (
            pl.col(LABEL) == 1,
            pl.col(LABEL) == 0,
            pl.col(ORIGIN) == LabelSource.INCONCLUSIVE.value,
            pl.col(CONFLICT),
        )
        return cls(*(outcomes.select(condition.sum()).item() for condition in counted))

    @property
    def decided(self) -> int:
        return self.frauds + self.legitimate

    @property
    def precision(self) -> float | None:
        return self.frauds / self.decided if self.decided else None


@dataclass(frozen=True, kw_only=True)
class Workload:
    volume: list[tuple[date, int, int]]
    """Each day in UTC, its alerts in cases, and its suppressed ones."""
    backlog: dict[str, int]
    """Unclosed cases by age."""
    oldest: datetime | None
    verdicts: Verdicts
    model_verdicts: Verdicts
    """On the alerts that the given model raised itself."""
    caught: dict[str | None, float]
    """The value of confirmed frauds, by currency. A declined attempt or a reversal adds nothing."""


def workload(
    connection: sa.Connection, history: Snapshot, model_version: str, *, days: int, at: datetime
) -> Workload:
    """One product's. The backlog is all of it. The rest is about the alerts filed in the last `days`."""
    product = history.product.name
    recent = sa.and_(
        alerts.c.filed_at >= at - timedelta(days=days),
        alerts.c.product == product,
        alerts.c.withdrawn_at.is_(None),
    )
    day = sa.func.date(alerts.c.filed_at, type_=sa.Date)
    daily = sa.select(
        day, sa.func.count(alerts.c.case_number), sa.func.count() - sa.func.count(alerts.c.case_number)
    )
    own = sa.and_(alerts.c.by_model, alerts.c.model_version == model_version)
    found = connection.execute(sa.select(alerts.c.key, alerts.c.amount, alerts.c.currency, own).where(recent))
    types = {KEY: pl.Int64, "amount": pl.Float64, "currency": pl.String, "own": pl.Boolean}
    filed = pl.DataFrame(list(map(tuple, found)), types, orient="row").unique(KEY)
    judged = filed.join(history.outcomes(filed[KEY]), KEY)
    frauds = judged.filter(label=1)
    unsettled = STANDING & (pl.col(STATUS) != Status.SETTLED.value) & pl.col(KEY).is_in(frauds[KEY].implode())
    caught = (
        frauds.join(history.facts(unsettled), KEY, "anti")
        .group_by("currency")
        .agg(pl.col("amount").abs().sum())
        .filter(pl.col("amount") > 0)
    )
    unclosed = cases.c.state.in_([State.OPEN, State.ESCALATED]) & (cases.c.product == product)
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
        verdicts=Verdicts.of(judged),
        model_verdicts=Verdicts.of(judged.filter("own")),
        caught=dict(caught.sort("amount", descending=True).rows()),
    )
