"""What a data scientist who cares for speed would write for one known file: Polars and a thinned XGBoost.

`train FILE MODEL` prints its test AP; `score FILE MODEL OUT N` gives reasons for the N riskiest rows.
"""

import sys

import numpy as np
import polars as pl
import xgboost
from sklearn.metrics import average_precision_score

NUMBERS = ["amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"]
TYPES = ["CASH_OUT", "DEBIT", "PAYMENT", "TRANSFER"]
LEGITIMATE_ROWS, TREES = 200_000, 100


def features(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        *NUMBERS,
        **{kind: pl.col("type") == kind for kind in TYPES},
        balanceDiff=pl.col("oldbalanceOrg") - pl.col("newbalanceOrig") - pl.col("amount"),
        amount_ratio=pl.col("amount") / (pl.col("oldbalanceOrg") + 1),
    ).cast(pl.Float32)


def train_file(path: str, saved: str) -> None:
    """The file is in order of time, and its last fifth is the test."""
    rows = pl.read_csv(path, columns=["type", *NUMBERS, "isFraud"])
    train, test = rows[: rows.height * 4 // 5], rows[rows.height * 4 // 5 :]
    legitimate = train.filter(isFraud=0)
    train = pl.concat(
        [train.filter(isFraud=1), legitimate.sample(min(LEGITIMATE_ROWS, len(legitimate)), seed=0)]
    )
    examples = xgboost.QuantileDMatrix(features(train).to_numpy(), train["isFraud"].to_numpy())
    model = xgboost.train({"objective": "binary:logistic", "max_depth": 6, "eta": 0.1}, examples, TREES)
    print(average_precision_score(test["isFraud"], model.inplace_predict(features(test).to_numpy())))
    model.save_model(f"{saved}.ubj")


def score_file(path: str, saved: str, out: str, alerts: str) -> None:
    model, rows = xgboost.Booster(model_file=f"{saved}.ubj"), pl.read_csv(path)
    inputs = features(rows)
    probability = model.inplace_predict(inputs.to_numpy())
    flagged = np.sort(np.argpartition(-probability, int(alerts))[: int(alerts)])
    effects = model.predict(xgboost.DMatrix(inputs[flagged].to_numpy()), pred_contribs=True)[:, :-1]
    names = np.array(inputs.columns)
    words = ["; ".join(names[strongest]) for strongest in (-effects).argsort(axis=1)[:, :3]]
    reasons = pl.repeat(None, rows.height, dtype=pl.String, eager=True).scatter(flagged, words)
    rows.with_columns(fraud_probability=probability, reasons=reasons).write_csv(out)


if __name__ == "__main__":
    {"train": train_file, "score": score_file}[sys.argv[1]](*sys.argv[2:])
