"""What a user gets on two data sets that the defaults were not chosen on, beside plain XGBoost.

Train on the first four fifths by time, and score the last fifth with the rest as history.
"""

import polars as pl
from xgboost import XGBClassifier

import trustguard
from benchmarks.harness import shared, show
from trustguard.models.evaluation.metrics import Floats, evaluate

# A file, its label, its time, and other columns that only name a row or give its date.
DATA = {
    "IEEE-CIS": ("ieee.csv", "isFraud", "TransactionDT", ["TransactionID"]),
    "Sparkov, whole histories": (
        "sparkov_whole.parquet",
        "is_fraud",
        "unix_time",
        ["trans_num", "trans_date"],
    ),
}


def plain_xgboost(frame: pl.DataFrame, label: str, training_rows: int) -> Floats:
    """Every column, with each text as a number, and no history. Scores the rows after the training rows."""
    inputs = frame.drop(label).with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float32).to_numpy()
    model = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1, random_state=0)
    model.fit(inputs[:training_rows], frame[label][:training_rows].to_numpy())
    return model.predict_proba(inputs[training_rows:])[:, 1]


def main() -> None:
    rows = []
    for name, (file, label, time, counters) in DATA.items():
        path = shared(f"data/{file}")
        frame = (
            pl.read_csv(path, infer_schema_length=None) if path.suffix == ".csv" else pl.read_parquet(path)
        )
        frame = frame.sort(time, maintain_order=True)
        train, test = frame[: frame.height * 4 // 5], frame[frame.height * 4 // 5 :]
        scored = trustguard.score(trustguard.train(train), test.drop(label), history=train)
        models = {
            "TrustGuard": scored["fraud_probability"],
            "Plain XGBoost": plain_xgboost(frame.drop(time, *counters), label, train.height),
        }
        for model, probability in models.items():
            figures = evaluate(test[label], probability, 0.5)
            interval = "{:.3f} to {:.3f}".format(*figures.ap_interval)
            rows.append(
                {"Data": name, "Model": model, "AP": figures.ap, "95% interval": interval, "AUC": figures.auc}
            )
    show("The last fifth by time, with default settings", rows)


if __name__ == "__main__":
    main()
