"""A job as a page shows it: its stages and Stop while it runs, and why if it did not end well."""

from collections.abc import Callable

import streamlit as st

from trustguard.services.context import Context
from trustguard.services.jobs import find_job, stop_job
from trustguard.ui.widgets import attempt, input_errors, plain, show_error
from trustguard.workspace.jobs import Job, State

SECONDS_BETWEEN_LOOKS = 0.7


def show_job(context: Context, job: Job, *, live: Callable[[Job], None] | None = None) -> None:
    """Follow a running job, calling `live` at each look, and rerun the whole page when it ends."""
    if job.running:
        _follow(context, job.id, live)
    elif job.state is State.FAILED:
        show_error(f"{job.title} failed. {job.cause}")
    elif job.state is State.STOPPED:
        st.info(f"{plain(job.title)} was stopped.", icon=":material/stop_circle:")


def duration(seconds: float) -> str:
    """
    >>> duration(7.4), duration(125)
    ('7 s', '2 min 5 s')
    """
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


@st.fragment(run_every=SECONDS_BETWEEN_LOOKS)
def _follow(context: Context, job_id: str, live: Callable[[Job], None] | None) -> None:
    with input_errors():
        job = find_job(context, job_id)
    if not job.running:
        st.rerun()
    *finished, current = job.stages or ["Starting"]
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(job.title)}** :gray[· {duration(job.seconds)}]", width="stretch")
            stopped = st.button("Stop", icon=":material/stop:", key=f"stop_{job.id}")
        st.progress(min(max(job.fraction or 0.0, 0.0), 1.0), text=plain(current))
        recent = list(dict.fromkeys(finished))[-6:]
        st.caption(" &ensp; ".join(f":material/check: {plain(stage)}" for stage in recent))
        if live:
            live(job)
    if stopped:
        with attempt():
            stop_job(context, job.id)
            st.rerun()
