"""How well the models detect fraud on four public data sets.

Arguments choose parts: paysim, families, ulb, sparkov, network, handbook.
"""

import sys
from datetime import date, timedelta
from statistics import fmean, median

import numpy as np
import polars as pl

import trustguard
from benchmarks.harness import shared, show
from benchmarks.plain_pipeline import pipeline
from trustguard.models.evaluation import evaluate, paired_difference
from trustguard.models.recipes import recipe_named
from trustguard.models.thresholds import Tradeoff
from trustguard.models.training import Training, run_training

PAYSIM_WEIGHT, SPARKOV_TRAIN_WEIGHT, SPARKOV_TEST_WEIGHT = 59.95, 92, 69.24
PUBLISHED_AP = {"xgboost": 0.9358, "random-forest": 0.8870, "ann": 0.7081, "logistic": 0.5567}


def table(name: str) -> pl.DataFrame:
    return pl.read_parquet(shared(f"data/{name}.parquet"))


def trained(frame: pl.DataFrame, weight: float = 1, recipe: str = "default", **settings: object) -> Training:
    schema = trustguard.infer_schema(frame, legit_weight=weight)
    return run_training(frame, schema, recipe_named(recipe, **settings))


def paysim() -> None:
    frame, rows = table("paysim"), []
    variants = {
        "Default": {},
        "Default, without balances": {"balances": False},
        "Recipe trustguard-ai": {"recipe": "trustguard-ai", "folds": 0},
    }
    for name, settings in variants.items():
        runs = [trained(frame, PAYSIM_WEIGHT, split="random", seed=seed, **settings) for seed in range(5)]
        tradeoffs = [Tradeoff.of(run.test) for run in runs]
        precision = median(curve.precision[curve.recall >= 0.995].max() for curve in tradeoffs)
        rows.append(
            {
                "Model": name,
                "AP": median(run.bundle.card.test.ap for run in runs),
                "Precision at recall 0.995": precision,
                "One rule's AP": median(run.bundle.card.baseline.ap for run in runs),
            }
        )
    show("PaySim sample, stratified 80/20, weighted, median of five splits", rows)


def families() -> None:
    frame, rows = table("paysim"), []
    for model, published in PUBLISHED_AP.items():
        card = trained(frame, PAYSIM_WEIGHT, split="random", model=model).bundle.card
        rows.append({"Model": model, "AP": card.test.ap, "AUC": card.test.auc, "Published AP": published})
    show("Four families on the PaySim sample, stratified 80/20, weighted", rows)


def ulb() -> None:
    frame = table("ulb")
    run = trained(frame)
    inputs, labels, first = (
        frame.drop("Time", "Class").to_numpy(),
        frame["Class"].to_numpy(),
        run.test.rows[0],
    )
    plain = pipeline().fit(inputs[:first], labels[:first]).predict_proba(inputs[first:])[:, 1]
    gap = paired_difference(run.test.labels, run.test.probability, plain)
    ours, theirs = run.bundle.card.test, evaluate(run.test.labels, plain, 0.5)
    interval = "{:+.3f} ({:+.3f} to {:+.3f})".format(gap.ap, *gap.interval)
    rows = [
        {"Model": "Default", "AP": ours.ap, "AUC": ours.auc, "AP less the baseline's, paired": interval},
        {"Model": "SMOTE and XGBoost", "AP": theirs.ap, "AUC": theirs.auc},
    ]
    show("ULB, last 20% by time", rows)


def sparkov() -> None:
    train, test = table("sparkov_train"), table("sparkov_test")
    whole = trustguard.train(
        train, legit_weight=SPARKOV_TRAIN_WEIGHT, test=test, test_weight=SPARKOV_TEST_WEIGHT
    )
    part = trustguard.train(train, legit_weight=SPARKOV_TRAIN_WEIGHT)
    probability = trustguard.score(part, test)["fraud_probability"]
    ways = {
        "train --test": whole.card.test,
        "train, which keeps its own last fifth back, then score": evaluate(
            test["is_fraud"], probability, part.threshold, legit_weight=SPARKOV_TEST_WEIGHT
        ),
    }
    rows = [
        {
            "Way": way,
            "AP": figures.ap,
            "95% interval": "{:.3f} to {:.3f}".format(*figures.ap_interval),
            "AUC": figures.auc,
        }
        for way, figures in ways.items()
    ]
    show("Sparkov sample, train file to test file, weighted", rows)


def network() -> None:
    """On balanced rows, where a calibrated model is cut at the fraud rate that it was calibrated to."""
    train, test = table("sparkov_train"), table("sparkov_test")
    published = trained(train, SPARKOV_TRAIN_WEIGHT, "sparkov-ann").bundle.card.by_protocol
    run = trained(train, SPARKOV_TRAIN_WEIGHT, model="ann")
    frauds = test.filter(is_fraud=1)
    balanced = pl.concat([frauds, test.filter(is_fraud=0).sample(frauds.height, seed=0)])
    even_odds = run.validation.figures(0.5).fraud_rate
    ours = evaluate(
        balanced["is_fraud"], trustguard.score(run.bundle, balanced)["fraud_probability"], even_odds
    )
    rows = [
        {"Network": name, "AUC": figures.auc, "F1": figures.f1}
        for name, figures in (
            ("Recipe sparkov-ann, by its protocol", published),
            ("Our features, test file", ours),
        )
    ]
    show("The network on balanced Sparkov rows (published: AUC 0.901, F1 0.838)", rows)


def handbook() -> None:
    frame = table("handbook")
    day, rows = pl.col("TX_DATETIME").dt.date(), []
    week = [date(2018, 8, 8) + timedelta(offset) for offset in range(7)]
    for seed in range(3):
        model = trustguard.train(frame.filter(day <= date(2018, 7, 31)), seed=seed)
        scored = trustguard.score(model, frame.filter(day >= week[0]), history=frame.filter(day < week[0]))
        days = [
            scored.filter(day == today, ~pl.col("CUSTOMER_ID").is_in(_known_cards(frame, today)))
            for today in week
        ]
        test = pl.concat(days)
        figures = evaluate(test["TX_FRAUD"], test["fraud_probability"], model.threshold)
        rows.append({"Seed": seed, "AP": figures.ap, "Card precision@100": _card_precision(days)})
    rows.append({"Seed": "mean", **{name: fmean(row[name] for row in rows) for name in list(rows[0])[1:]}})
    show(f"Handbook protocol, {figures.rows:,} rows with {figures.frauds} frauds", rows)
    print(f"\nTX_FRAUD_SCENARIO: {model.card.left_out['TX_FRAUD_SCENARIO']}")


def _known_cards(frame: pl.DataFrame, today: date) -> list[int]:
    labelled = pl.col("TX_DATETIME").dt.date().is_between(date(2018, 7, 25), today - timedelta(8))
    return frame.filter(labelled, TX_FRAUD=1)["CUSTOMER_ID"].to_list()


def _card_precision(days: list[pl.DataFrame]) -> float:
    caught: list[int] = []
    shares = []
    for rows in days:
        cards = rows.filter(~pl.col("CUSTOMER_ID").is_in(caught)).group_by("CUSTOMER_ID", maintain_order=True)
        top = (
            cards.agg(pl.max("fraud_probability", "TX_FRAUD"))
            .sort("fraud_probability", descending=True)
            .head(100)
        )
        caught += top.filter(TX_FRAUD=1)["CUSTOMER_ID"].to_list()
        shares.append(top["TX_FRAUD"].mean())
    return float(np.mean(shares))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (paysim, families, ulb, sparkov, network, handbook)}
    for name in sys.argv[1:] or parts:
        parts[name]()
