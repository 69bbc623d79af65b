import importlib
import os
import time
from datetime import timedelta

import psutil
import pytest

from trustguard.services.context import Actor, Clearance, Context, NotAllowed, owner_context
from trustguard.services.jobs.runs import delete_job, find_job, list_jobs, start_job, stop_job
from trustguard.workspace import jobs
from trustguard.workspace.database import now

CHORES = """
import time
from trustguard.errors import InputError

def chore(run, *, ending):
    (run.folder / "output.txt").write_text(run.context.actor.name)
    for step in range(100):
        run.progress("Counting", step / 100, loss=1 / (step + 1))
    run.progress("Ending")
    if ending == "refusal":
        raise InputError("Too few frauds.")
    if ending == "never":
        time.sleep(60)
    return {"share": 1 / (ending != "fault")}
"""


@pytest.fixture
def chore(tmp_path, monkeypatch):
    (tmp_path / "chores.py").write_text(CHORES)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("chores").chore


def watched(job, until=lambda job: not job.running):
    deadline = time.monotonic() + 60
    while not until(job := find_job(owner_context(), job.id)):
        assert time.monotonic() < deadline, job
        time.sleep(0.05)
    return job


def stuck(chore):
    job = start_job(owner_context(), chore, "Chore", ending="never")
    return watched(job, lambda job: "Ending" in job.stages)


def test_a_job_keeps_its_stages_figures_result_and_outputs_until_deleted(chore):
    context = owner_context()
    job = watched(start_job(context, chore, "Chore", ending="well"))
    assert (job.state, job.stages, job.result) == ("done", ["Counting", "Ending"], {"share": 1.0})
    assert [point["loss"] for point in jobs.curve(context.workspace, job.id)] == [
        1 / n for n in range(1, 101)
    ]
    assert (job.folder / "output.txt").read_text() == "owner"
    assert list_jobs(context, chore) == [job]
    assert list_jobs(context, stuck) == []

    delete_job(context, job.id)
    assert list_jobs(context) == []
    assert list(job.folder.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("ending", "cause"), [("refusal", "Too few frauds."), ("fault", "ZeroDivisionError")]
)
def test_a_failed_job_gives_its_cause_and_keeps_no_output(chore, ending, cause):
    job = watched(start_job(owner_context(), chore, "Chore", ending=ending))
    assert job.state == "failed"
    assert cause in job.cause
    assert not job.folder.exists()


def test_a_killed_worker_leaves_a_failed_run_and_no_output(chore):
    job = stuck(chore)
    psutil.Process(job.pid).kill()
    job = watched(job)
    assert job.state == "failed"
    assert "killed" in job.cause
    assert not job.folder.exists()


def test_stopping_ends_the_worker_and_is_for_its_starter_or_an_admin(chore):
    job, context = stuck(chore), owner_context()
    with pytest.raises(NotAllowed):
        stop_job(Context(Actor("other", Clearance.SCIENTIST), context.workspace), job.id)
    stop_job(context, job.id)
    assert find_job(context, job.id).state == "stopped"
    assert not psutil.pid_exists(job.pid)
    assert not job.folder.exists()


def test_a_job_from_before_a_restart_fails_although_another_process_has_its_pid():
    context = owner_context()
    with context.workspace.writing() as connection:
        jobs.add(connection, id="lost", kind="chore", title="", actor="owner", arguments={}, pid=os.getpid())
        connection.execute(jobs.table.update().values(started_at=now() - timedelta(hours=1)))
    assert "restarted" in find_job(context, "lost").cause
