"""The desk's figures, and the drift of a model's recent traffic."""

from functools import lru_cache

import polars as pl

from trustguard.data.facts import TIME
from trustguard.desk.drift import MIN_ROWS, Drift, drift_of, sample_of
from trustguard.desk.workload import Workload, workload
from trustguard.features.history import DAY
from trustguard.ledger.records import REVISION, rows_of
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.services.context import Clearance, Context
from trustguard.services.history import history_of
from trustguard.services.labels import has_history, history_state
from trustguard.services.scoring.scorers import Scorer
from trustguard.workspace.database import now


def desk_figures(context: Context, scorer: Scorer, *, days: int = 30) -> Workload:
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
