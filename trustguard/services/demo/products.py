"""The demo's two products, each with a dataset, a history and a live model, and the bank's finished runs."""

import zipfile
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any, Self

import polars as pl
import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard import demo, shipped
from trustguard.data.schema import Schema
from trustguard.data.simulation.bank.export import LAST_DAY, SimulatedBank
from trustguard.data.simulation.mobile_money import simulated_schema
from trustguard.features.side_tables.lookup import SideTables
from trustguard.models.bundle import Bundle, load_bundle
from trustguard.models.training_data import data_fingerprint
from trustguard.services.admin.workspaces import DEMO_BANK, DEMO_DATASET, DEMO_MODEL
from trustguard.services.context import Clearance, Context
from trustguard.services.history import fill_history
from trustguard.services.side_tables import adopt_tables
from trustguard.workspace import datasets, jobs, registry, reviews, side_tables
from trustguard.workspace.database import new_id, now
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.folder import Workspace
from trustguard.workspace.jobs import Job, JobState
from trustguard.workspace.registry import StoredModel
from trustguard.workspace.settings import load_settings

CONTENTS, BUNDLE, REVIEW = "contents.json", "model.tgm", "review.zip"
NIGHTLY_RUN = timedelta(hours=5)
"""How long after midnight the bank's file of the day before is scored."""


@dataclass(frozen=True)
class RecordedRun:
    kind: str
    title: str
    arguments: dict[str, Any]
    stages: list[str]
    result: Any
    seconds: float
    curve: list[dict[str, Any]]

    @classmethod
    def of(cls, job: Job, curve: list[dict[str, Any]]) -> Self:
        return cls(job.kind, job.title, job.arguments, job.stages, job.result, job.seconds, curve)


@dataclass(frozen=True)
class Recording:
    """What `shipped.DEMO_RUNS` says about the bank's model and the runs whose files it holds."""

    schema: Schema
    model_name: str
    runs: list[RecordedRun]


RECORDING = TypeAdapter(Recording)


def seed_products(context: Context) -> None:
    """Each step can be repeated, and the last makes the models live together."""
    context.require(Clearance.ANALYST)
    workspace, frame, schema = context.workspace, demo.demo_transactions(), simulated_schema()
    fill_history(context, DEMO_DATASET, DEMO_DATASET, frame, schema)
    dataset = datasets.write(workspace, DEMO_DATASET, frame, schema)
    bundle = shipped.DEMO_MODEL.read_bytes()
    models = [registry.write(workspace, DEMO_MODEL, bundle, product=DEMO_DATASET, dataset_id=dataset.id)]
    runs: dict[str, RecordedRun] = {}
    if load_settings().demo_bank:
        model, runs = _seed_bank(context)
        models.append(model)
    with context.changing(Clearance.ADMIN, "demo seeded", models[-1].product) as connection:
        datasets.add(connection, dataset)
        for model in models:
            registry.add(connection, model)
        # Pages open on the newest dataset and model, and on the product that went live first.
        for model in reversed(models):
            registry.promote(connection, model.id, actor=context.actor.name)
        for job_id, run in runs.items():
            _add_run(connection, job_id, run, context.actor.name)


def bank_dataset(workspace: Workspace) -> Dataset | None:
    return next((each for each in datasets.listed(workspace) if each.name == DEMO_BANK), None)


def last_day_of(dataset: Dataset) -> date:
    """The bank's last day, which was yesterday when this dataset was made."""
    latest: datetime = dataset.scan().select(pl.max(demo.TIME)).collect().item()
    return latest.date() + timedelta(demo.UNTRAINED_DAYS)


def side_tables_of(bank: SimulatedBank) -> dict[str, pl.DataFrame]:
    return {"customers": bank.customers, "events": bank.events}


def add_bank_dataset(
    workspace: Workspace, bank: SimulatedBank, frame: pl.DataFrame, schema: Schema
) -> Dataset:
    dataset, tables = datasets.write(workspace, DEMO_BANK, frame, schema), side_tables_of(bank)
    written = [side_tables.write(workspace, tables[j.name], j, dataset_id=dataset.id) for j in schema.joins]
    with workspace.writing() as connection:
        datasets.add(connection, dataset)
        for table in written:
            side_tables.add(connection, table)
    return dataset


def _seed_bank(context: Context) -> tuple[StoredModel, dict[str, RecordedRun]]:
    """The model and the runs, by their ids, for the caller to add."""
    workspace, packed = context.workspace, zipfile.Path(shipped.DEMO_RUNS)
    recording = RECORDING.validate_json((packed / CONTENTS).read_bytes())
    schema, dataset = recording.schema, bank_dataset(workspace)
    # The simulated analysts need an hour after the nightly run.
    yesterday = (datetime.now() - NIGHTLY_RUN - timedelta(days=1, hours=1)).date()
    last_day = last_day_of(dataset) if dataset else yesterday
    bank = demo.demo_bank(last_day)
    frame = SideTables.of(schema, side_tables_of(bank)).beside(demo.training_rows(bank, last_day))
    dataset = dataset or add_bank_dataset(workspace, bank, frame, schema)
    adopt_tables(context, DEMO_BANK, dataset)
    is_past = pl.col(demo.TIME).dt.date() <= last_day - timedelta(demo.DESK_DAYS)
    fill_history(context, DEMO_BANK, DEMO_BANK, bank.transactions.filter(is_past), schema)

    bundle = _moved(load_bundle((packed / BUNDLE).read_bytes()), frame, last_day - LAST_DAY).to_bytes()
    model = registry.write(workspace, recording.model_name, bundle, product=DEMO_BANK, dataset_id=dataset.id)
    files, runs = {reviews.path_of(workspace, model.id): packed / REVIEW}, {}
    for run in recording.runs:
        job_id, result = new_id(), [model.id] if run.kind == "train_job" else run.result
        runs[job_id] = replace(run, arguments=run.arguments | {"dataset_id": dataset.id}, result=result)
        outputs = (packed / f"{run.kind}/").iterdir()
        files |= {jobs.folder_of(workspace, job_id) / file.name: file for file in outputs}
    for path, file in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.read_bytes())
    return model, runs


def _moved(bundle: Bundle, frame: pl.DataFrame, by: timedelta) -> Bundle:
    """The model reads no calendar date, so only its card must follow the rows to their new dates."""
    card, seconds = bundle.card, by.total_seconds()
    assert card.seen_until and card.refit and card.refit.seen_until
    refit = replace(card.refit, seen_until=card.refit.seen_until + seconds)
    card = replace(
        card, data_fingerprint=data_fingerprint(frame), seen_until=card.seen_until + seconds, refit=refit
    )
    return replace(bundle, card=card)


def _add_run(connection: sa.Connection, job_id: str, run: RecordedRun, actor: str) -> None:
    jobs.add(
        connection, id=job_id, kind=run.kind, title=run.title, actor=actor, arguments=run.arguments, pid=0
    )
    jobs.advance(connection, job_id, run.stages, 1.0, run.curve)
    jobs.end(connection, job_id, JobState.DONE, result=run.result)
    started = now() - timedelta(seconds=run.seconds)
    connection.execute(jobs.table.update().where(jobs.table.c.id == job_id).values(started_at=started))
