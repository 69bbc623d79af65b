from dataclasses import replace
from io import BytesIO

import numpy as np
import polars as pl
import pytest

from trustguard.data.reading import read_table
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.errors import InputError
from trustguard.models.evaluation.comparison import Comparison, fair_rows, own_split, unseen_rows
from trustguard.models.recipes import recipe_named
from trustguard.models.training import run_training

MONTH = simulate(8000, seed=5)
EARLY = MONTH.head(6000)


@pytest.fixture(scope="module", params=["time", "random"])
def refitted(request):
    return run_training(
        EARLY, simulated_schema(), recipe_named(model="logistic", split=request.param, seed=4)
    )


@pytest.fixture
def training(refitted):
    return replace(refitted, bundle=refitted.bundle.as_measured)


def test_a_refitted_model_has_seen_all_of_its_file(refitted):
    bundle, later = refitted.bundle, np.arange(MONTH.height) >= EARLY.height
    assert not unseen_rows(bundle, EARLY).rows.any()
    assert np.array_equal(unseen_rows(bundle, MONTH, EARLY).rows, later)
    assert np.array_equal(unseen_rows(bundle, MONTH).rows, MONTH["step"] > EARLY["step"].max())


def test_on_its_own_data_a_model_has_not_seen_exactly_its_test_rows(training):
    assert np.array_equal(own_split(training.bundle, EARLY).validation, training.validation.rows)
    assert np.array_equal(np.flatnonzero(unseen_rows(training.bundle, EARLY).rows), training.test.rows)
    assert own_split(training.bundle, MONTH) is None


def test_seen_rows_are_found_in_a_longer_shuffled_relabelled_file_of_another_format(training):
    order = np.random.default_rng(0).permutation(MONTH.height)
    saved = MONTH[order].with_columns(isFraud=1 - pl.col("isFraud")).write_csv().encode()
    unseen = unseen_rows(training.bundle, read_table(BytesIO(saved), name="month.csv"), EARLY)
    assert sorted(order[unseen.rows]) == [*training.test.rows, *range(EARLY.height, MONTH.height)]


def test_without_its_data_only_later_rows_count(training):
    seen = np.setdiff1d(np.arange(EARLY.height), training.test.rows)
    later = MONTH["step"] > EARLY["step"][seen].max()
    assert np.array_equal(unseen_rows(training.bundle, MONTH).rows, later.to_numpy())


def test_it_says_so_when_no_row_is_known_to_be_unseen(training):
    timeless = replace(training.bundle, card=replace(training.bundle.card, seen_until=None))
    for bundle, frame in ((training.bundle, EARLY.head(500)), (timeless, MONTH)):
        with pytest.raises(InputError, match=r"no labelled row that is known to be unseen\. v1 "):
            fair_rows({"v1": unseen_rows(bundle, frame)}, frame["isFraud"].to_numpy())


def test_the_verdict_names_only_a_clear_winner(training):
    model = training.test
    guess = replace(model, probability=np.random.default_rng(0).random(len(model.rows)))
    nearly = replace(model, probability=model.probability * (1 + guess.probability / 5))
    verdicts = [Comparison.of(*pair, (0.5, 0.5)).verdict for pair in ((model, guess), (guess, model))]
    assert [verdict.split()[3] for verdict in verdicts] == ["better", "worse"]
    assert Comparison.of(nearly, model, (0.5, 0.5)).verdict.startswith("Too close to call")
