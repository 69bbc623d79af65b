"""Labels in a source's own words."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trustguard.data.conform import conform
from trustguard.data.corrections import corrected
from trustguard.data.labels import FraudValueNeeded, check_labelled
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role
from trustguard.errors import InputError

PAIRS = [("Confirmed", "Cleared"), (2, 1), (1, 2), (-1, 1), (1, -1), (0, 1), (False, True), ("فراڈ", "درست")]


def table(cells, header="Is Fraud"):
    return pl.DataFrame({header: cells})


def told(cells, **corrections):
    frame = table(cells)
    return corrected(infer_schema(frame), frame, **corrections)


def labels(cells, schema):
    return conform(table(cells), schema).strict().to_series().to_list()


@pytest.mark.parametrize("header", ["Is Fraud", "fraud_status", "Class"])
@pytest.mark.parametrize(
    ("fraud", "honest"), [("Confirmed", "Cleared"), (2, 1), (-1, 1), ("Fraud", "Cleared")]
)
def test_unknown_words_are_asked_about_and_never_guessed(header, fraud, honest):
    frame = table([fraud] * 2 + [honest] * 300, header)
    with pytest.raises(FraudValueNeeded, match="--fraud-value") as question:
        conform(frame, infer_schema(frame)).strict()
    assert (question.value.column, question.value.counts) == (header, {str(honest): 300, str(fraud): 2})


@given(st.sampled_from(PAIRS), st.lists(st.sampled_from([0, 1, None]), min_size=1))
def test_any_later_rows_read_by_the_answer_and_conforming_again_changes_nothing(pair, truth):
    schema = told([*pair, *pair], fraud_value=pair[0])
    once = conform(table([{1: pair[0], 0: pair[1], None: None}[label] for label in truth]), schema).strict()
    assert once.to_series().to_list() == truth
    assert conform(once, schema).strict().equals(once)


def test_spelling_does_not_matter_and_the_usual_words_still_count():
    schema = told(["Confirmed", "Cleared", "CLEARED ", "Under review"], fraud_value="confirmed")
    assert labels(["CONFIRMED", "cleared", "1", "no", "pending", ""], schema) == [1, 0, 1, 0, None, None]
    assert labels(["2.0", "1,0"], told([1, 2], fraud_value="2")) == [1, 0]


@pytest.mark.parametrize(("cells", "later"), [(["Confirmed", "Cleared"], "Confrimed"), (["2", "1"], "0")])
def test_a_later_value_that_the_answer_does_not_cover_is_reported(cells, later):
    with pytest.raises(InputError, match=f"Row 2: .*'{later}', which is not a label such as {cells[0]} or"):
        labels([cells[0], later], told(cells, fraud_value=cells[0]))


def test_a_third_value_is_never_taken_for_legitimate():
    cells = ["Confirmed", "Refunded", "Cleared", "Escalated"]
    with pytest.raises(InputError, match=r"'Escalated'.*--legit-value"):
        told(cells, fraud_value=cells[:2])
    assert labels(cells, told(cells, fraud_value=cells[:2], legit_value="Cleared")) == [1, 1, 0, None]


@pytest.mark.parametrize(
    ("cells", "corrections", "message"),
    [
        (["a", "b"], {"fraud_value": "c"}, "No row of 'Is Fraud' holds 'c'"),
        (["a", "b"], {"fraud_value": "a", "legit_value": "A"}, "both fraud and legitimate"),
        (["a", "b"], {"legit_value": "a"}, "--fraud-value"),
        (range(30), {"fraud_value": 1}, "cannot be the label"),
        (pl.Series([1, 2], dtype=pl.Int8), {"fraud_value": 2}, "8-bit"),
    ],
)
def test_an_answer_that_cannot_work_is_refused(cells, corrections, message):
    with pytest.raises(InputError, match=message):
        told(cells, **corrections)


def test_without_a_label_the_likeliest_column_is_named_first():
    frame = pl.DataFrame(
        {"amount": range(40), "online": ["y", "n"] * 20, "Outcome": ["Lost"] + ["Paid"] * 39}
    )
    with pytest.raises(InputError, match=r"may be 'Outcome', with 'Paid' \(39 rows\).*'online'.*--label"):
        check_labelled(infer_schema(frame), frame)


def test_another_label_column_forgets_the_words_of_the_first():
    frame = pl.DataFrame({"Is Fraud": [2, 1, 1], "Outcome": [1, 0, 0]})
    schema = corrected(infer_schema(frame), frame, fraud_value=2)
    schema = corrected(schema, frame, roles={"outcome": "Label"})
    assert conform(frame, schema).strict()[schema[Role.LABEL]].to_list() == [1, 0, 0]
