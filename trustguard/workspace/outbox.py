"""Notification channels, and the outbox: a row for each event and channel, committed with the event."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from trustguard.data.masking import MASK, masked_for_good
from trustguard.workspace.database import Moment, metadata, new_id, now
from trustguard.workspace.folder import Workspace

WEBHOOK, TEST = "Webhook", "test"
MAX_TEXT_LENGTH = 600

channels = sa.Table(
    "channels",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("service", sa.Text, nullable=False),
    sa.Column("topics", sa.JSON, nullable=False),
    sa.Column("created_by", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
)
table = sa.Table(
    "outbox",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("channel_id", sa.String(32), sa.ForeignKey("channels.id"), nullable=False),
    sa.Column("event_id", sa.String(32), nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("due_at", Moment),
    sa.Column("sent_at", Moment),
    sa.Column("problem", sa.Text),
    sa.Index("ix_outbox_event", "event_id", "channel_id", unique=True),
    sa.Index("ix_outbox_due_at", "due_at"),
    sa.Index("ix_outbox_sent_at", "channel_id", "sent_at"),
)


class Topic(StrEnum):
    """What a channel can ask for."""

    ALERTS = "alerts"
    DECISIONS = "decisions"
    DEADLINES = "deadlines"
    FAILURES = "failures"


@dataclass(frozen=True)
class Channel:
    """Its address is a secret, and is not in the database."""

    id: str
    name: str
    service: str
    """WEBHOOK, or Apprise's name for the service."""
    topics: list[str]
    created_by: str
    created_at: datetime


@dataclass(frozen=True)
class Event:
    type: str
    """Such as `run.failed`."""
    text: str
    """One line for a person. The outbox masks it."""
    data: Mapping[str, Any]
    """The same for a program. Pass each text of a user's through `safe_text` or `last_four`."""
    once: str | None = None
    """A channel gets only the first of the events that share this key."""


@dataclass(frozen=True)
class Delivery:
    number: int
    channel_id: str
    event_id: str
    type: str
    text: str
    data: dict[str, Any]
    created_at: datetime
    attempts: int
    due_at: datetime | None
    """When it is tried next. None once it is sent or given up."""
    sent_at: datetime | None
    problem: str | None
    """Why the last attempt failed."""

    @property
    def state(self) -> str:
        if self.sent_at:
            return "sent"
        if self.due_at is None:
            return "failed"
        return "retrying" if self.attempts else "waiting"


def publish(connection: sa.Connection, topic: Topic, event: Event) -> None:
    """Queue an event, inside the transaction of its cause, for each channel that wants the topic."""
    for channel in listening(connection, topic):
        if is_news(connection, channel, event):
            enqueue(connection, channel, event)


def publish_news(workspace: Workspace, topic: Topic, events: Sequence[Event]) -> None:
    """For events that are found again at every look. No writer waits while they are checked."""
    with workspace.reading() as connection:
        wanting = listening(connection, topic)
        news = [event for event in events if any(is_news(connection, each, event) for each in wanting)]
    if news:
        with workspace.writing() as connection:
            for event in news:
                publish(connection, topic, event)


def listening(connection: sa.Connection, topic: Topic | None = None) -> list[Channel]:
    """The demo workspace and visitors' sandboxes never have a channel."""
    found = [Channel(*row) for row in connection.execute(channels.select().order_by(channels.c.name))]
    return [channel for channel in found if topic is None or topic in channel.topics]


def is_news(connection: sa.Connection, channel: Channel, event: Event) -> bool:
    known = sa.exists().where(table.c.event_id == _id_of(channel, event))
    return not (event.once and connection.scalar(sa.select(known)))


def enqueue(connection: sa.Connection, channel: Channel, event: Event, *, held: bool = False) -> str:
    """Returns the id that the receiver will see. A `held` event is left for the caller to send."""
    event_id = _id_of(channel, event)
    message = {"event_id": event_id, "type": event.type, "text": safe_text(event.text), "data": event.data}
    timing = {"created_at": now(), "due_at": None if held else now(), "attempts": 0}
    connection.execute(table.insert(), {"channel_id": channel.id, **message, **timing})
    return event_id


def _id_of(channel: Channel, event: Event) -> str:
    return (
        hashlib.sha256(f"{channel.id} {event.once!a}".encode()).hexdigest()[:32] if event.once else new_id()
    )


def deliveries(
    workspace: Workspace, *conditions: sa.ColumnElement[bool], order: Any = None, limit: int | None = None
) -> list[Delivery]:
    """The newest first, unless another `order` is given."""
    query = table.select().where(*conditions).order_by(*(order or [table.c.number.desc()])).limit(limit)
    return [Delivery(**row) for row in workspace.rows(query)]


def failed_run(title: str, cause: str, *, once: str | None = None) -> Event:
    """A cause may quote a cell, such as a customer's name, so what it quotes is left out."""
    cause = re.sub(r"""(?<!\w)['"].*['"](?!\w)""", "'…'", " ".join(cause.split()))
    return Event(
        "run.failed", f"{title} failed. {cause}", {"run": safe_text(title), "cause": safe_text(cause)}, once
    )


def safe_text(text: str) -> str:
    """One short line with no run of five digits, since any such number might be an account's.

    >>> safe_text("Line 7:\\n 0300-1234567 paid PKR 1,250,000.00 to C48213 on 2026-03-01")
    'Line 7: •••• 4567 paid PKR 1,250,000.00 to C•••• on 2026-03-01'
    """
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    # A case's or an alert's own number may be long too.
    return re.sub(r"(?<![Cc]ase )(?<!\d)\d{5,}", MASK, masked_for_good(line))[:MAX_TEXT_LENGTH]


def last_four(identifier: str | None) -> str | None:
    """At most half of a short identifier shows.

    >>> last_four("PK36 SCBL 0000 0011 2345 6702"), last_four("48213")
    ('•••• 6702', '•••• 13')
    """
    bare = "".join(filter(str.isalnum, identifier or ""))
    return f"{MASK} {bare[len(bare) - min(4, len(bare) // 2) :]}" if bare else None
