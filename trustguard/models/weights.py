"""The sampling weights of one training run: those that the user gave, or else those that the rows show."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.balancing.methods import Labels
from trustguard.data.schema import Schema
from trustguard.errors import InputError
from trustguard.models.sampling import Sample, find_sample, undeclared_sample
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
    own, test = tables[0], tables[1] if len(tables) > 1 else None
    separate = test is not None
    if not separate and splitter.seconds is not None:
        # The test period has no say in the model. A random part cannot be set aside: it would leave gaps.
        tested = splitter.seconds[split.test]
        start, end, seconds = tested.min(), tested.max(), splitter.seconds
        own, test = _rows_where(own, seconds < start), _rows_where(own, (seconds >= start) & (seconds <= end))
    sample = undeclared_sample(own, schema, thinning=thinning)
    estimate = sample.weight if sample and sample.weight else 1.0
    weight = schema.legit_weight * estimate * thinning
    if separate and test_weight:
        return Weights(weight, test_weight, sample, None)
    if test is None or schema.legit_weight > 1 or (not separate and (sample or schema.complete)):
        return Weights(weight, weight, sample, None)

    learnt_odds, test_odds = (_odds(splitter.labels[rows]) for rows in (split.train, split.test))
    usual_odds = 0.0 if sample and not sample.weight else learnt_odds / weight
    found = find_sample(test, schema, usual_rate=usual_odds / (1 + usual_odds), thinning=thinning)
    if not separate:
        return Weights(weight, weight, None, found and Sample(found.evidence, partial_history=False))
    if found and found.weight:
        return Weights(weight, found.weight, sample, found)
    # With no estimate of its own, the test set is sampled alike or is whole: its fraud rate says which.
    alike = estimate > 1 and test_odds > learnt_odds / np.sqrt(estimate)
    return Weights(weight, estimate if alike else 1.0, sample, None if alike else found)


def _rows_where(frame: pl.DataFrame, mask: np.ndarray) -> pl.DataFrame:
    """Rows in time order need no copy."""
    start, count = int(mask.argmax()), int(mask.sum())
    return frame.slice(start, count) if mask[start : start + count].all() else frame.filter(mask)


def _odds(labels: Labels) -> float:
    return float(labels.sum() / (len(labels) - labels.sum()))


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
