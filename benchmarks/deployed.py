"""What a user gets on two data sets that the defaults were not chosen on, beside plain XGBoost.

Train on the first four fifths by time, and score the last fifth with the rest as history.
"""

import polars as pl
from xgboost import XGBClassifier

import trustguard
from benchmarks.harness import shared, show
from trustguard.models.evaluation import Floats, evaluate

# A file, its label, its time, and other numbers that only count rows or tell the time.
DATA = {
    "IEEE-CIS": ("ieee.csv", "isFraud", "TransactionDT", ["TransactionID"]),
    "Sparkov, whole histories": ("sparkov_whole.parquet", "is_fraud", "unix_time", []),
}


def plain_xgboost(train: pl.DataFrame, test: pl.DataFrame, label: str) -> Floats:
    """Every numeric column, and no history."""
    inputs = pl.selectors.numeric() - pl.selectors.by_name(label)
    model = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.05, random_state=0)
    model.fit(train.select(inputs).to_numpy(), train[label].to_numpy())
    return model.predict_proba(test.select(inputs).to_numpy())[:, 1]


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
            "Plain XGBoost": plain_xgboost(train.drop(time, *counters), test.drop(time, *counters), label),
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
