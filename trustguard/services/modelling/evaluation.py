"""Evaluating a kept model: on a dataset, against the champion, and by ablation."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from trustguard.data.conform import conform
from trustguard.data.facts import CELL, LABEL
from trustguard.data.schema import Role, Schema
from trustguard.desk.results import ALERT, DAY_NUMBER, SCORE, WEIGHT, Outcomes
from trustguard.desk.workload import LOSS
from trustguard.errors import InputError, Unavailable
from trustguard.features.history import DAY
from trustguard.features.timeline import Ints
from trustguard.models.ablation import ablation_variants
from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.comparison import (
    Comparison,
    Unseen,
    bases,
    fair_rows,
    own_split,
    unseen_rows,
)
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.sampling.detection import holds_partial_history
from trustguard.models.splits import MIN_FRAUDS
from trustguard.models.training_data import data_fingerprint
from trustguard.models.variants import Experiment, compare_variants
from trustguard.scoring.batch import Batch, read_for
from trustguard.scoring.review import GroundTruth, Review
from trustguard.services.context import Clearance, Context
from trustguard.services.history import earlier_than
from trustguard.services.jobs.runs import Run, Work, list_jobs, start_job
from trustguard.services.modelling.registry import Entry, find_model
from trustguard.services.modelling.training import train_without_balances
from trustguard.services.side_tables import tables_of
from trustguard.workspace import datasets, reviews
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.jobs import Job


@dataclass(frozen=True)
class ChampionChallenger:
    comparison: Comparison
    dataset: str
    simulated: bool
    basis: str


CHAMPION_CHALLENGER, EXPERIMENT = TypeAdapter(ChampionChallenger), TypeAdapter(Experiment)


def latest_job(context: Context, work: Work, **arguments: str) -> Job | None:
    found = list_jobs(context, work, limit=None)
    return next((job for job in found if arguments.items() <= job.arguments.items()), None)


def is_outdated(context: Context, job: Job) -> bool:
    """Whether a role or a setting of the job's dataset has been corrected since the job began."""
    context.require(Clearance.ANALYST)
    then = job.arguments.get("dataset_version")
    dataset = datasets.find(context.workspace, job.arguments["dataset_id"])
    return bool(dataset and then and dataset.version != then)


def training_data(context: Context, entry: Entry) -> Dataset | None:
    """The stored dataset that the model was trained on: by its record, or else by its contents."""
    context.require(Clearance.ANALYST)
    stored = datasets.listed(context.workspace)
    recorded = next((dataset for dataset in stored if dataset.id == entry.model.dataset_id), None)
    own = entry.card.parts
    rows = sum(own[part].rows for part in own if part != "test" or not entry.card.separate_test)
    alike = (dataset for dataset in stored if rows <= dataset.rows <= rows + entry.card.unlabelled_rows)
    return recorded or next((d for d in alike if _fingerprint(d) == entry.card.data_fingerprint), None)


def start_evaluation(context: Context, entry: Entry, dataset_id: str) -> Job:
    """Give a model that came without scored rows its curves. It changes no model, so any analyst may."""
    context.require(Clearance.ANALYST)
    return start_job(
        context,
        evaluation_job,
        f"Measuring {entry.title}",
        clearance=Clearance.ANALYST,
        model_id=entry.model.id,
        origin=entry.origin,
        dataset_id=dataset_id,
    )


def evaluation_job(run: Run, *, model_id: str, origin: str, dataset_id: str) -> None:
    run.progress("Reading the dataset")
    entry, dataset = find_model(run.context, model_id), datasets.get(run.context.workspace, dataset_id)
    bundle, frame = entry.bundle, dataset.read()
    batch, split = _batch(run.context, entry, dataset, frame), own_split(bundle, frame)
    own = split is not None and not bundle.card.separate_test
    truth = GroundTruth.of(frame, bundle.schema if own else dataset.schema).readable_in(batch)
    if split and own:
        bundle, parts = bundle.as_measured, (split.validation, split.test)
    else:
        unseen = {entry.title: _unseen(run.context, entry, bundle, dataset, frame)}
        parts = truth.halves(fair_rows(unseen, truth.labels, fewest=MIN_FRAUDS))
    validation, test = (truth.scored(bundle, batch, rows, run.progress) for rows in parts)
    run.progress("Explaining the results")
    review = Review.of(bundle, batch.transactions, validation, test)
    twin = train_without_balances(bundle, frame, None, run.progress) if own else None
    summary = reviews.Summary(dataset.name, own, dataset.schema.simulated, twin)
    find_model(run.context, model_id)  # One that was deleted meanwhile gets no results.
    reviews.write(reviews.path_of(run.context.workspace, origin), review, summary)


def held_out_schema(context: Context, entry: Entry) -> Schema | None:
    """The columns that the model's scored test rows can be grouped by. None if it has no such rows."""
    context.require(Clearance.ANALYST)
    if (review := entry.review) is None:
        return None
    if dataset := _test_data(context, entry, review):
        return dataset.schema
    kind = entry.bundle.schema.column(Role.TYPE)
    return Schema((kind,) if kind and review.types is not None else ())


def held_out_outcomes(context: Context, entry: Entry, *categories: str) -> Outcomes:
    """The test rows as the held-out fit scored them, with these columns of `held_out_schema`."""
    schema, review = held_out_schema(context, entry), entry.review
    assert schema and review
    test, day = review.test, pl.lit(None, pl.Int64)
    cells = pl.DataFrame(dict.fromkeys(categories, review.types))
    if dataset := _test_data(context, entry, review):
        clock = [schema[role] for role in (Role.TIME, Role.TIME_OF_DAY) if schema.has(role)]
        cells = _test_cells(dataset, test, *clock, *categories)
        day = pl.lit(cells.select((schema.seconds() // DAY).cast(pl.Int64)).to_series()) if clock else day
    rows = pl.DataFrame(
        {
            LABEL: test.labels,
            SCORE: test.probability,
            ALERT: test.probability >= entry.facts.threshold,
            WEIGHT: np.where(test.labels == 1, 1.0, test.legit_weight),
            LOSS: np.zeros(len(test.rows)) if test.amounts is None else np.nan_to_num(np.abs(test.amounts)),
            **{CELL + name: cells[name] for name in categories},
        }
    )
    return Outcomes(rows.with_columns(day.alias(DAY_NUMBER)), schema)


def comparison_on_record(challenger: Entry, champion: Entry) -> ChampionChallenger | None:
    """Two models of one split need no scoring: their test rows are the same, and neither saw them."""
    summaries = [entry.summary for entry in (challenger, champion)]
    if not challenger.shares_rows_with(champion) or not all(s and s.own_test for s in summaries):
        return None
    assert summaries[0]
    thresholds = challenger.facts.threshold, champion.facts.threshold
    comparison = _compared(challenger.review_path, champion.review_path, thresholds)
    basis = "Both were measured on one split before any refit, and these are its test rows."
    return ChampionChallenger(comparison, summaries[0].dataset, summaries[0].simulated, basis)


def start_comparison(context: Context, challenger: Entry, champion: Entry, dataset_id: str) -> Job:
    context.require(Clearance.SCIENTIST)
    title = f"Comparing v{challenger.model.number} with v{champion.model.number}"
    return start_job(
        context,
        comparison_job,
        title,
        challenger_id=challenger.model.id,
        champion_id=champion.model.id,
        dataset_id=dataset_id,
        dataset_version=datasets.get(context.workspace, dataset_id).version,
    )


def comparison_job(
    run: Run, *, challenger_id: str, champion_id: str, dataset_id: str, dataset_version: str
) -> ChampionChallenger:
    """`dataset_version` is kept with the job, for `is_outdated`."""
    run.progress("Finding rows that neither model saw")
    context, dataset = run.context, datasets.get(run.context.workspace, dataset_id)
    entries = [find_model(context, model_id) for model_id in (challenger_id, champion_id)]
    frame = dataset.read()
    truth = GroundTruth.of(frame, dataset.schema)
    batches = [_batch(context, entry, dataset, frame) for entry in entries]
    for batch in batches:
        truth = truth.readable_in(batch)
    fits, unseen, rows = _fair_fits(context, entries, dataset, frame, truth)
    challenger, champion = (
        truth.scored(fit, batch, rows, run.progress) for fit, batch in zip(fits, batches, strict=True)
    )
    comparison = Comparison.of(challenger, champion, (entries[0].facts.threshold, entries[1].facts.threshold))
    return ChampionChallenger(comparison, dataset.name, dataset.schema.simulated, bases(unseen))


def _fair_fits(
    context: Context, entries: list[Entry], dataset: Dataset, frame: pl.DataFrame, truth: GroundTruth
) -> tuple[list[Bundle], dict[str, Unseen], Ints]:
    """A fit of each model, and the rows that neither saw.

    A model that was refitted on this dataset has seen all of it, and its held-out fit stands in for it.
    """
    fits, unseen = [], {}
    for entry in entries:
        name, fit = f"v{entry.model.number}", entry.bundle
        found = _unseen(context, entry, fit, dataset, frame)
        if fit.held_out and (truth.labels[found.rows] == 1).sum() < MIN_FRAUDS:
            name, fit = f"{name}'s held-out fit", fit.as_measured
            found = _unseen(context, entry, fit, dataset, frame)
        fits.append(fit)
        unseen[name] = found
    return fits, unseen, fair_rows(unseen, truth.labels)


def start_ablation(context: Context, entry: Entry) -> Job:
    context.require(Clearance.SCIENTIST)
    if not entry.card.recipe.needs_labels:
        raise InputError("An ablation varies how a model learns from labels, and this one learns from none.")
    dataset, test_dataset_id = training_data(context, entry), entry.facts.test_dataset_id
    if dataset is None:
        raise InputError("An ablation trains again, and this model's dataset is not here. Import it first.")
    kept = {stored.id for stored in datasets.listed(context.workspace)}
    if entry.card.separate_test and test_dataset_id not in kept:
        raise InputError(
            "This model was tested on a dataset that is not here, and an ablation on other rows could not be "
            "compared with it. Train the recipe again, then run the ablation on that model."
        )
    return start_job(
        context,
        ablation_job,
        f"Ablation of {entry.title}",
        model_id=entry.model.id,
        origin=entry.origin,
        dataset_id=dataset.id,
        test_dataset_id=test_dataset_id,
    )


def latest_ablation(context: Context, entry: Entry) -> Job | None:
    """One that was tested on other rows than the model was says nothing about it."""
    context.require(Clearance.ANALYST)
    job = latest_job(context, ablation_job, origin=entry.origin)
    return job if job and bool(job.arguments["test_dataset_id"]) == entry.card.separate_test else None


def ablation_job(
    run: Run, *, model_id: str, origin: str, dataset_id: str, test_dataset_id: str | None
) -> Experiment:
    """`origin` is what a page finds the result by."""
    run.progress("Reading the dataset")
    workspace, bundle = run.context.workspace, find_model(run.context, model_id).bundle
    frame = datasets.get(workspace, dataset_id).read()
    test = datasets.get(workspace, test_dataset_id).read() if test_dataset_id else None
    weight = bundle.card.test.legit_weight if test_dataset_id and bundle.card.test else None
    return compare_variants(
        frame, bundle.schema, ablation_variants(bundle), test=test, test_weight=weight, progress=run.progress
    )


def _batch(context: Context, entry: Entry, dataset: Dataset, frame: pl.DataFrame) -> Batch:
    """On other data than its own, a model draws on its product's history, as it would when live."""
    bundle = entry.bundle
    if bundle.uses_history and holds_partial_history(frame, dataset.schema):
        raise InputError(
            f"{entry.title} reads account history, and '{dataset.name}' is a sample, which holds only part "
            "of each account's payments. Choose a whole dataset."
        )
    try:
        foreign = bundle.uses_history and _fingerprint(dataset) != bundle.card.data_fingerprint
        joined = dataset.schema.joined.keys() >= bundle.schema.joined.keys()
        read = read_for(
            bundle, frame, None if joined else tables_of(context, entry.model.product, bundle.schema)
        )
        earlier = earlier_than(context, entry.model.product, bundle, read.frame) if foreign else None
        return Batch.from_read(bundle, read, earlier)
    except Unavailable:
        raise
    except InputError as error:
        raise InputError(f"{entry.title} cannot score '{dataset.name}'. {error}") from error


def _test_data(context: Context, entry: Entry, review: Review) -> Dataset | None:
    """The dataset that the review's positions count in, if it is still here."""
    summary, job = entry.summary, latest_job(context, evaluation_job, origin=entry.origin)
    if summary and summary.own_test and not entry.card.separate_test:
        return training_data(context, entry)
    wanted = (
        entry.facts.test_dataset_id if summary and summary.own_test else job and job.arguments["dataset_id"]
    )
    dataset = datasets.find(context.workspace, wanted) if wanted else None
    fits = dataset and summary and dataset.name == summary.dataset and review.test.rows.max() < dataset.rows
    return dataset if fits else None


def _test_cells(dataset: Dataset, test: ScoredRows, *names: str) -> pl.DataFrame:
    columns = tuple(
        replace(c, role=Role.INPUT) if c.role is Role.IGNORED else c
        for c in dataset.schema.columns
        if c.name in names
    )
    return (
        conform(dataset.read()[test.rows], replace(dataset.schema, columns=columns), required=()).frame
        if names
        else pl.DataFrame()
    )


def _unseen(context: Context, entry: Entry, fit: Bundle, dataset: Dataset, frame: pl.DataFrame) -> Unseen:
    own = training_data(context, entry)
    return unseen_rows(fit, frame, own.read() if own and own.id != dataset.id else None)


@lru_cache(maxsize=64)
def _fingerprint(dataset: Dataset) -> str:
    return data_fingerprint(dataset.read())


@lru_cache(maxsize=32)
def _compared(challenger: Path, champion: Path, thresholds: tuple[float, float]) -> Comparison:
    first, second = reviews.read(challenger), reviews.read(champion)
    assert first and second
    return Comparison.of(first.test, second.test, thresholds)
