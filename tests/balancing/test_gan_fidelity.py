import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp

from trustguard.balancing.gan.fidelity import FidelityEvaluator
from trustguard.data.schema import Column, Kind, Role, Schema

SCHEMA = Schema(tuple(Column(name, Role.INPUT, Kind.NUMBER) for name in ("V1", "V2", "V3", "V4")))


def frauds(seed):
    """Three modes, with the first two columns correlated."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(300, 4))
    points[:, :2] += random.choice([-8, 0, 8], (300, 1))
    return pl.DataFrame(points, ["V1", "V2", "V3", "V4"])


LEARNT, HELD = frauds(0), frauds(1)
EVALUATOR = FidelityEvaluator(LEARNT, SCHEMA)


@pytest.mark.parametrize(("real", "learnt"), [(HELD, False), (LEARNT, True)])
def test_fresh_real_rows_score_as_ideal(real, learnt):
    measured = EVALUATOR.measure(frauds(2), real, learnt=learnt)
    assert measured.detection == pytest.approx(0.5, abs=0.08)
    assert measured.distance == pytest.approx(1, abs=0.1)
    assert measured.mean_ks < 0.1
    assert measured.correlation_error < 0.1
    assert (measured.copies, measured.faults) == (0, [])


@pytest.mark.parametrize(
    ("made", "fault"),
    [
        (LEARNT, "Copying"),
        (LEARNT + 0.05, "Copying"),
        (frauds(2).with_columns(pl.col("V1", "V2") - (pl.col("V1") / 8).round() * 8), "Mode collapse"),
    ],
)
def test_a_fault_is_named_and_costs_the_checkpoint(made, fault):
    measured = EVALUATOR.measure(made, HELD)
    assert [named.split(":")[0] for named in measured.faults] == [fault]
    assert measured.shortfall > EVALUATOR.measure(frauds(2), HELD).shortfall
    assert measured.copies == (made is LEARNT)


def test_right_margins_do_not_hide_wrong_correlations():
    made = frauds(2).with_columns(pl.col("V2").shuffle(0))
    measured = EVALUATOR.measure(made, HELD)
    assert measured.ks["V2"] == pytest.approx(ks_2samp(made["V2"], HELD["V2"]).statistic)
    assert measured.mean_ks < 0.1
    assert measured.detection > 0.75
    assert measured.correlation_error > 0.12


def test_each_row_finds_the_fraud_that_it_is_most_like():
    assert EVALUATOR.nearest(LEARNT[[7, 3]] + 0.001).tolist() == [7, 3]
