"""How well the models detect fraud on four public data sets.

Arguments choose parts: paysim, families, ulb, sparkov, network, handbook.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from statistics import fmean, median

import numpy as np
import polars as pl

import trustguard
from benchmarks.harness import shared, show
from benchmarks.plain_pipeline import pipeline
from trustguard.models.evaluation.metrics import Floats, average_precision, evaluate, paired_difference
from trustguard.models.fitting import fit, refit
from trustguard.models.recipes import recipe_named
from trustguard.models.thresholds import Tradeoff
from trustguard.models.training import Training, run_training
from trustguard.models.training_data import TrainingData
from trustguard.models.traits import without_idle_traits
from trustguard.progress import silent

PAYSIM_WEIGHT, SPARKOV_TRAIN_WEIGHT, SPARKOV_TEST_WEIGHT = 59.95, 92, 69.24
PUBLISHED_AP = {"xgboost": 0.9358, "random-forest": 0.8870, "ann": 0.7081, "logistic": 0.5567}
TRAINING_WEEK = [date(2018, 7, 25) + timedelta(offset) for offset in range(7)]
TEST_WEEK = [day + timedelta(14) for day in TRAINING_WEEK]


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
        "train --test: the held-out fit": whole.card.test,
        "train, then score": evaluate(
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
    frame, rows = table("handbook"), []
    ways: dict[str, Callable[[int], Floats]] = {
        "The book's week, with earlier history": partial(_by_the_book, frame),
        "The book's week, and no earlier row": partial(_trained_since, TRAINING_WEEK[0], frame),
        "Four months": partial(_trained_since, date(2018, 4, 1), frame),
    }
    for name, probability in ways.items():
        aps, card_precisions = [], []
        for seed in range(3):
            scored = frame.filter(_day() >= TEST_WEEK[0]).with_columns(fraud_probability=probability(seed))
            days = [
                scored.filter(_day() == today, ~pl.col("CUSTOMER_ID").is_in(_known_cards(frame, today)))
                for today in TEST_WEEK
            ]
            test = pl.concat(days)
            aps.append(average_precision(test["TX_FRAUD"], test["fraud_probability"]))
            card_precisions.append(_card_precision(days))
        rows.append(
            {
                "Trained on": name,
                "AP": fmean(aps),
                "Lowest and highest": f"{min(aps):.3f} to {max(aps):.3f}",
                "Card precision@100": fmean(card_precisions),
            }
        )
    show(
        f"Handbook, {test.height:,} test rows with {test['TX_FRAUD'].sum()} frauds, mean of three seeds", rows
    )


def _by_the_book(frame: pl.DataFrame, seed: int) -> Floats:
    """As in the book, the model learns from one week, and its features look further back."""
    recipe = recipe_named(seed=seed)
    week, test = (
        frame.select(_day().is_between(days[0], days[-1])).to_series().arg_true().to_numpy().astype(np.int64)
        for days in (TRAINING_WEEK, TEST_WEEK)
    )
    prepared = TrainingData.of(frame, trustguard.infer_schema(frame), recipe, None, silent)
    prepared = without_idle_traits(
        replace(prepared, split=prepared.splitter.split(week, test)), recipe, silent
    )
    first = fit(prepared, prepared.split, recipe, silent)
    model = refit(prepared, first, week, None, recipe, silent)
    return model.probability(model.matrix(prepared.transactions.rows(test)))


def _trained_since(first: date, frame: pl.DataFrame, seed: int) -> Floats:
    """What `train` and `score` give someone whose data begins on that day."""
    frame = frame.filter(_day() >= first)
    model = trustguard.train(frame.filter(_day() <= TRAINING_WEEK[-1]), seed=seed)
    test, history = frame.filter(_day() >= TEST_WEEK[0]), frame.filter(_day() < TEST_WEEK[0])
    return trustguard.score(model, test, history=history)["fraud_probability"].to_numpy()


def _day() -> pl.Expr:
    return pl.col("TX_DATETIME").dt.date()


def _known_cards(frame: pl.DataFrame, today: date) -> list[int]:
    labelled = _day().is_between(TRAINING_WEEK[0], today - timedelta(8))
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
