"""The sampling weights of one training run: those that the user gave, or else those that the rows show."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.data.schema import Schema
from trustguard.errors import InputError
from trustguard.models.sampling.detection import Sample, find_sample, is_declared, undeclared_sample
from trustguard.models.splits import Split, Splitter


@dataclass(frozen=True)
class Weights:
    """How many legitimate rows of real traffic each labelled one stands for, and the evidence behind it."""

    own: float
    test: float
    sample: Sample | None
    test_sample: Sample | None


def weights_of(
    tables: list[pl.DataFrame],
    schema: Schema,
    splitter: Splitter,
    split: Split,
    thinning: float,
    test_weight: float | None,
) -> Weights:
    """`tables` are the conformed rows, and those of a separate test set if there is one."""
    if len(tables) == 1:
        sample, test_sample = _samples_within(tables[0], schema, splitter, split, thinning)
        weight = schema.legit_weight * _estimate(sample) * thinning
        return Weights(weight, weight, sample, test_sample)
    own, test = tables
    sample = undeclared_sample(own, schema)
    weight = schema.legit_weight * _estimate(sample)
    if test_weight or schema.legit_weight > 1:
        return Weights(weight, test_weight or weight, sample, None)
    learnt_rate, test_rate = (splitter.labels[rows].mean() for rows in (split.train, split.test))
    rate_unknown = sample is not None and not sample.weight
    usual_rate = 0.0 if rate_unknown else learnt_rate / weight
    found = find_sample(test, schema, usual_rate=usual_rate, usual_rows=None if sample else own)
    # With no estimate of its own, the test set is sampled alike or is whole: its fraud rate says which.
    if _estimate(found) == 1 and weight > 1 and test_rate > learnt_rate / np.sqrt(weight):
        return Weights(weight, weight, sample, None)
    return Weights(weight, _estimate(found), sample, found)


def _samples_within(
    rows: pl.DataFrame, schema: Schema, splitter: Splitter, split: Split, thinning: float
) -> tuple[Sample | None, Sample | None]:
    """The evidence for a table that holds its own test rows, and that for those rows alone."""
    if is_declared(schema):
        return None, None
    if (seconds := splitter.seconds) is None:
        # A random part cannot be set aside: it would leave the very gaps that are looked for.
        return find_sample(rows, schema, thinning=thinning), None
    start, end = seconds[split.test].min(), seconds[split.test].max()
    earlier = _rows_where(rows, seconds < start)
    if sample := find_sample(earlier, schema, thinning=thinning):
        return sample, None
    # The test period has a say only where it is so much richer in fraud that it looks like a sample itself.
    usual_rate = splitter.labels[split.train].mean() / thinning
    tested = _rows_where(rows, (seconds >= start) & (seconds <= end))
    late = find_sample(tested, schema, usual_rate=usual_rate, usual_rows=earlier, thinning=thinning)
    if not late:
        return None, None
    sample = find_sample(rows, schema, thinning=thinning)
    return sample, None if sample else Sample(late.evidence, partial_history=False)


def _estimate(sample: Sample | None) -> float:
    return sample.weight if sample and sample.weight else 1.0


def _rows_where(frame: pl.DataFrame, mask: np.ndarray) -> pl.DataFrame:
    """Rows in time order need no copy."""
    start, count = int(mask.argmax()), int(mask.sum())
    return frame.slice(start, count) if mask[start : start + count].all() else frame.filter(mask)


def check_whole_test(test_labels: pl.Series, weights: Weights) -> None:
    """For a model that reads account history. A weight may also stand for rows that are there unlabelled."""
    found = weights.test_sample
    declared = weights.test > 1 and not weights.sample and not test_labels.has_nulls()
    if found.partial_history if found else declared:
        why = f"looks like a sample, because {found.evidence}" if found else "is a sample"
        raise InputError(
            f"The test data {why}. A sample holds only part of each account's payments. Turn account "
            "history off, or test on whole data. If this is whole, say so (--test-weight 1)."
        )
