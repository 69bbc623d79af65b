"""A job as a page shows it: its stages and Stop while it runs, and why if it did not end well."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from trustguard.services.context import Context
from trustguard.services.jobs.runs import clearance_over, find_job, stop_job
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import choose_subject
from trustguard.ui.components.widgets import input_errors, plain, show_error
from trustguard.workspace.jobs import Job, JobState

SECONDS_BETWEEN_LOOKS, SECONDS_BETWEEN_LATER_LOOKS, SECONDS_OF_A_SHORT_JOB = 0.7, 2.5, 10


def show_job(context: Context, job: Job, *, live: Callable[[Job], None] | None = None) -> None:
    """Follow a running job, calling `live` at each look, and rerun the whole page when it ends."""
    if job.running:
        pause = _pause_between_looks(job)
        st.fragment(_follow, run_every=pause)(context, job.id, live, pause)
    elif job.state is JobState.FAILED:
        show_error(f"{job.title} failed. {job.cause}")
    elif job.state is JobState.STOPPED:
        st.info(f"{plain(job.title)} was stopped.", icon=":material/stop_circle:")


def duration(seconds: float) -> str:
    """
    >>> duration(7.4), duration(125)
    ('7 s', '2 min 5 s')
    """
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _pause_between_looks(job: Job) -> float:
    """The browser asks for the next look whether or not the last has ended.

    On a busy machine, quick looks would keep the page running without a break, and slow the job down.
    """
    return SECONDS_BETWEEN_LOOKS if job.seconds < SECONDS_OF_A_SHORT_JOB else SECONDS_BETWEEN_LATER_LOOKS


def _follow(context: Context, job_id: str, live: Callable[[Job], None] | None, pause: float) -> None:
    with input_errors():
        job = find_job(context, job_id)
    if not job.running or _pause_between_looks(job) != pause:
        st.rerun()
    *finished, current = job.stages or ["Starting"]
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(job.title)}** :gray[· {duration(job.seconds)}]", width="stretch")
            Action(context, clearance_over(context, job), on=job.id).button(
                "Stop", lambda: stop_job(context, job.id), icon=":material/stop:"
            )
        st.progress(min(max(job.fraction or 0.0, 0.0), 1.0), text=plain(current))
        recent = list(dict.fromkeys(finished))[-6:]
        st.caption(" &ensp; ".join(f":material/check: {plain(stage)}" for stage in recent))
        if live:
            live(job)


def choose_run(name: str, runs: list[Job], **look: Any) -> Job:
    """The newest, unless the address names another. `name` is the page's word for it there."""
    # The titles do not say how a run is going, so that the list is not replaced while it is open.
    titles = {job.id: f"{job.title}  ·  {started_at(job)}" for job in runs}
    chosen = choose_subject(name, "Run", titles, width=560, **look)
    return next(job for job in runs if job.id == chosen)


def started_at(job: Job) -> str:
    started = job.started_at.astimezone()
    return f"{started.day} {started:%b, %H:%M:%S}"
