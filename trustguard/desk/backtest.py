"""What a rule would have done on past transactions, beside the model."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.schema import Role, Schema
from trustguard.desk.fields import SCORE, fields_of, history_rules
from trustguard.desk.lists import ListIndex
from trustguard.desk.rules import Effect, Rule
from trustguard.desk.screening import limits_read_by, list_flags, list_flags_read_by, look_at_history
from trustguard.errors import InputError
from trustguard.features.history import DAY
from trustguard.features.timeline import Ints
from trustguard.features.transactions import Transactions
from trustguard.ledger.records import records_of
from trustguard.models.bundle import Bundle
from trustguard.models.sampling.detection import undeclared_sample

MAX_ROWS = 200_000
_PARTIAL = "A sample holds only part of each account's payments, and {} reads them. Choose whole traffic."


@dataclass(frozen=True)
class Past:
    """Transactions with their history and the model's score, ready for any number of rules."""

    bundle: Bundle
    whole: Transactions
    latest: Ints
    rows: pl.DataFrame
    """The `latest` rows of the `whole` table, on which a rule is tried."""
    legit_weight: float
    is_sample: bool

    @classmethod
    def of(cls, bundle: Bundle, frame: pl.DataFrame, dataset: Schema | None = None) -> Self:
        """The latest rows of a `dataset`, or else of a product. The earlier ones are their history."""
        schema, legit_weight = bundle.schema, dataset.legit_weight if dataset else 1.0
        sample = dataset and undeclared_sample(conform(frame, dataset, required=()).frame, dataset)
        is_sample = legit_weight > 1 or bool(sample and sample.partial_history)
        if sample and sample.partial_history and sample.weight:
            legit_weight = sample.weight
        frame = conform(frame, schema, required=()).frame
        if is_sample and bundle.uses_history:
            raise InputError(_PARTIAL.format("the model"))
        rules = history_rules(bundle)
        order = (
            frame[schema[Role.TIME]].arg_sort().to_numpy()
            if schema.has(Role.TIME)
            else np.arange(frame.height)
        )
        transactions, latest = Transactions.of(frame, schema, rules), np.sort(order[-MAX_ROWS:])
        rows = transactions.rows(latest)
        probability = bundle.probability(bundle.features.matrix(bundle.features.values(rows)))
        rows = rows.with_columns(pl.Series(SCORE, probability))
        return cls(bundle, transactions, latest, rows, legit_weight, is_sample)


@dataclass(frozen=True, kw_only=True)
class Backtest:
    transactions: int
    days: float | None
    matches: float
    """The alerts that it would raise or suppress, at the real fraud rate where the rows are a sample."""
    beyond_model: float
    labelled: float
    frauds: int
    frauds_beyond_model: int
    model_missed: int
    """All the frauds that the model let through."""
    known_frauds: int

    @property
    def a_day(self) -> float | None:
        return self.matches / self.days if self.days else None

    @property
    def precision(self) -> float | None:
        """Unknown until some fraud is known, however many rows are presumed legitimate."""
        return self.frauds / self.labelled if self.labelled and self.known_frauds else None


def try_rule(rule: Rule, past: Past, lists: ListIndex | None = None) -> Backtest:
    """The `lists` are taken as they are today."""
    bundle, rows = past.bundle, past.rows
    schema, fields = bundle.schema, fields_of(bundle)
    if obstacle := rule.obstacle(fields, schema.currency):
        raise InputError(f"The rule cannot be tried: {obstacle}.")
    if past.is_sample and look_at_history([rule], bundle):
        raise InputError(_PARTIAL.format("this rule"))
    counted = past.whole.limits(limits_read_by([rule], bundle))
    rows = rows.with_columns(column[past.latest] for column in counted)
    if read := list_flags_read_by([rule], bundle):
        listed = (lists or ListIndex()).find(records_of(rows, schema, 0), schema, date.today())
        rows = rows.with_columns(list_flags(read, listed, rows.height))
    label, alert = rows[schema[Role.LABEL]], rows[SCORE] >= bundle.threshold
    fraud, weight = label.eq_missing(1), label.eq_missing(0).cast(pl.Float64) * (past.legit_weight - 1) + 1
    hit = rule.holds(rows, fields) & (alert if rule.effect is Effect.SUPPRESS else True)
    span = (
        rows.select(schema.seconds().max() - schema.seconds().min()).item() if schema.has(Role.TIME) else None
    )
    return Backtest(
        transactions=rows.height,
        days=span / DAY if span else None,
        matches=float(weight.filter(hit).sum()),
        beyond_model=float(weight.filter(hit & ~alert).sum()),
        labelled=float(weight.filter(hit & label.is_not_null()).sum()),
        frauds=int((hit & fraud).sum()),
        frauds_beyond_model=int((hit & fraud & ~alert).sum()),
        model_missed=int((fraud & ~alert).sum()),
        known_frauds=int(fraud.sum()),
    )
