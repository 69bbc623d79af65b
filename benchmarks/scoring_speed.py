"""Scoring and explaining beside `predict_proba` and shap, and how exact our SHAP values are."""

from statistics import median

import numpy as np
import polars as pl
import shap

import trustguard
from benchmarks.harness import show, timed
from benchmarks.plain_pipeline import features, fitted
from trustguard.models.bundle import Bundle
from trustguard.models.classifiers.base import by_feature
from trustguard.scoring.batch import Batch

ROWS, EXPLAINED, SINGLES = 1_000_000, 3000, 200


def speed(model: Bundle, train: pl.DataFrame, rows: pl.DataFrame) -> None:
    pipeline, plain_rows = fitted(train.to_pandas()), rows.to_pandas()
    explainer = shap.TreeExplainer(pipeline["model"])

    def plain(count: int, *, only_alerts: bool = False, explained: bool = True) -> None:
        inputs = features(plain_rows.head(count)).astype("float32")
        probability = pipeline.predict_proba(inputs)[:, 1]
        if explained:
            chosen = inputs.iloc[np.argsort(-probability)[:alerts]] if only_alerts else inputs
            explainer.shap_values(pipeline["scale"].transform(chosen))

    alerts = int(trustguard.score(model, rows)["alert"].sum())
    one = rows.row(0, named=True)
    work = {
        f"Score {ROWS:,} rows": (
            lambda: plain(ROWS, explained=False),
            lambda: model.probability(model.matrix(rows)),
            3,
        ),
        f"The same, with reasons for {alerts:,} alerts": (
            lambda: plain(ROWS, only_alerts=True),
            lambda: trustguard.score(model, rows),
            3,
        ),
        f"Explain {EXPLAINED:,} rows": (
            lambda: plain(EXPLAINED),
            lambda: model.attribution(model.matrix(rows.head(EXPLAINED))),
            3,
        ),
        "Score and explain one row": (lambda: plain(1), lambda: trustguard.explain(model, one), SINGLES),
    }
    table = []
    for name, (theirs, ours, repeats) in work.items():
        before, after = (1000 * median(timed(way)[1] for _ in range(repeats)) for way in (theirs, ours))
        table.append({"Work": name, "Baseline ms": before, "Our ms": after, "Times faster": before / after})
    show("Scoring simulated rows in memory, without history", table)


def exactness(train: pl.DataFrame) -> None:
    """With history, so that many values are blank."""
    model = trustguard.train(train)
    matrix = model.matrix(Batch.of(model, train).transactions.rows(np.arange(0, train.height, 100)))
    ours = model.attribution(matrix)
    theirs = by_feature(
        shap.TreeExplainer(model.classifier.booster).shap_values(matrix), model.features.owners
    )
    gaps = {
        "From shap.TreeExplainer, on the calibrated scale": ours.values - theirs * model.calibration.slope,
        "Of base plus values from the output": ours.base + ours.values.sum(axis=1) - ours.output,
    }
    show(
        f"SHAP values of {len(matrix):,} rows",
        [{"Largest difference": name, "Log-odds": float(np.abs(gap).max())} for name, gap in gaps.items()],
    )


if __name__ == "__main__":
    training_rows = trustguard.simulate(500_000, seed=21)
    speed(trustguard.train(training_rows, history=False), training_rows, trustguard.simulate(ROWS, seed=22))
    exactness(training_rows)
