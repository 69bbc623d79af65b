"""A desk on dated traffic with ids and card numbers. Every test gets its database from `workspace`."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl
import pypdfium2 as pdfium
import pytest

from trustguard.data.schema import Column, Kind, Role
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.desk.queue import Search, View
from trustguard.models.training import train
from trustguard.scoring.batch import read_for
from trustguard.services.context import OWNER, Actor, Clearance, Context
from trustguard.services.desk import cases, queue
from trustguard.services.history import fill_history
from trustguard.services.ingestion import Arrival, assess, ingest
from trustguard.services.scoring.scorers import Scorer, list_scorers
from trustguard.workspace import registry
from trustguard.workspace.folder import own_workspace

PRODUCT = "wallets"
PAST_ROWS, NEW_ROWS = 10_000, 2_000


@pytest.fixture
def workspace(database):
    return own_workspace()


@pytest.fixture(scope="session")
def traffic():
    """A month that ended ten days ago."""
    start = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(41)
    return simulate(PAST_ROWS + NEW_ROWS, seed=3).with_columns(
        step=start + pl.duration(hours="step", seconds=pl.int_range(pl.len()) % 3600),
        nameOrig="400000" + pl.col("nameOrig").str.slice(1).str.zfill(10),
        txn="T" + pl.int_range(pl.len()).cast(pl.String),
    )


@pytest.fixture(scope="session")
def bundle(traffic):
    plain = simulated_schema()
    columns = [replace(c, kind=Kind.DATETIME) if c.role is Role.TIME else c for c in plain.columns]
    columns.append(Column("txn", Role.ID, Kind.TEXT))
    schema = replace(plain, columns=tuple(columns), simulated=False, seconds_per_tick=1.0)
    return train(traffic.head(PAST_ROWS), schema=schema)


@dataclass(frozen=True)
class Desk:
    context: Context
    scorer: Scorer
    new: pl.DataFrame
    """Traffic that the model has not seen, without its labels."""

    def person(self, name, clearance=Clearance.ANALYST):
        return Context(Actor(name, clearance), self.context.workspace)

    def arrival(self, frame=None, bundle=None):
        frame, bundle = self.new if frame is None else frame, bundle or self.scorer.bundle
        return Arrival(self.scorer.product, bundle, read_for(bundle, frame), "new.csv", frame)

    def score(self, frame=None):
        return ingest(self.context, self.arrival(frame))

    def results(self, frame=None):
        """What `score` would give each row. Nothing is recorded."""
        return assess(self.context, self.arrival(frame)).scored.results

    def cases(self, view=View.ALL, **filters):
        return queue.find_cases(self.context, Search(view=view, **filters), size=10_000).cases

    def alerts(self, case):
        return cases.open_file(self.context, case.number).alerts


def live_desk(context, product, bundle, new):
    model = registry.write(context.workspace, product.title(), bundle.to_bytes(), product=product)
    with context.workspace.writing() as connection:
        registry.promote(connection, registry.add(connection, model).id, actor="test")
    return Desk(context, next(s for s in list_scorers(context) if s.path == model.path), new)


@pytest.fixture
def desk(workspace, traffic, bundle):
    context = Context(OWNER, workspace)
    fill_history(context, PRODUCT, "past", traffic.head(PAST_ROWS), bundle.schema)
    return live_desk(context, PRODUCT, bundle, traffic.tail(NEW_ROWS).drop("isFraud"))


@pytest.fixture
def busy(desk):
    desk.score()
    return desk


@pytest.fixture
def text_of():
    def read(pdf):
        pages = (page.get_textpage().get_text_range() for page in pdfium.PdfDocument(pdf))
        return " ".join(" ".join(pages).split())

    return read
