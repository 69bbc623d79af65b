"""How a product is doing: its health now, the desk's figures, drift, and trends."""

import sys
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import polars as pl

from trustguard.data.facts import TIME
from trustguard.desk import health
from trustguard.desk.drift import MIN_ROWS, Drift, drift_by_group, drift_of, sample_of
from trustguard.desk.health import Check, Level
from trustguard.desk.latest_traffic import LatestTraffic
from trustguard.desk.results import DAY_NUMBER, START, Outcomes, Period, day_number, live_outcomes, repayments
from trustguard.desk.retraining import Recall, statement
from trustguard.desk.workload import Workload, workload
from trustguard.features.history import DAY
from trustguard.ledger import uploads
from trustguard.ledger.records import KEY, REVISION, rows_of
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.ledger.store import reading_files
from trustguard.ledger.uploads import Upload
from trustguard.services.context import Clearance, Context
from trustguard.services.history import history_of
from trustguard.services.labels import has_history, history_state
from trustguard.services.scoring.scorers import Scorer
from trustguard.workspace import outbox
from trustguard.workspace.database import now

FILES_COMPARED, ROWS_A_PERIOD, RECENT_DAYS = 8, 1_200, 30


def desk_figures(context: Context, scorer: Scorer, *, days: int = RECENT_DAYS) -> Workload:
    """Those of the model's product."""
    context.require(Clearance.ANALYST)
    history = Snapshot.of(context.workspace, scorer.product, scorer.bundle.schema)
    with context.workspace.reading() as connection:
        return workload(connection, history, scorer.bundle.version, days=days, at=now())


def recent_drift(context: Context, scorer: Scorer, *, days: int = 7) -> Drift | None:
    """Of the product's last days or, where its data has no time, of the rows that came last."""
    return (
        _drift(context, scorer, days, history_state(context, scorer))
        if has_history(context, scorer)
        else None
    )


def recent_results(context: Context, scorer: Scorer) -> Outcomes:
    """Of the last RECENT_DAYS of scored traffic, or of all of it where the data has no time."""
    outcomes = _outcomes(context, scorer, history_state(context, scorer))
    last = outcomes.rows.select(pl.max(DAY_NUMBER)).item()
    return outcomes if last is None else outcomes.between(last - RECENT_DAYS + 1, last + 1)


def check_health(context: Context, scorer: Scorer, *, at: datetime | None = None) -> list[Check]:
    """The worst first."""
    context.require(Clearance.ANALYST)
    checks = []
    if has_history(context, scorer):
        checks = [
            *_feed_checks(context, scorer, at or now()),
            *_latest(context, scorer, history_state(context, scorer)),
        ]
    tested, verdicts = scorer.bundle.card.test, desk_figures(context, scorer).model_verdicts
    precision, recall = tested.precision if tested else None, _recall(context, scorer)
    said = statement(recent_drift(context, scorer), verdicts, precision, recall)
    in_doubt = any(check.level is Level.PROBLEM and check.name in ("file", "day") for check in checks)
    return health.worst_first([*checks, health.week_check(said, feed_in_doubt=in_doubt)])


def notify_of_problems(context: Context, scorer: Scorer, checks: list[Check]) -> None:
    context.require(Clearance.ANALYST)
    outbox.publish_news(
        context.workspace, outbox.Topic.FAILURES, health.problem_events(scorer.product, checks)
    )


def outcomes_of(context: Context, scorer: Scorer, *categories: str) -> Outcomes:
    """Of the product's live traffic, whichever model scored it, ready to be added up by these columns."""
    context.require(Clearance.ANALYST)
    history = Snapshot.of(context.workspace, scorer.product, scorer.bundle.schema)
    return live_outcomes(replace(history, carried=categories))


def trend(context: Context, scorer: Scorer, outcomes: Outcomes, period: Period) -> pl.DataFrame:
    """The latest periods, with what was refunded and recovered. A period without traffic has zeros."""
    context.require(Clearance.ANALYST)
    latest = Snapshot.of(context.workspace, scorer.product, scorer.bundle.schema).latest_time
    with context.workspace.reading() as connection:
        repaid = repayments(connection, outcomes, period)
    table = outcomes.by_period(period, until=None if latest is None else int(latest // DAY))
    table = table.join(repaid, START, "left", nulls_equal=True, maintain_order="left")
    return table.with_columns(pl.col("refunded", "recovered").fill_null(0.0))


def drift_trend(context: Context, scorer: Scorer, period: Period, starts: list[int]) -> dict[int, Drift]:
    """For the periods that begin on these days, each on a sample."""
    if not (has_history(context, scorer) and starts):
        return {}
    return _drift_trend(context, scorer, period, tuple(starts), history_state(context, scorer))


def _feed_checks(context: Context, scorer: Scorer, at: datetime) -> list[Check]:
    if context.workspace.demo or not scorer.live:
        return []
    with context.workspace.reading() as connection:
        return health.feed_checks(connection, scorer.product, at)


def _recall(context: Context, scorer: Scorer) -> Recall | None:
    """Frauds that a model has learnt from were missed by the one before it, so they do not count."""
    card = scorer.bundle.card
    learnt = (card.refit or card).seen_until
    if not (card.test and scorer.live and has_history(context, scorer)) or learnt is None:
        return None
    total = recent_results(context, scorer).between(int(learnt // DAY) + 1, sys.maxsize).total()
    return Recall(int(total["caught"] or 0), int(total["frauds"] or 0), card.test.recall)


@lru_cache(maxsize=8)
def _outcomes(context: Context, scorer: Scorer, _state: object) -> Outcomes:
    return outcomes_of(context, scorer)


@lru_cache(maxsize=8)
def _latest(context: Context, scorer: Scorer, state: object) -> list[Check]:
    history = history_of(context, scorer.product, scorer.bundle.schema)
    traffic, checks = LatestTraffic(history, scorer.bundle, _outcomes(context, scorer, state)), []
    files, day = _scored_files(context, scorer.product), traffic.of_day()
    if files:
        title = f"Latest file ({files[0].title})"
        check = health.traffic_check("file", title, traffic.of_file(files[0], files[1:]))
        checks.append(replace(check, subject=str(files[0].number)))
    if day:
        checks.append(health.traffic_check("day", "Latest day", day))
    return checks


def _scored_files(context: Context, product: str) -> list[Upload]:
    column = uploads.table.c
    standing = column.product == product, column.kind == uploads.SCORED, column.withdrawn_at.is_(None)
    with context.workspace.reading() as connection:
        return uploads.listed(connection, *standing, limit=FILES_COMPARED)


@lru_cache(maxsize=8)
def _drift_trend(
    context: Context, scorer: Scorer, period: Period, starts: tuple[int, ...], _state: object
) -> dict[int, Drift]:
    bundle, rules = scorer.bundle, scorer.bundle.features.history
    history = history_of(context, scorer.product, bundle.schema)
    start = period.start(day_number(), dated=bundle.schema.dated)
    within = pl.col(TIME).is_between(min(starts) * DAY, (max(starts) + period.days + 1) * DAY) & start.is_in(
        starts
    )
    with reading_files():
        sizes = history.scan().filter(within).group_by(start.alias(START)).len().collect(engine="streaming")
    if sizes.is_empty():
        return {}
    step = start.replace_strict(sizes[START], sizes["len"] // ROWS_A_PERIOD + 1, default=1)
    sample = history.records(STANDING & within & (pl.col(KEY) % step == 0)).sort(TIME)
    rows, groups = rows_of(history.labelled(sample), bundle.schema), sample.select(start).to_series()
    return drift_by_group(bundle, rows, groups, history.history_of(sample, rules) if rules else None)


@lru_cache(maxsize=8)
def _drift(context: Context, scorer: Scorer, days: int, _state: object) -> Drift | None:
    bundle = scorer.bundle
    history = history_of(context, scorer.product, bundle.schema)
    if (latest := history.latest_time) is not None:
        recent = pl.col(TIME).is_between(latest - days * DAY, latest, "right")
    else:
        arrivals = history.facts()[REVISION].sort()
        recent = pl.col(REVISION) >= (arrivals.tail(MIN_ROWS).min() or 0)
    sample = sample_of(history.records(STANDING & recent).sort(TIME))
    rows = rows_of(history.labelled(sample), bundle.schema)
    rules = bundle.features.history
    return drift_of(bundle, rows, history.history_of(sample, rules) if rules else None)
