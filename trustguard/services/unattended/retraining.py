"""Training the live model's recipe again on its product's history, and comparing the two."""

import os
from dataclasses import dataclass
from datetime import date

import polars as pl
import sqlalchemy as sa

from trustguard.data.schema import CONTENT, Role
from trustguard.desk.feedback import Labelled
from trustguard.errors import InputError, Unavailable
from trustguard.ledger.labels import ORIGIN
from trustguard.models.recipe_words import recipe_words
from trustguard.models.training import run_training
from trustguard.progress import Progress, silent
from trustguard.scoring.review import Review
from trustguard.services.context import Clearance, Context
from trustguard.services.jobs.runs import Run
from trustguard.services.labels import labelled_history
from trustguard.services.modelling import evaluation
from trustguard.services.modelling.datasets import free_name
from trustguard.services.modelling.evaluation import ChampionChallenger
from trustguard.services.modelling.registry import Entry, find_model, list_models, write_model
from trustguard.services.scoring.scorers import Scorer
from trustguard.workspace import bookmarks, datasets, jobs, registry, reviews
from trustguard.workspace.database import new_id


@dataclass(frozen=True)
class Retrained:
    champion: Entry
    challenger: Entry
    """The live model itself, if that has learnt all there is."""
    trained: bool
    """Whether the challenger is new."""
    compared: ChampionChallenger | None = None
    not_compared: str | None = None
    """Why the two cannot be compared fairly."""

    @property
    def is_better(self) -> bool:
        """By more than the noise."""
        gain = self.compared.comparison.gain if self.compared else None
        return bool(gain and gain.exceeds_noise and gain.ap > 0)


def retrain(context: Context, scorer: Scorer, *, progress: Progress = silent) -> Retrained:
    """It never promotes. With nothing new to learn from, it gives the last challenger again."""
    context.require(Clearance.SCIENTIST)
    bookmark = bookmarks.named("retrain", scorer.product)
    with bookmarks.sole_run(context.workspace, bookmark):
        progress("Reading the history")
        champion, table = find_model(context, scorer.path.stem), labelled_history(context, scorer)
        kept = {entry.model.id: entry for entry in list_models(context)}
        lesson, last = _digest(table, champion), bookmarks.get(context.workspace, bookmark)
        if last and last["rows"] == lesson and last["model"] in kept and champion.origin in last["origins"]:
            challenger = kept[last["model"]]
        else:
            challenger = _challenger(context, champion, table, bookmark, lesson, progress)
        del table
        if challenger.facts.version == champion.facts.version:
            return Retrained(champion, champion, trained=False)
        trained = challenger.model.id not in kept
        try:
            return Retrained(
                champion, challenger, trained, _compared(context, challenger, champion, progress)
            )
        except Unavailable:
            raise
        except InputError as error:
            return Retrained(champion, challenger, trained, not_compared=str(error))


def _digest(table: Labelled, champion: Entry) -> str:
    """Of the rows that training learns from. A presumed label is dated today, so dates are left out."""
    rows, schema = table.frame.drop(ORIGIN), table.schema
    if champion.card.recipe.needs_labels:
        rows = rows.filter(pl.col(schema[Role.LABEL]).is_not_null())
    if schema.has(Role.LABEL_DATE):
        rows = rows.drop(schema[Role.LABEL_DATE])
    # A promoted challenger may read fewer columns than the model before it.
    facts = [schema[role] for role in (*CONTENT, Role.ID, Role.LABEL) if schema.has(role)]
    return f"{rows.height} {rows.select(facts).hash_rows().sum()}"


def _challenger(
    context: Context, champion: Entry, table: Labelled, bookmark: str, lesson: str, progress: Progress
) -> Entry:
    """The dataset, the model and the bookmark are committed together, so a killed run leaves none of them."""
    workspace, product = context.workspace, champion.model.product
    # The desk has dated these labels itself, and an analyst can be quick.
    recipe = champion.card.recipe.changed(trust_label_dates=True)
    try:
        training = run_training(table.frame, table.schema, recipe, progress=progress)
    except InputError as error:
        raise InputError(f"The history of '{product}' cannot be trained on yet. {error}") from error
    bundle = training.bundle

    def remember(connection: sa.Connection, model_id: str) -> None:
        mark = {"rows": lesson, "model": model_id, "origins": [champion.origin, model_id]}
        bookmarks.put(connection, bookmark, mark)

    for twin in (champion, *list_models(context)):
        if (twin.facts.version, twin.model.product) == (bundle.version, product):
            with workspace.writing() as connection:
                remember(connection, twin.model.id)
            return twin

    review = None
    if training.validation and training.test:
        progress("Explaining the results")
        review = Review.of(bundle.as_measured, training.transactions, training.validation, training.test)
    progress("Keeping the model")
    name = free_name(context, f"History of {product[:50]}, {date.today()}")
    dataset = datasets.write(workspace, name, table.frame, table.schema, product=product)
    title = f"{recipe_words(bundle.card.recipe)} on {name}"
    model = write_model(workspace, title, bundle, product=product, dataset_id=dataset.id)
    if review:
        reviews.write(
            reviews.path_of(workspace, model.id),
            review,
            reviews.Summary(name, True, table.schema.simulated, None),
        )
    with context.changing(Clearance.SCIENTIST, "model trained", title, version=bundle.version) as connection:
        datasets.add(connection, dataset)
        context.record(
            connection, "dataset made from history", name, labels={o: n for o, n, _ in table.counts()}
        )
        registry.add(connection, model)
        remember(connection, model.id)
    return find_model(context, model.id)


def _compared(context: Context, challenger: Entry, champion: Entry, progress: Progress) -> ChampionChallenger:
    """On rows that neither saw. It is kept as a finished job, where the Models page looks for it."""
    workspace, pair = (
        context.workspace,
        {"challenger_id": challenger.model.id, "champion_id": champion.model.id},
    )
    earlier = evaluation.latest_job(context, evaluation.comparison_job, **pair)
    if earlier and earlier.result:
        return evaluation.CHAMPION_CHALLENGER.validate_python(earlier.result)
    dataset, job_id = datasets.get(workspace, challenger.model.dataset_id or ""), new_id()
    arguments = pair | {"dataset_id": dataset.id, "dataset_version": dataset.version}
    result = evaluation.comparison_job(
        Run(job_id, context, jobs.folder_of(workspace, job_id), progress), **arguments
    )
    title = f"Comparing v{challenger.model.number} with v{champion.model.number}"
    request = {"kind": evaluation.comparison_job.__name__, "title": title, "arguments": arguments}
    with workspace.writing() as connection:
        jobs.add(connection, id=job_id, actor=context.actor.name, pid=os.getpid(), **request)
        jobs.end(connection, job_id, jobs.JobState.DONE, result=result)
    return result
