import streamlit as st

from trustguard.services.jobs import list_jobs
from trustguard.services.training import start_training, train_job
from trustguard.ui.access import visit
from trustguard.ui.datasets import choose_dataset
from trustguard.ui.intake import offer_ledger, show_label_origins
from trustguard.ui.recipe_form import choose_request
from trustguard.ui.training import (
    choose_run,
    plan_words,
    show_no_dataset,
    show_run,
    show_steps,
)
from trustguard.ui.widgets import attempt, title_bar
from trustguard.workspace import datasets

context = visit()
stored, runs = datasets.listed(context.workspace), list_jobs(context, train_job)
with title_bar("Train"):
    dataset = choose_dataset(stored) if stored else None
    offer_ledger(context)

if dataset is None:
    show_no_dataset()
else:
    with st.container(horizontal=True, vertical_alignment="center"):
        busy = any(run.running for run in runs)
        asked = st.button("Start training", type="primary", icon=":material/play_arrow:", disabled=busy)
        plan = st.empty()
    show_label_origins(dataset)
    # A new run closes the settings, so that it comes into view.
    with st.expander("Settings", icon=":material/tune:", key=f"settings_{runs[0].id if runs else ''}"):
        request = choose_request(context, dataset, stored)
    plan.caption(plan_words(dataset, request.recipes))
    if asked:
        with attempt():
            start_training(
                context,
                dataset.id,
                request.recipes,
                test_dataset_id=request.test_dataset_id,
                source=request.source,
            )
            st.rerun()
if runs:
    show_run(context, choose_run(runs))
else:
    show_steps()
