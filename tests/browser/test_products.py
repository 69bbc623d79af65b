import io
import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from trustguard import train
from trustguard.data.simulation.mobile_money import simulate
from trustguard.data.writing import table_bytes
from trustguard.desk.queue import Search
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import OWNER
from trustguard.services.desk.queue import find_cases
from trustguard.services.modelling.datasets import import_upload
from trustguard.services.modelling.registry import import_model, promote_model

pytestmark = pytest.mark.slow


def card_payments(rows):
    """Every twenty-fifth is a fraud, and far larger than the others."""
    random, fraud = np.random.default_rng(0), np.arange(rows) % 25 == 0
    return pl.DataFrame(
        {
            "Txn ID": [f"T{row}" for row in range(rows)],
            "Txn Date": [datetime(2026, 3, 13) + timedelta(minutes=41 * row) for row in range(rows)],
            "Account": [f"A{number}" for number in random.integers(60, size=rows)],
            "Amount": (random.uniform(100, 2_000, rows) + 50_000 * fraud).round(2),
            "Is Fraud": fraud.astype(int),
        }
    )


def test_two_products_a_correction_and_a_withdrawal(fresh_app, tmp_path):
    app, context, cards = fresh_app, enter_workspace(OWNER, demo=False), card_payments(1_550)
    past, today = cards.head(1_500), cards.tail(50).drop("Is Fraud")
    wallet = import_model(context, "w.tgm", train(simulate(3_000), model="logistic").to_bytes(), "Wallet")
    promote_model(context, wallet.model.id)
    import_upload(context, io.BytesIO(table_bytes(past, "csv")), "past.csv")
    (tmp_path / "c.tgm").write_bytes(train(past, hyperparameters={"trees": 20}).to_bytes())
    assert app.open("batch?workspace=own").main.get_by_label("Product", exact=True).count() == 0

    app.go("Models").tab("Registry").main.get_by_text("Import for a particular product").click()
    app.fill("New product", "Cards").upload(tmp_path / "c.tgm").sees("no stored transactions")
    app.click("Promote").click("Promote it anyway").sees("Live: Cards v2 · Wallet v1")
    app.quick_click("Fill the history", again_after_ms=100)
    expect(app.main).not_to_contain_text("no stored transactions")
    assert find_cases(context, Search()).total == 0
    app.go("Home").sees("Live model of Wallet").sees("Live model of Cards").sees("1,500 transactions")
    assert app.go("Batch").subject("product") == "Cards"

    today.write_csv(tmp_path / "today.csv")
    app.choose("Product", "Wallet").upload(tmp_path / "today.csv")
    app.sees("Transaction history of Cards: 50 new").sees("2 filed in the queue")
    assert app.subject("product") == "Cards"

    # The corrected export has UTC times, five hours behind the local ones.
    today[0, "Amount"] = 500.0
    in_utc = (pl.col("Txn Date") - timedelta(hours=5)).dt.to_string("%FT%TZ")
    today.with_columns(in_utc).write_csv(tmp_path / "fixed.csv")
    app.upload(tmp_path / "fixed.csv").sees("In which time zone")
    app.type("Local time zone", "Asia/Karachi").click("Use this zone")
    app.sees("49 repeated, 1 corrected").sees("1 withdrawn")
    assert find_cases(context, Search(product="Cards")).total == 1

    app.click("File conventions")
    assert app.value("Time zone") == "Asia/Karachi" and "default" in app.value("Numbers like 12.500")
    app.choose("Numbers like 12.500", "Decimal point").click("Save").reload().click("File conventions")
    assert app.value("Numbers like 12.500") == "Decimal point"

    app.reload().click("Uploads")
    expect(app.page.get_by_role("dialog")).to_contain_text("49 repeated, 1 corrected")

    app.reload().click("Withdraw").quick_click("Withdraw the upload", again_after_ms=100)
    app.sees("Removed: 1 correction. Kept: 49 transactions that another")
    assert app.errors() == [] and find_cases(context, Search(product="Cards")).total == 2
    app.reload().sees(re.compile("fixed.csv, was withdrawn"))
    app.go("Queue").choose("Product", "Wallet").sees("No case matches")
    app.choose("Product", "Cards").sees("2 cases that match")
