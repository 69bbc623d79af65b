import json
import re
from dataclasses import replace

import polars as pl
import psycopg
import pytest

from trustguard import train
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.desk.cases import Outcome
from trustguard.desk.queue import Search, View
from trustguard.ledger.labels import ORIGIN, LabelSource
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import OWNER, Actor, Clearance, Context
from trustguard.services.desk import cases
from trustguard.services.desk.alerts import open_case
from trustguard.services.desk.queue import find_cases
from trustguard.workspace import datasets, registry
from trustguard.workspace.folder import open_workspace

pytestmark = pytest.mark.slow

DEMO_HOURS = 743


def fill_in_closing(app, outcome, reason):
    app.click("Close")
    app.page.get_by_test_id("stRadio").get_by_text(outcome, exact=True).click()
    app.page.get_by_label("Reason", exact=True).fill(reason)


def next_month(tmp_path, *changes):
    """Unlabelled traffic that follows the demo's."""
    rows = simulate(6_000, seed=11).drop("isFraud")
    rows.with_columns(pl.col("step") + DEMO_HOURS, *changes).write_csv(tmp_path / "next.csv")
    return tmp_path / "next.csv"


def test_batch_take_next_read_the_report_close_and_retrain_with_that_label(fresh_app, tmp_path):
    app = (
        fresh_app.open("batch").upload(next_month(tmp_path)).sees(re.compile(r"[1-9]\d* filed in the queue"))
    )
    context = enter_workspace(OWNER, demo=True)
    app.go("Queue")
    old = [
        c
        for c in find_cases(context, Search(), size=999).cases
        if any(a.time <= DEMO_HOURS for a in cases.open_file(context, c.number).alerts)
    ]
    cases.assign(context, old, "Someone else")

    app.click("Take next").sees("The account against its norm").sees("owner took the case")
    (case,) = find_cases(context, Search(view=View.MINE)).cases
    app.page.get_by_role("tab", name="Risk report").click()
    assert json.loads(app.sees("Duties that apply").download("JSON"))["citations"]
    fill_in_closing(app, "Fraud", "The customer denies it")
    app.click("Close the case").sees("Closed: Fraud").sees("as it was when it was decided")

    app.go("Train").click("Use transaction history").sees("analyst's decision").click("Start training").sees(
        "Average precision"
    )
    trained = registry.listed(context.workspace)[0]
    rows = datasets.get(context.workspace, trained.dataset_id).read()
    learnt = rows.filter(pl.col(ORIGIN) == LabelSource.DECISION, pl.col("step") > DEMO_HOURS)
    assert learnt.select("nameOrig", "isFraud").rows() == [(case.account, 1)] * case.alerts
    assert trained.product == case.product and app.errors() == []


def test_a_stale_edit_is_refused_on_the_page(app):
    app.open("queue").take_next()
    context = Context(Actor("Sana", Clearance.ANALYST), open_workspace(app.server.home / "demo", demo=True))
    number = int(app.subject("case"))
    fill_in_closing(app, "Legitimate", "Looks fine")
    cases.close(context, [cases.open_file(context, number).case], Outcome.FRAUD, "Denied by the customer")
    app.click("Close the case").sees("Closed: Fraud")
    assert "changed while you had it open: Sana closed it as fraud" in app.errors()[0]


def test_a_rule_is_built_tried_switched_on_and_logged(app):
    app.open("rules").click("New rule").fill("Name", "Huge *amounts*").fill("Limit", 9_000_000)
    app.click("Try it on past data").sees("Frauds that the model missed").click("Save and switch on")
    app.sees("amount > PKR 9,000,000").sees("Huge *amounts*")
    app.go("Audit").fill("Search the log", "huge rule saved").sees("Entries: 1,").click("Verify").click(
        "Verify the chain"
    )
    assert app.page.get_by_text("No entry was edited or removed").is_visible()


def test_changed_traffic_is_filed_and_drifts_but_a_sample_is_kept_out(fresh_app, tmp_path):
    app = fresh_app.open("monitoring").sees("No need to retrain")
    app.go("Batch").upload(next_month(tmp_path, pl.col("amount") * 5)).sees("filed in the queue")
    app.go("Monitoring").sees("The latest file looks broken").sees(
        re.compile(r"Amount is [\d.]+ times the usual")
    )
    assert app.click("Management report").download("Download the PDF").startswith(b"%PDF")
    app.page.keyboard.press("Escape")

    simulate(6_000, seed=12).group_by("isFraud").head(100).write_csv(tmp_path / "balanced.csv")
    app.go("Batch").upload(tmp_path / "balanced.csv").sees("50% of it is fraud")
    app.click("File it as real traffic").sees("Transaction history: 200 new")


def test_a_note_outlasts_a_database_outage(new_postgresql, home, serve, visitor, monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", new_postgresql())
    context, rows = enter_workspace(OWNER, demo=False), simulate(3_000)
    model = train(rows, model="logistic", schema=replace(simulated_schema(), simulated=False))
    number = open_case(context, "bank", model, rows.row(0, named=True))
    database = context.workspace.engine.url.database
    with serve(home) as server, psycopg.connect(new_postgresql(), autocommit=True) as operator:
        app = visitor(server).open(f"case?workspace=own&case={number}").type("Note", "She denies it")
        operator.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
        operator.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [database]
        )
        app.quick_click("Add note").sees("PostgreSQL")
        assert app.value("Note (not saved yet)") == "She denies it"

        operator.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
        app.click("Try again").sees("Notes and history")
        assert app.value("Note") == "She denies it" and "wrote a note" not in app.main.inner_text()
        app.click("Add note").sees("wrote a note")
    assert [event.text for event in cases.open_file(context, number).history].count("She denies it") == 1
