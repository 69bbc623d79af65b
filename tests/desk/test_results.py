"""Trends, breakdowns and the two documents, each against a count made from the rows."""

import re
from dataclasses import replace
from datetime import date

import polars as pl
import pypdfium2
import pytest

from tests.desk.conftest import NEW_ROWS, PAST_ROWS, PRODUCT, live_desk
from tests.unattended.receivers import eventually
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.desk.cases import Outcome
from trustguard.desk.results import MODEL, Period
from trustguard.desk.rules import Condition, Rule
from trustguard.desk.tables import cases as case_table
from trustguard.models.recipes import Recipe
from trustguard.models.training import train
from trustguard.reports.formats import document_bytes
from trustguard.services.context import owner_context
from trustguard.services.desk import cases, rules
from trustguard.services.desk.alerts import open_case
from trustguard.services.desk.management import management_document, report_months
from trustguard.services.desk.monitoring import check_health, drift_trend, outcomes_of, trend
from trustguard.services.history import fill_history
from trustguard.services.jobs.runs import find_job
from trustguard.services.modelling.datasets import import_path
from trustguard.services.modelling.evaluation import held_out_outcomes
from trustguard.services.modelling.registry import find_model
from trustguard.services.modelling.training import start_training
from trustguard.services.modelling.validation import validation_document
from trustguard.services.uploads import withdraw_upload
from trustguard.workspace import datasets
from trustguard.workspace.folder import own_workspace


@pytest.fixture
def workspace():
    return own_workspace()


def text_of(document):
    return document_bytes(document, ".md").decode()


def test_live_results_agree_with_the_rows_and_follow_labels_and_withdrawals(desk, traffic):
    large = Rule("Large, as on 4111 1111 1111 1111", (Condition("amount", ">", 9e4),), on=True)
    rules.save_rule(desk.context, desk.scorer, large)
    rows = traffic.tail(NEW_ROWS).with_columns(
        by_model=desk.results()["alert"], by_rule=pl.col("amount") > 9e4
    )
    alert, fraud = pl.col("by_model") | pl.col("by_rule"), pl.col("isFraud") == 1
    upload = desk.score().upload
    assert outcomes_of(desk.context, desk.scorer).total()["undecided"] == rows.filter(alert).height
    fill_history(desk.context, PRODUCT, "labels", traffic.tail(NEW_ROWS), desk.scorer.bundle.schema)
    missed = rows.filter(fraud & ~alert).drop("by_model", "by_rule").row(0, named=True)
    open_case(desk.context, PRODUCT, desk.scorer.bundle, missed)

    sums = {
        "transactions": pl.len(),
        "alerts": alert.sum(),
        "caught": (fraud & alert).sum(),
        "false_alerts": (~fraud & alert).sum(),
        "value_missed": pl.col("amount").filter(fraud & ~alert).sum().round(),
    }
    outcomes = outcomes_of(desk.context, desk.scorer, "type")
    daily = trend(desk.context, desk.scorer, outcomes, Period.DAY)
    for found, by in ((daily, pl.col("step").dt.date()), (outcomes.by_category("type"), pl.col("type"))):
        expected = rows.group_by(by).agg(**sums).select(*sums)
        assert sorted(found.select(pl.col(*sums).cast(float).round()).rows()) == sorted(expected.rows())
        assert found["small"].to_list() == (found["frauds"] < 10).to_list()
    false = dict(outcomes.by_cause()[["group", "false_alerts"]].rows())
    assert false.pop(MODEL) == rows.filter(~fraud, "by_model").height
    assert list(false.values()) == [rows.filter(~fraud, "by_rule").height]
    weeks = trend(desk.context, desk.scorer, outcomes, Period.WEEK)["start"].to_list()
    assert drift_trend(desk.context, desk.scorer, Period.WEEK, weeks)
    assert "1111 1111" not in text_of(management_document(desk.context, desk.scorer))
    withdraw_upload(desk.context, upload.number)
    assert outcomes_of(desk.context, desk.scorer).total()["transactions"] <= 1


def test_the_management_report_adds_up_a_month_and_shows_no_customer_and_no_str(busy, command, tmp_path):
    case = busy.cases()[0]
    month = f"{busy.new.filter(nameOrig=case.account)['step'].max():%Y-%m}"
    cases.close(busy.context, [case], Outcome.FRAUD, "Confirmed")

    def change(**values):
        with busy.context.workspace.writing() as connection:
            connection.execute(case_table.update().where(case_table.c.number == case.number).values(values))
        return text_of(management_document(busy.context, busy.scorer, month))

    text = change(notice_on=date.today(), complaint={"refunded": 12_345.0, "recovered": 678.0})
    scored = busy.new.filter(pl.col("step").dt.strftime("%Y-%m") == month).height
    assert f"{scored:,} transactions were scored" in text and "Part of a month" in text
    assert "PKR 12,345" in text and "PKR 678" in text and "| Closed as fraud | 1 |" in text
    assert change(str_recommended_by="a", str_approved_by="b") == text
    assert not re.search(r"\bSTR|\d{13}", text) and case.account[-6:] not in text

    assert command("management-report", "--out", tmp_path / "m.pdf")[0] == 0
    assert "Fraud report" in pypdfium2.PdfDocument(tmp_path / "m.pdf")[0].get_textpage().get_text_range()
    assert command("management-report", "--out", tmp_path / "m.pdf", "--month", "1999-01")[0] == 2
    assert command("models", "validation", "v1", "--out", tmp_path / "v.docx")[0] == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dropped", "model", "month", "said"),
    [
        (["isFraud"], "anomaly", "1", "has not been measured against labels"),
        (["step"], "logistic", "all", "as its bundle reports"),
    ],
    ids=["anomaly on a counter", "no time"],
)
def test_both_documents_say_what_is_not_available(dropped, model, month, said):
    rows, schema = simulate(5000, seed=4).drop(dropped), simulated_schema()
    schema = replace(schema, columns=tuple(c for c in schema.columns if c.name in rows), simulated=False)
    desk = live_desk(
        owner_context(), "bank", train(rows.head(3500), schema=schema, model=model), rows.tail(1500)
    )
    fill_history(desk.context, "bank", "past", rows.head(3500), desk.scorer.bundle.schema)
    desk.score()
    text = text_of(validation_document(desk.context, desk.scorer.path.stem))
    assert said in text and "Not in this workspace" in text and "has no scored test rows" in text
    assert ("Not applicable: an anomaly score" in text) == (model == "anomaly")
    assert month in [each.name for each in report_months(desk.context, desk.scorer)]
    report = management_document(desk.context, desk.scorer, month)
    assert "This product's data has" in text_of(report) and document_bytes(report, ".pdf")
    assert {check.name: check.level for check in check_health(desk.context, desk.scorer)}["file"] == "fine"


@pytest.mark.slow
def test_the_breakdown_of_a_models_test_rows_adds_up_to_its_card(traffic, tmp_path):
    context = owner_context()
    traffic.head(PAST_ROWS).sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "past.parquet")
    dataset = import_path(context, tmp_path / "past.parquet")
    job = start_training(context, dataset.id, [Recipe(model="logistic")])
    eventually(lambda: not find_job(context, job.id).running, 180)
    entry = find_model(context, find_job(context, job.id).result[0])
    card, latest = entry.card.test, traffic.head(PAST_ROWS).sort("step").tail(entry.card.test.rows)
    outcomes = held_out_outcomes(context, entry, "type")
    for table, by in (
        (outcomes.by_category("type"), "type"),
        (outcomes.by_period(Period.DAY), pl.col("step").dt.date()),
    ):
        assert (table["caught"].sum(), table["false_alerts"].sum()) == (card.caught, card.false_alerts)
        expected = latest.group_by(by).agg(pl.len(), pl.sum("isFraud")).select("len", "isFraud")
        assert sorted(table[["transactions", "frauds"]].rows()) == sorted(expected.rows())
    text = text_of(validation_document(context, entry.model.id))
    assert f"catches {card.caught} of {card.frauds} frauds" in text and "has never been promoted" in text

    with context.workspace.writing() as connection:
        connection.execute(datasets.table.delete())
    text = text_of(validation_document(context, entry.model.id))
    assert "Results by period are not available" in text and "| Type |" in text
