import numpy as np
import pytest

from trustguard.balancing.methods import Examples
from trustguard.models.classifiers.boosting import Boosting
from trustguard.progress import silent


def examples(seed, frauds, gap):
    """The first column of a fraud lies `gap` above that of other rows, which spread over a width of 1."""
    labels = (np.arange(3000) < frauds).astype(np.int8)
    matrix = np.random.default_rng(seed).random((len(labels), 3), np.float32)
    matrix[:, 0] += gap * labels
    return Examples(matrix, labels)


@pytest.mark.parametrize(
    ("frauds", "gap", "stops"), [(400, 2.0, True), (400, 0.9, False), (40, 2.0, False)], ids=str
)
def test_trees_stop_once_many_validation_frauds_all_rank_first(frauds, gap, stops):
    settings = Boosting.settings({"trees": 80})
    model = Boosting.fit(examples(0, frauds, gap), examples(1, frauds, gap), settings, 0, silent)
    assert model.booster.num_boosted_rounds() == (40 if stops else 80)
    if stops:
        assert model.settings_to_refit(settings, steps=40, growth=4)["trees"] == 40
        assert model.settings_to_refit(settings, steps=70, growth=4)["trees"] == 80
