"""The saved model learns from every row, and the held-out fit stays as it was measured."""

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.errors import InputError
from trustguard.models.card_text import card_text
from trustguard.models.splits import Splitter

QUICK = {"hyperparameters": {"trees": 30}}


def probability(bundle, rows, **options):
    return trustguard.score(bundle, rows, **options)["fraud_probability"].to_numpy()


def test_a_fraud_that_begins_in_the_last_fifth_is_learnt_by_the_saved_model_alone():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"step": range(4000), "old": random.random(4000), "new": random.random(4000)})
    is_new = (pl.col("new") > 0.85) & (pl.col("step") >= 3200)
    rows = rows.with_columns(new=pl.when(pl.col("step") < 3200).then(pl.col("new") * 0.85).otherwise("new"))
    rows = rows.with_columns(is_fraud=((pl.col("old") + random.normal(0, 0.03, 4000) > 0.95) | is_new) * 1)
    bundle, later = trustguard.train(rows, **QUICK), pl.DataFrame({"step": 5000, "old": 0.3, "new": 0.95})
    assert probability(bundle, later) > bundle.threshold > probability(bundle.as_measured, later)
    assert (bundle.card.refit.rows, bundle.card.refit.frauds) == (4000, rows["is_fraud"].sum())


def test_the_held_out_fit_is_the_model_that_training_gives_without_a_refit(traffic, model):
    plain = trustguard.train(traffic, refit=False, hyperparameters={"trees": 60})
    assert (plain.held_out, plain.card.refit) == (None, None)
    assert plain.version == model.as_measured.version != model.version
    assert (plain.card.test, plain.threshold) == (model.card.test, model.threshold)
    assert "held-out fit" in card_text(model) and "held-out fit" not in card_text(plain)


@pytest.mark.parametrize("recipe", ["trustguard-ai", "sparkov-ann"])
def test_a_published_recipe_is_never_refitted(traffic, recipe):
    bundle = trustguard.train(traffic, recipe=recipe, model="logistic", folds=0, refit=True)
    assert (bundle.held_out, bundle.card.refit) == (None, None)


@pytest.mark.parametrize("settings", [QUICK, QUICK | {"balance": "undersample"}, {"model": "logistic"}])
def test_the_mean_probability_on_later_traffic_is_within_a_quarter_of_the_fraud_rate(settings):
    whole = trustguard.simulate(30_000, seed=8)
    earlier, later = whole.head(20_000), whole.tail(10_000)
    found = probability(trustguard.train(earlier, **settings), later, history=earlier)
    assert found.mean() == pytest.approx(later["isFraud"].mean(), rel=0.25)


def test_a_saved_bundle_keeps_both_fits(traffic, model):
    loaded, rows = trustguard.load_bundle(model.to_bytes()), traffic.tail(500)
    assert loaded.card == model.card
    for before, after in ((model, loaded), (model.as_measured, loaded.as_measured)):
        assert before.version == after.version
        assert np.array_equal(probability(before, rows), probability(after, rows))


def splitter(frauds):
    labels = np.isin(np.arange(1000), frauds).astype(np.int8)
    return Splitter(labels, np.arange(1000.0), 0)


@pytest.mark.parametrize(
    ("frauds", "moved"),
    [(range(0, 1000, 20), False), (range(0, 500, 10), True), (range(850, 1000, 3), True)],
    ids=["evenly spread", "all early", "all late"],
)
def test_the_cuts_move_only_where_a_part_is_short_of_frauds(frauds, moved):
    split = splitter(frauds).split(np.arange(1000))
    assert split.moved == moved
    assert np.concatenate(list(split.parts.values())).tolist() == list(range(1000))
    counts = [np.isin(rows, frauds).sum() for rows in split.parts.values()]
    assert counts == pytest.approx([32, 8, 10], abs=1)


def test_frauds_that_no_cut_can_share_out_are_refused():
    with pytest.raises(InputError, match=r"validation part has 0 frauds.*split at random"):
        splitter(range(0, 60, 10)).split(np.arange(1000))


def test_the_card_says_that_the_cut_was_moved(traffic):
    early = traffic.with_columns(isFraud=pl.col("isFraud") * (pl.row_index() < 7000))
    notes = trustguard.train(early, model="logistic", history=False).card.notes
    assert any("split was moved" in note for note in notes)
