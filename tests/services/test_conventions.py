"""A product's own label words and date order, answered once and then used at every door."""

import io
from datetime import UTC, datetime

import polars as pl
import pytest

from tests.desk.conftest import Desk, live_desk
from trustguard import score, simulate, train
from trustguard.data.conform import conform
from trustguard.data.parsing.dates import DayOrderNeeded
from trustguard.services.context import owner_context
from trustguard.services.history import fill_history
from trustguard.services.labels import import_labels, labelled_history
from trustguard.services.modelling.datasets import correct_dataset, import_upload, inspect_dataset
from trustguard.services.products import set_conventions
from trustguard.services.scoring.scorers import list_scorers
from trustguard.services.scoring.submissions import Submission, read_submissions

PLAIN = simulate(3000, seed=2).select(
    pl.format("T{}", pl.row_index()).alias("Txn ID"),
    (datetime(2026, 3, 13) + pl.duration(hours="step")).alias("Txn Date"),
    Account="nameOrig",
    Beneficiary="nameDest",
    Amount="amount",
    Fraud=pl.col("isFraud").cast(pl.Int64),
)
# Here 1 is legitimate, so a label that is read twice, or by the usual words, comes out reversed.
OWN = PLAIN.with_columns(pl.col("Fraud") + 1)
ONE_DAY = OWN.tail(5).with_columns(pl.lit("06/04/2026 09:15").alias("Txn Date"))


def upload(frame):
    return io.BytesIO(frame.write_csv().encode())


@pytest.fixture(scope="module")
def bundle():
    return train(OWN, fraud_value=2, hyperparameters={"trees": 20})


@pytest.fixture
def scorer(bundle):
    fill_history(owner_context(), "bank", "past", OWN, bundle.schema)
    return live_desk(owner_context(), "bank", bundle, OWN).scorer


def test_a_dataset_asks_for_its_label_then_for_its_fraud_value():
    context = owner_context()
    dataset = import_upload(context, upload(OWN.rename({"Fraud": "Outcome"})), "march.csv")
    assert list(inspect_dataset(context, dataset.id).label_candidates) == ["Outcome"]
    correct_dataset(context, dataset.id, roles={"Outcome": "label"})
    assert list(inspect_dataset(context, dataset.id).fraud_value_question.counts) == ["1", "2"]
    correct_dataset(context, dataset.id, fraud_value=["2"])
    inspection = inspect_dataset(context, dataset.id)
    assert (inspection.fraud_value_question, inspection.profile.balance.frauds) == (
        None,
        PLAIN["Fraud"].sum(),
    )


def test_a_dataset_asks_for_its_date_order():
    context = owner_context()
    dataset = import_upload(context, upload(ONE_DAY), "today.csv")
    with pytest.raises(DayOrderNeeded) as question:
        inspect_dataset(context, dataset.id)
    assert question.value.example == "06/04/2026 09:15"
    correct_dataset(context, dataset.id, day_first=False)
    assert datetime.fromtimestamp(inspect_dataset(context, dataset.id).profile.span[0], UTC).month == 6


def test_the_ledger_chargebacks_and_the_api_read_the_models_words(scorer):
    context, bundle, last = owner_context(), scorer.bundle, OWN.tail(300)
    stored = Desk(context, scorer, last).results()["fraud_probability"]
    assert stored.equals(score(bundle, last, history=OWN)["fraud_probability"])

    told = OWN.filter(Fraud=1).head(2).select("Txn ID", Fraud=pl.Series([2, 1]))
    imported = import_labels(context, scorer, upload(told), "back.csv")
    assert (imported.added, imported.legitimate) == (2, 1)
    ledger = labelled_history(context, scorer)
    assert conform(ledger.frame, ledger.schema).strict()["Fraud"].sum() == PLAIN["Fraud"].sum() + 1

    row = OWN.row(0, named=True)
    sent = {n: Submission(f"S{n}", row | {"Fraud": value}) for n, value in enumerate([2, 1])}
    assert read_submissions(bundle, sent)["Fraud"].to_list() == [1, 0]


def test_the_date_order_is_asked_once_for_a_product(scorer):
    context, back = owner_context(), ONE_DAY.drop("Txn ID")
    with pytest.raises(DayOrderNeeded):
        import_labels(context, scorer, upload(back), "back.csv")
    cards = live_desk(context, "cards", scorer.bundle, OWN).scorer
    set_conventions(context, scorer, day_first=True)
    scorer, same = list_scorers(context)
    assert import_labels(context, scorer, upload(back), "back.csv").unmatched.height == 5
    assert same == cards and same.bundle.schema.day_first is None
