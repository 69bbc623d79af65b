import polars as pl
import pytest

from trustguard.data.simulation.mobile_money import simulate


@pytest.mark.slow
def test_the_data_page_shows_money_in_and_out_and_takes_a_correction(fresh_app, tmp_path):
    credited, row = pl.col("type") == "CASH_IN", pl.int_range(pl.len())
    statement = simulate(2_000).select(
        "step",
        "nameOrig",
        "isFraud",
        Debit=pl.when(~credited).then("amount"),
        Credit=pl.when(credited).then("amount"),
        Status=pl.when(row < 70).then(pl.lit("R5")).otherwise(pl.lit("Approved")),
    )
    statement.write_csv(tmp_path / "statement.csv")
    app = fresh_app.open("data").upload(tmp_path / "statement.csv").sees("Fraud rate")
    app.tab("In and out").sees("'Credit' is money in").sees("R5 is not understood")
    app.choose("R5 (70)", "Declined").click("Save meanings").sees("R5 is declined")
    app.tab("Roles").fill("Currency", "pkr").click("Save").tab("Patterns").sees("amount (PKR)")
    app.tab("In and out").sees("R5 is declined")
    app.tab("Distributions").sees("Correlations").tab("Left out").tab("Rows and quality").sees(
        "Duplicate rows"
    )
    assert not app.errors()
