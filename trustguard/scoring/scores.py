"""Scoring a table of transactions."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.parsing.names import with_given_names
from trustguard.data.reading import as_frame
from trustguard.data.schema import RESULT_COLUMNS
from trustguard.data.score_kinds import ScoreKind
from trustguard.data.values import nulls
from trustguard.features.feature_set import Matrix
from trustguard.features.history import EARLIER_ROWS
from trustguard.features.timeline import Ints
from trustguard.models.bundle import Bundle
from trustguard.models.tiers import Tier, tier_ranks
from trustguard.progress import Progress, silent
from trustguard.scoring.batch import Batch
from trustguard.scoring.problems import SEPARATOR, problems
from trustguard.scoring.words import strongest, with_events

_TIERS = pl.Series(list(Tier), dtype=pl.Enum([tier.value for tier in Tier]))


def score(
    model: Bundle,
    table: Any,
    *,
    history: Any = None,
    join: Any = None,
    day_first: bool | None = None,
    time_zone: str | None = None,
    progress: Progress = silent,
) -> pl.DataFrame:
    """Every row in order, with its score, tier, alert, reasons, count of earlier rows and any problem.

    The score is `fraud_probability`, or `anomaly_score` for an anomaly model.
    A row with a cell that cannot be read has no score; its `problem` says why. History comes from the
    table's own strictly earlier rows and from `history`, which has the same columns. `day_first` says how
    to read 03/04/2024 where neither the table nor the model shows it, and `time_zone` which zone the
    model's times are in, where it does not know. `join` takes the model's side tables.
    """
    progress("Reading")
    model, frame = model.reading(day_first=day_first, time_zone=time_zone), as_frame(table)
    results = score_batch(model, Batch.of(model, frame, history, join), progress)
    return with_given_names(with_results(frame, results))


def score_batch(model: Bundle, batch: Batch, progress: Progress = silent) -> pl.DataFrame:
    """The result columns alone, for a caller that has further use for the prepared batch."""

    def results(rows: Ints, chunk: pl.DataFrame) -> pl.DataFrame:
        part = slice(int(rows[0]), int(rows[-1]) + 1)
        return _results(model, chunk, batch.read.unreadable[part], batch.read.problems[part])

    advance = partial(progress, "Scoring")
    return pl.concat(batch.transactions.in_chunks(results, advance, wanted=model.features.columns_read))


def with_results(frame: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """Earlier results are replaced. A table's own `alert` or `problem` stays, as `alert (input)`."""
    if not ScoreKind.among(frame.columns):
        own = {name: f"{name} (input)" for name in RESULT_COLUMNS}
        frame = frame.rename({old: new for old, new in own.items() if new not in frame.columns}, strict=False)
    return frame.drop(RESULT_COLUMNS, strict=False).hstack(results)


def _results(model: Bundle, rows: pl.DataFrame, unreadable: pl.Series, misread: pl.Series) -> pl.DataFrame:
    values = model.features.compact_values(rows)
    matrix = model.features.matrix(values)
    probability = model.probability(matrix)
    alert = probability >= model.threshold
    alerts = np.flatnonzero(alert & ~unreadable.to_numpy())
    reasons = nulls(pl.String(), rows.height)
    if len(alerts):
        reasons = reasons.scatter(alerts, _reasons(model, rows[alerts], values[alerts], matrix[alerts]))
    results = pl.DataFrame(
        {
            model.score_kind.value: probability,
            "risk_tier": _TIERS[tier_ranks(probability, model.threshold)],
            "alert": alert,
            "reasons": reasons,
            "history_rows": rows[EARLIER_ROWS].cast(pl.Int32)
            if model.uses_history
            else np.zeros(rows.height, np.int32),
        }
    )
    if unreadable.any():
        results = results.select(pl.when(~unreadable).then(pl.all()))
    return results.hstack([misread.zip_with(unreadable, problems(model, rows, misread)).alias("problem")])


def _reasons(model: Bundle, rows: pl.DataFrame, values: pl.DataFrame, matrix: Matrix) -> list[str]:
    _, effects = model.classifier.shap(matrix, model.features.owners)
    return [
        SEPARATOR.join(strongest(zip(row_effects, model.features.features, strict=True), row, model.schema))
        for row_effects, row in zip(effects.tolist(), with_events(values, rows, model.schema), strict=True)
    ]
