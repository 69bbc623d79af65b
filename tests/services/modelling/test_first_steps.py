"""From an unlabelled export to a queue, starter rules, and a model that learns from confirmed frauds."""

import time
from dataclasses import replace
from io import BytesIO

import polars as pl
import pytest

import trustguard
from trustguard import InputError
from trustguard.data.schema import Role
from trustguard.desk.queue import Search
from trustguard.scoring.batch import read_for
from trustguard.services.context import OWNER, Context
from trustguard.services.desk.queue import export_cases, find_cases
from trustguard.services.desk.rules import save_rule, tried_starters
from trustguard.services.ingestion import Arrival, assess
from trustguard.services.jobs.runs import find_job
from trustguard.services.labels import history_dataset, import_labels
from trustguard.services.modelling.datasets import import_upload
from trustguard.services.modelling.first_steps import LabelSupply, label_supply, start_first_queue
from trustguard.services.scoring.scorers import list_scorers
from trustguard.workspace.folder import open_workspace


def as_file(frame):
    return BytesIO(frame.write_csv().encode())


@pytest.fixture(scope="module")
def bank():
    return trustguard.simulate_bank(8_000, seed=5).transactions


@pytest.fixture(scope="module")
def started(bank, tmp_path_factory):
    context = Context(OWNER, open_workspace(tmp_path_factory.mktemp("first") / "own"))
    dataset = import_upload(context, as_file(bank.drop("Is Fraud", "Fraud Reported Date")), "export.csv")
    job = start_first_queue(context, dataset.id)
    while (job := find_job(context, job.id)).running:
        time.sleep(0.1)
    assert job.cause is None
    return context, list_scorers(context)[0], job


def test_the_queue_holds_the_latest_weeks_alerts_as_score_gives_them(started, bank):
    context, scorer, job = started
    time_of = pl.col("Transaction Date Time")
    expected = trustguard.score(scorer.bundle, bank).filter(
        "alert", time_of >= time_of.max() - pl.duration(days=7)
    )
    cases = find_cases(context, Search(), size=1000).cases
    assert scorer.live
    assert sum(case.alerts for case in cases) == job.result == expected.height > 0
    exported = pl.read_csv(export_cases(context, Search(), "csv"))
    assert exported["anomaly_score"].max() == pytest.approx(expected["anomaly_score"].max())
    assert not {"probability", "expected_loss"} & set(exported.columns)


def test_it_never_replaces_a_live_model(started):
    context, scorer, _ = started
    with pytest.raises(InputError, match="A model is live"):
        start_first_queue(context, scorer.dataset.id)


def test_starter_rules_fire_as_they_were_tried(started):
    context, scorer, _ = started
    tried = {rule.name: (rule, backtest) for rule, backtest in tried_starters(context, scorer).items()}
    assert all(0 < backtest.matches <= 8 and backtest.precision is None for _, backtest in tried.values())
    rule, backtest = tried["Unusual amount with a new Device ID"]
    save_rule(context, scorer, replace(rule, on=True))
    read = read_for(scorer.bundle, scorer.dataset.read())
    verdicts = assess(context, Arrival(scorer.product, scorer.bundle, read)).verdicts
    assert verdicts["raised_by"].count() == backtest.matches


def test_labels_are_enough_once_a_model_can_be_trained_on_them(started, bank):
    context, scorer, _ = started
    frauds = bank.filter(pl.col("Is Fraud") == 1).select("Transaction ID").sample(40, seed=0)
    import_labels(context, scorer, as_file(frauds[:5]), "first.csv")
    assert label_supply(context, scorer) == LabelSupply(5, enough=False)
    import_labels(context, scorer, as_file(frauds), "more.csv")
    assert label_supply(context, scorer) == LabelSupply(40, enough=True)
    assert any(backtest.frauds for backtest in tried_starters(context, scorer).values())
    dataset = history_dataset(context, scorer)
    model = trustguard.train(dataset.read(), schema=dataset.schema, hyperparameters={"trees": 10})
    assert model.card.refit.frauds == dataset.read()[dataset.schema[Role.LABEL]].sum() == 40
