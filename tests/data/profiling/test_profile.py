from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from trustguard.data.conform import conform
from trustguard.data.profiling.profile import profile
from trustguard.data.roles import infer_schema
from trustguard.data.simulation.mobile_money import simulate, simulated_schema

SMALL = pl.DataFrame(
    [
        ("2024-03-01 02:00:00", "CASH_OUT", "5000", "yes"),
        ("2024-03-01 02:30:00", "cash out", "50", "no"),
        ("2024-03-01 14:00:00", "CASH_OUT", "50", "no"),
        ("2024-03-01 14:00:00", "CASH_OUT", "50", "no"),
        ("2024-03-02 14:00:00", "PAYMENT", None, None),
        ("2024-03-02 15:00:00", "PAYMENT", "lots", "no"),
    ],
    ["time", "type", "amount", "fraud"],
    orient="row",
)


def profiled(frame, schema=None):
    schema = schema or infer_schema(frame)
    return profile(conform(frame, schema), schema)


def test_counts_and_rates_are_those_of_the_traffic_that_a_sample_stands_for():
    found = profiled(SMALL, infer_schema(SMALL, legit_weight=10))
    balance = found.balance
    assert (balance.frauds, balance.legitimate, balance.unlabelled) == (1, 4, 1)
    assert (balance.rate_in_file, balance.always_legitimate_accuracy) == pytest.approx((1 / 5, 40 / 41))
    assert balance.weight_for(1 / 41) == pytest.approx(10)
    assert found.by_type.rows() == [("CASH_OUT", 4, 1, 1 / 31), ("PAYMENT", 2, 0, 0)]
    assert found.by_hour.rows() == [(2, 2, 1, 1 / 11), (14, 3, 0, 0), (15, 1, 0, 0)]
    assert found.by_amount.rows() == [("< 100", 3, 0, 0), ("3k+", 1, 1, 1)]
    assert (found.duplicates, found.blanks["amount"], found.problems["row"].to_list()) == (1, 2, [6])


def test_every_row_is_in_each_chart_and_correlations_match_numpys():
    frame = simulate(20_000)
    found = profiled(frame, simulated_schema())
    for groups in (found.by_type, found.by_hour, found.by_amount, found.by_period):
        assert (groups["rows"].sum(), groups["frauds"].sum()) == (frame.height, frame["isFraud"].sum())
    assert (found.period, found.by_period.height) == ("day", 31)
    for distribution in found.distributions.values():
        assert [sum(shares) for shares in distribution.shares.values()] == pytest.approx([1, 1])
    expected = np.corrcoef(frame.select(found.correlations.columns).to_numpy(), rowvar=False)
    np.testing.assert_allclose(found.correlations.to_numpy(), expected, atol=1e-9)


def test_whole_numbers_in_a_short_range_have_a_bin_each():
    hours = profiled(pl.DataFrame({"hour": [*range(24)] * 50})).distributions["hour"]
    assert hours.shares["unlabelled"] == pytest.approx([1 / 24] * 24)


def test_a_weighted_sample_correlates_as_its_rows_repeated_would():
    frame = simulate(3_000)
    repeated = pl.concat([frame, *[frame.filter(isFraud=0)] * 4])
    weighted = profiled(frame, replace(simulated_schema(), legit_weight=5))
    np.testing.assert_allclose(
        weighted.correlations, profiled(repeated, simulated_schema()).correlations, atol=1e-9
    )


@pytest.mark.parametrize(
    "frame",
    [
        *(SMALL.drop(name) for name in SMALL.columns),
        *(SMALL.select(name) for name in SMALL.columns),
        SMALL.head(1),
        SMALL.with_columns(tags=[1, 2], fraud=None),
    ],
)
def test_any_part_of_a_table_has_a_profile(frame):
    assert profiled(frame).rows == frame.height


@pytest.mark.parametrize("name", SMALL.columns)
def test_a_wholly_blank_column_is_counted(name):
    assert profiled(SMALL.with_columns(pl.lit(None).alias(name)), infer_schema(SMALL)).blanks[name] == 6
