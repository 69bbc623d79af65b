import re

import psutil
import pytest

from trustguard.data.simulation.mobile_money import simulate
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import OWNER
from trustguard.services.jobs.runs import list_jobs
from trustguard.services.modelling.registry import list_models
from trustguard.services.modelling.training import train_job

pytestmark = pytest.mark.slow


def test_upload_train_compare_promote_and_score_with_the_new_model(fresh_app, tmp_path):
    app, file, bundle = fresh_app, tmp_path / "wallet.csv", tmp_path / "exported.tgm"
    simulate(5000, seed=2).write_csv(file)
    app.open("models").use_own_workspace().sees("No model has been trained here yet")
    app.go("Data").upload(file).sees("5,000")
    app.go("Train").main.get_by_text("Settings").click()
    app.click("Logistic regression").click("Start training").sees("the best of 2 on the validation rows")
    app.click("Compare and promote").sees("No model is live yet").sees("The one rule")
    app.go("Score").sees("this one is not promoted").go("Models")

    app.choose("Model", "Logistic regression").click("Promote").sees("Live")
    app.choose("Model", "XGBoost").sees("Challenger v1 against the live model, v2").sees("95% interval")
    app.click("Promote").click("Score with it").sees("chance of fraud")
    assert app.main.get_by_label("Model").first.input_value() == "v1 · XGBoost on wallet (live)"
    assert "not promoted" not in app.main.inner_text()

    app.go("Models").tab("Threshold").click("Recall target").click("Use this threshold")
    assert [
        entry.model.number for entry in list_models(enter_workspace(OWNER, demo=False)) if entry.live
    ] == [3]
    bundle.write_bytes(app.tab("Registry").download("Export"))
    app.click("Roll back to v1").sees("rolled back")

    app.go("Data").click("Delete").click("Delete for good").go("Models")
    for name, text in (
        ("Performance", "Calibration"),
        ("Features", "leans most"),
        ("Mistakes", "Worst misses"),
    ):
        app.tab(name).sees(text)
    app.tab("Ablation").click("Run the ablation").sees("dataset is not here")

    app.click("Demo").tab("Registry").upload(bundle).sees("Settings of v2")
    app.tab("Performance").sees("Confusion matrix").sees("came without scored rows")


def test_data_without_new_balances_is_trained_by_the_default_recipe(fresh_app, tmp_path):
    simulate(3000).drop("newbalanceOrig", "newbalanceDest").write_csv(tmp_path / "cards.csv")
    app = fresh_app.open("data").upload(tmp_path / "cards.csv").sees("3,000").go("Train")
    app.main.get_by_text("Settings").click()
    app.fill("Seed", 1).sees("XGBoost (seed 1) on 3,000 rows")


def test_a_run_survives_a_reload_stops_and_tells_of_a_killed_worker(fresh_app):
    def start_a_long_search():
        app.main.get_by_text("Settings").click()
        app.fill("Search, seconds", 600).click("Start training")
        return list_jobs(demo, train_job)[0]

    app = fresh_app.open("train")
    demo = enter_workspace(OWNER, demo=True)
    job = start_a_long_search()
    app.open("train").sees("Loss while learning").click("Stop").sees("was stopped")
    assert not psutil.pid_exists(job.pid)

    psutil.Process(start_a_long_search().pid).kill()
    app.sees(re.compile("failed. The worker process was killed"))
    assert [entry.model.name for entry in list_models(demo)] == ["Demo model"]
