"""What the scoring API answered for each transaction id, kept so that a retry is given the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from trustguard.workspace.database import Moment, metadata

table = sa.Table(
    "api_answers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("digest", sa.String(32), nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("caller", sa.Text, nullable=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("answer", sa.JSON, nullable=False),
    sa.Column("identity", sa.JSON),
)
_FIND = table.select().where(table.c.id.in_(sa.bindparam("ids")))
_INSERT = sa.insert(table)


@dataclass(frozen=True)
class Kept:
    id: str
    digest: str
    """Of the transaction as it was sent."""
    source: str
    caller: str
    at: datetime
    answer: dict[str, Any]
    identity: dict[str, Any] | None
    """How a label names the transaction, if the ledger has it."""


def find(connection: sa.Connection, ids: Sequence[str]) -> dict[str, Kept]:
    return {row.id: Kept(*row) for row in connection.execute(_FIND, {"ids": ids})}


def add(connection: sa.Connection, answers: Sequence[Kept]) -> None:
    """Raises IntegrityError if another server has answered one of them meanwhile."""
    connection.execute(_INSERT, [vars(kept) for kept in answers])
