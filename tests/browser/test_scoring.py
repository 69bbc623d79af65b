import io
import re

import polars as pl
import pytest
from playwright.sync_api import expect

from trustguard.demo import demo_transactions

MARKUP = "![a](b)<b> *d* :x: www.e.org $e$ ->"  # A message quotes only 40 characters of a cell.
CUT_OFF = """selector => [...document.querySelectorAll(selector)].filter(each => {
    const { left, right } = each.getBoundingClientRect();
    const outside = left < 0 || right > innerWidth || each.scrollWidth > each.clientWidth + 1;
    return each.checkVisibility() && outside;
}).map(each => each.textContent)"""


def verdict(app):
    return app.main.locator(".tg-verdict")


def number_in(app, label):
    return float(app.main.get_by_label(label, exact=True).input_value())


@pytest.fixture(scope="module")
def recent():
    return demo_transactions().tail(600)


def test_an_analyst_scores_edits_and_reads_the_report(app):
    app.open().sees("Live model").click("Score a transaction").sees("trained on simulated data")
    expect(verdict(app)).to_contain_text("Alert: hold it")
    chart = app.main.locator(".tg-waterfall")
    expect(chart).to_contain_text("SHAP, in log-odds")
    expect(chart).to_be_in_viewport(ratio=1)
    closed = chart.locator(".tg-step:visible").count()
    chart.get_by_text("other facts").click()
    assert chart.locator(".tg-step:visible").count() > closed

    app.fill("Amount (PKR)", 123)
    expect(verdict(app)).to_contain_text("down from")
    assert number_in(app, "Balance after") == pytest.approx(number_in(app, "Balance before") - 123)
    app.fill("Balance after", 1)
    expect(verdict(app)).to_contain_text("does not change by the amount")
    app.fill("Balance before", "")
    expect(verdict(app)).to_contain_text("is blank")

    app.click("Ordinary")
    expect(verdict(app)).to_contain_text("Low risk")
    expect(verdict(app)).to_contain_text("earlier transaction")
    app.click("Pick a row").click("Score row 1").sees("Row 1 of Simulated")
    assert number_in(app, "Amount (PKR)") == demo_transactions()["amount"][0]

    app.click("Likely fraud").fill("Amount (PKR)", 98_765)
    app.click("Read the risk report").sees("PKR 98,765").sees(re.compile(r"\b(page|p\.) \d+"))
    assert number_in(app.go("Score"), "Amount (PKR)") == 98_765


def test_a_file_with_bad_cells_is_scored_in_a_workspace_with_no_model(app, recent, tmp_path):
    given = recent.with_columns(pl.col("amount", "type").cast(pl.String))
    given[1, "amount"], given[2, "amount"], given[3, "type"] = MARKUP, None, MARKUP
    given.write_csv(tmp_path / "march.csv")
    app.open("batch").use_own_workspace().upload(tmp_path / "march.csv").sees("in 600 transactions")
    app.sees("trained on simulated data").sees("Not scored: 1").sees("Line 3: column 'amount'")

    app.main.get_by_test_id("stDataFrame").first.hover()
    expect(app.main.get_by_label("Search", exact=True).first).to_be_visible()
    expect(app.main.get_by_label("Download as CSV").first).to_have_count(1)
    expect(app.main.get_by_label("Download as CSV").first).to_be_hidden()

    app.fill("Open any line by its number", 5)
    expect(verdict(app)).to_contain_text(MARKUP)
    warning = app.main.get_by_test_id("stAlertContentWarning")
    assert MARKUP in warning.inner_text()
    assert warning.locator("a, img").count() == verdict(app).locator("a, img").count() == 0
    app.fill("Open any line by its number", 3)
    assert "Line 3 was not scored" in app.errors()[0]

    app.open("batch").main.get_by_role("tab", name="How the model did").click()
    results = pl.read_csv(io.BytesIO(app.sees("Frauds caught").download("CSV")), infer_schema=False)
    assert results["nameOrig"].equals(recent["nameOrig"])
    assert results["fraud_probability"].is_null().arg_true().to_list() == [1]
    app.click("Delete").click("Delete for good").sees("What the file needs")


@pytest.mark.slow
def test_nothing_is_cut_off_or_covered_on_a_laptop_or_a_phone(app):
    app.page.set_viewport_size({"width": 1280, "height": 800})
    app.open("batch").click("Score a sample").sees("Riskiest rows")
    listed = app.main.get_by_test_id("stDataFrame").first
    expect(listed).to_be_in_viewport(ratio=1)
    assert listed.bounding_box()["width"] > 950

    app.page.set_viewport_size({"width": 390, "height": 800})
    sidebar = app.page.get_by_test_id("stSidebar")
    for leave in (lambda: app.go("Score"), app.reload):
        app.page.get_by_test_id("stExpandSidebarButton").click()
        expect(sidebar).to_have_attribute("data-collapsed", "false")
        leave()
        expect(sidebar).to_have_attribute("data-collapsed", "true")
    expect(verdict(app)).to_be_in_viewport(ratio=1)
    assert app.page.evaluate(CUT_OFF, ".tg-verdict li, .tg-fact, .tg-fact b, .tg-effect") == []
    header = app.page.get_by_test_id("stHeader")
    expect(header).not_to_have_css("backdrop-filter", "none")
    assert app.main.locator("h1").bounding_box()["y"] >= header.bounding_box()["height"]


def test_a_file_that_cannot_be_used_gets_one_message(app, recent, tmp_path):
    (tmp_path / "empty.csv").touch()
    recent.drop("amount").write_csv(tmp_path / "short.csv")
    app.open("batch")
    for name, cause in {"empty.csv": "is empty", "short.csv": "Missing column 'amount'"}.items():
        app.upload(tmp_path / name).sees(cause)
        assert len(app.errors()) == 1
