"""The desk's figures, and the drift of a model's recent traffic."""

from functools import lru_cache

import polars as pl

from trustguard.data.conform import conform
from trustguard.desk.drift import Drift, drift_of, sample_of
from trustguard.desk.feedback import day_length
from trustguard.desk.workload import Workload, workload
from trustguard.services.batches import Batch, batch_job
from trustguard.services.context import Clearance, Context
from trustguard.services.feedback import has_ledger, ledger_state
from trustguard.services.history import history_for
from trustguard.services.jobs import list_jobs
from trustguard.services.scorers import Scorer
from trustguard.workspace import ledger
from trustguard.workspace.database import now


def desk_figures(context: Context, scorer: Scorer, *, days: int = 30) -> Workload:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return workload(connection, scorer.bundle.version, days=days, at=now())


def recent_drift(context: Context, scorer: Scorer, *, days: int = 7) -> Drift | None:
    """Of the ledger's last days. Data with no time has no ledger, and is judged by its last batch."""
    if has_ledger(context, scorer):
        return _ledger_drift(context, scorer, days, ledger_state(context, scorer))
    batches = (Batch(job) for job in list_jobs(context, batch_job) if job.result)
    traffic = (batch for batch in batches if not batch.summary.kept_out)
    latest = next((batch for batch in traffic if batch.bundle.version == scorer.bundle.version), None)
    return _drift(context, scorer, latest.scored_rows()) if latest else None


@lru_cache(maxsize=8)
def _ledger_drift(context: Context, scorer: Scorer, days: int, _state: object) -> Drift | None:
    place, schema = (context.workspace, scorer.source), scorer.bundle.schema
    since = (ledger.latest_time(*place, schema) or 0) - days * day_length(schema)
    rows = ledger.everything(*place, schema, since=since)
    return None if rows is None else _drift(context, scorer, rows)


def _drift(context: Context, scorer: Scorer, rows: pl.DataFrame) -> Drift | None:
    bundle = scorer.bundle
    sample = conform(sample_of(rows), bundle.schema, required=()).frame
    history = history_for(context, scorer.source, sample, bundle.schema) if bundle.uses_history else None
    return drift_of(bundle, sample, history)
