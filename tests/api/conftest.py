"""A live model of dated traffic, behind the API."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl
import pytest
from fastapi.testclient import TestClient

from trustguard.api.app import create_app
from trustguard.data.schema import Kind, Role, Schema
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.ledger import store
from trustguard.ledger.records import rows_of
from trustguard.models.training import train
from trustguard.scoring.batch import read_for
from trustguard.services.admin.tokens import create_token
from trustguard.services.context import Context, owner_context
from trustguard.services.history import fill_history, history_of
from trustguard.services.ingestion import Arrival, ingest
from trustguard.workspace import registry

PRODUCT, PAST_ROWS, NEW_ROWS = "wallets", 8_000, 900


@pytest.fixture(scope="session")
def dated():
    start = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(41)
    when = start + pl.duration(hours="step", seconds=pl.int_range(pl.len()) % 3600)
    return simulate(PAST_ROWS + NEW_ROWS, seed=3).with_columns(step=when).sort("step")


@pytest.fixture(scope="session")
def bundle(dated):
    plain = simulated_schema()
    columns = tuple(replace(c, kind=Kind.DATETIME) if c.role is Role.TIME else c for c in plain.columns)
    schema = replace(plain, columns=columns, simulated=False, seconds_per_tick=1.0)
    return train(dated.head(PAST_ROWS), schema=schema, hyperparameters={"trees": 60})


@dataclass
class Api:
    context: Context
    client: TestClient
    past: pl.DataFrame
    new: pl.DataFrame
    product = PRODUCT

    def bodies(self, frame=None, prefix="T"):
        rows = (self.new if frame is None else frame).with_columns(pl.col("step").dt.to_string("%FT%T"))
        return [{"id": f"{prefix}{n}", "transaction": row} for n, row in enumerate(rows.to_dicts())]

    def post(self, path, body):
        response = self.client.post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def score(self, body):
        return self.post("/v1/score", body)

    def score_many(self, bodies):
        return self.post("/v1/score/batch", {"transactions": bodies})["results"]

    def added(self):
        return history_of(self.context, PRODUCT, Schema(())).size() - PAST_ROWS

    def stored(self, schema):
        history = history_of(self.context, PRODUCT, schema)
        records = history.labelled(history.records().sort("time", "id"), explained=True)
        return rows_of(records, schema).with_columns(records["label origin"])

    def upload(self, bundle, frame):
        return ingest(self.context, Arrival(PRODUCT, bundle, read_for(bundle, frame), "file.csv", frame))

    def compact(self):
        with store.sole_writer(self.context.workspace, PRODUCT):
            store.compact(self.context.workspace, PRODUCT)

    def promote(self, bundle):
        model = registry.write(self.context.workspace, "Wallets", bundle.to_bytes(), product=PRODUCT)
        with self.context.workspace.writing() as connection:
            registry.promote(connection, registry.add(connection, model).id, actor="test")


@pytest.fixture
def connect():
    """Starts a server on a workspace, and gives a client that holds a token."""
    with ExitStack() as running:

        def start(workspace, name="switch"):
            headers = {"Authorization": f"Bearer {create_token(owner_context(), name)}"}
            return running.enter_context(TestClient(create_app(workspace), headers=headers))

        yield start


@pytest.fixture
def api(request, dated, bundle):
    if "database" in request.fixturenames:
        request.getfixturevalue("database")
    api = Api(owner_context(), None, dated.head(PAST_ROWS), dated.tail(NEW_ROWS).drop("isFraud"))
    fill_history(api.context, PRODUCT, "past", api.past, bundle.schema)
    api.promote(bundle)
    api.client = request.getfixturevalue("connect")(api.context.workspace)
    return api
