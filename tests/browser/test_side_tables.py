import pytest
from playwright.sync_api import expect

from tests.side_tables.conftest import make_export

pytestmark = pytest.mark.slow


def give(app, label, *paths):
    box = app.main.get_by_test_id("stFileUploader").filter(has_text=label)
    box.locator("input[type=file]").set_input_files(paths)
    return app.settle()


def test_attaching_training_scoring_and_refreshing(fresh_app, tmp_path):
    app, export = fresh_app, make_export()
    tables = {"customers": export.customers, "events": export.events.head(-40), "newer events": export.events}
    tables |= {"payments": export.payments.head(-100), "today": export.payments.tail(100).drop("Fraud")}
    tables["stock"] = export.customers.select("Date of Birth")
    files = {name: tmp_path / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        table.write_csv(files[name])

    app.open("data").upload(files["payments"]).sees("2,300").tab("Side tables")
    give(app, "Side tables to attach", files["stock"]).sees("shares no column with the payments")
    give(app, "Side tables to attach", files["customers"], files["events"]).sees(
        "100.0% of payments find their row"
    )
    give(app, "Side tables to attach", files["events"]).reload().sees(
        "These kinds of 'Event Type' are counted"
    )
    expect(app.main.get_by_role("button", name="Detach")).to_have_count(2)

    app.go("Train").click("Start training").sees("Trained v1")
    app.go("Score").sees("SIM")
    app.go("Batch").main.get_by_text("Side tables", exact=True).click()
    give(app, "Newer side tables", files["newer events"]).sees("40 added")
    give(app, "Newer side tables", files["newer events"]).sees("Last file: 0 added")
    app.main.locator("input[type=file]").first.set_input_files(files["today"])
    app.sees("Riskiest rows").sees("SIM")
