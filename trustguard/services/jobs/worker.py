"""The process that does one job. `runs.start_job` starts it."""

import sys
import time
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Any

from pydantic import TypeAdapter

from trustguard.data.masking import mask_standard_streams, masked_text
from trustguard.errors import InputError, Unavailable
from trustguard.libraries import preload_xgboost
from trustguard.services.context import Context
from trustguard.services.jobs.runs import UNTOLD, Order, Run, fail_job
from trustguard.workspace import jobs
from trustguard.workspace.folder import Workspace

SECONDS_BETWEEN_WRITES = 0.25


class Recorder:
    """A Progress that keeps every stage and figure, but writes only a few times a second."""

    def __init__(self, workspace: Workspace, job_id: str) -> None:
        self._workspace, self._job_id = workspace, job_id
        self._stages: list[str] = []
        self._fraction: float | None = None
        self._unwritten: list[dict[str, Any]] = []
        self._written_at = 0.0

    def __call__(self, stage: str, fraction: float | None = None, /, **figures: float) -> None:
        begun = self._stages[-1:] != [stage]
        if begun:
            self._stages.append(stage)
        self._fraction = None if fraction is None else float(fraction)
        if figures:
            self._unwritten.append({"stage": stage} | {name: float(value) for name, value in figures.items()})
        if begun or time.monotonic() - self._written_at > SECONDS_BETWEEN_WRITES:
            with suppress(Unavailable):  # What was not written goes with the next write.
                self.flush()

    def flush(self) -> None:
        with self._workspace.writing() as connection:
            wanted = jobs.advance(connection, self._job_id, self._stages, self._fraction, self._unwritten)
        if not wanted:
            sys.exit()
        self._unwritten, self._written_at = [], time.monotonic()


def read_order() -> Order:
    return TypeAdapter(Order).validate_json(sys.stdin.buffer.read())


def work(job_id: str, order: Order) -> None:
    mask_standard_streams()  # They are the job's log.
    preload_xgboost()
    workspace = order.workspace
    job, recorder = jobs.get(workspace, job_id), Recorder(workspace, job_id)
    try:
        do = getattr(import_module(order.module), job.kind)
        result = do(Run(job.id, Context(order.actor, workspace), job.folder, recorder), **job.arguments)
        recorder.flush()
        with workspace.writing() as connection:
            jobs.end(connection, job.id, jobs.JobState.DONE, result=result)
    except InputError as error:
        fail_job(workspace, job.id, str(error))
    except Exception as error:
        traceback.print_exc()
        fault = masked_text(f"{type(error).__name__}: {error}").splitlines()[0]
        cause = f"The run met a fault ({fault}). The details are in jobs/{job.id}.log."
        fail_job(workspace, job.id, UNTOLD if order.actor.sandbox else cause)


if __name__ == "__main__":
    work(sys.argv[1], read_order())
