"""Looking through the queue, exporting it, and the institution's settings for the desk."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import ACCOUNT, TIME
from trustguard.data.masking import masked, masked_values
from trustguard.data.schema import Role
from trustguard.data.score_kinds import ScoreKind
from trustguard.data.writing import table_bytes
from trustguard.desk import policy, queue
from trustguard.desk.cases import Alert, Case, gathering_key
from trustguard.desk.deadlines import reschedule
from trustguard.desk.evidence import kept_model
from trustguard.desk.policy import Policy
from trustguard.desk.queue import Page, Search, View
from trustguard.desk.tables import alerts
from trustguard.ledger.records import rows_of
from trustguard.ledger.snapshot import STANDING
from trustguard.services.admin.team import teammates
from trustguard.services.context import Clearance, Context
from trustguard.services.history import history_of
from trustguard.services.scoring.scorers import Scorer
from trustguard.workspace.database import rows_where_in

MAX_EXPORTED = 100_000
MAX_TRANSACTIONS = 500
_EXPORTED = (
    *("number", "state", "outcome", "assignee", "alerts", "amount", "expected_loss", "currency"),
    *("probability", "headline", "opened_at", "closed_at", "notice_on", "due_on"),
    *("action", "stake", "pattern"),
)


@dataclass(frozen=True)
class QueueOverview:
    counts: dict[View, int]
    """Of the views that call for work."""
    people: list[str]
    first_due: Case | None
    score_kind: ScoreKind
    """That of the first open case, for the filters' labels."""


def overview(context: Context) -> QueueOverview:
    context.require(Clearance.ANALYST)
    me = context.actor.name
    with context.workspace.reading() as connection:
        counts: dict[View, int] = {
            view: queue.count(connection, view, me) for view in View if view not in (View.CLOSED, View.ALL)
        }
        due = queue.page(connection, Search(view=View.DUE), me, size=1).cases
        first = queue.page(connection, Search(), me, size=1).cases
    kind = next(iter(score_kinds(context, first)), ScoreKind.PROBABILITY)
    return QueueOverview(counts, colleagues(context), next(iter(due), None), kind)


def colleagues(context: Context) -> list[str]:
    """The actor, then the rest of a team, then everyone who has had a case."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return list(dict.fromkeys([context.actor.name, *teammates(context), *queue.assignees(connection)]))


def find_cases(context: Context, search: Search, page: int = 1, size: int = queue.PAGE) -> Page:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return queue.page(connection, search, context.actor.name, page, size)


def suppressed_alerts(context: Context, page: int = 1) -> tuple[list[Alert], int]:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return queue.suppressed(connection, page)


def score_kinds(context: Context, found: Sequence[Case]) -> list[ScoreKind]:
    """What each case's score is. That follows the model behind its highest alert, whichever is live now."""
    context.require(Clearance.ANALYST)
    query = sa.select(alerts.c.case_number, alerts.c.probability, alerts.c.model)
    with context.workspace.reading() as connection:
        filed = rows_where_in(connection, query, alerts.c.case_number, [case.number for case in found])
    scores = {case.number: case.probability for case in found}
    nearest_last = sorted(filed, key=lambda alert: -abs(alert.probability - scores[alert.case_number]))
    models = {alert.case_number: alert.model for alert in nearest_last}
    kinds = {name: kept_model(context.workspace, name).score_kind for name in set(models.values())}
    return [kinds[models[case.number]] if case.number in models else ScoreKind.PROBABILITY for case in found]


def export_cases(context: Context, search: Search, suffix: str) -> bytes:
    """The first MAX_EXPORTED. Nothing about an STR leaves in it, and card numbers and CNICs are masked."""
    found = find_cases(context, search, size=MAX_EXPORTED).cases
    columns: dict[str, Any] = {"account": [case.account and masked(case.account) for case in found]}
    if len({case.product for case in found}) > 1:
        columns["product"] = masked_values([case.product for case in found])
    columns |= {name: masked_values([getattr(case, name) for case in found]) for name in _EXPORTED}
    columns = _by_score_kind(columns, score_kinds(context, found))
    table = pl.DataFrame(columns).select(pl.col("number").alias("case"), pl.exclude("number"))
    table = table.with_columns(pl.selectors.datetime().dt.to_string("%Y-%m-%d %H:%M:%S UTC"))
    with context.changing(Clearance.ANALYST, "queue exported", search.view, cases=len(found)):
        return table_bytes(table, suffix)


def _by_score_kind(columns: dict[str, Any], kinds: list[ScoreKind]) -> dict[str, Any]:
    """Scores of each kind, and what follows from them, get columns of their own."""
    named: dict[str, Any] = {}
    for kind in dict.fromkeys(kinds or [ScoreKind.PROBABILITY]):
        own = {
            name: [value if its is kind else None for value, its in zip(columns[name], kinds, strict=True)]
            for name in ("expected_loss", "probability")
        }
        named |= kind.named(columns | own)
    return named


def transactions_of(context: Context, scorer: Scorer, account: str) -> pl.DataFrame:
    """An account's latest payments, newest first, to open a case on."""
    context.require(Clearance.ANALYST)
    schema, account = scorer.bundle.schema, account.strip()
    if not (account and schema.has(Role.ACCOUNT, Role.TIME)):
        return pl.DataFrame()
    own = STANDING & (pl.col(ACCOUNT) == gathering_key(account))
    history = history_of(context, scorer.product, schema)
    latest = history.records(own).sort(TIME, descending=True, nulls_last=True).head(MAX_TRANSACTIONS)
    return rows_of(history.labelled(latest), schema)


def desk_policy(context: Context) -> Policy:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return policy.current(connection)


def set_policy(context: Context, wanted: Policy) -> Policy:
    context.require(Clearance.ADMIN)
    with context.changing(Clearance.ADMIN, "desk settings changed", "Desk", **asdict(wanted)) as connection:
        saved = policy.save(connection, wanted)
        reschedule(connection, saved)
    return saved
