from functools import partial

import streamlit as st

from trustguard.services.jobs.runs import list_jobs
from trustguard.services.scoring.batches import BatchRun, batch_job
from trustguard.ui.auth.access import visit
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import show_tabs
from trustguard.ui.components.current import choose_scorer, mark_if_simulated
from trustguard.ui.components.products import offer_conventions, offer_history_fill
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.modelling.side_tables import offer_refresh
from trustguard.ui.scoring.batch import (
    choose_batch,
    offer_upload,
    show_needs,
    show_outcome,
    show_progress,
    show_rows,
    show_totals,
)
from trustguard.ui.scoring.upload_list import show_uploads

context = visit()
with title_bar("Score a file"):
    scorer = choose_scorer(context)
    mark_if_simulated(scorer.bundle.schema.simulated)
    st.space("stretch")
    offer_conventions(context, scorer)
    Action(context).opens("Uploads", partial(show_uploads, context), icon=":material/list:")
with st.container():
    offer_history_fill(context, scorer)
with st.container(gap="xxsmall"):
    offer_upload(context, scorer)
    offer_refresh(context, scorer)

jobs = list_jobs(context, batch_job, limit=None)
job, upload = choose_batch(context, jobs) if jobs else (None, None)
if job:
    show_progress(context, job)
if job and job.result:
    batch = BatchRun(context, job)
    show_totals(context, batch, upload)
    views = {"Riskiest rows": partial(show_rows, context, batch)}
    if batch.summary.doubtful:
        views["Rows to check"] = partial(show_rows, context, batch, doubtful=True)
    if batch.summary.labelled:
        views["How the model did"] = partial(show_outcome, batch)
    show_tabs(views)
elif not (job and job.running):
    show_needs(scorer)
