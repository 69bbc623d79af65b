"""One suite for every model family."""

import subprocess
import sys
import zipfile
from io import BytesIO

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.models.classifiers.families import FAMILIES
from trustguard.scoring.batch import Batch

QUICK = {
    "xgboost": {"trees": 40},
    "random-forest": {"trees": 15},
    "logistic": {},
    "ann": {"epochs": 8, "batch": 128},
    "blend": {"trees": 40},
    "anomaly": {},
}
LEARNT_FROM_LABELS = pytest.mark.parametrize("bundle", [f for f in FAMILIES if f != "anomaly"], indirect=True)


def trained(traffic, family):
    return trustguard.train(traffic, model=family, hyperparameters=QUICK[family])


@pytest.fixture(scope="module", params=FAMILIES)
def bundle(request, traffic):
    return trained(traffic, request.param)


def matrix_of(bundle, rows):
    return bundle.matrix(Batch.of(bundle, rows).transactions.rows(np.arange(rows.height)))


@LEARNT_FROM_LABELS
def test_it_beats_one_rule(bundle):
    assert bundle.card.test.ap > bundle.card.baseline.ap + 0.1


@LEARNT_FROM_LABELS
def test_probabilities_add_up_to_the_frauds_among_validation_rows(bundle, traffic):
    train, validation = bundle.card.parts["train"], bundle.card.parts["validation"]
    fit = bundle.as_measured
    probability = fit.probability(matrix_of(fit, traffic))[train.rows : train.rows + validation.rows]
    assert probability.sum() == pytest.approx(validation.frauds, rel=0.03)


def test_shap_values_add_up_to_the_output(bundle, traffic):
    attribution = bundle.attribution(matrix_of(bundle, traffic)[-60:])
    assert attribution.values.shape == (60, len(bundle.features.features))
    np.testing.assert_allclose(
        attribution.base + attribution.values.sum(axis=1), attribution.output, atol=1e-4
    )


def test_a_saved_bundle_scores_the_same(bundle, traffic, tmp_path):
    bundle.save(tmp_path / "model.tgm")
    loaded = trustguard.load_bundle(tmp_path / "model.tgm")
    assert (loaded.version, loaded.card) == (bundle.version, bundle.card)
    assert trustguard.score(loaded, traffic.tail(300)).equals(trustguard.score(bundle, traffic.tail(300)))


def test_a_bundle_holds_no_identifier(bundle, traffic):
    archive = zipfile.ZipFile(BytesIO(bundle.to_bytes()))
    content = b"".join(map(archive.read, archive.namelist()))
    assert not [name for name in traffic["nameOrig"].unique().head(200) if name.encode() in content]


def test_the_same_data_and_seed_give_the_same_model(bundle, traffic):
    assert trained(traffic, bundle.card.recipe.model).version == bundle.version


@LEARNT_FROM_LABELS
def test_a_blank_is_not_zero(bundle, traffic):
    blank, zero = (traffic.filter(isFraud=1).with_columns(amount=pl.lit(v, pl.Float64)) for v in (None, 0))
    first, second = (trustguard.score(bundle, rows)[bundle.score_kind] for rows in (blank, zero))
    assert (first != second).any()
    assert any("'amount' is blank" in problem for problem in trustguard.explain(bundle, blank).problems)


def test_explaining_needs_no_tensorflow(bundle, tmp_path):
    bundle.save(tmp_path / "model.tgm")
    script = (
        "import sys, trustguard as t; t.explain(t.load_bundle(sys.argv[1]), t.simulate(50));"
        "sys.exit(any(name in sys.modules for name in ('tensorflow', 'keras', 'torch')))"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model.tgm"]).returncode == 0


def test_boosting_agrees_with_shaps_tree_explainer(model, traffic):
    import shap

    matrix = matrix_of(model, traffic)[-300:]
    theirs = shap.TreeExplainer(model.classifier.booster).shap_values(matrix) * model.calibration.slope
    owners = model.features.owners
    merged = np.column_stack([theirs[:, owners == owner].sum(axis=1) for owner in np.unique(owners)])
    np.testing.assert_allclose(model.attribution(matrix).values, merged, atol=1e-4)


def test_the_stored_forest_is_the_one_that_scikit_learn_grew(model, traffic):
    import shap
    from sklearn.ensemble import RandomForestClassifier

    from trustguard.balancing.methods import Examples
    from trustguard.progress import silent

    rows = Examples(matrix_of(model, traffic)[:4000], traffic["isFraud"].to_numpy()[:4000])
    ours = FAMILIES["random-forest"].fit(rows, rows, {"trees": 8, "depth": 8, "leaf_rows": 2}, 0, silent)
    theirs = RandomForestClassifier(8, max_depth=8, min_samples_leaf=2, random_state=0)
    theirs.fit(rows.matrix, rows.labels, rows.weights)
    np.testing.assert_allclose(ours.output(rows.matrix), theirs.predict_proba(rows.matrix)[:, 1], atol=1e-9)
    _, values = ours.shap(rows.matrix[:100], np.arange(rows.matrix.shape[1]))
    np.testing.assert_allclose(
        values, shap.TreeExplainer(theirs).shap_values(rows.matrix[:100])[..., 1], atol=1e-4
    )


def test_the_folded_network_is_the_keras_network():
    from trustguard.models.classifiers.network_training import build_network, folded_layers

    random, network = np.random.default_rng(0), build_network(6)
    network.set_weights(
        [random.uniform(0.01, 0.3, w.shape) * (w if w.ndim > 1 else 1) for w in network.get_weights()]
    )
    signal = points = random.normal(size=(20, 6))
    for weights, bias in folded_layers(network):
        output = signal @ weights + bias
        signal = np.maximum(output, 0)
    np.testing.assert_allclose(output, network(points), atol=1e-5)
