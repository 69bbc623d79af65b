"""Other dates, sensitive traits and entities: which columns a model may learn from."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Kind, Role

ROWS = 1500
RANDOM = np.random.default_rng(0)
WHO = RANDOM.integers(0, 80, ROWS)
FRAUD = RANDOM.random(ROWS) < 0.06
PAYMENTS = pl.DataFrame(
    {
        "Timestamp": [datetime(2024, 3, 1) + timedelta(minutes=97 * row) for row in range(ROWS)],
        "Account": [f"A{1000 + who}" for who in WHO],
        "Amount": RANDOM.lognormal(8 + FRAUD, 1).round(2),
        "Is Fraud": FRAUD * 1,
    }
)
TIME = pl.col("Timestamp")
QUICK = {"hyperparameters": {"trees": 10}, "refit": False, "complete": True}


def days(numbers):
    return pl.duration(days=pl.Series(numbers))


def column_of(frame, name):
    return next(column for column in infer_schema(frame).columns if column.name == name)


@pytest.mark.parametrize("written", [pl.Date, pl.String])
def test_the_time_since_an_earlier_date_is_an_input(written):
    opened = (TIME - days(np.where(FRAUD, 1, 10) * RANDOM.integers(2, 60, ROWS))).dt.date()
    rows = PAYMENTS.with_columns(opened.cast(written).alias("Account Opened"))
    column = column_of(rows, "Account Opened")
    assert (column.role, column.kind) == (Role.INPUT, Kind.DATETIME)
    bundle = trustguard.train(rows, history=False, **QUICK)
    assert any(label.lower() == "time since account opened" for label in bundle.card.features)
    moved = rows.with_columns(TIME + days([700]), (opened + days([700])).alias("Account Opened"))
    first, second = (trustguard.score(bundle, table)["fraud_probability"] for table in (rows, moved))
    assert first.equals(second)


@pytest.mark.parametrize(
    ("header", "cells", "reason"),
    [
        ("Value Date", (TIME + days(RANDOM.integers(0, 3, ROWS))).dt.date(), "second clock"),
        ("Host Stamp", TIME - pl.duration(hours=5), "second clock"),
        (
            "Switch Stamp",
            TIME - pl.duration(seconds=pl.Series(RANDOM.integers(0, 900, ROWS))),
            "second clock",
        ),
        ("Last Login", TIME + days(RANDOM.integers(-30, 30, ROWS)), "later than the payment"),
    ],
)
def test_a_date_that_restates_the_time_or_follows_it_is_left_out(header, cells, reason):
    column = column_of(PAYMENTS.with_columns(cells.alias(header)), header)
    assert column.role is Role.IGNORED
    assert reason in column.reason


@pytest.mark.parametrize(
    ("header", "values"),
    [("Gender", [0, 1]), ("Religion", ["A", "B"]), ("x7", ["Male", "Female"]), ("Title", ["Mr.", "Mrs."])],
)
def test_a_sensitive_trait_is_left_out_unless_asked_for_and_then_the_card_says_so(header, values):
    rows = PAYMENTS.with_columns(pl.Series(header, np.array(values)[WHO % 2]))
    usual, asked = (trustguard.train(rows, history=False, include=names, **QUICK) for names in ([], [header]))
    assert "sensitive trait" in usual.card.left_out[header]
    assert [header in [column.name for column in each.inputs] for each in (usual, asked)] == [False, True]
    assert not [note for note in usual.card.notes if "sensitive" in note]
    assert [note for note in asked.card.notes if "sensitive" in note and header in note]


def test_an_entity_that_is_blank_on_every_fraud_is_left_out_and_one_that_frauds_share_is_kept():
    rows = PAYMENTS.with_columns(
        pl.Series(
            "Contact Phone",
            [None if fraud else f"0300{1_000_500 + n}" for fraud, n in zip(FRAUD, WHO, strict=True)],
        ),
        pl.Series("Device ID", [f"D{n}" for n in np.where(FRAUD, 900 + WHO % 9, 100 + WHO)]),
    )
    assert {column_of(rows, name).role for name in ("Contact Phone", "Device ID")} == {Role.ENTITY}
    bundle = trustguard.train(rows, **QUICK)
    assert "whether it is blank" in bundle.card.left_out["Contact Phone"]
    assert bundle.features.history.columns == ("Device ID",)


@pytest.mark.parametrize("choice", ["exclude", "include"])
def test_the_card_says_that_half_a_place_gives_no_distance(choice):
    rows = PAYMENTS.with_columns(Lat=24.01 + WHO / 50, Lon=67.01 + WHO / 50)
    card = trustguard.train(rows, **{choice: ["Lat"]}, **QUICK).card
    assert "no distance can be measured" in card.left_out["Lon"]
