"""Copies of a row never lie on both sides of a split, and look-alikes do not stop training."""

from io import BytesIO

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trustguard
from trustguard.balancing.gan.row_encoder import distinct_frauds
from trustguard.data.conform import conform
from trustguard.errors import InputError
from trustguard.features.copies import first_copies
from trustguard.models.evaluation.comparison import own_split
from trustguard.models.recipes import recipe_named
from trustguard.models.training import run_training
from trustguard.models.training_data import TrainingData
from trustguard.progress import silent
from trustguard.scoring.review import GroundTruth

QUICK = {"hyperparameters": {"trees": 30, "patience": 0}}
SHUFFLED = pl.row_index().shuffle(1)
NUMBERINGS = {
    "none": {},
    "row number": {"index": pl.row_index()},
    "id": {"transaction_id": pl.format("T{}", pl.row_index())},
    "id under an odd name": {"zeile": SHUFFLED},
}


def categories(rows, seed, values=3):
    """Few patterns, so that nearly every row has look-alikes. Fraud follows one of them."""
    random = np.random.default_rng(seed)
    table = pl.DataFrame({name: random.choice(list("pqrstuvw"[:values]), rows) for name in ("a", "b", "c")})
    chance = np.where((table["a"] == "p") & (table["b"] == "q"), 0.3, 0.005)
    return table.with_columns(is_fraud=(random.random(rows) < chance).astype(int))


@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_noise_with_every_row_twice_is_no_better_than_chance(noise, numbering):
    card = trustguard.train(pl.concat([noise, noise]).with_columns(**NUMBERINGS[numbering]), **QUICK).card
    assert card.test.ap < 2 * card.test.fraud_rate
    assert card.weakness.startswith("This model is no better than chance")


@settings(max_examples=12)
@given(st.integers(0, 999), st.booleans(), st.sampled_from(list(NUMBERINGS)))
def test_no_part_or_fold_shares_a_copy_with_another(noise, seed, by_time, numbering):
    origin = np.random.default_rng(seed).integers(0, noise.height, 4000)
    timed = noise.with_columns(step=pl.row_index() // 10, is_fraud=(pl.row_index() % 5 == 0).cast(int))
    rows = timed[origin].with_columns(**NUMBERINGS[numbering])
    recipe = recipe_named(seed=seed, split="time" if by_time else "random")
    prepared = TrainingData.of(rows, trustguard.infer_schema(rows), recipe, None, silent)
    for split in (prepared.split, *prepared.splitter.folds(prepared.split.train, 3)):
        parts = [set(origin[part]) for part in (split.train, split.validation, split.test)]
        assert sum(map(len, parts)) == len(set.union(*parts))


def test_a_split_that_kept_copies_together_can_be_made_again(noise):
    rows = pl.concat([noise, noise]).with_columns(flagged=pl.col("x0") > 0)
    run = run_training(rows, trustguard.infer_schema(rows), recipe_named(**QUICK))
    assert "flagged" in run.bundle.card.left_out
    assert np.array_equal(own_split(trustguard.load_bundle(run.bundle.to_bytes()), rows).test, run.test.rows)


def test_the_gan_and_a_review_hold_out_no_copies(noise):
    rows = pl.concat([noise, noise]).with_columns(zeile=SHUFFLED)
    schema = trustguard.infer_schema(rows)
    assert distinct_frauds(conform(rows, schema).strict(), schema).height == noise["is_fraud"].sum()
    first, second = GroundTruth.of(rows, schema).halves(np.arange(rows.height))
    assert len(first) == len(second) and set(first % noise.height).isdisjoint(second % noise.height)


@pytest.mark.parametrize("overlap", ["whole", "part", "renumbered and saved as text"])
def test_a_test_file_that_overlaps_is_refused(noise, traffic, overlap):
    for rows in (noise, traffic.head(6000), categories(3000, 0, values=8)):
        learnt = rows.head(rows.height * 2 // 3).with_row_index("transaction_id")
        test = learnt
        if overlap != "whole":
            test = rows.tail(rows.height // 2).with_row_index("transaction_id", 9000)
            if rows.width == 4:
                continue  # Where most rows have look-alikes, a part that overlaps cannot be told.
        if overlap.endswith("text"):
            test = trustguard.read_table(BytesIO(test.write_csv().encode()), name="test.csv")
        with pytest.raises(InputError, match="are among those that the model learns from"):
            trustguard.train(learnt, test=test, **QUICK)


def test_a_stray_copy_in_the_test_file_is_left_out(noise):
    card = trustguard.train(noise.head(1500), test=noise.tail(1501), **QUICK).card
    assert card.parts["test"].rows == 1500
    assert any("left out: 1." in note for note in card.notes)


def test_copies_are_found_among_look_alikes():
    rows = categories(600, 0, values=8).drop("is_fraud")
    assert (first_copies(pl.concat([rows, rows]))[600:] < 600).all()


@pytest.mark.parametrize("values", [3, 8])
def test_look_alikes_in_a_table_of_few_patterns_train_and_test_as_usual(values):
    rows, later = categories(9000, 1, values), categories(4000, 2, values)
    apart = trustguard.train(rows, test=later, **QUICK).card
    assert apart.parts["test"].rows == later.height
    for card in (apart, trustguard.train(rows, **QUICK).card):
        assert card.test.ap > 4 * card.test.fraud_rate
