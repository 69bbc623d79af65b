"""From scored transactions to the queue: applying the rules, filing alerts, and opening a case by hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.desk import filing, rules
from trustguard.desk.casework import Hand, note
from trustguard.desk.evidence import keep_model
from trustguard.desk.fields import fields_of, history_rules
from trustguard.desk.rules import Rule
from trustguard.desk.screening import Scored, look_at_history, screen, velocity_read_by
from trustguard.desk.tables import alerts
from trustguard.desk.velocity import others_than
from trustguard.errors import InputError
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle
from trustguard.scoring.batch import Batch
from trustguard.scoring.scores import score_batch
from trustguard.services.context import Clearance, Context
from trustguard.services.history import history_for, record_transactions
from trustguard.workspace.database import now


@dataclass(frozen=True)
class Filing:
    verdicts: pl.DataFrame
    """A row for each alert, as `desk.screening.screen` gives them, whether or not it was new."""
    cases: dict[int, int] = field(default_factory=dict)
    """The case of each of those rows that has one."""
    filed: int = 0
    quietened: int = 0
    repeated: int = 0
    """Alerts that the queue already had."""
    not_applied: tuple[str, ...] = ()
    """Each rule that is on and cannot be held against this data, with the reason."""


def files_alerts(context: Context, bundle: Bundle) -> bool:
    """What a model of simulated data says never enters a real queue."""
    return context.workspace.demo or not bundle.schema.simulated


def file_alerts(context: Context, scored: Scored) -> Filing:
    """Apply the rules in force and file the alerts of one row or millions. No alert, no write."""
    context.require(Clearance.ANALYST)
    bundle = scored.bundle
    with context.workspace.reading() as connection:
        in_force = rules.in_force(connection, date.today())
    obstacles = {rule: rule.obstacle(fields_of(bundle), bundle.schema.currency) for rule in in_force}
    applied = [rule for rule in in_force if not obstacles[rule]]
    verdicts = _screened(context, scored, applied)
    done = Filing(verdicts, not_applied=tuple(f"{r.title}: {why}" for r, why in obstacles.items() if why))
    if verdicts.is_empty() or not files_alerts(context, bundle):
        return done
    for drafts in filing.drafted(scored, verdicts, keep_model(context.workspace, bundle)):
        with context.workspace.writing() as connection:
            filed, quietened = file_drafts(context, connection, scored, drafts)
        done.cases.update((draft.row, draft.case) for draft in drafts if draft.case)
        done = replace(
            done,
            filed=done.filed + filed,
            quietened=done.quietened + quietened,
            repeated=done.repeated + len(drafts) - filed - quietened,
        )
    return done


def file_drafts(
    context: Context, connection: sa.Connection, scored: Scored, drafts: Sequence[filing.Draft]
) -> tuple[int, int]:
    """Inside the caller's transaction. How many new alerts joined a case, and how many were quietened."""
    context.require(Clearance.ANALYST)
    filing.file(connection, drafts, now())
    new = [draft for draft in drafts if draft.new]
    filed = sum(draft.case is not None for draft in new)
    if new:
        counts = {"alerts": filed, "quietened": len(new) - filed, "model": scored.bundle.version}
        context.record(connection, "alerts filed", scored.source, **counts)
    return filed, len(new) - filed


def scored_with_history(context: Context, source: str, bundle: Bundle, frame: pl.DataFrame) -> Scored:
    context.require(Clearance.ANALYST)
    history = history_for(context, source, frame, bundle.schema) if bundle.uses_history else None
    batch = Batch.of(bundle, frame, history)
    return Scored(source, bundle, batch, score_batch(bundle, batch))


def _screened(context: Context, scored: Scored, applied: Sequence[Rule]) -> pl.DataFrame:
    bundle, rows, seen = scored.bundle, scored.batch.read.frame, scored.batch.transactions
    counts = velocity_read_by(applied, bundle)
    sees_more = look_at_history(applied, bundle) and not bundle.uses_history
    history = history_for(context, scored.source, rows, bundle.schema) if counts or sees_more else None
    if sees_more:
        seen = Transactions(rows, bundle.schema, history_rules(bundle), history)
    return screen(scored, applied, seen, others_than(rows, history, bundle.schema) if counts else None)


def open_case(context: Context, source: str, bundle: Bundle, transaction: dict[str, Any]) -> int:
    """The case of any transaction, alert or not: the one that it has, its account's, or a new one."""
    context.require(Clearance.ANALYST)
    if not files_alerts(context, bundle):
        raise InputError(
            "A model of simulated data opens cases only in the demo. Train one on your own data."
        )
    frame = pl.DataFrame([transaction])
    scored = scored_with_history(context, source, bundle, frame)
    if scored.batch.read.unreadable[0]:
        raise InputError(f"This transaction cannot be scored: {scored.batch.read.problems[0]}")
    record_transactions(context, source, frame, bundle.schema)
    nothing = pl.lit(None, pl.String)
    verdict = scored.results.select(row=0, by_model="alert", raised_by=nothing, quietened_by=nothing)
    ((draft,),) = filing.drafted(scored, verdict, keep_model(context.workspace, bundle))
    with context.workspace.writing() as connection:
        hand = Hand(connection, context.actor.name, now())
        filing.file(connection, [draft], hand.at)
        if draft.case and not draft.new:
            return draft.case
        number = draft.case or filing.release(connection, draft.stored or 0, hand.at)
        note(hand, number, "added a transaction")
        context.record(connection, "case opened", f"Case {number}")
    return number


def open_quietened(context: Context, alert_number: int) -> int:
    """Give a quietened alert a case after all. Doing it again leads to the same case."""
    context.require(Clearance.ANALYST)
    with context.workspace.writing() as connection:
        if given := connection.scalar(sa.select(alerts.c.case_number).where(alerts.c.number == alert_number)):
            return given
        hand = Hand(connection, context.actor.name, now())
        number = filing.release(connection, alert_number, hand.at)
        note(hand, number, "added a quietened alert")
        context.record(connection, "case opened", f"Case {number}", alert=alert_number)
    return number
