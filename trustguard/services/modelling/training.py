"""A training run: from a stored dataset and recipes to models in the registry, all of them or none."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from trustguard.data.schema import Role
from trustguard.errors import InputError
from trustguard.features.choice import without
from trustguard.features.transactions import Transactions
from trustguard.models.ablation import without_balances
from trustguard.models.bundle import Bundle
from trustguard.models.classifiers.families import FAMILIES
from trustguard.models.recipe_words import recipe_words
from trustguard.models.recipes import Recipe, recipe_from
from trustguard.models.training import run_training
from trustguard.models.variants import VariantResult, compare_variants
from trustguard.progress import Progress
from trustguard.scoring.batch import Batch
from trustguard.scoring.review import Review
from trustguard.services.context import Clearance, Context
from trustguard.services.history import fill_history
from trustguard.services.jobs.runs import Run, start_job
from trustguard.services.modelling.registry import write_model
from trustguard.services.products import product_called, product_for
from trustguard.services.side_tables import adopt_tables, beside_tables_of
from trustguard.workspace import datasets, jobs, registry, reviews
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.jobs import Job, JobState
from trustguard.workspace.registry import StoredModel

MAX_ROWS_TRAINED_TWICE = 2_000_000


def start_training(
    context: Context,
    dataset_id: str,
    recipes: Sequence[Recipe] = (Recipe(),),
    *,
    test_dataset_id: str | None = None,
    product: str | None = None,
) -> Job:
    """One model for each recipe. They read the history of their `product`, which the dataset joins."""
    context.require(Clearance.SCIENTIST)
    dataset = datasets.get(context.workspace, dataset_id)
    if not recipes:
        raise InputError("Choose at least one model to train.")
    if any(recipe.needs_labels for recipe in recipes) and not dataset.schema.has(Role.LABEL):
        raise InputError(
            f"'{dataset.name}' has no label column. Name one on the Data page, or train the anomaly model."
        )
    if test_dataset_id:
        _check_test_set(dataset, datasets.get(context.workspace, test_dataset_id))
    return start_job(
        context,
        train_job,
        f"Training on {dataset.name}",
        dataset_id=dataset_id,
        recipes=[asdict(recipe) for recipe in recipes],
        test_dataset_id=test_dataset_id,
        product=product_called(context, product) if product else usual_product(context, dataset),
    )


def usual_product(context: Context, dataset: Dataset) -> str:
    """That of the dataset's other models, or else of models that read the same kind of table."""
    context.require(Clearance.ANALYST)
    kin = (model.product for model in registry.listed(context.workspace) if model.dataset_id == dataset.id)
    return dataset.product or next(kin, None) or product_for(context, dataset.schema, dataset.name)


def train_job(
    run: Run, *, dataset_id: str, recipes: list[dict[str, Any]], test_dataset_id: str | None, product: str
) -> list[str]:
    """The ids of the models."""
    run.progress("Reading the dataset")
    workspace = run.context.workspace
    dataset = datasets.get(workspace, dataset_id)
    tested_on = datasets.get(workspace, test_dataset_id) if test_dataset_id else dataset
    frame, test = dataset.read(), tested_on.read() if test_dataset_id else None
    test = None if test is None else beside_tables_of(run.context, dataset, test)
    # With no weight on either dataset, and no word that the test set is whole, training judges by the rows.
    declared = (
        tested_on.schema.complete or max(tested_on.schema.legit_weight, dataset.schema.legit_weight) > 1
    )
    weight = tested_on.schema.legit_weight if declared else None
    finished: list[tuple[Bundle, Path]] = []
    for recipe in map(recipe_from, recipes):
        if dataset.product:  # The desk has dated these labels itself, and an analyst can be quick.
            recipe = recipe.changed(trust_label_dates=True)
        progress = _prefixed(run.progress, f"{FAMILIES[recipe.model].title}: " if len(recipes) > 1 else "")
        training = run_training(
            frame, dataset.schema, recipe, test=test, test_weight=weight, progress=progress
        )
        bundle, staged = training.bundle, run.folder / f"{len(finished)}.zip"
        if training.validation and training.test:
            progress("Explaining the results")
            tested = training.transactions if test is None else Batch.of(bundle, test, frame).transactions
            review = Review.of(bundle.as_measured, tested, training.validation, training.test)
            twin = train_without_balances(bundle, frame, test, progress, training.transactions)
            reviews.write(
                staged, review, reviews.Summary(tested_on.name, True, tested_on.schema.simulated, twin)
            )
            del tested
        del training  # Its history index is as large as the dataset.
        finished.append((bundle, staged))
    adopt_tables(run.context, product, dataset)
    # A copy of a history must not flow back into it: its presumed labels would pass for facts.
    if product != dataset.product:
        _seed(run, product, dataset, frame, finished[0][0])

    run.progress("Keeping the model")
    models = []
    for bundle, staged in finished:
        name = f"{recipe_words(bundle.card.recipe)} on {dataset.name}"
        model = write_model(
            workspace, name, bundle, product=product, dataset_id=dataset_id, test_dataset_id=test_dataset_id
        )
        if bundle.card.test:
            kept = reviews.path_of(workspace, model.id)
            kept.parent.mkdir(exist_ok=True)
            staged.replace(kept)
        models.append(model)
    return _register(run, models)


def train_without_balances(
    bundle: Bundle,
    frame: pl.DataFrame,
    test: pl.DataFrame | None,
    progress: Progress,
    indexed: Transactions | None = None,
) -> VariantResult | None:
    """None for a very large table, where it would add half to the wait."""
    variant = without_balances(bundle)
    if variant is None or bundle.card.test is None or frame.height > MAX_ROWS_TRAINED_TWICE:
        return None
    progress("Training again without balances")
    try:
        return compare_variants(
            frame,
            bundle.schema,
            [variant],
            test=test,
            test_weight=bundle.card.test.legit_weight,
            indexed=indexed,
        ).outcomes[0]
    except InputError:
        return None  # The balances are all that there is to learn from.


def _check_test_set(dataset: Dataset, test: Dataset) -> None:
    if test.id == dataset.id:
        raise InputError("A model cannot be tested on the rows that it learns from. Choose another dataset.")
    if test.schema.simulated != dataset.schema.simulated:
        raise InputError("One of the two datasets is simulated and one is not. Choose two of a kind.")


def _seed(run: Run, product: str, dataset: Dataset, frame: pl.DataFrame, bundle: Bundle) -> None:
    """A history takes no sample, and no label dates that training did not believe."""
    schema = dataset.schema
    if schema.legit_weight > 1 or (bundle.card.sample and bundle.card.sample.partial_history):
        return
    if schema.has(Role.LABEL_DATE) and not bundle.schema.has(Role.LABEL_DATE):
        schema = without(schema, {schema[Role.LABEL_DATE]: "Training left it out."})
    fill_history(
        run.context, product, dataset.name, frame, schema, dataset_id=dataset.id, progress=run.progress
    )


def _prefixed(progress: Progress, prefix: str) -> Progress:
    def report(stage: str, fraction: float | None = None, /, **figures: float) -> None:
        progress(prefix + stage, fraction, **figures)

    return report


def _register(run: Run, models: list[StoredModel]) -> list[str]:
    """The run ends in the transaction that adds its models, so a stopped or failed run never has one."""
    ids = [model.id for model in models]
    with run.context.workspace.writing() as connection:
        if jobs.end(connection, run.id, JobState.DONE, result=ids):
            for model in models:
                registry.add(connection, model)
                run.context.record(connection, "model trained", model.name, version=model.details["version"])
    return ids
