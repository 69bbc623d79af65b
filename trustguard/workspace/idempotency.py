"""What the scoring API answered for each id, kept so that a retry is given the same."""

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
    sa.Column("product", sa.Text, primary_key=True),
    sa.Column("side", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("digest", sa.String(32), nullable=False),
    sa.Column("caller", sa.Text, nullable=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("answer", sa.JSON, nullable=False),
    sa.Column("key", sa.BigInteger),
    sa.Index("ix_api_answers_at", "product", "at"),
)
_FIND = table.select().where(table.c.id.in_(sa.bindparam("ids"))).order_by(table.c.side)
_INSERT = sa.insert(table)


@dataclass(frozen=True)
class Answered:
    id: str
    product: str
    side: int
    """Tells a payment from its reversal, which may share its id."""
    digest: str
    """Of the transaction as it was sent."""
    caller: str
    at: datetime
    answer: dict[str, Any]
    key: int | None
    """The transaction's key, if it joined the history."""


def find(connection: sa.Connection, ids: Sequence[str]) -> dict[str, list[Answered]]:
    """Under each id, a payment comes before its reversal."""
    found: dict[str, list[Answered]] = {}
    for row in connection.execute(_FIND, {"ids": ids}):
        found.setdefault(row.id, []).append(Answered(*row))
    return found


def add(connection: sa.Connection, answers: Sequence[Answered]) -> None:
    """Raises IntegrityError if another server has answered one of them meanwhile."""
    connection.execute(_INSERT, [vars(answered) for answered in answers])
