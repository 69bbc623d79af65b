import streamlit as st

from trustguard.services.batches import Batch, batch_job
from trustguard.services.jobs import list_jobs
from trustguard.ui.access import visit
from trustguard.ui.batch import choose_batch, offer_upload, show_needs, show_outcome, show_rows, show_totals
from trustguard.ui.current import choose_scorer, mark_if_simulated
from trustguard.ui.jobs import show_job
from trustguard.ui.widgets import title_bar

context = visit()
with title_bar("Score a file"):
    scorer = choose_scorer(context)
    mark_if_simulated(scorer.bundle.schema.simulated)
offer_upload(context, scorer)

jobs = list_jobs(context, batch_job, limit=None)
job = choose_batch(context, jobs) if jobs else None
if job:
    show_job(context, job)
if job and job.result:
    batch = Batch(job)
    show_totals(context, batch)
    summary = batch.summary
    views = {"Riskiest rows": True, "Rows to check": summary.doubtful, "How the model did": summary.labelled}
    names = [name for name, present in views.items() if present]
    for name, tab in zip(names, st.tabs(names, key=f"view_{job.id}", on_change="rerun"), strict=True):
        if not tab.open:
            continue
        with tab:
            if name == "How the model did":
                show_outcome(batch)
            else:
                show_rows(context, batch, doubtful=name == "Rows to check")
elif not (job and job.running):
    show_needs(scorer)
