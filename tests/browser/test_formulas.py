import pytest

from trustguard.data.simulation.bank.export import simulate_bank

pytestmark = pytest.mark.slow


def choose_field(app, label):
    app.main.get_by_role("combobox", name="Field").last.fill(label)
    app.page.get_by_role("option", name=label).first.click()
    return app.settle()


def test_a_formula_is_typed_trained_with_scored_and_used_in_a_rule(fresh_app, visitor, tmp_path):
    bank, file = simulate_bank(5000, seed=4), tmp_path / "bank.csv"
    opened = bank.customers.select("Customer ID", "Account Opened")
    bank.transactions.join(opened, "Customer ID", maintain_order="left").write_csv(file)
    app = fresh_app.open("data").upload(file).sees("5,000").go("Train")
    for section in ("Formulas", "Settings"):
        app.main.get_by_text(section, exact=True).click()
    for switch in ("Entities", "Refit on all the rows"):
        app.main.get_by_text(switch, exact=True).click()
    app.click("Add a formula").type("Feature name", "Young and new")
    app.type("Formula", "account_opened < 9e7 and is_fraud").sees("It is the label")
    assert app.control("Start training").is_disabled()
    formula = "account_opened < 9e7 and device_id_by_account_count == 0 and from_last_place > 1"
    app.type("Formula", formula).sees("On the first 4,000 rows: yes for")
    app.reload().click("Start training").sees("Trained v1 · XGBoost (formulas, no refit)")
    app.main.get_by_text("How v1 was trained").click()
    app.sees("History is also kept for: Device ID by account.").click("Compare and promote").click("Promote")

    app.go("Score").sees("chance of fraud").sees("Account opened")
    app.fill("Device ID", "DEV-NEW").fill("Latitude", 10.5).sees("edited")
    assert app.errors() == []

    choose_field(app.go("Rules").click("New rule"), "Young and new").click("Add a condition")
    choose_field(app, "Device ID: history").choose("Measure", "time since first seen").sees("hours")
    app.click("Try it on past data").sees("Frauds that the model missed")

    colleague = visitor(app.server).open("train?workspace=own")
    colleague.main.get_by_text("Formulas", exact=True).click()
    assert colleague.sees("The live model's are filled in.").value("Formula") == formula
    colleague.click("Remove").sees("XGBoost on 5,000 rows")
