"""The published mobile-money pipeline as its users would write it: pandas, SMOTE and XGBoost.

`train FILE MODEL` prints its test AP; `score FILE MODEL OUT N` gives reasons for the N riskiest rows.
"""

import sys

import joblib
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

NUMBERS = ["step", "amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"]
TYPES = ["CASH_OUT", "DEBIT", "PAYMENT", "TRANSFER"]


def pipeline() -> Pipeline:
    classifier = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.05, random_state=0)
    return Pipeline(
        [
            ("smote", SMOTE(sampling_strategy=0.3, random_state=0)),
            ("scale", StandardScaler()),
            ("model", classifier),
        ]
    )


def features(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[NUMBERS].assign(
        **{kind: rows["type"] == kind for kind in TYPES},
        balanceDiff=rows["oldbalanceOrg"] - rows["newbalanceOrig"] - rows["amount"],
        amount_ratio=rows["amount"] / (rows["oldbalanceOrg"] + 1),
    )


def fitted(train: pd.DataFrame) -> Pipeline:
    outgoing = train[(train["isFraud"] == 0) & train["type"].isin(["TRANSFER", "CASH_OUT"])]
    drains = outgoing.sample(frac=0.05, random_state=0)
    train = pd.concat([train, drains.assign(amount=drains["oldbalanceOrg"], newbalanceOrig=0.0, isFraud=1)])
    return pipeline().fit(features(train).astype("float32"), train["isFraud"])


def train_file(path: str, saved: str) -> None:
    rows = pd.read_csv(path)
    train, test = train_test_split(rows, test_size=0.2, stratify=rows["isFraud"], random_state=0)
    del rows
    model = fitted(train)
    print(
        average_precision_score(test["isFraud"], model.predict_proba(features(test).astype("float32"))[:, 1])
    )
    joblib.dump(model, saved)


def score_file(path: str, saved: str, out: str, alerts: str) -> None:
    import shap

    model, rows = joblib.load(saved), pd.read_csv(path)
    inputs = features(rows).astype("float32")
    rows["fraud_probability"] = model.predict_proba(inputs)[:, 1]
    flagged = rows["fraud_probability"].nlargest(int(alerts)).index
    effects = shap.TreeExplainer(model["model"]).shap_values(model["scale"].transform(inputs.loc[flagged]))
    reasons = ["; ".join(inputs.columns[strongest]) for strongest in (-effects).argsort(axis=1)[:, :3]]
    rows["reasons"] = pd.Series(reasons, flagged)
    rows.to_csv(out, index=False)


if __name__ == "__main__":
    {"train": train_file, "score": score_file}[sys.argv[1]](*sys.argv[2:])
