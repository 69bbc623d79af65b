"""A small bank with a live model, and its three doors."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient

import trustguard
from trustguard.api.app import create_app
from trustguard.desk.evidence import keep_model
from trustguard.desk.queue import Search, View
from trustguard.desk.tables import alerts
from trustguard.ledger.records import rows_of
from trustguard.progress import silent
from trustguard.services.admin.tokens import create_token
from trustguard.services.context import Context, owner_context
from trustguard.services.desk import queue
from trustguard.services.history import history_of
from trustguard.services.jobs.runs import Run
from trustguard.services.modelling.registry import import_model, promote_model
from trustguard.services.scoring import batches
from trustguard.services.scoring.scorers import list_scorers
from trustguard.workspace import jobs
from trustguard.workspace.database import new_id

START = datetime(2026, 1, 5, 9)
TYPES = {
    "Txn ID": pl.String,
    "Time": pl.Datetime("us"),
    "Account": pl.String,
    "Payee": pl.String,
    "Amount": pl.Float64,
    "Dr/Cr": pl.String,
    "Status": pl.String,
    "Fraud": pl.Int64,
}


def payment(name, minutes=0, amount=100.0, account="A101", payee="B501", **cells):
    row = {
        "Txn ID": None if name is None else str(name),
        "Time": START + timedelta(minutes=minutes),
        "Account": account,
    }
    return (
        row | {"Payee": payee, "Amount": amount, "Dr/Cr": "DR", "Status": "Approved", "Fraud": None} | cells
    )


def table(rows):
    return pl.DataFrame(rows, infer_schema_length=None).cast({n: t for n, t in TYPES.items() if n in rows[0]})


@pytest.fixture(scope="session")
def training_rows():
    """Payments of 50,000 or more are fraud, and others are not."""
    random, rows = np.random.default_rng(0), []
    for number in range(2_500):
        fraud = random.random() < 0.025
        amount = round(random.uniform(50e3, 90e3) if fraud else random.uniform(50, 9e3), 2)
        parties = f"A{random.integers(100, 160)}", f"B{random.integers(500, 540)}"
        cells = {"Dr/Cr": "CR" if not fraud and number % 7 == 0 else "DR", "Fraud": int(fraud)}
        cells["Status"] = "Declined" if number % 11 == 0 else "Reversed" if number % 97 == 0 else "Approved"
        rows.append(payment(f"P{number}", 37 * number - 200_000, amount, *parties, **cells))
    return table(rows)


@pytest.fixture(scope="session")
def bundle(training_rows):
    """It alerts on large amounts, whatever their history."""
    settings = {"hyperparameters": {"trees": 20}, "refit": False}
    return trustguard.train(training_rows, complete=True, include=["Amount"], **settings)


@dataclass
class Bank:
    context: Context
    client: TestClient
    command: object
    folder: Path

    @property
    def scorer(self):
        return list_scorers(self.context)[0]

    def batch(self, rows, name="day.csv"):
        """The Batch page's job, in this process."""
        workspace, scorer, job_id = self.context.workspace, self.scorer, new_id()
        (folder := jobs.folder_of(workspace, job_id)).mkdir(parents=True)
        table(rows).write_csv(folder / batches.UPLOAD)
        arguments = {
            "name": name,
            "model": scorer.name,
            "product": scorer.product,
            "record": True,
            "vouched": True,
        }
        arguments["bundle"] = keep_model(workspace, scorer.bundle)
        with workspace.writing() as connection:
            jobs.add(
                connection, id=job_id, kind="batch_job", title=name, actor="owner", pid=0, arguments=arguments
            )
        batches.batch_job(Run(job_id, self.context, folder, silent), **arguments)
        return batches.BatchRun(self.context, jobs.get(workspace, job_id))

    def ingest(self, rows):
        table(rows).write_csv(self.folder / "night.csv")
        code, said = self.command("ingest", self.folder / "night.csv", "--json")
        assert code == 0, said
        return json.loads(said.splitlines()[0])

    def call(self, rows, ids=None):
        sent = [
            {"id": name, "transaction": row | {"Time": row["Time"] and row["Time"].isoformat()}}
            for name, row in zip(ids or [new_id() for _ in rows], rows, strict=True)
        ]
        response = self.client.post("/v1/score/batch", json={"transactions": sent})
        assert response.status_code == 200, response.text
        return response.json()["results"]

    def history(self):
        schema = self.scorer.bundle.schema
        history = history_of(self.context, self.scorer.product, schema)
        return rows_of(history.labelled(history.records().sort("time", "id", "status")), schema)

    def amounts(self):
        return self.history()["Amount"].to_list()

    def alerts(self):
        return self.context.workspace.rows(
            alerts.select().where(alerts.c.withdrawn_at.is_(None)).order_by("number")
        )

    def cases(self, view=View.OPEN):
        return queue.find_cases(self.context, Search(view=view), size=1000).cases


@pytest.fixture
def open_bank(request, command, tmp_path):
    if "database" in request.fixturenames:
        request.getfixturevalue("database")

    def opened(bundle):
        context = owner_context()
        promote_model(context, import_model(context, "cards.tgm", bundle.to_bytes()).model.id)
        headers = {"Authorization": f"Bearer {create_token(context, new_id())}"}
        return Bank(
            context, TestClient(create_app(context.workspace), headers=headers).__enter__(), command, tmp_path
        )

    banks = []
    yield lambda bundle: banks.append(opened(bundle)) or banks[-1]
    for bank in banks:
        bank.client.__exit__(None, None, None)


@pytest.fixture
def bank(open_bank, bundle):
    return open_bank(bundle)
