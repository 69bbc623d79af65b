import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.features.leaks import leaking_columns

RANDOM = np.random.default_rng(0)
FRAUD = RANDOM.random(5000) < 0.04
NOISE = RANDOM.normal(size=5000)
QUICK = {"hyperparameters": {"trees": 10}, "history": False}


@pytest.mark.parametrize(
    ("cells", "leaks"),
    [
        pytest.param(FRAUD * RANDOM.integers(1, 4, 5000), True, id="a scenario code"),
        pytest.param(FRAUD * (NOISE > 0.5) * abs(NOISE), True, id="a loss booked on some frauds"),
        pytest.param(np.where(FRAUD, np.nan, NOISE), True, id="blank for frauds"),
        pytest.param(FRAUD * 9 + NOISE, True, id="a score given afterwards"),
        pytest.param(np.where(FRAUD, "reversed", np.where(NOISE > 0, "paid", "sent")), True, id="a status"),
        pytest.param(FRAUD * 3 + NOISE, False, id="a strong signal"),
        pytest.param((FRAUD * 2 + NOISE > 1.5) * 1, False, id="a telling flag"),
        pytest.param(np.zeros(5000), False, id="a constant"),
        pytest.param(np.full(5000, np.nan), False, id="all blank"),
    ],
)
def test_a_leak_is_judged_on_evidence(cells, leaks):
    frame = pl.DataFrame({"x": cells, "y": FRAUD * 1}, nan_to_null=True)
    kind = Kind.NUMBER if frame["x"].dtype.is_numeric() else Kind.CATEGORY
    schema = Schema((Column("x", Role.INPUT, kind), Column("y", Role.LABEL, Kind.LABEL)))
    assert ("x" in leaking_columns(frame, schema)) is leaks


def test_a_leak_is_listed_with_its_reason_and_can_be_overruled(traffic):
    leaky = traffic.with_columns(queue=pl.col("isFraud") * 2)
    screened, overruled = (trustguard.train(leaky, include=names, **QUICK) for names in ([], ["queue"]))
    assert "gives the label away" in screened.card.left_out["queue"]
    assert {"step", "nameOrig", "nameDest"} < screened.card.left_out.keys()
    assert screened.card.test.ap < overruled.card.test.ap == 1


def test_a_customer_trait_stays_only_if_it_helps():
    account = RANDOM.integers(0, 400, 12_000)
    income, shoe_size = RANDOM.normal(size=(2, 400))[:, account]
    fraud = RANDOM.random(12_000) < 0.01 + 0.3 * (income > 1)
    amount = RANDOM.gamma(2, 50, 12_000) * (1 + 2 * fraud)
    frame = pl.DataFrame({"account_id": account, "amount": amount, "is_fraud": fraud})
    assert "Income" in trustguard.train(frame.with_columns(income=income), **QUICK).card.features
    unrelated = frame.with_columns(shoe_size=shoe_size, account_id=account, is_fraud=amount > 400)
    assert "fixed for each customer" in trustguard.train(unrelated, **QUICK).card.left_out["shoe_size"]


def test_the_handbooks_scenario_is_caught_under_any_name(shared):
    frame = pl.read_parquet(shared / "data/handbook.parquet", n_rows=150_000).rename(
        {"TX_FRAUD_SCENARIO": "kind2"}
    )
    assert "gives the label away" in trustguard.train(frame, **QUICK).card.left_out["kind2"]
