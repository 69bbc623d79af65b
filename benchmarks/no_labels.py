"""What a user gets from an export with no labels, or with few, beside Isolation Forest on the raw columns.

Train on the first four fifths by time without the label. Score the last fifth with the rest as history.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

import polars as pl
from sklearn.ensemble import IsolationForest

import trustguard
from benchmarks.deployed import DATA, SEEDS, Deployment
from benchmarks.harness import show
from trustguard.models.evaluation.metrics import Floats, average_precision

KNOWN_FRAUDS = 40
BANK, BANK_ID = "Simulated bank", "Transaction ID"
_RESTATED_LABELS = ("TX_FRAUD_SCENARIO", "Fraud Reported Date")


def _bank(seed: int) -> Deployment:
    rows = trustguard.simulate_bank(seed=seed).transactions
    cut = rows.height * 4 // 5
    counters = (BANK_ID, "Transaction Date Time", "Fraud Reported Date")
    return Deployment(rows[:cut], rows[cut:], "Is Fraud", counters)


SETS: dict[str, Callable[[int], Deployment]] = {
    "Sparkov, whole": lambda _: DATA["Sparkov, whole"](),
    "ULB": lambda _: DATA["ULB"](),
    "Handbook": lambda _: DATA["Handbook"](),
    BANK: _bank,
}


def ours(data: Deployment, seed: int, frauds: pl.Series | None = None) -> Floats:
    train, later = (
        rows.drop(data.label, *_RESTATED_LABELS, strict=False) for rows in (data.train, data.later)
    )
    if frauds is None:
        model = trustguard.train(train, model="anomaly", seed=seed)
    else:
        model = trustguard.train(train, frauds=frauds, seed=seed)
    return trustguard.score(model.with_threshold(1), later, history=train)[model.score_kind].to_numpy()


def isolation_forest(data: Deployment, seed: int, *, numbers_only: bool) -> Floats:
    """Users either give each text a number or leave the text out, so both are tried."""
    if numbers_only:
        data = replace(data, counters=(*{*data.counters, *data.train.select(pl.col(pl.String)).columns},))
    train, later = data.plain_inputs()
    return -IsolationForest(random_state=seed).fit(train).score_samples(later)


def measured(name: str, seed: int) -> dict[str, float]:
    data = SETS[name](seed)
    scores = {
        "Anomaly model": ours(data, seed),
        "Isolation Forest, every column": isolation_forest(data, seed, numbers_only=False),
        "Isolation Forest, numbers only": isolation_forest(data, seed, numbers_only=True),
    }
    if name == BANK:
        known = data.train.filter(pl.col(data.label) == 1)[BANK_ID].sample(KNOWN_FRAUDS, seed=seed)
        scores[f"With {KNOWN_FRAUDS} known frauds"] = ours(data, seed, known)
    labels = data.later[data.label].to_numpy()
    return {"Guessing": labels.mean()} | {model: average_precision(labels, s) for model, s in scores.items()}


def compared(name: str) -> dict[str, object]:
    runs = [measured(name, seed) for seed in SEEDS]
    aps = {model: [run[model] for run in runs] for model in runs[0]}
    cells = {model: f"{fmean(ap):.3f} ({min(ap):.3f} to {max(ap):.3f})" for model, ap in aps.items()}
    return {"Data": name, **cells, "Guessing": f"{fmean(aps['Guessing']):.4f}"}


if __name__ == "__main__":
    title = "AP on the last fifth by time: mean of three seeds (lowest to highest)"
    show(title, [compared(name) for name in sys.argv[1:] or SETS])
