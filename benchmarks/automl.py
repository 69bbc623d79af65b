"""As deployed, beside FLAML, which gets all the same rows, our features and weights, and more time."""

import numpy as np
import polars as pl
from flaml import AutoML

import trustguard
from benchmarks.deployed import DATA
from benchmarks.harness import show, timed
from trustguard.models.evaluation.metrics import average_precision, paired_difference
from trustguard.scoring.batch import Batch

MIN_SECONDS, TIMES_OURS = 20, 2


def compared(name: str) -> dict[str, object]:
    data = DATA[name]()
    model, seconds = timed(lambda: trustguard.train(data.train, legit_weight=data.weights[0]))
    both = pl.concat([data.train, data.later], how="vertical_relaxed")
    matrix = np.vstack([model.matrix(rows) for _, rows in Batch.of(model, both).transactions.chunks()])
    train, later = np.split(matrix, [data.train.height])
    labels, truth = np.split(both[data.label].to_numpy(), [data.train.height])
    ours = model.probability(later)

    automl, budget = AutoML(), max(MIN_SECONDS, TIMES_OURS * seconds)
    # Some of its learners refuse blanks. A marker keeps what they say, where its own medians would not.
    automl.fit(
        np.nan_to_num(train, nan=-1),
        labels,
        sample_weight=np.where(labels == 1, 1.0, data.weights[0]),
        task="classification",
        metric="ap",
        eval_method="holdout",
        split_type="time",
        split_ratio=0.2,
        retrain_full=True,
        time_budget=budget,
        seed=0,
        verbose=0,
    )
    theirs = automl.predict_proba(np.nan_to_num(later, nan=-1))[:, 1]
    gap = paired_difference(truth, ours, theirs, legit_weight=data.weights[1])
    return {
        "Data": name,
        "Our seconds": seconds,
        "Our AP": average_precision(truth, ours, legit_weight=data.weights[1]),
        "FLAML's seconds": budget,
        "FLAML's AP": average_precision(truth, theirs, legit_weight=data.weights[1]),
        "FLAML's model": automl.best_estimator,
        "Ours less FLAML's, paired": "{:+.4f} ({:+.4f} to {:+.4f})".format(gap.ap, *gap.interval),
    }


if __name__ == "__main__":
    trustguard.train(trustguard.simulate(5000))  # So that no timing includes imports.
    show("The last fifth by time, beside FLAML", [compared(name) for name in DATA])
