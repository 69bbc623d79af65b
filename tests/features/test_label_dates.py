"""A label counts only from when it can really have been known."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trustguard
from trustguard.features.history import PREFIX
from trustguard.features.transactions import Transactions

QUICK = {"hyperparameters": {"trees": 20}}
TIME, FRAUD = pl.col("timestamp"), pl.col("is_fraud") == 1


@pytest.fixture(scope="module")
def sprees():
    """Accounts pay five times in an evening. Only an earlier label could tell which evenings are fraud."""
    random, evenings = np.random.default_rng(0), 2500
    start = random.integers(0, 90, evenings) * 24 + 18
    hours = np.repeat(start, 5) + random.uniform(0, 5, 5 * evenings)
    return pl.DataFrame(
        {
            "timestamp": [datetime(2024, 1, 1) + timedelta(seconds=int(hour * 3600)) for hour in hours],
            "account_id": np.repeat([f"A{number:04}" for number in random.integers(0, 300, evenings)], 5),
            "amount": random.lognormal(4, 1, 5 * evenings).round(2),
            "is_fraud": np.repeat(random.random(evenings) < 0.025, 5).astype(int),
        }
    ).sort("timestamp")


@pytest.fixture(scope="module")
def reported(sprees):
    """Frauds are reported up to five days later, and the file gives only the day."""
    later = TIME.dt.date() + pl.duration(days=pl.row_index() % 6)
    return sprees.with_columns(fraud_reported_date=pl.when(FRAUD).then(later))


@pytest.fixture(scope="module")
def undated_model(sprees):
    return trustguard.train(sprees, **QUICK)


@pytest.fixture(scope="module")
def dated_model(reported):
    return trustguard.train(reported, **QUICK)


@pytest.mark.parametrize(
    "date",
    [
        TIME + timedelta(seconds=3),
        pl.when(FRAUD).then(TIME + timedelta(seconds=3)),
        pl.when(FRAUD).then(TIME - timedelta(days=30)),
        TIME + timedelta(hours=2),
    ],
    ids=["seconds later", "on frauds only", "before the payment", "hours later on every row"],
)
def test_a_date_that_follows_the_payment_at_once_is_not_believed(sprees, undated_model, date):
    model = trustguard.train(sprees.with_columns(confirmed_at=date), **QUICK)
    assert model.version == undated_model.version
    assert "counts from 7 days after its payment" in model.card.left_out["confirmed_at"]


def test_the_user_can_vouch_for_prompt_dates(sprees):
    rows = sprees.with_columns(confirmed_at=TIME + timedelta(seconds=3))
    assert trustguard.train(rows, trust_label_dates=True, **QUICK).card.test.ap > 0.5


def test_a_date_with_no_time_does_not_give_away_the_rest_of_its_day(sprees):
    rows = sprees.with_columns(fraud_reported_date=pl.when(FRAUD).then(TIME.dt.date()))
    assert trustguard.train(rows, **QUICK).card.test.ap < 0.1


def test_training_by_parts_reads_label_dates_alike(sprees, reported, dated_model, undated_model, tmp_path):
    prompt = sprees.with_columns(confirmed_at=TIME + timedelta(seconds=3))
    for rows, expected in ((reported, dated_model), (prompt, undated_model)):
        rows.write_parquet(tmp_path / "part.parquet")
        assert trustguard.train_file(tmp_path, **QUICK).version == expected.version


def test_a_day_counts_from_its_end_except_for_a_model_that_was_trained_otherwise(dated_model):
    times = [datetime(2024, 1, 1, 10), datetime(2024, 1, 3, 23, 59, 59), datetime(2024, 1, 4)]
    rows = pl.DataFrame({"timestamp": times, "is_fraud": [1, None, None]}).with_columns(
        account_id=pl.lit("A"), amount=1.0, fraud_reported_date=datetime(2024, 1, 3)
    )
    rules = dated_model.features.history
    for each, known in ((rules, [0, 0, 1]), (replace(rules, whole_days=False), [0, 1, 1])):
        columns = Transactions.of(rows, dated_model.schema, each).rows(np.arange(3))
        assert columns[f"{PREFIX}account_fraud_streak"].to_list() == known


@given(st.integers(0, 10**6), st.integers(0, 9))
def test_labels_dated_today_or_later_never_change_a_score(dated_model, reported, pick, days):
    frauds = reported["is_fraud"].cast(bool).arg_true()
    index = frauds[pick % len(frauds)]
    today, date = reported["timestamp"][index].date(), pl.col("fraud_reported_date")
    unknown = date >= today
    changed = reported.with_columns(
        is_fraud=pl.when(unknown).then(0).otherwise("is_fraud"),
        fraud_reported_date=pl.when(unknown).then(date + timedelta(days)).otherwise(date),
    )
    before, after = (trustguard.explain(dated_model, rows, row=index + 1) for rows in (reported, changed))
    assert (after.probability, after.contributions) == (before.probability, before.contributions)
