"""A model's results row by row: what its curves, its worst mistakes and a new threshold are drawn from."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError
from trustguard.features.copies import first_copies, telling_columns
from trustguard.features.history import DAY
from trustguard.features.row_features import amount_moved
from trustguard.features.timeline import Ints
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.sampling.detection import undeclared_sample
from trustguard.progress import Progress, silent
from trustguard.scoring.batch import Batch
from trustguard.scoring.importance import Importance
from trustguard.scoring.problems import SEPARATOR
from trustguard.scoring.words import strongest, with_events

WORST = 25


@dataclass(frozen=True)
class Review:
    """It names no account, so that deleting a dataset leaves no customer's identifier behind."""

    validation: ScoredRows
    test: ScoredRows
    types: pl.Series | None
    """The type of each test row."""
    reasons: dict[int, str]
    """Why the test rows that are the likeliest mistakes scored as they did, by their position."""
    importance: Importance

    @classmethod
    def of(cls, bundle: Bundle, transactions: Transactions, validation: ScoredRows, test: ScoredRows) -> Self:
        """`transactions` holds the test rows."""
        kind = bundle.schema.name(Role.TYPE)
        types = transactions.frame[kind][test.rows].cast(pl.String) if kind else None
        reasons = _reasons(bundle, transactions, test)
        return cls(validation, test, types, reasons, Importance.of(bundle, transactions, test))

    def misses(self, threshold: float) -> pl.DataFrame:
        """The frauds that raise no alert, the costliest first."""
        return self._listed(_misses(self.test, threshold))

    def false_alerts(self, threshold: float) -> pl.DataFrame:
        """The legitimate rows that raise an alert, the surest first."""
        return self._listed(_false_alerts(self.test, threshold))

    def _listed(self, positions: Ints) -> pl.DataFrame:
        test, rows = self.test, self.test.rows[positions]
        columns = {
            "row": rows + 1,
            "probability": test.probability[positions],
            "amount": None if test.amounts is None else test.amounts[positions],
            "type": None if self.types is None else self.types[positions],
            "reasons": pl.Series([self.reasons.get(row, "") for row in rows.tolist()], dtype=pl.String),
        }
        return pl.DataFrame({name: cells for name, cells in columns.items() if cells is not None})


@dataclass(frozen=True)
class GroundTruth:
    """A table's labels, amounts and times, read by its own schema, to measure any model against."""

    schema: Schema
    labels: np.ndarray
    """-1 where a row has none."""
    amounts: np.ndarray | None
    seconds: np.ndarray | None
    first_copies: Ints | None

    @classmethod
    def of(cls, frame: pl.DataFrame, schema: Schema) -> Self:
        if not schema.has(Role.LABEL):
            raise InputError("This dataset has no label column. Name one on the Data page.")
        rows = conform(frame, schema, required=()).frame
        amount, sample = schema.name(Role.AMOUNT), undeclared_sample(rows, schema)
        return cls(
            replace(schema, legit_weight=sample.weight) if sample and sample.weight else schema,
            rows[schema[Role.LABEL]].fill_null(-1).to_numpy(),
            rows.select(amount_moved(schema)).to_series().to_numpy() if amount else None,
            rows.select(schema.seconds()).to_series().to_numpy() if schema.has(Role.TIME) else None,
            first_copies(rows.select(telling_columns(rows, schema))),
        )

    def readable_in(self, batch: Batch) -> Self:
        """A row that a model cannot read counts as unlabelled."""
        return replace(self, labels=np.where(batch.read.unreadable.to_numpy(), np.int8(-1), self.labels))

    def scored(self, bundle: Bundle, batch: Batch, rows: Ints, progress: Progress = silent) -> ScoredRows:
        parts = batch.transactions.in_chunks(
            lambda _, chunk: bundle.probability(bundle.matrix(chunk)), partial(progress, "Scoring"), rows
        )
        amounts = None if self.amounts is None else self.amounts[rows]
        weight = self.schema.legit_weight
        return ScoredRows(rows, self.labels[rows], np.concatenate(parts), amounts, weight, self._days(rows))

    def halves(self, rows: Ints) -> tuple[Ints, Ints]:
        """Alternate rows of each class: one half to choose a threshold on, and one to test it on."""
        firsts = rows if self.first_copies is None else self.first_copies[rows]
        distinct, place = np.unique(firsts, return_index=True)
        chosen = np.isin(firsts, distinct[np.argsort(self.labels[rows[place]], kind="stable")][::2])
        return rows[chosen], rows[~chosen]

    def _days(self, rows: Ints) -> float | None:
        """The period that the rows span, scaled to their share of its traffic."""
        if self.seconds is None or np.isnan(self.seconds[rows]).all():
            return None
        first, last = np.nanmin(self.seconds[rows]), np.nanmax(self.seconds[rows])
        in_period = ((self.seconds >= first) & (self.seconds <= last) & (self.labels >= 0)).sum()
        return float((last - first) / DAY * len(rows) / in_period) or None


def _misses(scored: ScoredRows, threshold: float) -> Ints:
    missed = np.flatnonzero((scored.labels == 1) & (scored.probability < threshold))
    stake = np.zeros(len(missed)) if scored.amounts is None else np.nan_to_num(np.abs(scored.amounts[missed]))
    return missed[np.lexsort((scored.probability[missed], -stake))][:WORST]


def _false_alerts(scored: ScoredRows, threshold: float) -> Ints:
    alerted = np.flatnonzero((scored.labels == 0) & (scored.probability >= threshold))
    return alerted[np.argsort(-scored.probability[alerted], kind="stable")][:WORST]


def _reasons(bundle: Bundle, transactions: Transactions, test: ScoredRows) -> dict[int, str]:
    """For a fraud, what made it look safe; for a legitimate row, what made it look like fraud."""
    # The threshold may move later, when the data is gone.
    thresholds = np.quantile(test.probability[test.labels == 1], np.linspace(0, 1, 12)[1:])
    missed = [_misses(test, threshold) for threshold in (bundle.threshold, *thresholds)]
    positions = np.unique(np.concatenate([_false_alerts(test, 0), *missed]))
    rows = transactions.rows(test.rows[positions])
    values = bundle.features.values(rows)
    effects = bundle.attribution(bundle.features.matrix(values)).values
    effects *= np.where(test.labels[positions] == 1, -1, 1)[:, None]
    return {
        row: SEPARATOR.join(
            strongest(zip(pushes, bundle.features.features, strict=True), facts, bundle.schema)
        )
        for row, pushes, facts in zip(
            test.rows[positions].tolist(),
            effects.tolist(),
            with_events(values, rows, bundle.schema),
            strict=True,
        )
    }
