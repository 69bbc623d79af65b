"""Detection beside FLAML, which gets our features, split and weights, and ten times our training time."""

import numpy as np
from flaml import AutoML

import trustguard
from benchmarks.detection import PAYSIM_WEIGHT, SPARKOV_TRAIN_WEIGHT, table
from benchmarks.harness import show, timed
from trustguard.data.schema import Role
from trustguard.models.evaluation.metrics import average_precision, paired_difference
from trustguard.models.recipes import recipe_named
from trustguard.models.training import run_training
from trustguard.models.training_data import TrainingData
from trustguard.progress import silent
from trustguard.scoring.batch import Batch

SEEDS = 3
DATA = {
    "paysim": (PAYSIM_WEIGHT, "random"),
    "ulb": (1, "time"),
    "sparkov_train": (SPARKOV_TRAIN_WEIGHT, "time"),
    "handbook": (1, "time"),
}


def compared(name: str, weight: float, split: str, seed: int) -> dict[str, object]:
    frame = table(name)
    schema = trustguard.infer_schema(frame, legit_weight=weight)
    run, seconds = timed(lambda: run_training(frame, schema, recipe_named(split=split, seed=seed)))
    model, transactions = run.bundle, Batch.of(run.bundle, frame).transactions
    labels = frame[schema[Role.LABEL]].to_numpy()
    # Some of its learners refuse blanks. A marker keeps what they say, where its own medians would not.
    matrix = np.nan_to_num(model.matrix(transactions.rows(np.arange(frame.height))), nan=-1)
    rows = TrainingData.of(frame, schema, model.card.recipe, None, silent).split
    train, validation, test = rows.train, rows.validation, rows.test

    weights = np.where(labels == 1, 1.0, weight)
    automl = AutoML()
    automl.fit(
        matrix[train],
        labels[train],
        sample_weight=weights[train],
        X_val=matrix[validation],
        y_val=labels[validation],
        sample_weight_val=weights[validation],
        task="classification",
        metric="ap",
        time_budget=10 * seconds,
        seed=seed,
        verbose=0,
    )
    theirs = automl.predict_proba(matrix[test])[:, 1]
    gap = paired_difference(labels[test], run.test.probability, theirs, legit_weight=weight)
    return {
        "Data": name,
        "Seed": seed,
        "Our seconds": seconds,
        "Our AP": model.card.test.ap,
        "Its 95% interval": "{:.4f} to {:.4f}".format(*model.card.test.ap_interval),
        "FLAML's AP": average_precision(labels[test], theirs, legit_weight=weight),
        "FLAML's model": automl.best_estimator,
        "Ours less FLAML's, paired": "{:+.5f} ({:+.5f} to {:+.5f})".format(gap.ap, *gap.interval),
    }


if __name__ == "__main__":
    trustguard.train(trustguard.simulate(5000))  # So that no timing includes imports.
    rows = [
        compared(name, weight, split, seed) for name, (weight, split) in DATA.items() for seed in range(SEEDS)
    ]
    show("Test AP beside FLAML", rows)
