"""What a rule would have done on past transactions, beside the model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.schema import Role
from trustguard.desk.fields import SCORE, fields_of, history_rules
from trustguard.desk.rules import Effect, Rule
from trustguard.errors import InputError
from trustguard.features.history import DAY, supports_history
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle

MOST_ROWS = 200_000


@dataclass(frozen=True)
class Past:
    """Transactions with their history and the model's score, ready for any number of rules."""

    bundle: Bundle
    rows: pl.DataFrame
    legit_weight: float

    @classmethod
    def of(cls, bundle: Bundle, frame: pl.DataFrame, legit_weight: float = 1.0) -> Self:
        """The latest rows of a table or a ledger. The earlier ones are their history."""
        schema = bundle.schema
        frame = conform(frame, schema, required=()).frame
        if legit_weight > 1 and bundle.uses_history:
            raise InputError("A sample holds only part of each account's payments. Choose a whole dataset.")
        rules = history_rules(bundle) if supports_history(schema) else None
        order = (
            frame[schema[Role.TIME]].arg_sort().to_numpy()
            if schema.has(Role.TIME)
            else np.arange(frame.height)
        )
        rows = Transactions(frame, schema, rules).rows(np.sort(order[-MOST_ROWS:]))
        probability = bundle.probability(bundle.features.matrix(bundle.features.values(rows)))
        return cls(bundle, rows.with_columns(pl.Series(SCORE, probability)), legit_weight)


@dataclass(frozen=True, kw_only=True)
class Trial:
    transactions: int
    days: float | None
    matches: float
    """The alerts that it would raise or quieten, at the real fraud rate where the rows are a sample."""
    beyond_model: float
    labelled: float
    frauds: int
    frauds_beyond_model: int
    model_missed: int
    """All the frauds that the model let through."""

    @property
    def a_day(self) -> float | None:
        return self.matches / self.days if self.days else None

    @property
    def precision(self) -> float | None:
        return self.frauds / self.labelled if self.labelled else None


def try_rule(rule: Rule, past: Past) -> Trial:
    bundle, rows = past.bundle, past.rows
    schema, fields = bundle.schema, fields_of(bundle)
    if obstacle := rule.obstacle(fields, schema.currency):
        raise InputError(f"The rule cannot be tried: {obstacle}.")
    label, alert = rows[schema[Role.LABEL]], rows[SCORE] >= bundle.threshold
    fraud, weight = label.eq_missing(1), label.eq_missing(0).cast(pl.Float64) * (past.legit_weight - 1) + 1
    hit = rule.holds(rows, fields) & (alert if rule.effect is Effect.QUIETEN else True)
    span = (
        rows.select(schema.seconds().max() - schema.seconds().min()).item() if schema.has(Role.TIME) else None
    )
    return Trial(
        transactions=rows.height,
        days=span / DAY if span else None,
        matches=float(weight.filter(hit).sum()),
        beyond_model=float(weight.filter(hit & ~alert).sum()),
        labelled=float(weight.filter(hit & label.is_not_null()).sum()),
        frauds=int((hit & fraud).sum()),
        frauds_beyond_model=int((hit & fraud & ~alert).sum()),
        model_missed=int((fraud & ~alert).sum()),
    )
