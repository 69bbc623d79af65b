"""Training runs, the registry and trials, on a real workspace with real workers."""

import shutil
import time
import zipfile
from dataclasses import replace
from io import BytesIO

import numpy as np
import polars as pl
import psutil
import pytest

from trustguard.data.simulation.mobile_money import simulate
from trustguard.errors import InputError
from trustguard.models.bundle import load_bundle
from trustguard.models.recipes import recipe_named
from trustguard.progress import silent
from trustguard.scoring.scores import score
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import OWNER, Actor, Clearance, Context, NotAllowed
from trustguard.services.jobs.runs import Run, find_job, stop_job
from trustguard.services.modelling import evaluation
from trustguard.services.modelling import registry as models
from trustguard.services.modelling.datasets import correct_dataset, delete_dataset, import_upload
from trustguard.services.modelling.gan import GanRun, start_gan
from trustguard.services.modelling.training import start_training, usual_product
from trustguard.services.products import list_products
from trustguard.workspace import audit, datasets, registry
from trustguard.workspace.folder import open_workspace

MONTH = simulate(8000, seed=5)
EARLY = MONTH.head(6000)
QUICK = recipe_named(hyperparameters={"trees": 30})


def imported(context, frame, name):
    return import_upload(context, BytesIO(frame.write_csv().encode()), f"{name}.csv")


def watched(context, job, until=lambda job: not job.running):
    deadline = time.monotonic() + 120
    while not until(job := find_job(context, job.id)):
        assert job.running and time.monotonic() < deadline, job
        time.sleep(0.03)
    return job


def here(context):
    """A job's function can also run in this process, which saves starting a worker."""
    return Run("here", context, context.workspace.folder, silent)


def actions(context, count):
    return [entry.action for entry in audit.latest(context.workspace, count)][::-1]


@pytest.fixture(scope="module")
def trained_folder(tmp_path_factory):
    context = Context(OWNER, open_workspace(tmp_path_factory.mktemp("studio")))
    recipes = [QUICK, recipe_named(model="logistic", folds=2), QUICK.changed(split="random", history=False)]
    job = watched(context, start_training(context, imported(context, EARLY, "early").id, recipes))
    assert job.state == "done", job.cause
    context.workspace.engine.dispose()
    return context.workspace.folder


@pytest.fixture
def context(trained_folder, tmp_path):
    return Context(OWNER, open_workspace(shutil.copytree(trained_folder, tmp_path / "copy")))


@pytest.fixture
def empty(tmp_path):
    return Context(OWNER, open_workspace(tmp_path / "empty"))


@pytest.fixture
def kept(context):
    return models.list_models(context)[::-1]


def test_a_run_keeps_each_model_with_its_results_and_history_but_promotes_none(context, kept):
    names = ["XGBoost (tuned)", "Logistic regression", "XGBoost (no history, random split, tuned)"]
    assert [entry.model.name for entry in kept] == [f"{name} on early" for name in names]
    assert [entry.shares_rows_with(kept[0]) for entry in kept] == [True, True, False]
    assert [product.transactions for product in list_products(context)] == [EARLY.height]
    for entry in kept:
        assert not entry.live
        assert entry.review.test.figures(entry.facts.threshold) == entry.card.test
        assert entry.summary.without_balances.test.rows == entry.card.test.rows


def test_the_worst_mistakes_are_those_that_scoring_the_test_rows_gives(kept):
    entry = kept[1]
    scored = score(entry.bundle.as_measured, EARLY).with_row_index("row", 1)[entry.review.test.rows]
    missed = scored.filter(pl.col("isFraud") == 1, ~pl.col("alert")).sort("amount", descending=True)
    false = scored.filter(pl.col("isFraud") == 0, "alert").sort("fraud_probability", descending=True)
    misses, alerts = (
        find(entry.facts.threshold) for find in (entry.review.misses, entry.review.false_alerts)
    )
    assert misses.height and alerts.height
    assert misses.select("amount", "type").rows() == missed.head(25).select("amount", "type").rows()
    assert alerts.select("row", "reasons").rows() == false.head(25).select("row", "reasons").rows()


def test_importance_puts_unused_features_last(kept):
    bundle, features = kept[0].bundle.as_measured, kept[0].review.importance.features
    columns = [int(name[1:]) for name in bundle.classifier.booster.get_score()]
    used = {bundle.features.features[owner].label for owner in bundle.features.owners[columns]}
    assert len(used) < len(features)
    assert {feature.label for feature in features[: len(used)]} == used


@pytest.mark.parametrize("ending", ["killed", "stopped"])
def test_a_run_that_is_cut_short_leaves_no_model_although_its_first_was_finished(empty, ending):
    endless = recipe_named(model="random-forest", search_seconds=600)
    job = start_training(empty, imported(empty, EARLY, "early").id, [recipe_named(model="logistic"), endless])
    job = watched(empty, job, lambda job: any(stage.startswith("Random forest") for stage in job.stages))
    psutil.Process(job.pid).kill() if ending == "killed" else stop_job(empty, job.id)
    job = watched(empty, job)
    assert job.state == {"killed": "failed", "stopped": "stopped"}[ending]
    assert ("was killed" in (job.cause or "")) == (ending == "killed")
    assert models.list_models(empty) == []
    assert not [path for path in empty.workspace.folder.rglob("*") if path.suffix in (".tgm", ".zip")]


def test_a_separate_test_dataset_has_its_own_weight_and_may_not_overlap(context):
    early, later = datasets.listed(context.workspace)[0], imported(context, MONTH.tail(2000), "later")
    correct_dataset(context, later.id, legit_weight=4)
    recipes = [recipe_named(model="logistic", history=False)]
    runs = [
        start_training(context, early.id, recipes, test_dataset_id=test.id)
        for test in (later, imported(context, MONTH, "month"))
    ]
    apart, overlapping = (watched(context, job) for job in runs)
    entry = models.find_model(context, apart.result[0])
    figures = (entry.card.test, entry.card.baseline, entry.summary.without_balances.test)
    assert {(each.rows, each.legit_weight) for each in figures} == {(2000, 4)}
    assert "6,000 of the 8,000 test rows are among those that the model learns from" in overlapping.cause

    delete_dataset(context, later.id)
    with pytest.raises(InputError, match="tested on a dataset that is not here"):
        evaluation.start_ablation(context, entry)


def test_promotion_a_new_threshold_and_rolling_back_are_audited(context, kept):
    models.promote_model(context, kept[0].model.id)
    wider = models.set_threshold(context, kept[0].model.id, 0.001, basis="for a test")
    assert (wider.live, wider.bundle.threshold, wider.facts.version) == (True, 0.001, kept[0].facts.version)
    assert wider.card.test.false_alerts > kept[0].card.test.false_alerts
    assert models.roll_back_model(context, "early").model == kept[0].model
    assert not models.set_threshold(context, kept[1].model.id, 0.5).live
    done = ["model promoted", "threshold changed", "model promoted", "model rolled back", "threshold changed"]
    assert actions(context, 5) == done


def test_results_go_with_the_last_version_that_uses_them(context, kept):
    copy = models.set_threshold(context, kept[0].model.id, 0.5)
    models.delete_model(context, kept[0].model.id)
    assert copy.review.test.figures(0.5) == copy.card.test
    models.delete_model(context, copy.model.id)
    assert not copy.review_path.exists() and not copy.model.path.exists()


def test_a_deleted_model_stays_in_the_promotions_and_is_not_rolled_back_to(context, kept):
    for entry in kept:
        models.promote_model(context, entry.model.id)
    models.delete_model(context, kept[1].model.id)
    told = [(p.model_number, p.model_deleted) for p in registry.history(context.workspace, "early")]
    assert told == [(3, False), (2, True), (1, False)]
    assert models.roll_back_model(context, "early").model == kept[0].model


def test_an_imported_models_figures_do_not_pass_for_those_of_a_new_threshold(context, kept, empty):
    entry = models.import_model(empty, "theirs.tgm", models.export_model(context, kept[0].model.id))
    wider = models.set_threshold(empty, entry.model.id, 0.001)
    assert (entry.test_figures, wider.test_figures) == (kept[0].card.test, None)
    early = imported(empty, EARLY, "same rows")
    evaluation.evaluation_job(here(empty), model_id=wider.model.id, origin=wider.origin, dataset_id=early.id)
    assert wider.test_figures == kept[0].review.test.figures(0.001)


def test_a_comparison_is_outdated_once_its_dataset_is_corrected(context, kept):
    job = evaluation.start_comparison(context, kept[1], kept[0], kept[0].model.dataset_id)
    stop_job(context, job.id)
    correct_dataset(context, kept[0].model.dataset_id, name="renamed")
    assert not evaluation.is_outdated(context, job)
    correct_dataset(context, kept[0].model.dataset_id, roles={"type": "ignored"})
    assert evaluation.is_outdated(context, job)


def test_a_gan_run_knows_that_its_roles_changed_and_outlives_its_dataset(context):
    month = imported(context, MONTH, "month")
    job = watched(context, start_gan(context, month.id, "default", epochs=20))
    before, verdict = GanRun(context, job).generate(30), GanRun(context, job).start_verdict()
    stop_job(context, verdict.id)
    assert (GanRun(context, job).latest_verdict().id, GanRun(context, job).outdated) == (verdict.id, False)

    corrected = correct_dataset(context, month.id, roles={"oldbalanceDest": "ignored"})
    later = replace(job, result=job.result | {"schema": datasets.STORED_SCHEMA.dump_python(corrected.schema)})
    assert GanRun(context, job).outdated and GanRun(context, later).latest_verdict() is None

    delete_dataset(context, month.id)
    after = GanRun(context, job).generate(30)
    assert after.schema == before.schema
    assert after.select("type", "amount", "isFraud").equals(before.select("type", "amount", "isFraud"))
    assert not after["nameOrig"].is_in(MONTH["nameOrig"].implode()).any()


def test_an_analyst_may_look_but_not_change(context, kept):
    analyst, entry = Context(Actor("analyst", Clearance.ANALYST), context.workspace), kept[0]
    assert len(models.list_models(analyst)) == len(kept)
    for change, *arguments in (
        (models.promote_model, entry.model.id),
        (models.roll_back_model, "early"),
        (models.set_threshold, entry.model.id, 0.5),
        (models.export_model, entry.model.id),
        (models.import_model, "a.tgm", b""),
        (models.delete_model, entry.model.id),
        (start_training, entry.model.dataset_id),
        (evaluation.start_ablation, entry),
    ):
        with pytest.raises(NotAllowed):
            change(analyst, *arguments)


def test_an_exported_model_holds_no_rows_and_gets_its_curves_back_from_its_data(context, kept, empty):
    content = models.export_model(context, kept[0].model.id)
    assert zipfile.ZipFile(BytesIO(content)).namelist() == ["manifest.json", "model.npy", "held-out.npy"]
    entry = models.import_model(empty, "theirs.tgm", content)
    assert (entry.card, entry.review, actions(empty, 1)) == (kept[0].card, None, ["model imported"])
    for refused, why in ((content, "already, as v1"), (content[:-99], "damaged")):
        with pytest.raises(InputError, match=why):
            models.import_model(empty, "again.tgm", refused)

    month = imported(empty, MONTH, "month")
    assert evaluation.training_data(empty, entry) is None
    evaluation.evaluation_job(here(empty), model_id=entry.model.id, origin=entry.origin, dataset_id=month.id)
    halves = entry.review.validation.rows, entry.review.test.rows
    assert sorted(np.concatenate(halves)) == list(np.flatnonzero(MONTH["step"] > EARLY["step"].max()))
    assert not entry.summary.own_test

    early = imported(empty, EARLY, "same rows")
    assert evaluation.training_data(empty, entry) == early
    evaluation.evaluation_job(here(empty), model_id=entry.model.id, origin=entry.origin, dataset_id=early.id)
    assert entry.review.test.figures(entry.facts.threshold) == entry.card.test
    assert entry.review.validation.days == pytest.approx(kept[0].review.validation.days)


def test_the_demo_model_is_measured_on_the_rows_of_its_card():
    demo = enter_workspace(OWNER, demo=True)
    (entry,) = models.list_models(demo)
    dataset = evaluation.training_data(demo, entry)
    evaluation.evaluation_job(here(demo), model_id=entry.model.id, origin=entry.origin, dataset_id=dataset.id)
    assert entry.summary.own_test, "the simulator has changed: rebuild the demo model"
    assert entry.review.test.figures(entry.facts.threshold).ap == pytest.approx(entry.card.test.ap, abs=1e-3)


def test_a_contest_uses_only_rows_that_neither_model_saw(context, kept):
    def compared(challenger, champion, dataset_id):
        ids = {"challenger_id": challenger.model.id, "champion_id": champion.model.id}
        return evaluation.comparison_job(
            here(context), dataset_id=dataset_id, dataset_version="", **ids
        ).comparison

    by_time, logistic, at_random = kept
    early, month = by_time.model.dataset_id, imported(context, MONTH, "month").id
    assert evaluation.comparison_on_record(logistic, by_time).comparison == compared(logistic, by_time, early)
    assert evaluation.comparison_on_record(at_random, by_time) is None
    in_both = len(np.intersect1d(by_time.review.test.rows, at_random.review.test.rows))
    assert compared(at_random, by_time, early).champion.rows == in_both
    assert compared(at_random, by_time, month).champion.rows == 2000
    with pytest.raises(InputError, match="no labelled row that is known to be unseen"):
        compared(logistic, by_time, imported(context, EARLY.head(900), "first days").id)
    with pytest.raises(InputError, match="cannot score 'thin'"):
        compared(logistic, by_time, imported(context, MONTH.drop("type"), "thin").id)


def test_models_of_a_shorter_and_a_longer_file_are_compared_on_rows_that_neither_fit_learnt_from(
    context, kept
):
    month, champion = imported(context, MONTH, "month"), kept[0]
    job = watched(context, start_training(context, month.id, [recipe_named(model="logistic")]))
    challenger = models.find_model(context, job.result[0])
    ids = {"challenger_id": challenger.model.id, "champion_id": champion.model.id}
    found = evaluation.comparison_job(here(context), dataset_id=month.id, dataset_version="", **ids)
    rows = challenger.review.test.rows
    assert rows.min() >= EARLY.height
    assert found.comparison.challenger.ap == pytest.approx(challenger.card.test.ap)
    saved = replace(
        challenger.review.test,
        probability=score(champion.bundle, MONTH)["fraud_probability"].to_numpy()[rows],
    )
    assert found.comparison.champion.ap == pytest.approx(saved.figures(0.5).ap)
    assert (found.comparison.champion.rows, found.basis.count("held-out fit")) == (len(rows), 1)


def test_deleting_the_dataset_leaves_the_results_but_no_identifier_in_them(context, kept):
    delete_dataset(context, kept[0].model.dataset_id)
    assert evaluation.comparison_on_record(kept[1], kept[0]).comparison.champion == kept[0].card.test
    assert load_bundle(kept[0].model.path).version == kept[0].facts.version
    with zipfile.ZipFile(kept[0].review_path) as archive:
        text = (
            archive.read("details.json").decode() + pl.read_parquet(archive.read("test.parquet")).write_csv()
        )
    assert not pl.Series([text]).str.contains_any([*EARLY["nameOrig"], *EARLY["nameDest"]]).item()
    with pytest.raises(InputError, match="dataset is not here"):
        evaluation.start_ablation(context, kept[0])


def test_a_dataset_joins_a_product_by_its_columns_and_never_by_its_name(context, kept):
    (old,) = datasets.listed(context.workspace)
    assert usual_product(context, old) == usual_product(context, imported(context, MONTH, "month")) == "early"
    delete_dataset(context, old.id)
    stranger = imported(context, MONTH.select("isFraud", card="nameOrig", price="amount"), "early")
    assert (stranger.name, usual_product(context, stranger)) == ("early", "early (2)")
    for entry in kept:
        models.delete_model(context, entry.model.id)
    assert usual_product(context, stranger) == "early (2)"
