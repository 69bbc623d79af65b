"""What version 0.1.0 stored opens whole, and gives the same scores."""

import io
import json
import shutil
import zipfile
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from fastapi.testclient import TestClient

import trustguard
from trustguard.api.app import create_app
from trustguard.desk.policy import Policy
from trustguard.desk.queue import Search, View
from trustguard.ledger import labels
from trustguard.scoring.batch import read_for
from trustguard.services.admin.tokens import create_token, list_tokens
from trustguard.services.context import owner_context
from trustguard.services.desk import cases, queue
from trustguard.services.desk.details import details_of
from trustguard.services.desk.disputes import falling_due
from trustguard.services.desk.monitoring import desk_figures
from trustguard.services.desk.profiles import open_profile, search_for
from trustguard.services.desk.rules import list_rules
from trustguard.services.desk.strs import str_register
from trustguard.services.history import history_of
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.jobs.runs import list_jobs
from trustguard.services.modelling.registry import list_models
from trustguard.services.products import list_products
from trustguard.services.scoring.batches import BatchRun, batch_job
from trustguard.services.scoring.scorers import list_scorers
from trustguard.sqlite import sqlite3
from trustguard.workspace import audit, datasets, documents


@pytest.fixture(scope="module")
def released(shared):
    return shared / "released" / "0.1.0"


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory):
    """Queries the released database without any of today's code."""
    with zipfile.ZipFile(released / "workspace.zip") as archive:
        file = archive.extract("trustguard.db", tmp_path_factory.mktemp("released"))
    with closing(sqlite3.connect(file)) as connection:
        yield lambda query: connection.execute(query).fetchall()


def test_the_released_workspace_opens_whole(released, stored, database, command):
    code, said = command("restore", released / "workspace.zip")
    assert code == 0, said
    context = owner_context()
    assert context.workspace.engine.dialect.name == database
    check_log(context.workspace, stored)
    check_stores(context)
    check_desk(context)
    check_search(context)
    headers = {"Authorization": f"Bearer {create_token(context, 'new')}"}
    with TestClient(create_app(context.workspace), headers=headers) as client:
        check_retries(client, stored)
        assert [product.transactions for product in list_products(context)] == [37_394]
        check_next_payments(client, released)


def test_a_dispute_that_was_answered_in_the_release_stays_answered(released, home):
    with zipfile.ZipFile(released / "workspace.zip") as archive:
        archive.extractall(home)
    with closing(sqlite3.connect(home / "trustguard.db")) as connection, connection:
        connection.execute("UPDATE cases SET due_on = NULL")
    context = owner_context()
    queue.set_policy(context, Policy(time_zone="Asia/Karachi"))
    (case,) = (c for c in queue.find_cases(context, Search(view=View.ALL), size=100).cases if c.notice_on)
    assert case.complaint.answered_at and cases.assign(context, [case], "Sana")[0].due_at is None


def check_log(workspace, stored):
    entries = audit.latest(workspace, 100)[::-1]
    assert [(entry.hash,) for entry in entries] == stored("SELECT hash FROM audit ORDER BY number")
    assert len(entries) == 19 and audit.first_break(workspace) is None


def check_stores(context):
    (dataset,) = datasets.listed(context.workspace)
    assert dataset.read().height == dataset.rows == 29_756
    (model,) = list_models(context)
    assert model.live and model.bundle.version == "57d97e46aaa8" and len(model.review.test.labels)
    assert history_of(context, "past", model.bundle.schema).records().height == 37_394
    (document,) = documents.listed(context.workspace)
    assert document.document.title in document.path.read_text()
    assert [token.name for token in list_tokens(context)] == ["switch"]
    (batch,) = (BatchRun(context, job) for job in list_jobs(context, batch_job))
    assert trustguard.read_table(io.BytesIO(batch.export("csv"))).height == batch.summary.rows == 7_371
    riskiest = batch.listed()
    assert batch.explain(riskiest[0, 0]).probability == pytest.approx(riskiest["fraud_probability"][0])


def check_desk(context):
    found = queue.find_cases(context, Search(view=View.ALL), size=100).cases
    assert len(found) == 31
    assert sum(case.closed for case in found) == 2
    (disputed,) = (case for case in found if case.notice_on)
    ((due, deadline),) = falling_due(context, datetime(2100, 1, 1, tzinfo=UTC))
    assert (due, deadline.at, deadline.on) == (disputed, disputed.due_at, disputed.due_on)
    (record,) = str_register(context)
    assert record.stage == "Approved" and record.grounds and record.case.str_approved_by
    alerts = [(case, alert) for case in found for alert in cases.open_file(context, case.number).alerts]
    assert len(alerts) == 49
    for _, alert in alerts:
        assert cases.explanation_of(context, alert).probability == pytest.approx(alert.probability)
    decided = [cases.report_on(context, case, alert) for case, alert in alerts if alert.outcome]
    assert len(decided) == 8
    origins = Counter(row["origin"] for row in context.workspace.rows(labels.table.select()))
    assert origins == {labels.LabelSource.DECISION: 8, labels.LabelSource.CHARGEBACK: 8}
    assert [rule.name for rule in list_rules(context)] == ["Large"]


def check_retries(client, stored):
    kept = [[*map(json.loads, row)] for row in stored("SELECT identity, answer FROM api_answers")]
    sent = [
        {
            "Transaction ID": payment["id"],
            "Txn Date": str(datetime(1970, 1, 1) + timedelta(microseconds=payment["time"])),
            "Card Number": payment["account"],
            "Terminal ID": payment["counterparty"],
            "Amount (PKR)": payment["amount"],
        }
        for payment, _ in kept
    ]
    assert len(kept) == 267
    assert answers_to(client, sent) == [answer for _, answer in kept]


def check_next_payments(client, released):
    expected = pl.read_csv(
        released / "next.csv", schema_overrides={"Card Number": pl.String, "Terminal ID": pl.String}
    )
    answers = answers_to(client, expected.drop("fraud_probability", "history_rows").to_dicts())
    assert [answer["history_rows"] for answer in answers] == expected["history_rows"].to_list()
    probabilities = [answer["fraud_probability"] for answer in answers]
    assert probabilities == pytest.approx(expected["fraud_probability"].to_list())


def answers_to(client, payments):
    sent = [{"id": payment["Transaction ID"], "transaction": payment} for payment in payments]
    response = client.post("/v1/score/batch", json={"transactions": sent})
    assert response.status_code == 200, response.text
    return response.json()["results"]


@pytest.fixture
def unpacked(released, home):
    """The workspace as the release left it, not yet opened."""
    with zipfile.ZipFile(released / "workspace.zip") as archive:
        archive.extractall(home)
    return home


def edit(home, script):
    with closing(sqlite3.connect(home / "trustguard.db")) as connection:
        connection.executescript(script)


def transactions():
    return [product.transactions for product in list_products(owner_context())]


def test_the_upgrade_waits_for_a_lost_file_and_either_copy_of_it_will_do(unpacked, command, caplog):
    by_account = next(unpacked.glob("ledger/*.account.parquet"))
    by_payee = by_account.with_name(by_account.name.replace("account", "counterparty"))
    sound = by_payee.read_bytes()
    by_account.write_bytes(by_account.read_bytes()[:-50])
    by_payee.unlink()
    code, said = command("products", "list")
    assert code == 2 and by_account.name in said and "Put the file back" in said
    by_payee.write_bytes(sound)
    caplog.clear()
    assert transactions() == [37_394] and by_account.name in caplog.text
    check_desk(owner_context())


@pytest.mark.parametrize("way", ["backup", "restore"])
def test_what_is_left_of_a_released_workspace_can_be_salvaged(unpacked, command, tmp_path, monkeypatch, way):
    lost = next(unpacked.glob("ledger/*.account.parquet"))
    for copy in unpacked.glob(f"ledger/{lost.name.partition('.')[0]}.*"):
        copy.unlink()
    file = tmp_path / "left.zip"
    if way == "restore":
        shutil.make_archive(file.with_suffix(""), "zip", unpacked)
        monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "elsewhere"))
    for options, expected in (((), 2), (("--salvage",), 1)):
        code, said = command(way, file, *options)
        assert code == expected and lost.name in said
    assert queue.find_cases(owner_context(), Search(view=View.ALL)).total == 31


def test_alerts_outlive_a_forgotten_history_with_their_decisions(unpacked):
    tables = ("ledger_segments", "ledger_recent", "ledger_labels", "api_answers")
    edit(unpacked, "".join(f"DELETE FROM {table};" for table in tables))
    context = owner_context()
    scorer, (job,) = list_scorers(context)[0], list_jobs(context, batch_job)
    assert transactions() == [0]
    assert desk_figures(context, scorer, days=36_500).verdicts.decided == 8

    batch = BatchRun(context, job)
    alerted = pl.read_parquet(io.BytesIO(batch.export("parquet"))).filter("alert")
    every = scorer.bundle.with_threshold(1e-9)
    receipt = ingest(context, Arrival("past", every, read_for(every, alerted), "again.csv", alerted))
    assert (receipt.counts.added, receipt.filed.repeated) == (batch.summary.alerts,) * 2 != (0, 0)


def test_rules_go_on_covering_every_source_and_a_history_needs_no_model(unpacked):
    edit(
        unpacked,
        "UPDATE ledger_segments SET source = 'older'; UPDATE ledger_recent SET source = 'older';"
        "UPDATE ledger_labels SET source = 'older';"
        """UPDATE rules SET definition = replace(definition, '"raise"', '"quieten"');""",
    )
    context = owner_context()
    for product in ("past", "older"):
        assert [rule.effect for rule in list_rules(context, product)] == ["suppress"]
    older = history_of(context, "older", list_scorers(context)[0].bundle.schema)
    records = older.labelled(older.records(), explained=True)
    assert records.height == 37_394 and records["cell:Card Number"].null_count() == 0
    assert (records[labels.ORIGIN] == labels.LabelSource.CHARGEBACK).sum() == 8


FAMILIES = ["xgboost", "random-forest", "logistic", "ann"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_released_bundle_gives_its_scores(released, family):
    expected, history = pl.read_csv(released / "scores.csv"), pl.read_parquet(released / "history.parquet")
    bundle = trustguard.load_bundle(released / f"{family}.tgm")
    scored = trustguard.score(bundle, expected.drop(FAMILIES), history=history)
    assert scored["fraud_probability"].to_list() == pytest.approx(expected[family].to_list(), rel=1e-5)


def check_search(context):
    file = cases.open_file(context, 1)
    (hit,) = (each for each in search_for(context, file.case.account).hits if each.cases)
    profile, alert = open_profile(context, hit.name), file.alerts[0]
    assert file.case in [each.case for each in profile.cases[0]] and alert.key in profile.activity.rows["key"]
    assert file.case.account in [each.value for each in details_of(context, alert).columns]
