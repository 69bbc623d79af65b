"""Why one transaction scored as it did."""

from typing import Any

import polars as pl

from trustguard.data.conform import Conformed
from trustguard.data.reading import as_frame
from trustguard.errors import InputError
from trustguard.features.history import EARLIER_ROWS
from trustguard.features.side_tables.lookup import SideTables
from trustguard.features.transactions import lone_row
from trustguard.models.bundle import Bundle
from trustguard.models.tiers import Tier, tier_ranks
from trustguard.scoring.batch import read_for, read_history
from trustguard.scoring.problems import SEPARATOR, problems
from trustguard.scoring.results import Contribution, Explanation
from trustguard.scoring.words import sentence, shown, strongest, with_events


def explain(
    model: Bundle,
    table: Any,
    *,
    row: int = 1,
    history: Any = None,
    join: Any = None,
    day_first: bool | None = None,
    time_zone: str | None = None,
) -> Explanation:
    """Explain one row, counted from 1, of a table; or a single transaction given as a mapping."""
    model, frame = model.reading(day_first=day_first, time_zone=time_zone), as_frame(table)
    if not 1 <= row <= frame.height:
        raise InputError(f"There is no row {row}. Choose one from 1 to {frame.height:,}.")
    sides = SideTables.of(model.schema, join)
    return explain_row(model, read_for(model, frame, sides), row - 1, read_history(model, history, sides))


def explain_row(model: Bundle, read: Conformed, index: int, earlier: pl.DataFrame | None) -> Explanation:
    """One of some checked rows, counted from 0. `earlier` holds the facts of further history."""
    if read.unreadable[index]:
        raise InputError(f"{read.names[index]} cannot be scored: {read.problems[index]}")
    lone = lone_row(
        read.frame, index, model.schema, model.features.history, earlier, read.unreadable.to_numpy()
    )
    transaction, misread = read.frame.row(index, named=True), read.problems[index : index + 1]
    return explain_values(model, lone, model.features.values(lone), transaction, misread)


def explain_values(
    model: Bundle,
    row: pl.DataFrame,
    table: pl.DataFrame,
    transaction: dict[str, Any],
    misread: pl.Series | None = None,
) -> Explanation:
    """From a conformed row and its feature values, which may have been stored when it was scored."""
    schema, features = model.schema, model.features.features
    values, matrix = next(with_events(table, row, schema)), model.features.matrix(table)
    probability, attribution = float(model.probability(matrix)[0]), model.attribution(matrix)
    effects = list(zip(attribution.values[0].tolist(), features, strict=True))
    contributions = [
        Contribution(
            f.name,
            f.label,
            values[f.name],
            shown(f, values[f.name], schema),
            shap,
            sentence(f, values, schema),
        )
        for shap, f in sorted(effects, key=lambda effect: -abs(effect[0]))
    ]
    reasons = strongest(effects, values, schema)
    reassurances = strongest([(-shap, feature) for shap, feature in effects], values, schema)
    noticed = problems(model, row, misread, bookkeeping=True)[0]
    return Explanation(
        probability=probability,
        tier=list(Tier)[tier_ranks(probability, model.threshold)[0]],
        alert=probability >= model.threshold,
        threshold=model.threshold,
        base=attribution.base,
        output=float(attribution.output[0]),
        scale=model.classifier.scale,
        contributions=tuple(contributions),
        reasons=reasons,
        reassurances=reassurances,
        problems=tuple(noticed.split(SEPARATOR)) if noticed else (),
        history_rows=int(row[EARLIER_ROWS][0]) if model.uses_history else None,
        transaction=transaction,
        schema=schema,
        model_version=model.version,
        score_kind=model.score_kind,
    )
