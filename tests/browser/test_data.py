import polars as pl
import pytest

from trustguard.data.simulation.mobile_money import simulate
from trustguard.data.writing import write_table

pytestmark = pytest.mark.slow


def test_a_file_is_imported_corrected_profiled_and_deleted(fresh_app, tmp_path):
    sample = simulate(4_000).filter((pl.col("isFraud") == 1) | (pl.col("step") % 4 == 0))
    sample = sample.rename({"isFraud": "**Outcome**"}).with_columns(queue=pl.col("**Outcome**") * 3)
    write_table(sample, tmp_path / "march.csv")
    (tmp_path / "empty.csv").touch()
    frauds = sample["**Outcome**"].sum()

    app = fresh_app.open("data").sees("Simulated data").sees("Fraud rate by type")
    app.upload(tmp_path / "empty.csv").sees("The file is empty")
    app.upload(tmp_path / "march.csv").sees("Does one of these columns mark fraud?")

    app.choose("Label", "**Outcome**").choose("Amount", "nameOrig").click("Save")
    assert "both the amount and the account" in app.errors()[0]
    app.choose("Amount", "amount").click("Save").sees("Is this file a sample?").sees("Label **Outcome**")
    app.sees("Left out as a leak").sees("queue")

    app.main.get_by_label("or the true fraud rate, in %").fill("1")
    app.click("It is a sample").sees("1.00%").sees(f"{frauds / sample.height:.1%} of the sample")
    app.tab("Patterns").sees("Fraud rate by hour").sees("Volume per day")
    app.tab("Left out").sees("repeats the search for leaks")
    app.tab("Distributions").sees("Correlations").choose("Column", "Type").sees("Cash out")
    app.tab("Rows and quality").sees("Duplicate rows: 0")

    app.open("data").sees("99.00%").click("Delete").click("Delete for good").sees("Import your first dataset")
    app.fill("Path", tmp_path / "march.csv").sees(f"{sample.height:,}")


def test_pages_ask_which_value_is_fraud_and_whether_days_come_first(fresh_app, tmp_path):
    hours, verdicts = (
        pl.duration(hours="step"),
        pl.col("isFraud").replace_strict({1: "Confirmed", 0: "Cleared"}),
    )
    rows = simulate(3_000).with_columns(step=pl.datetime(2026, 3, 13) + hours, isFraud=verdicts)
    noise = rows.with_columns(pl.col("isFraud").shuffle(seed=1))
    noise.write_csv(tmp_path / "march.csv")
    app = fresh_app.open("data").upload(tmp_path / "march.csv").sees("Which value of isFraud means fraud?")
    assert "Fraud rate" not in app.main.inner_text()
    app.main.get_by_text("Confirmed").click()
    app.quick_click("Use these values").sees("Fraud rate")

    app.go("Train").click("Start training").sees("no better than").click("Compare and promote")
    app.click("Promote").sees("No model is live yet").click("Promote it anyway").sees("Score with it")

    for day in ("06", "07"):
        rows.tail(50).with_columns(step=pl.lit(f"{day}/05/2026 09:15")).write_csv(tmp_path / f"{day}.csv")
    app.go("Batch").upload(tmp_path / "06.csv").sees("06/05/2026").click("Day first").sees(
        "in 50 transactions"
    )
    app.upload(tmp_path / "07.csv").sees("in 50 transactions").click("Read the risk report").sees(
        "7 May 2026"
    )
