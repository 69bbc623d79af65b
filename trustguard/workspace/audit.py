"""The audit log. Each entry's hash covers the one before, so that an edit or a removal shows."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from trustguard.data.masking import masked_for_good, masked_text, masked_values
from trustguard.workspace.database import Moment, insertion, json_text, metadata, now
from trustguard.workspace.folder import Workspace

_ADDRESS = re.compile(r"\S+@\S+")
_CASE = re.compile(r"\bcase[\s#:]*(\d{1,9})\b", re.IGNORECASE)

table = sa.Table(
    "audit",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("details", sa.Text, nullable=False),
    sa.Column("hash", sa.String(64), nullable=False),
)


@dataclass(frozen=True)
class LogEntry:
    number: int
    at: datetime
    actor: str
    action: str
    subject: str
    details: str
    """JSON, kept as text because the hash covers its exact spelling."""
    hash: str = ""

    def hash_after(self, previous: str) -> str:
        facts = [previous, self.number, self.at.isoformat(), self.actor, self.action, self.subject]
        return hashlib.sha256(json.dumps([*facts, self.details]).encode()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class LogSearch:
    words: str = ""
    """Each must be somewhere in the actor, action, subject or details. "Case 12" finds that case alone."""
    since: datetime | None = None
    before: datetime | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        text = table.c.actor + " " + table.c.action + " " + table.c.subject + " " + table.c.details
        words = _CASE.sub(" ", self.words.replace("\0", "")).split()[:20]
        found = [text.icontains(word, autoescape=True) for word in words]
        if numbers := [int(number) for number in _CASE.findall(self.words)[:20]]:
            cited = (table.c.details.contains(f'"case":{n}{end}') for n in numbers for end in ",}")
            found.append(sa.or_(table.c.subject.in_([f"Case {n}" for n in numbers]), *cited))
        found += [table.c.at >= self.since] if self.since else []
        return found + ([table.c.at < self.before] if self.before else [])


def append(
    connection: sa.Connection, actor: str, action: str, subject: str, details: Mapping[str, object]
) -> None:
    """Add an entry inside the transaction of the change that it records.

    An entry can never be corrected, so no personal number goes into it.
    """
    actor, subject = masked_text(actor), _masked(subject)
    # A model's version and a file's SHA-256 are hashes, in which a run of digits is no one's number.
    details = {
        name: value if name in ("version", "sha256") else masked_values(value, _masked)
        for name, value in details.items()
    }
    last = connection.execute(table.select().order_by(table.c.number.desc()).limit(1)).first()
    entry = LogEntry(last.number + 1 if last else 1, now(), actor, action, subject, json_text(details))
    sealed = replace(entry, hash=entry.hash_after(last.hash if last else ""))
    connection.execute(insertion(table, sealed))


def _masked(text: str) -> str:
    """A member's address keeps its digits, since the log must say whose role changed."""
    return masked_text(text) if _ADDRESS.fullmatch(text) else masked_for_good(text)


def latest(workspace: Workspace, limit: int = 20) -> list[LogEntry]:
    """Newest first."""
    return found(workspace, LogSearch(), limit=limit)


def found(workspace: Workspace, search: LogSearch, skip: int = 0, limit: int | None = None) -> list[LogEntry]:
    """Newest first."""
    query = table.select().where(*search.conditions()).order_by(table.c.number.desc())
    return [LogEntry(**row) for row in workspace.rows(query.offset(skip).limit(limit))]


def count(workspace: Workspace, search: LogSearch) -> int:
    query = sa.select(sa.func.count(table.c.number).label("entries")).where(*search.conditions())
    return workspace.rows(query)[0]["entries"]


def hash_of(workspace: Workspace, number: int) -> str | None:
    with workspace.reading() as connection:
        return connection.scalar(sa.select(table.c.hash).where(table.c.number == number))


def first_break(workspace: Workspace) -> int | None:
    """The number of the first entry that was edited or removed, or None if the chain is whole."""
    previous = ""
    with workspace.reading() as connection:
        rows = connection.execute(table.select().order_by(table.c.number)).mappings()
        for expected, row in enumerate(rows, start=1):
            entry = LogEntry(**row)
            if entry.hash != entry.hash_after(previous):
                return expected
            previous = entry.hash
    return None
