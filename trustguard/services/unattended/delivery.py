"""Emptying the outbox. The dashboard, the API and the commands all do it, and take turns at each channel."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

import sqlalchemy as sa
from filelock import FileLock, Timeout

from trustguard.errors import InputError
from trustguard.services.unattended import senders
from trustguard.services.unattended.watchdog import look_around
from trustguard.workspace import outbox
from trustguard.workspace.database import Moment, now
from trustguard.workspace.folder import Workspace, own_workspace
from trustguard.workspace.outbox import TEST, WEBHOOK, Channel, Delivery
from trustguard.workspace.settings import load_settings

POLL_SECONDS, LOOK_SECONDS = 1.0, 60.0
FIRST_RETRY, LONGEST_RETRY, GIVE_UP = timedelta(seconds=5), timedelta(hours=1), timedelta(days=3)
PAUSE = timedelta(minutes=5)
"""Between a server's messages to people. What happens meanwhile goes into the next one."""
KEPT = timedelta(days=30)
MAX_BATCH = 5_000
NO_ADDRESS = "Its address is not in this copy of the workspace. Add the channel again under the same name."

_row = outbox.table.c
_log = logging.getLogger(__name__)


def deliver(workspace: Workspace, seconds: float) -> None:
    """For a command: send what is due, to all channels at once, and begin nothing after `seconds`."""
    _keep_up(workspace)
    for sender in _start_senders(workspace, seconds, patient=False):
        sender.join()


def send_now(workspace: Workspace, channel: Channel, event_id: str) -> str | None:
    """One attempt at a held event, ahead of all others. Returns why it failed."""
    return _attempt(workspace, channel, outbox.deliveries(workspace, _row.event_id == event_id))


@contextmanager
def delivering() -> Iterator[None]:
    """For a server: deliver the own workspace's notifications in the background while the block runs."""
    stopped = threading.Event()
    threading.Thread(target=_run, args=(stopped,), name="notifications", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _run(stopped: threading.Event) -> None:
    next_look = 0.0
    while not stopped.wait(POLL_SECONDS):
        with _surviving():
            if load_settings().demo:
                return
            workspace = own_workspace(create=False)
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + LOOK_SECONDS
                _keep_up(workspace)
            _start_senders(workspace, LOOK_SECONDS, patient=True)


@contextmanager
def _surviving() -> Iterator[None]:
    """An outage is reported by the pages and the API. Whatever is in the outbox waits there."""
    try:
        with suppress(InputError):
            yield
    except Exception:
        _log.exception("Notifications could not be sent, and will be tried again.")


def _keep_up(workspace: Workspace) -> None:
    look_around(workspace)
    old = _row.due_at.is_(None), _row.created_at < now() - KEPT
    if outbox.deliveries(workspace, *old, limit=1):
        with workspace.writing() as connection:
            connection.execute(outbox.table.delete().where(*old))


def _start_senders(workspace: Workspace, seconds: float, *, patient: bool) -> list[threading.Thread]:
    """A thread for each channel with something due, so that one that hangs holds up no other."""
    with workspace.reading() as connection:
        due = set(connection.scalars(sa.select(_row.channel_id).where(_row.due_at <= now()).distinct()))
        channels = [channel for channel in outbox.listening(connection) if channel.id in due] if due else []
    until = time.monotonic() + seconds
    threads = [
        threading.Thread(target=_drain, args=(workspace, channel, until, patient), daemon=True)
        for channel in channels
    ]
    for thread in threads:
        thread.start()
    return threads


def _drain(workspace: Workspace, channel: Channel, until: float, patient: bool) -> None:
    """It stops at the first failure. The system frees the lock of a process that is killed."""
    lock = FileLock(
        workspace.folder / f"channel-{channel.id}.lock", timeout=0 if patient else senders.TIMEOUT_SECONDS
    )
    for_people, own = channel.service != WEBHOOK, _row.channel_id == channel.id
    with _surviving(), suppress(Timeout), lock:
        if for_people and patient and _is_pausing(workspace, channel):
            return
        while time.monotonic() < until:
            batch = outbox.deliveries(
                workspace, own, _row.due_at <= now(), order=[_row.due_at, _row.number], limit=1
            )
            if batch and for_people:
                waiting = own, _row.due_at.is_not(None)
                batch = outbox.deliveries(workspace, *waiting, order=[_row.number], limit=MAX_BATCH)
            if not batch or _attempt(workspace, channel, batch) or for_people:
                return


def _is_pausing(workspace: Workspace, channel: Channel) -> bool:
    """After a message, and until a failed one's retry. A test neither starts a pause nor waits for one."""

    def has(*conditions: sa.ColumnElement[bool]) -> bool:
        with workspace.reading() as connection:
            return bool(
                connection.scalar(sa.select(sa.exists().where(_row.channel_id == channel.id, *conditions)))
            )

    if has(_row.type == TEST, _row.due_at <= now()):
        return False
    return has(_row.type != TEST, _row.sent_at > now() - PAUSE) or has(_row.due_at > now())


def _attempt(workspace: Workspace, channel: Channel, batch: Sequence[Delivery]) -> str | None:
    """Returns why it failed. No database lock is held while a server is waited for."""
    problem, destination = None, senders.stored_destination(workspace, channel.id)
    try:
        if destination is None:
            raise senders.NotSent(NO_ADDRESS)
        senders.send(destination, batch)
    except senders.NotSent as failure:
        problem = str(failure)
    at = now()
    retry_at = at + min(FIRST_RETRY * 3 ** min(batch[0].attempts, 10), LONGEST_RETRY)
    goes_on = sa.and_(_row.type != TEST, _row.created_at > at - GIVE_UP)
    outcome = (
        {"due_at": sa.case((goes_on, sa.literal(retry_at, Moment)))}
        if problem
        else {"due_at": None, "sent_at": at}
    )
    tried = outbox.table.update().where(_row.event_id.in_([each.event_id for each in batch]))
    with workspace.writing() as connection:
        connection.execute(tried.values(attempts=_row.attempts + 1, problem=problem, **outcome))
    return problem
