"""What a card says before its figures, and what it says that it assumed."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.desk.drift import drift_of
from trustguard.desk.retraining import Advice, statement
from trustguard.desk.workload import Verdicts
from trustguard.models.card_text import card_fields, card_text
from trustguard.models.evaluation.alert_rate import excess_alerts
from trustguard.scoring.batch import read_for, read_history

QUICK = {"hyperparameters": {"trees": 20}}


@pytest.mark.parametrize("seed", range(3))
def test_a_model_of_noise_says_first_that_it_is_no_better_than_chance(noise, seed):
    bundle = trustguard.train(noise, seed=seed, **QUICK)
    assert card_text(bundle).startswith("This model is no better than chance.")
    assert next(iter(card_fields(bundle).items())) == ("warnings", (bundle.card.weakness,))


def test_a_model_that_only_finds_one_cut_says_so(noise):
    luck = pl.Series(np.random.default_rng(1).random(noise.height))
    rows = noise.with_columns(is_fraud=((pl.col("x0") > 1.6) & (luck < 0.6)).cast(int))
    assert trustguard.train(rows, **QUICK).card.weakness.startswith(
        "This model is no better than one rule (X0"
    )


def test_a_good_model_has_no_warning(model):
    assert model.card.warnings == ()


def test_a_model_that_only_ranks_better_than_the_rule_is_given_that_credit(model):
    (warning,) = replace(model.card, baseline=replace(model.card.baseline, f1=model.card.test.f1)).warnings
    assert warning.startswith("At this threshold") and "ranks rows better" in warning


def test_the_card_gives_the_clocks_unit_and_counts_unknown_accounts(traffic):
    row = pl.row_index()
    accounts = pl.when(row < 7).then(pl.lit("#REF!")).when(row >= 10).then("nameOrig")
    text = card_text(trustguard.train(traffic.with_columns(nameOrig=accounts), **QUICK))
    assert "'step' is taken for 1 hour" in text and "--time-unit" in text
    assert "7 rows have an unknown account" in text and "account's history: 3." in text


def test_alerts_far_above_the_cards_rate_are_pointed_out_and_no_others(model, traffic):
    for threshold in (model.threshold, 0.001, 0.99):
        bundle = model.with_threshold(threshold)
        alert = trustguard.score(bundle, traffic)["alert"].tail(4000)
        assert excess_alerts(bundle, alert.sum(), len(alert)) is None
    assert excess_alerts(model, 5, 5) is None
    assert "alerts on 30.0% of these rows" in excess_alerts(model, 300, 1000)


def test_monitoring_says_first_that_alerts_are_far_above_the_cards_rate(model, traffic):
    attack = traffic.filter((pl.col("isFraud") == 1) | (pl.row_index() % 20 == 0))
    said = statement(
        drift_of(model, read_for(model, attack).frame, read_history(model, traffic)), Verdicts(), 0.9
    )
    assert said.advice is not Advice.KEEP and said.reasons[0].startswith("The model alerts on")
