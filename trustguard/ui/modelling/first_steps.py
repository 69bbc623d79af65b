"""The ways on from a dataset without labels, and Home's word on when there are enough."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from trustguard.data.reading import EXTENSIONS
from trustguard.data.schema import Role
from trustguard.features.listed_labels import presumption_mark
from trustguard.models.splits import MIN_FRAUDS
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.queue import desk_policy
from trustguard.services.labels import has_history, history_dataset
from trustguard.services.modelling.evaluation import latest_job
from trustguard.services.modelling.first_steps import (
    QUEUED_DAYS,
    first_queue_job,
    label_dataset,
    label_supply,
    start_first_queue,
    why_no_first_queue,
)
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go
from trustguard.ui.components.current import follow_live_model
from trustguard.ui.components.jobs import show_job
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import counted
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.jobs import JobState

_AWAITED = "awaited queue"


def offer_first_steps(context: Context, dataset: Dataset, frauds: int) -> None:
    """For a dataset with no label, or one that a list has given too few `frauds` to learn from."""
    if dataset.schema.has(Role.LABEL) and (frauds >= MIN_FRAUDS or not presumption_mark(dataset.schema)):
        return
    left, right = st.columns(2)
    with left.card("Few or no fraud labels? Start with what is unusual", icon=":material/troubleshoot:"):
        _offer_queue(context, dataset)
    with right.card("Have a list of confirmed frauds?", icon=":material/label:"):
        _offer_labelling(context, dataset)


def show_labelling(dataset: Dataset) -> None:
    """What the list did, for the dataset that it has just made."""
    if words := session().memory.get(("labelled", dataset.id)):
        st.info(plain(words), icon=":material/label:")


def show_label_supply(context: Context, scorer: Scorer) -> None:
    """For a live model that learnt from no labels."""
    if scorer.bundle.card.recipe.needs_labels or not (scorer.live and has_history(context, scorer)):
        return
    supply = label_supply(context, scorer)
    known = f"Decisions and reports have confirmed {counted(supply.frauds, 'fraud')}"
    if supply.enough:
        st.success(f"{known}: enough to train a model that learns from them.", icon=":material/school:")
        Action(context, Clearance.SCIENTIST, on=scorer.key).button(
            "Train on them", lambda: go("train", dataset=history_dataset(context, scorer).id), type="primary"
        )
    elif supply.frauds < MIN_FRAUDS:
        st.progress(supply.frauds / MIN_FRAUDS, f"{known}. With {MIN_FRAUDS}, a model can learn from them.")
    else:
        days = desk_policy(context).presume_after_days
        st.caption(
            f"{known}, but too few lie in a period whose other transactions have labels. Those are presumed "
            f"legitimate after {days} days, which the queue's Settings can change."
        )


def _offer_queue(context: Context, dataset: Dataset) -> None:
    memory, job = session().memory, latest_job(context, first_queue_job, dataset_id=dataset.id)
    if job and job.state is JobState.DONE and memory.get(_AWAITED) == job.id:
        memory.put(_AWAITED, None)
        follow_live_model(job.arguments["product"])
        go("queue", view=None)
        st.rerun()
    if job:
        show_job(context, job)
    if job and job.running:
        return
    if obstacle := why_no_first_queue(context, dataset):
        st.markdown(obstacle)
        st.page_link("pages/queue.py", label="Open the queue", icon=":material/inbox:")
        return
    st.markdown(
        "An anomaly model learns what is usual here, goes live, and puts the most unusual transactions "
        f"of the last {QUEUED_DAYS} days in your queue, each with its reasons."
    )
    Action(context, Clearance.SCIENTIST, on=(dataset.id, dataset.version)).button(
        "Find unusual transactions",
        lambda: memory.put(_AWAITED, start_first_queue(context, dataset.id).id),
        type="primary",
        icon=":material/play_arrow:",
    )


def _offer_labelling(context: Context, dataset: Dataset) -> None:
    def take(files: list[UploadedFile]) -> None:
        labelled, listed = label_dataset(context, dataset.id, files[0], files[0].name)
        session().memory.put(("labelled", labelled.id), listed.words)
        go(dataset=labelled.id, data_tab=None)

    st.markdown("Name them by transaction ID, or by account and time. You get a labelled copy to train on.")
    Action(context, Clearance.SCIENTIST, on=(dataset.id, dataset.version)).upload(
        "List of confirmed frauds", EXTENSIONS, take, label_visibility="collapsed"
    )
