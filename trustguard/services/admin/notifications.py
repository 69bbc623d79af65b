"""Switching notifications on and off, testing a channel, and seeing what was delivered."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from trustguard.errors import InputError
from trustguard.services.context import Clearance, Context, NotAllowed
from trustguard.services.unattended import delivery, senders
from trustguard.workspace import outbox
from trustguard.workspace.database import insertion, new_id, now
from trustguard.workspace.outbox import TEST, Channel, Delivery, Event, Topic

MAX_CHANNELS = 20
_row = outbox.table.c


@dataclass(frozen=True)
class ChannelState:
    channel: Channel
    waiting: int
    failed: int
    """Those that were given up."""
    problem: str | None
    """Why it does not work now."""


def add_channel(
    context: Context, name: str, address: str, topics: Collection[str] = tuple(Topic)
) -> str | None:
    """Returns a webhook's signing secret, which is never shown again.

    A channel that came from a backup has no address, and is replaced by a new one of its name.
    """
    context, name = _keeper(context), " ".join(name.split())
    if not re.fullmatch(r"\w[\w .-]{0,59}", name):
        raise InputError("A channel's name is up to 60 letters, digits, spaces, dots and dashes. Type one.")
    destination, service = senders.checked(address, owner=context.actor.owns_machine)
    channel = Channel(new_id(), name, service, _known(topics), context.actor.name, now())
    details = {"service": service, "topics": channel.topics}
    with context.changing(Clearance.ADMIN, "notifications switched on", name, **details) as connection:
        for other in outbox.listening(connection):
            if other.name.casefold() == name.casefold():
                if senders.stored_destination(context.workspace, other.id):
                    raise InputError(f"There is a channel '{other.name}'. Remove it, or choose another name.")
                _delete(connection, other)
        if len(outbox.listening(connection)) >= MAX_CHANNELS:
            raise InputError(f"A workspace has at most {MAX_CHANNELS} channels. Remove one.")
        connection.execute(insertion(outbox.channels, channel))
        destination.save(context.workspace, channel.id)
    return destination.secret


def remove_channel(context: Context, name: str) -> None:
    """What it had not sent yet goes with it."""
    context = _keeper(context)
    with context.changing(Clearance.ADMIN, "notifications switched off", name) as connection:
        _delete(connection, channel := _called(connection, name))
    senders.path_of(context.workspace, channel.id).unlink(missing_ok=True)


def send_test(context: Context, name: str, *, wait: bool = False) -> str | None:
    """Queue a test, or with `wait` try it once now and return why it failed."""
    context = _keeper(context)
    test = Event(TEST, "This is a test. Notifications from TrustGuard arrive here.", {})
    with context.changing(Clearance.ADMIN, "test notification sent", name) as connection:
        channel = _called(connection, name)
        event_id = outbox.enqueue(connection, channel, test, held=wait)
    return delivery.send_now(context.workspace, channel, event_id) if wait else None


def send_again(context: Context, name: str) -> None:
    """Make all that a channel has not delivered due now, also what was given up."""
    context = _keeper(context)
    with context.changing(Clearance.ADMIN, "notifications sent again", name) as connection:
        unsent = _row.channel_id == _called(connection, name).id, _row.sent_at.is_(None), _row.type != TEST
        connection.execute(outbox.table.update().where(*unsent).values(due_at=now()))


def list_channels(context: Context) -> list[ChannelState]:
    workspace = _keeper(context).workspace
    with workspace.reading() as connection:
        return [
            _state(connection, channel, senders.stored_destination(workspace, channel.id) is not None)
            for channel in outbox.listening(connection)
        ]


def list_deliveries(context: Context, limit: int = 50) -> list[Delivery]:
    """The newest first."""
    return outbox.deliveries(_keeper(context).workspace, limit=limit)


def _state(connection: sa.Connection, channel: Channel, has_address: bool) -> ChannelState:
    own = _row.channel_id == channel.id
    unsent = own, _row.sent_at.is_(None), _row.type != TEST
    count, waiting = connection.execute(
        sa.select(sa.func.count(), sa.func.count(_row.due_at)).where(*unsent)
    ).one()
    # That of a message that is being retried, or else of the newest attempt, which may be a test.
    tried = sa.select(_row.problem).where(own, _row.attempts > 0)
    problem = connection.scalar(tried.order_by(_row.due_at.is_(None), _row.number.desc()).limit(1))
    return ChannelState(channel, waiting, count - waiting, problem if has_address else delivery.NO_ADDRESS)


def _known(topics: Collection[str]) -> list[str]:
    if not topics or not set(topics) <= set(Topic):
        raise InputError(f"Choose what the channel is told of: one or more of {', '.join(Topic)}.")
    return [topic.value for topic in Topic if topic in topics]


def _called(connection: sa.Connection, name: str) -> Channel:
    for channel in outbox.listening(connection):
        if channel.name.casefold() == " ".join(name.split()).casefold():
            return channel
    raise InputError(
        "There is no channel of that name. `trustguard notifications list` shows those there are."
    )


def _delete(connection: sa.Connection, channel: Channel) -> None:
    connection.execute(outbox.table.delete().where(_row.channel_id == channel.id))
    connection.execute(outbox.channels.delete().where(outbox.channels.c.id == channel.id))


def _keeper(context: Context) -> Context:
    """Channels live in the real workspace, whichever one is open."""
    context.require(Clearance.ADMIN)
    if context.actor.sandbox:
        raise NotAllowed("The public demo sends no notifications. Run TrustGuard yourself to use them.")
    return Context(context.actor, context.actor.own_workspace())
