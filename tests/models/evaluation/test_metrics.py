import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from trustguard.errors import InputError
from trustguard.models.evaluation.metrics import evaluate, paired_difference
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.thresholds import Tradeoff


def scored_rows(seed, rows=400, weight=1.0, digits=2):
    random = np.random.default_rng(seed)
    labels = (np.arange(rows) % 10 == 0).astype(np.int8)
    probability = (0.001 + 0.6 * random.random(rows) + 0.3 * labels).round(digits).clip(0.001)
    return ScoredRows(np.arange(rows), labels, probability, random.gamma(2, 50, rows), weight, days=10)


@given(st.integers(0, 999), st.sampled_from([1, 59.95]), st.sampled_from([1, 2, 9]))
def test_figures_equal_scikit_learns_with_ties_and_weights(seed, weight, digits):
    scored = scored_rows(seed, weight=weight, digits=digits)
    ours, weights = scored.figures(0.5), {"sample_weight": np.where(scored.labels, 1, weight)}
    assert ours.ap == pytest.approx(
        metrics.average_precision_score(scored.labels, scored.probability, **weights)
    )
    assert ours.auc == pytest.approx(metrics.roc_auc_score(scored.labels, scored.probability, **weights))
    assert ours.f1 == pytest.approx(metrics.f1_score(scored.labels, scored.probability >= 0.5, **weights))


def test_the_interval_is_that_of_a_plain_bootstrap():
    scored, random = scored_rows(0, rows=1000), np.random.default_rng(1)
    parts = [np.flatnonzero(scored.labels == label) for label in (0, 1)]
    draws = (np.concatenate([random.choice(part, len(part)) for part in parts]) for _ in range(400))
    plain = [metrics.average_precision_score(scored.labels[rows], scored.probability[rows]) for rows in draws]
    assert scored.figures(0.5).ap_interval == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=0.025)


def test_a_paired_difference_tells_a_better_model_from_the_same_one():
    scored = scored_rows(0, rows=2000)
    assert not paired_difference(scored.labels, scored.probability, scored.probability**2).exceeds_noise
    assert (
        paired_difference(
            scored.labels, scored.probability + 0.1 * scored.labels, scored.probability
        ).interval[0]
        > 0
    )


def test_one_class_cannot_be_measured():
    with pytest.raises(InputError, match="both frauds and legitimate"):
        evaluate([0, 0], [0.1, 0.2], 0.5)


@given(st.integers(0, 999), st.floats(0.05, 1), st.floats(1, 300))
def test_each_way_of_choosing_a_threshold_gets_what_it_asks_for(seed, recall, price):
    scored = scored_rows(seed, weight=3)
    tradeoff, fraud = Tradeoff.of(scored), scored.labels == 1

    def alerts(threshold):
        return np.where(fraud, 1, 3)[scored.probability >= threshold].sum()

    def cost(threshold):
        return scored.amounts[fraud & (scored.probability < threshold)].sum() + price * alerts(threshold)

    assert (scored.probability[fraud] >= tradeoff.for_recall(recall)).mean() >= recall
    assert alerts(tradeoff.for_alerts_a_day(8)) <= 80
    assert cost(tradeoff.for_cost(price)) == pytest.approx(min(map(cost, scored.probability[fraud])))
    assert (np.diff(tradeoff.thresholds) < 0).all()
    assert (np.diff(tradeoff.alerts) > 0).all()
