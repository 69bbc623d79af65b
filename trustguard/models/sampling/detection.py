"""Telling a sample from whole traffic, by the marks that leaving out legitimate rows makes.

A sample flatters a model twice. Its fraud rate is too high, and so are precision and every probability. And
the parties look busier around their frauds than elsewhere, so account history gives the label away.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.data.conform import conform
from trustguard.data.schema import Role, Schema
from trustguard.features.history import PARTIES
from trustguard.models.evaluation.metrics import share_interval
from trustguard.models.sampling.signs import (
    MIN_FRAUDS,
    MIN_WEIGHT,
    Sign,
    balances_that_follow_on,
    broken_balances,
    frauds_crowd,
    gaps_in_ids,
    id_spacing,
    rounded,
    thinned_histories,
    uncovered_time,
)

ORDINARY_RATE, HIGH_RATE, IMPLAUSIBLE_RATE = 0.005, 0.03, 0.05
_MIN_LEAD = 6
_MAX_ROWS = 20_000


@dataclass(frozen=True)
class Sample:
    """Why a table's labelled rows hold more fraud than the traffic that they came from."""

    evidence: str
    """A clause that can follow "because"."""
    weight: float | None = None
    """How many legitimate rows each labelled one stands for, where the evidence shows it."""
    partial_history: bool = True
    """Whether rows are known to be missing. Where only labels are, account history is sound."""

    @property
    def certain(self) -> bool:
        return self.partial_history or self.weight is not None


def find_sample(
    rows: pl.DataFrame,
    schema: Schema,
    *,
    usual_rate: float = 0.0,
    usual_rows: pl.DataFrame | None = None,
    thinning: float = 1.0,
) -> Sample | None:
    """The evidence that conformed rows are a sample, or None if there is none.

    `usual_rate` is the fraud rate of this traffic, if it is known: up to twice that is no cause for doubt.
    `usual_rows` are whole rows of this traffic: gaps that their ids have too are no evidence.
    `thinning` is the weight of a sample that the caller itself drew from the table in question.
    """
    if not schema.has(Role.LABEL) or (frauds := int(rows[schema[Role.LABEL]].sum())) < MIN_FRAUDS:
        return None
    others, least_rate = (rows.height - frauds) * thinning, max(ORDINARY_RATE, 2 * usual_rate)
    if frauds / (frauds + others) > least_rate and (
        sample := _missing_rows(rows, schema, frauds, usual_rate, usual_rows, thinning)
    ):
        return sample
    legitimate = (rows[schema[Role.LABEL]].count() - frauds) * thinning
    if legitimate and others >= MIN_WEIGHT * legitimate and frauds / (frauds + legitimate) > least_rate:
        return _missing_labels(rows, schema, thinning)
    return None


def undeclared_sample(rows: pl.DataFrame, schema: Schema, *, thinning: float = 1.0) -> Sample | None:
    """As `find_sample`, unless the user has given a sampling weight or has said that the table is whole."""
    return None if is_declared(schema) else find_sample(rows, schema, thinning=thinning)


def is_declared(schema: Schema) -> bool:
    return schema.legit_weight > 1 or schema.complete or schema.simulated


def holds_partial_history(frame: pl.DataFrame, schema: Schema) -> bool:
    """Whether a table, as it was read, is a sample that lacks some of each account's payments."""
    if schema.legit_weight > 1:
        return True
    sample = undeclared_sample(conform(frame, schema, required=()).frame, schema)
    return sample is not None and sample.partial_history


def _missing_rows(
    rows: pl.DataFrame,
    schema: Schema,
    frauds: int,
    usual_rate: float,
    usual_rows: pl.DataFrame | None,
    thinning: float,
) -> Sample | None:
    total = frauds + (rows.height - frauds) * thinning
    follow_on = balances_that_follow_on(rows, schema)
    rate, lowest_rate = frauds / total, share_interval(frauds, total)[0]
    uncovered = [*uncovered_time(rows, schema)]
    if follow_on and follow_on[0] * thinning * MIN_WEIGHT > 1 and not uncovered:
        # Balances that add up leave no room for missing rows, though whole accounts may be missing.
        return Sample(_too_rich(rate), partial_history=False) if lowest_rate > IMPLAUSIBLE_RATE else None
    # Slow attacks on quiet parties look like thinning, so a pace counts only where fraud is plentiful.
    paces = thinned_histories(rows, schema, thinning)
    signs = [
        *broken_balances(follow_on, thinning),
        *(sign for sign in paces if rate > min(HIGH_RATE, ORDINARY_RATE * (sign.weight or 1))),
        *uncovered,
    ]
    if not (usual_rate or lowest_rate > HIGH_RATE or any(sign.favours_fraud for sign in signs)):
        return None
    spacing = id_spacing(rows, schema)
    usual_spacing = id_spacing(usual_rows, schema) if spacing and usual_rows is not None else {}
    own_gaps = {
        name: step for name, step in spacing.items() if step >= MIN_WEIGHT * usual_spacing.get(name, 0)
    }
    # The surest estimate of the weight comes first.
    signs = [*gaps_in_ids(own_gaps, rows.height, frauds, thinning), *signs]
    # Unbroken transaction ids speak for a whole table, though a sample may have been numbered anew.
    unbroken = schema.name(Role.ID) in spacing and not signs
    if lowest_rate > (2 * IMPLAUSIBLE_RATE if unbroken else IMPLAUSIBLE_RATE):
        signs.append(Sign(_too_rich(rate)))
    weight = next((rounded(sign.weight) for sign in signs if sign.weight), None)
    evidence, high = "; ".join(sign.words for sign in signs), f"{rate:.1%} of it is fraud"
    if any(sign.favours_fraud for sign in signs):
        return Sample(evidence, weight)
    if weight and usual_rate / 2 < rate / weight < 2 * usual_rate:
        return Sample(f"{evidence}; {high}, against {usual_rate:.1%} as a rule", weight)
    if lowest_rate <= HIGH_RATE:
        return None
    if signs:
        return Sample(f"{evidence}; {high}")
    # What is left fits whole traffic too, so it is a reason to ask and no more.
    if lowest_rate > IMPLAUSIBLE_RATE:
        return Sample(_too_rich(rate), partial_history=False)
    if not spacing and frauds_crowd(rows, schema, thinning):
        words = f"{high}, and frauds follow one another far more closely than legitimate rows do"
        return Sample(words, partial_history=False)
    return None


def _too_rich(rate: float) -> str:
    return f"{rate:.0%} of it is fraud, far more than in whole traffic"


def _missing_labels(rows: pl.DataFrame, schema: Schema, thinning: float) -> Sample | None:
    """Labels that are missing at random do no harm. Those that are missing only from legitimate rows do."""
    label = pl.col(schema[Role.LABEL])
    if schema.has(Role.TIME):
        # A period that has no labels at all, such as the latest weeks, is simply not used.
        labelled_times = schema.seconds().filter(label == 0)
        rows = rows.filter(
            schema.seconds().is_between(labelled_times.quantile(0.1), labelled_times.quantile(0.9))
        )
    kinds = rows.select(label.fill_null(2)).to_series().to_numpy()
    legitimate, frauds, blank = np.bincount(kinds, minlength=3)
    if frauds < MIN_FRAUDS or not legitimate or (weight := 1 + blank / legitimate) < MIN_WEIGHT:
        return None
    rate = frauds / (frauds + legitimate * thinning)
    words = f"{1 - 1 / weight:.0%} of its other rows have no label"
    hidden = _hidden_frauds(rows, schema, kinds)
    if hidden is None:
        words += f", and {rate:.1%} of the labelled ones are fraud"
        return Sample(words, partial_history=False) if rate > HIGH_RATE else None
    # Of our own sample's unlabelled rows, the frauds were thinned like the rest.
    weight /= 1 + hidden * thinning
    if weight < MIN_WEIGHT:
        return None
    return Sample(f"{words}, and those do not look like its frauds", rounded(weight), partial_history=False)


def _hidden_frauds(rows: pl.DataFrame, schema: Schema, kinds: np.ndarray) -> float | None:
    """Unlabelled frauds for each labelled one, or None if the table cannot show it.

    Unlabelled rows are a mix of the two classes. Their share in a group that is rich in fraud gives the mix.
    `kinds` is 0 for a legitimate row, 1 for a fraud and 2 for an unlabelled row.
    """
    legitimate, frauds, blank = totals = np.bincount(kinds, minlength=3)
    shares = [np.bincount(kinds[group], minlength=3) / totals for group in _groups(rows, schema)]

    def lead(share: np.ndarray) -> float:
        """By how many standard errors the group holds more of the frauds than of the legitimate rows."""
        return (share[1] - share[0]) / np.sqrt(share[1] / frauds + share[0] / legitimate + 1e-12)

    if not shares or lead(richest := max(shares, key=lead)) < _MIN_LEAD:
        return None
    of_legitimate, of_frauds, of_blank = richest
    scale = blank / frauds / (of_frauds - of_legitimate)
    hidden = (of_blank - of_legitimate) * scale
    noise = 2 * np.sqrt(of_legitimate / legitimate + of_blank / blank) * scale
    if noise > blank / legitimate / 2:
        return None  # Too few rows to tell labels that are missing at random from the other kind.
    return float(hidden) if hidden > noise else 0.0


def _groups(rows: pl.DataFrame, schema: Schema) -> Iterator[np.ndarray]:
    """Sets of rows where fraud may gather: after a party's fraud, in a tail of a number, in a category."""
    for column in schema.columns:
        if column.role in PARTIES and schema.has(Role.TIME):
            fraud = pl.col(schema[Role.LABEL]).eq_missing(1)
            follows = fraud.shift(fill_value=False).over(column.name, order_by=schema.seconds())
            yield rows.select(follows & pl.col(column.name).is_not_null()).to_series().to_numpy()
        elif column.role in (Role.AMOUNT, Role.TYPE, Role.INPUT):
            cells = rows[column.name]
            some = cells.gather_every(rows.height // _MAX_ROWS + 1).drop_nulls()
            if cells.dtype.is_numeric() and len(some):
                values, shares = cells.cast(pl.Float64).to_numpy(), np.array([0.002, 0.01, 0.05])
                yield from (values <= cut for cut in np.quantile(some, shares))
                yield from (values >= cut for cut in np.quantile(some, 1 - shares))
            else:
                yield from (cells.eq_missing(value).to_numpy() for value in some.unique().sort().head(20))
