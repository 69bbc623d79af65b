"""Starting without labels: from an export to a queue, a list of frauds, and on to a supervised model."""

from dataclasses import dataclass
from functools import lru_cache
from typing import IO

import numpy as np
import polars as pl
import sqlalchemy as sa

from trustguard.data.conform import conform
from trustguard.data.facts import LABEL
from trustguard.data.reading import read_table
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError
from trustguard.features.choice import FeatureChoice
from trustguard.features.history import DAY
from trustguard.features.listed_labels import ListedLabels, labelled_by_list
from trustguard.ledger import labels
from trustguard.ledger.records import KEY
from trustguard.ledger.snapshot import STANDING
from trustguard.models.recipe_words import recipe_words
from trustguard.models.recipes import recipe_named
from trustguard.models.splits import HELD_SHARE, MIN_FRAUDS, Splitter, check_classes
from trustguard.models.training import run_training
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import admitted, check_room, size_of
from trustguard.services.history import fill_history, history_of, keeps_records
from trustguard.services.ingestion import Arrival, Receipt, ingest
from trustguard.services.jobs.runs import Run, start_job
from trustguard.services.labels import history_state, labelled_history
from trustguard.services.modelling.datasets import free_name
from trustguard.services.modelling.registry import write_model
from trustguard.services.modelling.training import usual_product
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.side_tables import adopt_tables, read_with_tables
from trustguard.workspace import datasets, jobs, products, registry, side_tables
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.jobs import Job, JobState

QUEUED_DAYS = 7


@dataclass(frozen=True)
class LabelSupply:
    frauds: int
    enough: bool
    """Whether a supervised model could be trained and tested on the history now."""


def why_no_first_queue(context: Context, dataset: Dataset) -> str | None:
    context.require(Clearance.ANALYST)
    if dataset.schema.legit_weight > 1 or not keeps_records(context, dataset.schema):
        return "A queue takes real, whole traffic, and this dataset is simulated or a sample."
    product = usual_product(context, dataset)
    if any(model.product == product for model in registry.live(context.workspace)):
        return "A model is live for this traffic. Score new files with it on the Batch page."
    return None


def start_first_queue(context: Context, dataset_id: str) -> Job:
    """Train an anomaly model, make it live, and file the alerts of the dataset's latest days."""
    context.require(Clearance.SCIENTIST)
    dataset = datasets.get(context.workspace, dataset_id)
    if obstacle := why_no_first_queue(context, dataset):
        raise InputError(obstacle)
    title, product = f"Finding unusual transactions in {dataset.name}", usual_product(context, dataset)
    return start_job(context, first_queue_job, title, dataset_id=dataset_id, product=product)


def first_queue_job(run: Run, *, dataset_id: str, product: str) -> int:
    """The number of alerts. The model goes live in the commit that files them, or not at all."""
    run.progress("Reading the dataset")
    context, dataset = run.context, datasets.get(run.context.workspace, dataset_id)
    frame, recipe = dataset.read(), recipe_named(model="anomaly")
    bundle = run_training(frame, dataset.schema, recipe, progress=run.progress).bundle
    adopt_tables(context, product, dataset)
    fill_history(
        context, product, dataset.name, frame, dataset.schema, dataset_id=dataset_id, progress=run.progress
    )
    name = f"{recipe_words(bundle.card.recipe)} on {dataset.name}"
    model = write_model(context.workspace, name, bundle, product=product, dataset_id=dataset_id)

    def finish(connection: sa.Connection, receipt: Receipt) -> None:
        if products.get(connection, product).live_model:
            raise InputError("Another model went live for this traffic meanwhile, and it stays live.")
        if not jobs.end(connection, run.id, JobState.DONE, result=len(receipt.alerts)):
            raise InputError("The run was stopped.")
        number = registry.add(connection, model).number
        registry.promote(connection, model.id, actor=context.actor.name)
        context.record(connection, "model trained", name, version=bundle.version)
        context.record(
            connection, "model promoted", f"v{number} · {name}", product=product, version=bundle.version
        )

    latest = _latest(frame, dataset.schema)
    arrival = Arrival(
        product,
        bundle,
        read_with_tables(context, product, bundle, latest),
        f"{dataset.name}, latest days",
        latest,
    )
    return len(ingest(context, arrival, finish=finish, progress=run.progress).alerts)


def label_dataset(
    context: Context, dataset_id: str, upload: IO[bytes], file_name: str
) -> tuple[Dataset, ListedLabels]:
    """A copy that a list of confirmed frauds labels, since a dataset's own rows never change."""
    context.require(Clearance.SCIENTIST)
    check_room(context.actor)
    dataset = datasets.get(context.workspace, dataset_id)
    with admitted(context.actor, size_of(upload)):
        frauds = read_table(upload, name=file_name)
    listed = labelled_by_list(dataset.read(), dataset.schema, frauds, FeatureChoice().label_delay_days)
    name = free_name(context, f"{dataset.name[:60]}, labelled")
    labelled = datasets.write(context.workspace, name, listed.frame, listed.schema)
    tables = [
        side_tables.write(context.workspace, each.read(), each.layout, dataset_id=labelled.id)
        for each in side_tables.of_dataset(context.workspace, dataset.id)
    ]
    with context.changing(
        Clearance.SCIENTIST, "dataset labelled", name, frauds=listed.frauds, unmatched=listed.unmatched
    ) as connection:
        datasets.add(connection, labelled)
        for each in tables:
            side_tables.add(connection, each)
    return labelled, listed


def label_supply(context: Context, scorer: Scorer) -> LabelSupply:
    """What decisions, reports and files have said about the product's history so far."""
    context.require(Clearance.ANALYST)
    return _label_supply(context, scorer, history_state(context, scorer))


@lru_cache(maxsize=8)
def _label_supply(context: Context, scorer: Scorer, _state: object) -> LabelSupply:
    history = history_of(context, scorer.product, scorer.bundle.schema)
    with history.workspace.reading() as connection:
        told = pl.col(KEY).is_in(labels.read(connection, scorer.product)[KEY].implode())
    # Counting is quick. The whole history is read only once there may be enough.
    known = history.labelled(history.facts(STANDING & (told | (pl.col(LABEL) == 1))))
    frauds = int(known[LABEL].eq_missing(1).sum())
    if frauds < MIN_FRAUDS:
        return LabelSupply(frauds, enough=False)
    table = labelled_history(context, scorer)
    outcomes = table.frame[table.schema[Role.LABEL]].fill_null(-1).to_numpy()
    timed = table.schema.has(Role.TIME)
    seconds = table.frame.select(table.schema.seconds()).to_series().to_numpy() if timed else None
    try:
        check_classes(outcomes, table.schema[Role.LABEL])
        Splitter(outcomes, seconds, 0).split(np.flatnonzero(outcomes >= 0))
    except InputError:
        return LabelSupply(frauds, enough=False)
    return LabelSupply(frauds, enough=True)


def _latest(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The last week, or the last fifth of a short period. With no time, every row."""
    if not schema.has(Role.TIME):
        return frame
    seconds = schema.seconds()
    reach = pl.min_horizontal(QUEUED_DAYS * DAY, (seconds.max() - seconds.min()) * HELD_SHARE)
    rows = conform(frame, schema, required=()).frame
    return frame.filter(rows.select(seconds >= seconds.max() - reach).to_series())
