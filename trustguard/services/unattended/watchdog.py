"""Noticing what nobody is there to see: a failed or killed command, a stopped feed, a deadline that nears."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date

from filelock import FileLock, Timeout

from trustguard.desk.health import feed_checks, problem_events
from trustguard.desk.notices import deadlines_near
from trustguard.errors import InputError
from trustguard.services.jobs.runs import fail_vanished_jobs
from trustguard.workspace import outbox, products
from trustguard.workspace.database import new_id, now
from trustguard.workspace.folder import Workspace
from trustguard.workspace.outbox import Topic, failed_run

KILLED = "It was killed, or the machine stopped. What it had not finished was not recorded. Run it again."
_RUNNING = ".running"


def report_failure(workspace: Workspace, command: str, cause: str) -> None:
    """Once a day for one cause, however often cron repeats it."""
    event = failed_run(f"trustguard {command}", cause, once=f"{command} {cause} {date.today()}")
    with suppress(InputError), workspace.writing() as connection:  # The database may be what has failed.
        outbox.publish(connection, Topic.FAILURES, event)


@contextmanager
def marked_as_running(workspace: Workspace, command: str) -> Iterator[None]:
    """A killed command cannot report itself. It leaves a mark whose lock is free, for `look_around`."""
    mark = workspace.folder / _RUNNING / f"{command}.{new_id()}"
    mark.parent.mkdir(exist_ok=True)
    with ExitStack() as cleanup:
        lock = mark.with_name(f"{mark.name}.lock")
        cleanup.callback(lock.unlink, missing_ok=True)
        cleanup.enter_context(FileLock(lock))
        cleanup.callback(mark.unlink, missing_ok=True)
        mark.touch()
        yield


def look_around(workspace: Workspace) -> None:
    """Queue the events that no transaction causes."""
    with workspace.reading() as connection:
        if not outbox.listening(connection):
            return
        deadlines = deadlines_near(connection, now()) if outbox.listening(connection, Topic.DEADLINES) else []
        live = [product.name for product in products.listed(connection) if product.live_model]
        stopped = [e for name in live for e in problem_events(name, feed_checks(connection, name, now()))]
    outbox.publish_news(workspace, Topic.DEADLINES, deadlines)
    outbox.publish_news(workspace, Topic.FAILURES, stopped)
    fail_vanished_jobs(workspace)
    for lock in (workspace.folder / _RUNNING).glob("*.lock"):
        mark = lock.with_suffix("")
        if not mark.exists():
            continue
        with suppress(Timeout), FileLock(lock, timeout=0):
            if mark.exists():
                report_failure(workspace, mark.stem, KILLED)
                mark.unlink()
            lock.unlink(missing_ok=True)
