"""Long work in a worker process of its own: starting it, finding it again and stopping it.

A kind of job is a module-level function. It gets a `Run` and the arguments given to `start_job`, as JSON
gives them back, and returns whatever JSON can hold:

    def count_rows(run: Run, *, dataset_id: str) -> int:
        run.progress("Counting")
        return datasets.get(run.context.workspace, dataset_id).rows
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from trustguard.errors import InputError, Unavailable
from trustguard.progress import Progress
from trustguard.services.context import Actor, Clearance, Context
from trustguard.services.demo.quotas import RUNS_IN_LINE, RUNS_PER_VISITOR, check_room
from trustguard.workspace import jobs, outbox
from trustguard.workspace.database import json_text, new_id
from trustguard.workspace.folder import Workspace, open_workspace
from trustguard.workspace.jobs import Job, JobState
from trustguard.workspace.settings import load_settings

Work = Callable[..., Any]

SECONDS_TO_APPEAR = 2
VANISHED = "The worker process is gone: it was killed, or the machine restarted. Start the run again."
UNTOLD = "The run met a fault. Start it again, or try other data."
WAITING = "Waiting for its turn"

_in_line: dict[str, Path] = {}
"""The sandbox of each demo visitor's job whose worker is alive."""
_joining = threading.Lock()


@dataclass(frozen=True)
class Run:
    """What a job's function works with."""

    id: str
    context: Context
    folder: Path
    progress: Progress


@dataclass(frozen=True)
class Order:
    """What a worker reads on its standard input."""

    module: str
    actor: Actor
    folder: Path
    demo: bool

    @property
    def workspace(self) -> Workspace:
        self.actor.check_sandbox()
        return open_workspace(self.folder, demo=self.demo)


def start_job(
    context: Context,
    work: Work,
    title: str,
    /,
    *,
    clearance: Clearance = Clearance.SCIENTIST,
    files: Mapping[str, bytes] | None = None,
    **arguments: Any,
) -> Job:
    """Run `work(run, **arguments)` in a new process, which outlives a reload and a restart of the server.

    `files` are put into the job's folder first, under their names.
    """
    context.require(clearance)
    workspace, job_id = context.workspace, new_id()
    folder, sandbox = jobs.folder_of(workspace, job_id), context.actor.sandbox
    check_room(context.actor, max(map(len, (files or {}).values()), default=0))
    with _place_in_line(job_id, sandbox):
        folder.mkdir(parents=True)
        for name, content in (files or {}).items():
            (folder / name).write_bytes(content)
        worker = _spawn(job_id, folder, sandbox)
    threading.Thread(target=_watch_worker_exit, args=(context, job_id, worker), daemon=True).start()
    assert worker.stdin
    # The worker waits for its order, so it cannot run ahead of its record.
    with suppress(BrokenPipeError), worker.stdin as orders:
        with context.changing(clearance, "job started", title, job=job_id) as connection:
            request = {"kind": work.__name__, "title": title, "arguments": arguments}
            jobs.add(connection, id=job_id, actor=context.actor.name, pid=worker.pid, **request)
            if sandbox:
                jobs.advance(connection, job_id, [WAITING], None, [])
        order = Order(work.__module__, context.actor.for_job(), workspace.folder, workspace.demo)
        orders.write(json_text(order).encode())
    return jobs.get(workspace, job_id)


def find_job(context: Context, job_id: str) -> Job:
    context.require(Clearance.ANALYST)
    return _checked(context.workspace, jobs.get(context.workspace, job_id))


def list_jobs(context: Context, *kinds: Work, limit: int | None = 20) -> list[Job]:
    """The jobs of these kinds, or of all, newest first."""
    context.require(Clearance.ANALYST)
    found = jobs.listed(context.workspace, [work.__name__ for work in kinds], limit=limit)
    return [_checked(context.workspace, job) for job in found]


def stop_job(context: Context, job_id: str) -> None:
    """End a job now and discard its outputs. One that has just ended is left as it is."""
    job = find_job(context, job_id)
    context.require(clearance_over(context, job))
    with context.workspace.writing() as connection:
        if not jobs.end(connection, job.id, JobState.STOPPED):
            return
        context.record(connection, "job stopped", job.title, job=job.id)
    if worker := _worker_of(job):
        _kill(worker)
    shutil.rmtree(job.folder, ignore_errors=True)


def delete_job(context: Context, job_id: str) -> None:
    """Forget a job that has ended, with its outputs."""
    job = find_job(context, job_id)
    if job.running:
        raise InputError("That run is still going. Stop it first.")
    with context.changing(clearance_over(context, job), "job deleted", job.title, job=job.id) as connection:
        jobs.remove(connection, job.id)
    shutil.rmtree(job.folder, ignore_errors=True)
    job.folder.with_suffix(".log").unlink(missing_ok=True)


def fail_job(workspace: Workspace, job_id: str, cause: str) -> None:
    """Record why a job that had not ended cannot go on, and discard its outputs."""
    with workspace.writing() as connection:
        if jobs.end(connection, job_id, JobState.FAILED, cause=cause):
            shutil.rmtree(jobs.folder_of(workspace, job_id), ignore_errors=True)
            title = connection.execute(
                sa.select(jobs.table.c.title).where(jobs.table.c.id == job_id)
            ).scalar_one()
            outbox.publish(connection, outbox.Topic.FAILURES, outbox.failed_run(title, cause))


def fail_vanished_jobs(workspace: Workspace) -> None:
    for job in jobs.listed(workspace, limit=50):
        _checked(workspace, job)


def clearance_over(context: Context, job: Job) -> Clearance:
    return Clearance.ANALYST if job.actor == context.actor.name else Clearance.ADMIN


@contextmanager
def _place_in_line(job_id: str, sandbox: Path | None) -> Iterator[None]:
    if sandbox:
        with _joining:
            if list(_in_line.values()).count(sandbox) >= RUNS_PER_VISITOR:
                raise InputError(f"You have {RUNS_PER_VISITOR} runs going. Wait for one to end, or stop it.")
            if len(_in_line) >= RUNS_IN_LINE:
                raise InputError("The demo has too many visitors' runs in line. Try again in a few minutes.")
            _in_line[job_id] = sandbox
    try:
        yield
    except BaseException:
        _in_line.pop(job_id, None)
        raise


def _spawn(job_id: str, folder: Path, sandbox: Path | None) -> subprocess.Popen[bytes]:
    program = ["trustguard.services.jobs.worker", job_id]
    if sandbox:
        program = [
            "trustguard.services.jobs.job_limiter",
            job_id,
            str(sandbox.parent),
            str(load_settings().demo_jobs),
        ]
    # Our own import path is passed on, because a clone need not be installed.
    package_parent = str(Path(__file__).resolve().parents[3])
    paths = dict.fromkeys([*filter(None, sys.path), package_parent])
    with folder.with_suffix(".log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", *program],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            start_new_session=True,
        )


def _watch_worker_exit(context: Context, job_id: str, worker: subprocess.Popen[bytes]) -> None:
    """Only the parent learns how a worker died."""
    code, workspace, sandbox = worker.wait(), context.workspace, context.actor.sandbox
    _in_line.pop(job_id, None)
    if sandbox and not sandbox.exists():
        return
    if code < 0:
        advice = " The usual cause is too little memory." if code == -signal.SIGKILL else ""
        cause = f"The worker process was killed ({signal.Signals(-code).name}).{advice} Start the run again."
    elif code > 0:
        cause = UNTOLD if sandbox else f"The worker process ended with code {code}. See jobs/{job_id}.log."
    else:
        return
    with suppress(Unavailable):  # The next look at the job finds its worker gone.
        fail_job(workspace, job_id, cause)


def _worker_of(job: Job) -> psutil.Process | None:
    """The job's id on the command line tells its worker from a later process with the same pid."""
    with suppress(psutil.Error):
        process = psutil.Process(job.pid)
        if job.id in process.cmdline():
            return process
    return None


def _checked(workspace: Workspace, job: Job) -> Job:
    if not job.running or job.seconds < SECONDS_TO_APPEAR or _worker_of(job):
        return job
    fail_job(workspace, job.id, VANISHED)
    return jobs.get(workspace, job.id)


def _kill(worker: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [worker, *worker.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs([worker], timeout=2)
