"""Tokens for the scoring API. Only a hash is kept; a token is 256 random bits, so it needs no salt."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from trustguard.errors import InputError
from trustguard.workspace.database import Moment, metadata, now
from trustguard.workspace.folder import Workspace

table = sa.Table(
    "api_tokens",
    metadata,
    sa.Column("hash", sa.String(64), primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("created_by", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("revoked_at", Moment),
)
_STANDING = table.c.revoked_at.is_(None)
_IN_USE = sa.select(table.c.name).where(_STANDING)
_NAME_OF = _IN_USE.where(table.c.hash == sa.bindparam("hash"))


@dataclass(frozen=True)
class Token:
    name: str
    created_by: str
    created_at: datetime
    revoked_at: datetime | None


def add(connection: sa.Connection, name: str, *, actor: str) -> str:
    """The secret. A revoked token keeps its name, so that the audit log stays unambiguous."""
    if connection.scalar(sa.select(table.c.name).where(table.c.name == name)):
        raise InputError(f"A token has already been called '{name}'. Choose another name.")
    secret = f"tg_{secrets.token_urlsafe(32)}"
    connection.execute(
        table.insert().values(hash=hash_of(secret), name=name, created_by=actor, created_at=now())
    )
    return secret


def revoke(connection: sa.Connection, name: str) -> None:
    revocation = table.update().where(table.c.name == name, _STANDING).values(revoked_at=now())
    if not connection.execute(revocation).rowcount:
        raise InputError(f"No token in use is called '{name}'. Choose one from the list of tokens.")


def name_of(workspace: Workspace, secret: str) -> str | None:
    with workspace.reading() as connection:
        return connection.scalar(_NAME_OF, {"hash": hash_of(secret)})


def in_use(workspace: Workspace) -> set[str]:
    """Their names."""
    with workspace.reading() as connection:
        return set(connection.scalars(_IN_USE))


def listed(workspace: Workspace) -> list[Token]:
    """Newest first."""
    query = sa.select(*(column for column in table.columns if not column.primary_key))
    return [Token(**row) for row in workspace.rows(query.order_by(table.c.created_at.desc()))]


def hash_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
