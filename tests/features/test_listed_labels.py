"""A separate list of confirmed frauds labels a table."""

from datetime import timedelta

import polars as pl
import pytest

import trustguard
from trustguard import InputError
from trustguard.data.schema import Role
from trustguard.features.listed_labels import labelled_by_list, without_presumptions

ID, TIME, ACCOUNT = "Transaction ID", "Transaction Date Time", "Account IBAN"


@pytest.fixture(scope="module")
def bank():
    return trustguard.simulate_bank(6_000, seed=4).transactions


@pytest.fixture(scope="module")
def export(bank):
    return bank.drop("Is Fraud", "Fraud Reported Date")


@pytest.fixture(scope="module")
def known(bank):
    return bank.filter(pl.col("Is Fraud") == 1, pl.col("Response Code") == "00").sample(40, seed=0)


def labelled(export, frauds):
    listed = labelled_by_list(export, trustguard.infer_schema(export), frauds, 7)
    return listed, listed.frame[listed.schema[Role.LABEL]]


LISTS = {
    "ids": lambda known: known.select(ID).write_csv(),
    "no header": lambda known: known.select(ID).write_csv(include_header=False),
    "other headers": lambda known: known.select(note=pl.lit("stolen"), ref=ID).write_csv(),
    "twice": lambda known: pl.concat([known, known]).select(ID).write_csv(),
    "account and time": lambda known: known.select(ACCOUNT, TIME).write_csv(),
    "account and time, other headers": lambda known: known.select(iban=ACCOUNT, timestamp=TIME).write_csv(),
}


@pytest.mark.parametrize("form", LISTS)
def test_every_form_of_list_names_the_same_rows(export, known, form, tmp_path):
    (tmp_path / "frauds.csv").write_text(LISTS[form](known))
    _, labels = labelled(export, tmp_path / "frauds.csv")
    assert set(export.filter(labels == 1)[ID]) == set(known[ID])


def test_only_rows_that_are_old_enough_are_presumed_legitimate(export, known):
    listed, labels = labelled(export, [*known[ID], "FT-UNKNOWN"])
    recent = export[TIME] > export[TIME].max() - timedelta(7)
    assert (labels.is_null() == (recent & ~export[ID].is_in(known[ID].implode()))).all()
    assert (listed.frauds, listed.unmatched, listed.recent) == (40, 1, labels.null_count())


def test_a_history_gets_the_frauds_and_no_presumption(export, known):
    listed, _ = labelled(export, known[ID])
    frame, schema = without_presumptions(listed.frame, listed.schema)
    assert frame[schema[Role.LABEL]].drop_nulls().to_list() == [1] * 40


def test_a_list_that_names_nothing_is_refused(export):
    with pytest.raises(InputError, match="names no fraud"):
        labelled(export, ["X1", "X2"])


def test_with_few_frauds_the_card_says_so_and_what_it_ranks_with(export, known):
    model = trustguard.train(export, frauds=known.select(ID))
    notes = " ".join(model.card.notes)
    assert "Only 40 frauds are known" in notes
    assert ("ranks with the trees alone" in notes) == (model.card.recipe.model == "xgboost")
    assert "ranks with" in notes
    # Scoring knows nothing of the presumptions, so no feature may rest on them.
    assert not [name for name in model.features.computed if name.endswith("since_good")]


def test_too_few_frauds_to_learn_from_give_an_anomaly_model(export, known):
    model = trustguard.train(export, frauds=known[ID][:5])
    assert "anomaly_score" in trustguard.score(model, export.tail(5)).columns
