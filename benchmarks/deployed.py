"""What a user gets with default settings, beside plain XGBoost on all the same rows.

Train on the first four fifths by time, and score the last fifth with the rest as history.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
import polars as pl
from xgboost import XGBClassifier

import trustguard
from benchmarks.harness import shared, show
from trustguard.models.evaluation.metrics import Floats, evaluate

SEEDS = range(3)


@dataclass(frozen=True)
class Deployment:
    train: pl.DataFrame
    later: pl.DataFrame
    label: str
    counters: tuple[str, ...]
    """Columns that only name a row, give its date or restate its label, which a baseline must not read."""
    weights: tuple[float, float] = (1, 1)
    """How many legitimate rows each one stands for, in the two tables."""

    def figures(self, probability: Floats) -> tuple[float, float, float]:
        """AP, AUC, and the mean probability over the true fraud rate."""
        labels, weight = self.later[self.label].to_numpy(), self.weights[1]
        found = evaluate(labels, probability, 0.5, legit_weight=weight)
        return (
            found.ap,
            found.auc,
            np.average(probability, weights=np.where(labels, 1, weight)) / found.fraud_rate,
        )

    def plain_inputs(self) -> tuple[np.ndarray, np.ndarray]:
        """Every column, with each text as a number, and no history."""
        both = pl.concat([self.train, self.later], how="vertical_relaxed").drop(self.label, *self.counters)
        matrix = both.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float32).to_numpy()
        return matrix[: self.train.height], matrix[self.train.height :]


def _table(file: str) -> pl.DataFrame:
    path = shared(f"data/{file}")
    return pl.read_csv(path, infer_schema_length=None) if path.suffix == ".csv" else pl.read_parquet(path)


def _by_time(file: str, label: str, time: str, *counters: str, weight: float = 1) -> Deployment:
    frame = _table(file).sort(time, maintain_order=True)
    cut = frame.height * 4 // 5
    return Deployment(frame[:cut], frame[cut:], label, (time, *counters), (weight, weight))


def _sparkov_sample() -> Deployment:
    tables = _table("sparkov_train.parquet"), _table("sparkov_test.parquet")
    return Deployment(*tables, "is_fraud", ("trans_date_trans_time", "unix_time", "trans_num"), (92, 69.24))


DATA: dict[str, Callable[[], Deployment]] = {
    "IEEE-CIS": partial(_by_time, "ieee.csv", "isFraud", "TransactionDT", "TransactionID"),
    "Sparkov, whole": partial(
        _by_time, "sparkov_whole.parquet", "is_fraud", "unix_time", "trans_num", "trans_date"
    ),
    "Sparkov sample": _sparkov_sample,
    "ULB": partial(_by_time, "ulb.parquet", "Class", "Time"),
    "Handbook": partial(
        _by_time,
        "handbook.parquet",
        "TX_FRAUD",
        "TX_DATETIME",
        "TRANSACTION_ID",
        "TX_FRAUD_SCENARIO",
        "TX_TIME_SECONDS",
        "TX_TIME_DAYS",
    ),
    "PaySim sample": partial(_by_time, "paysim.parquet", "isFraud", "step", weight=59.95),
}


def ours(data: Deployment, seed: int) -> tuple[Floats, Floats]:
    """With the later rows' labels arriving after seven days, and with none of them ever arriving."""
    model = trustguard.train(data.train, legit_weight=data.weights[0], seed=seed).with_threshold(1)
    tables = data.later, data.later.drop(data.label)
    labelled, unlabelled = (trustguard.score(model, table, history=data.train) for table in tables)
    return labelled["fraud_probability"].to_numpy(), unlabelled["fraud_probability"].to_numpy()


def plain_xgboost(data: Deployment) -> Floats:
    train, later = data.plain_inputs()
    model = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1, random_state=0)
    return model.fit(train, data.train[data.label].to_numpy()).predict_proba(later)[:, 1]


def compared(name: str) -> dict[str, object]:
    data = DATA[name]()
    labelled, unlabelled = zip(*(map(data.figures, ours(data, seed)) for seed in SEEDS), strict=True)
    aps, aucs, calibration = zip(*labelled, strict=True)
    return {
        "Data": name,
        "AP": fmean(aps),
        "Lowest and highest": f"{min(aps):.3f} to {max(aps):.3f}",
        "AUC": fmean(aucs),
        "Mean probability over the true rate": f"{fmean(calibration):.2f}",
        "AP (AUC) if no new label arrives": "{:.3f} ({:.3f})".format(*np.mean(unlabelled, axis=0)),
        "Plain XGBoost's AP (AUC)": "{:.3f} ({:.3f})".format(*data.figures(plain_xgboost(data))),
    }


if __name__ == "__main__":
    show("The last fifth by time, mean of three seeds", [compared(name) for name in sys.argv[1:] or DATA])
