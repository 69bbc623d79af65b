import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score

from trustguard.models.evaluation.curves import by_type, calibration_bands, curve
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.thresholds import Tradeoff


def drawn(rows, seed=0, weight=1):
    """Perfectly calibrated scores with ties, keeping one legitimate row in `weight`."""
    random = np.random.default_rng(seed)
    probability = random.beta(0.3, 1, rows).round(4)
    labels = (random.random(rows) < probability).astype(np.int8)
    kept = np.flatnonzero((labels == 1) | (random.random(rows) < 1 / weight))
    return ScoredRows(kept, labels[kept], probability[kept], random.gamma(1, 100, len(kept)), weight, 2.0)


@given(st.integers(0, 99), st.sampled_from([1, 4]), st.sampled_from([0.0001, 0.2, 0.5]))
def test_every_view_of_a_threshold_agrees_with_scikit_learn(seed, weight, threshold):
    scored = drawn(400, seed, weight)
    alert, weights = scored.probability >= threshold, np.where(scored.labels == 1, 1, weight)
    tradeoff = Tradeoff.at(scored, [threshold])
    assert tradeoff.precision[0] == pytest.approx(
        precision_score(scored.labels, alert, sample_weight=weights)
    )
    assert tradeoff.recall[0] == pytest.approx(recall_score(scored.labels, alert))
    missed = scored.amounts[(scored.labels == 1) & ~alert].sum()
    assert tradeoff.cost(7)[0] == pytest.approx(missed + 7 * weights[alert].sum())
    types = by_type(scored, pl.Series([("a", "b", None)[row % 3] for row in scored.rows]), threshold)
    totals = types.select(pl.sum("caught", "false_alerts", "transactions")).row(0)
    assert totals == (tradeoff.caught[0], tradeoff.false_alerts[0], weights.sum())


@pytest.mark.parametrize("price", [5, 40, 90])
def test_no_threshold_costs_less_than_the_one_chosen_by_cost(price):
    scored = drawn(2000)
    least = Tradeoff.at(scored, [Tradeoff.of(scored).for_cost(price)]).cost(price)[0]
    assert least <= Tradeoff.at(scored, np.arange(1, 99) / 100).cost(price).min() + 1e-6


@pytest.mark.parametrize("weight", [1, 10])
def test_calibrated_scores_lie_on_the_diagonal_also_in_a_sample(weight):
    bands = calibration_bands(drawn(400_000, weight=weight))
    assert bands["observed"].to_numpy() == pytest.approx(bands["predicted"].to_numpy(), abs=0.015)
    assert bands.select(pl.col("predicted").is_between("low", "high").mean()).item() >= 0.75
    assert (bands["high"] - bands["low"]).max() < 0.05


def test_a_curve_of_many_rows_has_few_points_and_keeps_its_area():
    scored = drawn(200_000)
    points = curve(scored)
    assert len(points.recall) <= 400
    area = np.diff(points.recall, prepend=0) @ points.precision
    assert area == pytest.approx(scored.figures(0.5).ap, abs=0.005)
