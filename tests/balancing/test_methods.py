import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.balancing.drain import drained_copies
from trustguard.balancing.smote import smote_frauds
from trustguard.data.simulation.mobile_money import simulated_schema
from trustguard.errors import InputError

QUICK = {"hyperparameters": {"trees": 10}}


@pytest.mark.parametrize(
    ("balance", "stages", "fraud_rate"),
    [
        ("none", [], None),
        ("weights", ["Class weights"], 0.5),
        ("undersample", ["Undersampling"], 0.1 / 1.1),
        ("smote", ["SMOTE"], 0.3 / 1.3),
        ("drain", ["Drain simulation"], None),
        ("drain-smote", ["Drain simulation", "SMOTE"], 0.3 / 1.3),
    ],
)
def test_balancing_changes_the_training_rows_only(traffic, model, balance, stages, fraud_rate):
    card = trustguard.train(traffic, balance=balance, **QUICK).card
    assert [stage.name for stage in card.stages] == ["Training rows", *stages]
    assert card.parts == model.card.parts
    assert (card.test.rows, card.test.frauds) == (model.card.test.rows, model.card.test.frauds)
    if fraud_rate:
        assert card.stages[-1].fraud_rate == pytest.approx(fraud_rate, abs=1e-3)


def test_drains_empty_a_twentieth_of_the_honest_outgoing_payments(traffic):
    drains = drained_copies(traffic, simulated_schema(), seed=0)
    outgoing = traffic.filter(pl.col("type").is_in(["TRANSFER", "CASH_OUT"]), isFraud=0)
    assert drains.height == outgoing.height // 20
    assert drains["amount"].equals(drains["oldbalanceOrg"])
    assert drains.select("newbalanceOrig", "isFraud").unique().rows() == [(0, 1)]


def test_drains_need_a_balance(traffic):
    with pytest.raises(InputError, match="Use SMOTE"):
        trustguard.train(traffic.drop("oldbalanceOrg", "newbalanceOrig"), balance="drain")


def test_smote_keeps_categories_whole_and_blanks_blank():
    random = np.random.default_rng(0)
    numbers = np.where(random.random(500) < 0.3, np.nan, random.uniform(5, 6, 500))
    matrix = np.column_stack([random.normal(0, 50, 500), numbers, np.eye(3)[random.integers(0, 3, 500)]])
    labels = (np.arange(500) < 40).astype(np.int8)
    made = smote_frauds(matrix.astype(np.float32), labels, np.arange(5) > 1, ratio=0.5, seed=0)
    assert len(made) == 230 - 40
    assert np.isin(made[:, 2:], (0, 1)).all()
    assert (made[:, 2:].sum(axis=1) == 1).all()
    assert 0.1 < np.isnan(made[:, 1]).mean() < 0.6
    assert np.nanmin(made[:, 1]) >= 5
