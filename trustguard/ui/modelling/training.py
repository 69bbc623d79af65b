"""The Train page's parts: the dataset, a run while it goes, and what it made."""

from itertools import groupby

import streamlit as st

from trustguard.data.schema import Role
from trustguard.errors import InputError
from trustguard.models.classifiers.base import FITTING
from trustguard.models.recipe_words import recipe_words
from trustguard.models.recipes import Recipe
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.registry import Entry, list_models
from trustguard.services.modelling.training import start_training
from trustguard.services.products import product_names
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import DEMO, go
from trustguard.ui.components.jobs import duration, show_job
from trustguard.ui.components.measures import show_figures, show_volume, show_warnings
from trustguard.ui.components.session import session
from trustguard.ui.components.theme import show_chart
from trustguard.ui.components.widgets import plain
from trustguard.ui.frame import switch_workspace
from trustguard.ui.modelling.leaderboard import rows_words, show_leaderboard, show_notes
from trustguard.ui.modelling.model_charts import loss_chart, stages_chart
from trustguard.ui.modelling.recipe_form import TrainingRequest
from trustguard.workspace import jobs
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.jobs import Job, JobState

STEPS = {
    "1 · Split": "The latest fifth is set aside for the test. Columns that give the label away are left out.",
    "2 · Learn": "From each transaction and, where accounts are named, from what they did before.",
    "3 · Calibrate": "Validation rows put the scores on their scale, and set the alert threshold.",
    "4 · Test": "At the real fraud rate, beside one simple rule.",
    "5 · Refit": "The saved model learns from all the rows. Nothing goes live until you promote it.",
}


def show_no_dataset(context: Context) -> None:
    with st.card("Training needs transactions", icon=":material/database:"):
        st.markdown("Import a file, with fraud labels or without. One button then trains a model.")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.page_link("pages/data.py", label="Import transactions", icon=":material/upload_file:")
            st.button("Try it in the demo", on_click=switch_workspace, args=(context, DEMO))


def show_steps() -> None:
    for place, (title, meaning) in zip(st.columns(len(STEPS), border=True), STEPS.items(), strict=True):
        place.markdown(f"**{title}**  \n:gray[{meaning}]")


def offer_start(context: Context, dataset: Dataset, request: TrainingRequest, *, busy: bool) -> None:
    def start() -> None:
        if request.obstacle:
            raise InputError(request.obstacle)
        settings = {"test_dataset_id": request.test_dataset_id, "product": request.product}
        go(run=start_training(context, dataset.id, request.recipes, **settings).id)
        session().memory.put("version", None)  # The Models page then opens on the newest.

    action = Action(context, Clearance.SCIENTIST)
    action.button(
        "Start training",
        start,
        type="primary",
        icon=":material/play_arrow:",
        disabled=busy or bool(request.obstacle),
    )
    plan, known = _plan_words(dataset, request.recipes), product_names(context)
    if len({*known, request.product}) > 1:
        new = "" if request.product.casefold() in map(str.casefold, known) else "new "
        plan += f" For the {new}product **{plain(request.product)}**, which Settings can change."
    st.caption(f":red[{plain(request.obstacle)}]" if request.obstacle else plan)


def _plan_words(dataset: Dataset, recipes: list[Recipe]) -> str:
    schema = dataset.schema
    if not schema.has(Role.LABEL):
        return (
            "This dataset has no label column, so the anomaly model ranks its rows by how unusual they are. "
            "If a column does mark fraud, choose it on the Data page first."
        )
    weight = schema.legit_weight
    sample = f" of a sample, each legitimate one standing for {weight:g}" if weight > 1 else ""
    models = ", ".join(map(recipe_words, recipes)) or "No model"
    return f"{plain(models)} on {dataset.rows:,} rows{sample}, labelled by **{plain(schema[Role.LABEL])}**."


def show_run(context: Context, job: Job) -> None:
    show_job(context, job, live=lambda job: _show_losses(context, job, latest_only=True))
    if job.state is not JobState.DONE:
        return
    made = [entry for entry in list_models(context) if entry.model.id in job.result]
    if not made:
        st.info("The models of this run have been deleted.")
        return
    best = max(made, key=lambda entry: entry.card.validation_ap or 0)
    _show_best(best, job, len(made))
    balanced = len(best.card.stages) > 1
    losses, *stages = st.columns([3, 2] if balanced else 1)
    for place in stages:
        with place:
            show_chart(stages_chart(best.card.stages), key="stages", height=280)
    with losses:
        _show_losses(context, job, latest_only=False)
    show_leaderboard(made)
    with st.expander(f"{len(best.card.features)} features used, {len(best.card.left_out)} columns left out"):
        st.markdown(plain("; ".join(best.card.features)))
        st.markdown(
            "\n".join(f"- **{plain(name)}**: {plain(why)}" for name, why in best.card.left_out.items())
        )


def _show_best(best: Entry, job: Job, count: int) -> None:
    card = best.card
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            took = duration(job.seconds)
            among = f", the best of {count} on the validation rows" if count > 1 else ""
            st.markdown(
                f":material/check_circle: **Trained {plain(best.title)}**{among} :gray[· {took}]",
                width="stretch",
            )
            choice = {"version": best.model.number, "models_tab": None}
            st.button(
                "Compare and promote",
                icon=":material/leaderboard:",
                on_click=go,
                args=("models",),
                kwargs=choice,
            )
        show_warnings(card)
        if card.test:
            show_figures(card.test, baseline=card.baseline)
            st.caption(f"Tested on {rows_words(card.test, simulated=card.simulated)}.")
        else:
            show_volume(card, card.threshold)
        show_notes(best)


def _show_losses(context: Context, job: Job, *, latest_only: bool) -> None:
    points = [point for point in jobs.curve(context.workspace, job.id) if "validation_loss" in point]
    curves = {stage: list(part) for stage, part in groupby(points, key=lambda point: point["stage"])}
    stages = list(curves)[-1:] if latest_only else list(curves)
    names = [stage.removesuffix(FITTING).rstrip(": ") or "Loss" for stage in stages]
    places = st.tabs(names) if len(stages) > 1 else [st.container() for _ in stages]
    for place, stage, name in zip(places, stages, names, strict=True):
        with place:
            title = "Loss while learning" if name == "Loss" else f"{name}: loss while learning"
            show_chart(loss_chart(curves[stage], title), key=f"loss_{latest_only}_{stage}", height=280)
