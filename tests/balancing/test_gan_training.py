import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from trustguard.balancing.gan import synthesis
from trustguard.balancing.gan.fidelity import FidelityEvaluator
from trustguard.balancing.gan.recipes import gan_recipe
from trustguard.balancing.gan.row_encoder import distinct_frauds
from trustguard.balancing.gan.training import Diverged, train_gan
from trustguard.cli import commands
from trustguard.data.conform import conform
from trustguard.data.roles import infer_schema
from trustguard.data.simulation.mobile_money import simulate
from trustguard.errors import InputError
from trustguard.models.evaluation.gan_verdict import GanVerdict, Rival
from trustguard.models.evaluation.metrics import Difference


def cards(rows, seed):
    """ULB's shape: a time, 28 components that follow three hidden ones, and an amount."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=(rows, 3)) @ np.random.default_rng(0).normal(size=(3, 28))
    components = pl.DataFrame(hidden + random.normal(0, 0.5, (rows, 28)), [f"V{n}" for n in range(1, 29)])
    amounts, times = random.lognormal(3, 1, rows).round(2), random.integers(172_800, size=rows)
    return components.with_columns(Time=times, Amount=amounts, Class=1)


SCHEMA = infer_schema(cards(200, 1))
LEARNT, HELD = (distinct_frauds(cards(200, seed), SCHEMA) for seed in (1, 2))


@pytest.fixture(scope="module", params=["ffd", "default"])
def run(request):
    history = []
    recipe = gan_recipe(request.param, epochs=1000)
    return recipe, train_gan(LEARNT, SCHEMA, recipe, held=HELD, watch=history.append), history[0], history[1:]


def test_a_run_is_filmed_every_ten_epochs_with_ten_checkpoints(run):
    recipe, _, run_info, frames = run
    assert [frame.epoch for frame in frames] == list(range(10, 1001, 10))
    assert [frame.epoch for frame in frames if frame.fidelity] == list(range(100, 1001, 100))
    assert frames[0].made != frames[-1].made
    assert (run_info.parameters == (16_029, 6_753)) == recipe.published


def test_training_brings_rows_closer_and_the_best_checkpoint_is_kept(run):
    _, best, _, frames = run
    measured = {frame.epoch: frame.fidelity for frame in frames if frame.fidelity}
    assert best.fidelity.shortfall < measured[100].shortfall - 0.05
    sound = [fidelity for fidelity in measured.values() if not fidelity.faults] or measured.values()
    assert best.fidelity.shortfall == min(fidelity.shortfall for fidelity in sound)
    again = best.generator.unchecked_rows(1000, np.random.default_rng(0))
    assert FidelityEvaluator(LEARNT, SCHEMA).measure(again, HELD).ks == measured[best.epoch].ks


def test_numpy_gives_what_keras_gives(run):
    from trustguard.balancing.gan.trainers import build_network

    recipe, best, *_ = run
    network = build_network(best.generator.architecture)
    network.set_weights(best.generator.weights)
    noise = np.random.default_rng(0).standard_normal((20, best.generator.architecture.inputs), np.float32)
    np.testing.assert_allclose(best.generator.output(noise), network(noise), atol=1e-4)
    assert (sum(np.prod(w.shape) for w in network.trainable_weights) == 15_581) == recipe.published


def test_a_diverged_run_is_reported_and_gives_no_generator():
    with pytest.raises(Diverged, match="diverged by epoch 10"):
        train_gan(LEARNT, SCHEMA, replace(gan_recipe("ffd"), learning_rate=1e5))


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (cards(12, 1), {}, "at least 30 distinct frauds, and this data has 12"),
        (pl.concat([cards(20, 1)] * 2), {}, "this data has 20"),
        (pl.concat([cards(10, 1)] * 9), {}, "this data has 10"),
        (cards(50, 1).with_columns(Class=0), {"label": "Class"}, "this data has 0"),
        (cards(50, 1), {"recipe": "ctgan"}, "Choose from: default, ffd"),
        (cards(50, 1), {"epochs": 0}, "1 to 200,000 epochs"),
        (cards(50, 1), {"rows": 10**9}, "1 to 5,000,000 rows"),
    ],
)
def test_bad_input_gets_one_message(frame, settings, message):
    with pytest.raises(InputError, match=message):
        synthesis.synthesise(frame, **settings)


def test_the_command_writes_the_inputs_columns_and_its_verdict_learns_inside_the_fold(tmp_path, monkeypatch):
    real, folds, generated_frauds = simulate(3000, seed=2), [], synthesis.generated_frauds

    def recorded(rows, *arguments, **settings):
        folds.append((rows, generated_frauds(rows, *arguments, **settings)))
        return folds[-1][1]

    monkeypatch.setattr(synthesis, "generated_frauds", recorded)
    real.write_csv(tmp_path / "in.csv")
    options = ["--rows", "77", "--out", str(tmp_path / "out.csv"), "--epochs", "5", "--verdict", "--json"]
    result = CliRunner().invoke(commands, ["gan", str(tmp_path / "in.csv"), *options], catch_exceptions=False)

    made, printed = pl.read_csv(tmp_path / "out.csv"), json.loads(result.stdout)
    assert (made.columns, made.height, set(made["isFraud"])) == (real.columns, 77, {1})
    assert printed["learnt"] == real["isFraud"].sum()
    verdict = printed["verdict"]
    assert [rival["name"] for rival in verdict["rivals"]] == ["No balancing", "Class weights", "SMOTE"]
    for rival in verdict["rivals"]:
        assert rival["gan_lead"]["ap"] == pytest.approx(verdict["gan"]["ap"] - rival["test"]["ap"])
        assert rival["test"]["rows"] == verdict["gan"]["rows"] < 0.25 * real.height

    [(fold, added)] = folds
    assert fold["step"].max() <= real["step"].quantile(0.66)
    assert (added.height, set(added["isFraud"])) == (1000, {1})
    history = [name for name in fold.columns if name not in real.columns]
    assert history
    assert added.join(fold.filter(isFraud=1), history, "anti", nulls_equal=True).is_empty()


@pytest.mark.parametrize(
    ("leads", "headline"),
    [
        ((0.01, 0.05, 0.05), "did not help: its effect is within the noise"),
        ((-0.05, 0.05, 0.05), "did not help: it made the model worse"),
        ((0.05, 0.05, 0.01), "helped, but no more than a cheaper method"),
        ((0.05, 0.05, 0.05), "helped, and beat the cheaper methods"),
    ],
)
def test_the_verdict_follows_the_intervals(leads, headline):
    rivals = tuple(Rival("", None, Difference(lead, (lead - 0.02, lead + 0.02))) for lead in leads)
    assert headline in GanVerdict(None, rivals, sample=False).headline


def test_the_default_generator_passes_for_real_card_fraud_without_copying(shared):
    frame = pl.read_parquet(shared / "data/ulb.parquet").filter(Class=1).drop("Time")
    schema = infer_schema(frame, label="Class")
    frauds = distinct_frauds(conform(frame, schema).strict(), schema).sample(
        fraction=1, shuffle=True, seed=101
    )
    learnt, held = frauds[:315], frauds[315:]
    made = train_gan(learnt, schema, gan_recipe()).generator.rows(1000)
    measured = FidelityEvaluator(learnt, schema).measure(made, held, thorough=True)
    assert measured.detection <= 0.72
    assert measured.mean_ks <= 0.10
    assert measured.distance >= 0.8
    assert measured.close_distance >= 0.5
    assert measured.copies == 0
