"""Which scored transactions become alerts, once the rules have had their say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.desk.fields import SCORE, fields_of, history_rules, needs_history
from trustguard.desk.rules import Effect, Rule
from trustguard.features.entities import Entity
from trustguard.features.history import LIMIT_COLUMNS
from trustguard.models.bundle import Bundle
from trustguard.scoring.batch import Batch

SEPARATOR = "; "
_NO_ALERTS = pl.DataFrame(
    schema={"row": pl.Int64, "by_model": pl.Boolean, "raised_by": pl.String, "suppressed_by": pl.String}
)


@dataclass(frozen=True)
class Scored:
    """Transactions of one product, as one model saw and scored them."""

    product: str
    bundle: Bundle
    batch: Batch
    results: pl.DataFrame
    """What `scoring.scores.score_batch` gave."""
    facts: pl.DataFrame
    """Each row's key and facts."""


def look_at_history(rules: Sequence[Rule], bundle: Bundle) -> bool:
    fields = fields_of(bundle)
    return any(needs_history(fields[condition.field]) for rule in rules for condition in rule.conditions)


def entities_read_by(rules: Sequence[Rule], bundle: Bundle) -> list[Entity]:
    offered = history_rules(bundle) if rules else None
    read = {condition.field.rpartition(": ")[0] for rule in rules for condition in rule.conditions}
    return [entity for entity in offered.entities if entity.name in read] if offered else []


def limits_read_by(rules: Sequence[Rule], bundle: Bundle) -> set[str]:
    fields = fields_of(bundle)
    formulas = (fields[condition.field].formula for rule in rules for condition in rule.conditions)
    return {name for formula in formulas for name in formula.meta.root_names() if name in LIMIT_COLUMNS}


def screen(scored: Scored, rules: Sequence[Rule]) -> pl.DataFrame:
    """Each alert's `row` (from 0), whether it is `by_model`, and the rules `raised_by` and `suppressed_by`.

    Only the model's alerts can be suppressed: a rule that raises one has the last word.
    """
    if not rules and not scored.results["alert"].any():
        return _NO_ALERTS
    by_model = scored.results["alert"].fill_null(False)
    verdicts = pl.DataFrame({"row": np.arange(len(by_model)), "by_model": by_model})
    named = {effect: pl.lit(None, pl.String) for effect in Effect}
    if rules:
        matches = pl.concat(_matches(scored, rules))
        verdicts = verdicts.hstack(matches).filter(pl.any_horizontal("by_model", *matches.columns))
        for effect in {rule.effect for rule in rules}:
            titles = [pl.when(rule.id).then(pl.lit(rule.title)) for rule in rules if rule.effect is effect]
            named[effect] = pl.concat_str(titles, separator=SEPARATOR, ignore_nulls=True).replace("", None)
    raised = named[Effect.RAISE]
    return verdicts.filter(pl.col("by_model") | raised.is_not_null()).select(
        "row",
        "by_model",
        raised_by=raised,
        suppressed_by=pl.when(raised.is_null()).then(named[Effect.SUPPRESS]),
    )


def _matches(scored: Scored, rules: Sequence[Rule]) -> Iterator[pl.DataFrame]:
    fields, probability = fields_of(scored.bundle), scored.results[scored.bundle.score_kind].alias(SCORE)
    transactions = scored.batch.transactions
    counted = transactions.limits(limits_read_by(rules, scored.bundle))
    whole = [(np.arange(len(probability)), transactions.frame)]
    for rows, chunk in transactions.chunks() if look_at_history(rules, scored.bundle) else whole:
        chunk = chunk.with_columns(column[rows] for column in (probability, *counted))
        yield pl.DataFrame(
            {rule.id: rule.holds(chunk, fields) & chunk[SCORE].is_not_null() for rule in rules}
        )
