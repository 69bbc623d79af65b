"""A sample is told from whole traffic, and its figures are not passed off as real ones."""

from dataclasses import asdict, replace
from functools import cache
from io import BytesIO

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.data.conform import conform
from trustguard.desk.backtest import Past
from trustguard.errors import InputError
from trustguard.models.card_text import card_text
from trustguard.models.evaluation.alert_rate import excess_alerts
from trustguard.models.recipes import recipe_named
from trustguard.models.sampling.detection import find_sample
from trustguard.progress import silent
from trustguard.scale import training as by_parts
from trustguard.services.context import OWNER, Context
from trustguard.services.history import history_of
from trustguard.services.jobs.runs import Run
from trustguard.services.modelling.datasets import import_upload
from trustguard.services.modelling.training import train_job
from trustguard.workspace.folder import open_workspace

QUICK = {"hyperparameters": {"trees": 20}}
FRAUD = pl.col("is_fraud") == 1


@cache
def shops(seed):
    """Card payments where a shop's every payment is fraud for two weeks, as is a very large payment."""
    random, rows = np.random.default_rng(seed), 60_000
    day, shop = np.sort(random.uniform(0, 100, rows)), random.integers(0, 600, rows)
    amount = random.lognormal(4, 1, rows).round(2)
    since = day - random.uniform(0, 86, 600)[shop]
    return pl.DataFrame(
        {
            "transaction_id": [f"TX-{number:07}" for number in range(rows)],
            "timestamp": pl.Series((day * 86_400e6).astype(int) + 17 * 10**14).cast(pl.Datetime("us")),
            "terminal_id": [f"S{number:04}" for number in shop],
            "amount": amount,
            "is_fraud": (((shop < 25) & (since > 0) & (since < 14)) | (amount > 900)).astype(int),
        }
    )


def takeovers(frauds, days, attacks, pace=0.3):
    """Whole traffic of 1,000 accounts over 70 days. Each attack adds `frauds` payments within `days`."""
    random = np.random.default_rng(0)
    account = np.repeat(np.arange(1000), random.poisson(70 * pace * random.lognormal(0, 0.6, 1000)))
    day, victims = random.uniform(0, 70, len(account)), np.repeat(np.arange(attacks), frauds)
    start = random.uniform(0, 70 - days, attacks)
    stolen = start[victims] + random.uniform(0, days, len(victims))
    rows = pl.DataFrame({"day": np.r_[day, stolen], "account": np.r_[account, victims]})
    # The owner cannot pay while the thief has the account.
    began = pl.col("account").replace_strict(np.arange(attacks), start, default=-days)
    return (
        rows.with_columns(is_fraud=(pl.row_index() >= len(day)).cast(int))
        .filter(FRAUD | ~(pl.col("day") - began).is_between(0, days))
        .sort("day")
        .select(
            "is_fraud",
            timestamp=(pl.col("day") * 86_400e6 + 17 * 10**14).cast(int).cast(pl.Datetime("us")),
            account_id=pl.format("A{}", pl.col("account") + 1000),
            amount=(pl.row_index().shuffle(0) % 997) / 4,
        )
    )


def chosen(rows, one_in):
    return pl.Series(np.random.default_rng(1).random(rows.height) < 1 / one_in)


def thinned(rows, one_in=5, fraud=FRAUD):
    return rows.filter(fraud | chosen(rows, one_in))


def judged(rows, schema=None):
    schema = schema or trustguard.infer_schema(rows)
    return find_sample(conform(rows, schema).frame, schema)


@pytest.fixture(scope="module")
def whole():
    return shops(0)


@pytest.fixture(scope="module")
def sample_model(whole):
    return trustguard.train(thinned(whole), **QUICK)


@pytest.mark.parametrize(("seed", "one_in"), [(0, 5), (1, 3)])
def test_thinned_histories_and_missing_ids_each_give_the_weight(seed, one_in):
    rows = thinned(shops(seed), one_in)
    assert judged(rows).weight == pytest.approx(one_in, rel=0.05)
    for table in (rows.drop("transaction_id"), rows.with_columns(transaction_id=pl.row_index())):
        assert judged(table).weight == pytest.approx(one_in, rel=0.2)


def test_balances_that_do_not_follow_on_give_the_weight():
    rows = trustguard.simulate(100_000, seed=7)
    schema = trustguard.infer_schema(rows)
    assert judged(rows, schema) is None
    assert judged(thinned(rows, fraud=pl.col("isFraud") == 1), schema).weight == pytest.approx(5, rel=0.2)


def test_frauds_from_a_longer_period_than_the_other_rows_are_a_sample(whole):
    rows = whole.filter(FRAUD | (pl.row_index() > 40_000)).drop("transaction_id", "terminal_id")
    assert "from weeks in which it has no legitimate row" in judged(rows).evidence


@pytest.mark.parametrize("seed", range(2))
def test_whole_traffic_and_fair_parts_of_it_are_not_accused(seed):
    rows = shops(seed)
    fair = [
        rows,
        rows.tail(15_000),
        rows.filter(pl.col("terminal_id").str.ends_with("0")),
        rows.filter(chosen(rows, 3)),
        rows.with_columns(is_fraud=pl.when(chosen(rows, 4)).then("is_fraud")),
        rows.with_columns(is_fraud=pl.when(pl.row_index() < 20_000).then("is_fraud")),
        rows.filter(FRAUD | (pl.col("timestamp").dt.weekday() < 6)),
    ]
    schema = trustguard.infer_schema(rows)
    assert [judged(table, schema) for table in fair] == [None] * len(fair)
    assert judged(trustguard.simulate((1000, 5000)[seed], seed=seed)) is None


@pytest.mark.parametrize(("frauds", "days", "attacks"), [(10, 7, 25), (20, 14, 50)])
def test_slow_attacks_on_accounts_give_no_weight(frauds, days, attacks):
    sample = judged(takeovers(frauds, days, attacks))
    assert not (sample and sample.certain)


def test_much_fraud_with_unbroken_ids_is_asked_about_and_keeps_its_history():
    rows = takeovers(4, 0.1, 450)
    assert judged(rows).partial_history
    assert not judged(rows.with_columns(transaction_id=pl.row_index() + 5000)).certain


def test_an_attack_is_no_sample_where_ids_always_have_gaps():
    rows = takeovers(4, 0.1, 250).filter(~FRAUD | (pl.row_index() > 20_000) | (pl.row_index() % 8 == 0))
    steps = np.random.default_rng(0).geometric(1 / 4, rows.height)
    rows = rows.with_columns(transaction_id=pl.Series(steps.cumsum()))
    early, late = rows.head(-4000), rows.tail(4000)
    assert judged(late).partial_history  # Seen alone, its gaps look like those of a sample.
    for model in (trustguard.train(rows, **QUICK), trustguard.train(early, test=late, **QUICK)):
        assert model.uses_history and (model.card.sample, model.card.test_sample) == (None, None)


def test_the_card_of_a_sample_holds_on_whole_traffic(sample_model):
    later = shops(1)
    alert, card = trustguard.score(sample_model, later.drop("is_fraud"))["alert"], sample_model.card
    assert not sample_model.uses_history
    assert card.test.fraud_rate < 2 * later["is_fraud"].mean()
    assert later["is_fraud"].filter(alert).mean() == pytest.approx(card.test.precision, abs=0.15)
    assert excess_alerts(sample_model, alert.sum(), later.height) is None
    assert "looks like a sample" in card.warnings[-1] and card_text(sample_model).startswith(card.warnings[0])


def test_the_users_word_overrules_the_evidence(whole):
    rows = thinned(whole)
    vouched = trustguard.train(rows, schema=replace(trustguard.infer_schema(rows), complete=True), **QUICK)
    assert vouched.uses_history and (vouched.card.legit_weight, vouched.card.sample) == (1, None)
    weighted = trustguard.train(rows, legit_weight=7, **QUICK).card
    assert (weighted.legit_weight, weighted.sample) == (7, None)


def test_unlabelled_legitimate_rows_are_counted_and_history_stays(whole):
    rows = whole.with_columns(is_fraud=pl.when(FRAUD | chosen(whole, 5)).then("is_fraud"))
    partly, fully = (trustguard.train(table, **QUICK) for table in (rows, whole))
    assert partly.uses_history
    assert partly.card.test.fraud_rate == pytest.approx(fully.card.test.fraud_rate, rel=0.2)
    assert "have no label" in partly.card.warnings[-1]


def test_a_test_file_is_weighed_by_its_own_rows(whole):
    early, late = whole.head(45_000), whole.tail(15_000)
    for learnt, test, weight in ((thinned(early), late, 1), (thinned(early), thinned(late), 5)):
        card = trustguard.train(learnt, test=test, **QUICK).card
        assert card.test.legit_weight == pytest.approx(weight, rel=0.1)
    with pytest.raises(InputError, match="test data looks like a sample"):
        trustguard.train(early, test=thinned(late), **QUICK)


@pytest.mark.parametrize(("one_in", "kept_rows"), [(1, 15_000), (5, 6000), (5, 10**6)])
def test_training_by_parts_tells_its_own_sampling_from_the_files(
    whole, tmp_path, monkeypatch, one_in, kept_rows
):
    monkeypatch.setattr(by_parts, "SAMPLED_ROWS", kept_rows)
    for number, rows in enumerate(thinned(whole, one_in).iter_slices(20_000)):
        rows.write_parquet(tmp_path / f"{number}.parquet")
    model = trustguard.train_file(tmp_path, **QUICK)
    assert model.uses_history == (one_in == 1)
    assert model.schema.legit_weight == pytest.approx(one_in, rel=0.1)
    assert model.card.test.fraud_rate == pytest.approx(whole.tail(12_000)["is_fraud"].mean(), rel=0.3)


def test_a_rule_is_tried_on_a_sample_at_its_estimated_weight(whole, sample_model):
    rows = thinned(whole)
    past = Past.of(sample_model, rows, trustguard.infer_schema(rows))
    assert past.is_sample and past.legit_weight == pytest.approx(5, rel=0.05)


def test_a_sample_never_seeds_the_ledger(whole, tmp_path):
    context = Context(OWNER, open_workspace(tmp_path / "workspace"))
    upload = BytesIO(thinned(whole).write_csv().encode())
    dataset, recipes = import_upload(context, upload, "a.csv"), [asdict(recipe_named(**QUICK))]
    run = Run("here", context, tmp_path, silent)
    assert train_job(run, dataset_id=dataset.id, recipes=recipes, test_dataset_id=None, product="shops")
    assert history_of(context, "shops", dataset.schema).size() == 0


@pytest.mark.parametrize(
    ("name", "is_sample"),
    [("ulb", False), ("handbook", False), ("sparkov_whole", False), ("paysim", True), ("sparkov_test", True)],
)
def test_public_samples_are_told_from_whole_sets(shared, name, is_sample):
    assert (judged(pl.read_parquet(shared / f"data/{name}.parquet")) is not None) == is_sample


def test_the_paysim_sample_is_noticed_although_its_first_weeks_hold_under_five_percent_fraud(shared):
    model = trustguard.train(shared / "data/paysim.parquet", **QUICK)
    assert not model.uses_history and "The data looks like a sample" in model.card.warnings[-1]
