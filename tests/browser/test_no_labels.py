"""A new user with an export that has no labels."""

import re

import polars as pl
import pytest

import trustguard

pytestmark = pytest.mark.slow
MISNAMED = re.compile(r"probabilit|chance|expected loss", re.IGNORECASE)


@pytest.fixture
def bank(tmp_path):
    rows = trustguard.simulate_bank(20_000, seed=5).transactions
    rows.drop("Is Fraud", "Fraud Reported Date").write_csv(tmp_path / "export.csv")
    frauds = rows.filter(pl.col("Is Fraud") == 1).sample(40, seed=0)
    frauds.select("Transaction ID").write_csv(tmp_path / "frauds.csv")
    return rows


def names_its_score_rightly(app):
    assert not MISNAMED.search(app.main.text_content())
    assert app.errors() == []


def test_an_export_becomes_a_queue_and_no_page_calls_its_score_a_probability(fresh_app, bank, tmp_path):
    app = fresh_app.open("data").upload(tmp_path / "export.csv").sees("Start with what is unusual")
    names_its_score_rightly(app)
    app.quick_click("Find unusual transactions", again_after_ms=200).sees("the worst first")
    names_its_score_rightly(app)
    names_its_score_rightly(app.click("Take next").sees("anomaly score"))
    for page in ("Home", "Score", "Monitoring", "Train", "Data", "Models"):
        names_its_score_rightly(app.go(page))
    for tab in ("Performance", "Features", "Mistakes", "Ablation", "Registry", "Threshold"):
        names_its_score_rightly(app.tab(tab))
    app.fill("Alerts that the team can review a day", 5).sees("about 5 alerts a day")
    names_its_score_rightly(app.click("Use this threshold"))
    assert app.subject("version") == "2"

    app.go("Rules").sees("Large payment to a new payee").click("Switch on").sees("Saved")
    names_its_score_rightly(app)
    names_its_score_rightly(app.tab("Your rules").click("Try it on past data").sees("No fraud is known"))
    names_its_score_rightly(app.go("Batch").upload(tmp_path / "export.csv").sees("filed in the queue"))


def test_a_list_of_frauds_labels_a_dataset(fresh_app, bank, tmp_path):
    app = fresh_app.open("data").upload(tmp_path / "export.csv").sees("list of confirmed frauds")
    app.main.locator("input[type=file]").last.set_input_files(tmp_path / "frauds.csv")
    app.sees("Frauds named by the list: 40")
    app.click("Train a model on it").click("Start training").sees("Only 40 frauds are known")
