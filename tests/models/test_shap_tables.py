import json

import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st

from trustguard.models.classifiers.boosting import Boosting
from trustguard.models.classifiers.shap_tables import shap_tables


def grown(seed, depth, width, blanks, rows=600):
    """Few distinct values, so that rows lie exactly on thresholds and paths test a column twice."""
    random = np.random.default_rng(seed)
    matrix = random.integers(-6, 6, (rows, width)).astype(np.float32)
    labels = np.sin(matrix).sum(axis=1) + random.normal(size=rows) > 0.5
    matrix[random.random(matrix.shape) < blanks] = np.nan
    settings = {"objective": "binary:logistic", "max_depth": depth, "min_child_weight": 0, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(matrix, labels), 5)
    return booster, matrix


def tables_of(booster):
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    return shap_tables(trees, booster.num_features())


@given(st.integers(0, 1000), st.integers(1, 8), st.integers(1, 9), st.sampled_from([0, 0.3, 1]))
def test_looked_up_values_are_xgboosts_own(seed, depth, width, blanks):
    booster, matrix = grown(seed, depth, width, blanks)
    matrix[::7, 0] = np.nan
    walked = booster.predict(xgboost.DMatrix(matrix), pred_contribs=True)[:, :-1]
    np.testing.assert_allclose(tables_of(booster).values(matrix), walked, atol=1e-5)


@pytest.mark.parametrize(("depth", "looked_up"), [(6, True), (12, False)])
def test_a_row_has_the_same_values_alone_and_among_many(depth, looked_up):
    booster, matrix = grown(0, depth, 6, 0.1)
    assert (tables_of(booster) is not None) == looked_up
    model = Boosting({"booster": np.frombuffer(booster.save_raw("json"), np.uint8)})
    owners = np.array([0, 1, 1, 1, 2, 3])
    (base, many), (own_base, alone) = model.shap(matrix, owners), model.shap(matrix[-1:], owners)
    assert base == own_base
    np.testing.assert_allclose(many[-1:], alone, atol=1e-5)
    np.testing.assert_allclose(base + many.sum(axis=1), model.output(matrix), atol=1e-4)
