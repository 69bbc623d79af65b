import streamlit as st

from trustguard.data.schema import Role
from trustguard.services.jobs.runs import list_jobs
from trustguard.services.modelling.training import train_job
from trustguard.ui.auth.access import visit
from trustguard.ui.components.jobs import choose_run
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.desk.intake import offer_history_dataset, show_label_origins
from trustguard.ui.modelling.datasets import choose_dataset
from trustguard.ui.modelling.formulas import with_formulas
from trustguard.ui.modelling.recipe_form import choose_request
from trustguard.ui.modelling.training import (
    offer_start,
    show_no_dataset,
    show_run,
    show_steps,
)
from trustguard.workspace import datasets

context = visit()
stored, runs = datasets.listed(context.workspace), list_jobs(context, train_job)
with title_bar("Train"):
    dataset = choose_dataset(stored) if stored else None
    offer_history_dataset(context)

if dataset is None:
    show_no_dataset(context)
else:
    bar = st.container(horizontal=True, vertical_alignment="center")
    show_label_origins(dataset)
    # A new run closes the settings, so that it comes into view.
    with st.expander("Settings", icon=":material/tune:", key=f"settings_{runs[0].id if runs else ''}"):
        request = choose_request(context, dataset, stored)
    with st.expander("Formulas", icon=":material/function:", key=f"formulas_{runs[0].id if runs else ''}"):
        request = with_formulas(context, dataset, request)
    with bar:
        offer_start(context, dataset, request, busy=any(run.running for run in runs))
if runs:
    show_run(context, choose_run("run", runs) if len(runs) > 1 else runs[0])
elif dataset is None or dataset.schema.has(Role.LABEL):
    show_steps()
