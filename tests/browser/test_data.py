import polars as pl

from trustguard.data.simulator import simulate
from trustguard.data.writing import write_table


def open_tab(app, name):
    app.page.get_by_role("tab", name=name).click()
    return app.settle()


def test_a_file_is_imported_corrected_profiled_and_deleted(fresh_app, tmp_path):
    sample = simulate(4_000).filter((pl.col("isFraud") == 1) | (pl.col("step") % 4 == 0))
    sample = sample.rename({"isFraud": "**Outcome**"}).with_columns(queue=pl.col("**Outcome**") * 3)
    write_table(sample, tmp_path / "march.csv")
    (tmp_path / "empty.csv").touch()
    frauds = sample["**Outcome**"].sum()

    app = fresh_app.open("data").sees("Simulated data").sees("Fraud rate by type")
    app.upload(tmp_path / "empty.csv").sees("The file is empty")
    app.upload(tmp_path / "march.csv").sees("No column looks like a fraud label")

    app.choose("Label", "**Outcome**").choose("Amount", "nameOrig").click("Save")
    assert "both the amount and the account" in app.errors()[0]
    app.choose("Amount", "amount").click("Save").sees("Is this file a sample?").sees("Label **Outcome**")
    app.sees("Left out as a leak").sees("queue")

    app.main.get_by_label("or the true fraud rate, in %").fill("1")
    app.click("It is a sample").sees("1.00%").sees(f"{frauds / sample.height:.1%} of the sample")
    open_tab(app, "Patterns").sees("Fraud rate by hour").sees("Volume per day")
    open_tab(app, "Left out").sees("repeats the search for leaks")
    open_tab(app, "Distributions").sees("Correlations").choose("Column", "Type").sees("Cash out")
    open_tab(app, "Rows and quality").sees("Duplicate rows: 0")

    app.open("data").sees("99.00%").click("Delete").click("Delete for good").sees("Import your first dataset")
    app.fill("Path", tmp_path / "march.csv").sees(f"{sample.height:,}")
