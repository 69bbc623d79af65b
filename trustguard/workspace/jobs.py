"""The record of each job: what was asked, how far it is, and how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from trustguard.errors import InputError
from trustguard.workspace.database import Moment, metadata, now
from trustguard.workspace.folder import Workspace

table = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("stages", sa.JSON, nullable=False),
    sa.Column("fraction", sa.Float),
    sa.Column("result", sa.JSON),
    sa.Column("cause", sa.Text),
    sa.Column("started_at", Moment, nullable=False),
    sa.Column("ended_at", Moment),
)
points = sa.Table(
    "job_points",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column(
        "job_id", sa.String(32), sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True
    ),
    sa.Column("figures", sa.JSON, nullable=False),
)


class JobState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Job:
    id: str
    kind: str
    """The name of the function that does the work."""
    title: str
    actor: str
    arguments: dict[str, Any]
    pid: int
    state: JobState
    stages: list[str]
    """Those begun so far; the last is the current one."""
    fraction: float | None
    result: Any
    cause: str | None
    """Why it failed."""
    started_at: datetime
    ended_at: datetime | None
    folder: Path
    """Its outputs, which are kept only if it ends well."""

    @property
    def running(self) -> bool:
        return self.state is JobState.RUNNING

    @property
    def seconds(self) -> float:
        return ((self.ended_at or now()) - self.started_at).total_seconds()


def folder_of(workspace: Workspace, job_id: str) -> Path:
    return workspace.folder / "jobs" / job_id


def add(connection: sa.Connection, **request: Any) -> None:
    """`request` holds the id, kind, title, actor, arguments and pid."""
    connection.execute(table.insert().values(**request, state=JobState.RUNNING, stages=[], started_at=now()))


def advance(
    connection: sa.Connection,
    job_id: str,
    stages: list[str],
    fraction: float | None,
    figures: Sequence[dict[str, Any]],
) -> bool:
    """Record progress. False if the job has ended meanwhile."""
    running = connection.execute(_while_running(job_id).values(stages=stages, fraction=fraction)).rowcount
    if running and figures:
        connection.execute(points.insert(), [{"job_id": job_id, "figures": point} for point in figures])
    return bool(running)


def end(
    connection: sa.Connection, job_id: str, state: JobState, *, result: Any = None, cause: str | None = None
) -> bool:
    """A job ends once. False if it already had."""
    ending = _while_running(job_id).values(state=state, result=result, cause=cause, ended_at=now())
    return bool(connection.execute(ending).rowcount)


def remove(connection: sa.Connection, job_id: str) -> None:
    connection.execute(table.delete().where(table.c.id == job_id))


def listed(workspace: Workspace, kinds: Sequence[str] = (), *, limit: int | None = None) -> list[Job]:
    """Newest first."""
    return _jobs(workspace, table.c.kind.in_(kinds) if kinds else sa.true(), limit)


def get(workspace: Workspace, job_id: str) -> Job:
    found = _jobs(workspace, table.c.id == job_id, 1)
    if not found:
        raise InputError("That run is no longer in this workspace. Start it again.")
    return found[0]


def curve(workspace: Workspace, job_id: str) -> list[dict[str, Any]]:
    """The figures that the job has reported, in order, each point with its `stage`."""
    query = sa.select(points.c.figures).where(points.c.job_id == job_id).order_by(points.c.number)
    return [row["figures"] for row in workspace.rows(query)]


def _while_running(job_id: str) -> sa.Update:
    return table.update().where(table.c.id == job_id, table.c.state == JobState.RUNNING)


def _jobs(workspace: Workspace, condition: sa.ColumnElement[bool], limit: int | None) -> list[Job]:
    rows = workspace.rows(table.select().where(condition).order_by(table.c.started_at.desc()).limit(limit))
    return [_job(workspace, row) for row in rows]


def _job(workspace: Workspace, row: dict[str, Any]) -> Job:
    state = JobState(row.pop("state"))
    return Job(**row, state=state, folder=folder_of(workspace, row["id"]))
