"""The role that each member of a team has been granted, by e-mail address."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from trustguard.workspace.database import Moment, insertion, metadata
from trustguard.workspace.folder import Workspace

table = sa.Table(
    "roles",
    metadata,
    sa.Column("email", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("granted_by", sa.Text, nullable=False),
    sa.Column("granted_at", Moment, nullable=False),
)


@dataclass(frozen=True)
class Grant:
    email: str
    role: str
    granted_by: str
    granted_at: datetime


def put(connection: sa.Connection, grant: Grant) -> None:
    """It takes the place of any role that the member had."""
    remove(connection, grant.email)
    connection.execute(insertion(table, grant))


def remove(connection: sa.Connection, email: str) -> bool:
    return bool(connection.execute(table.delete().where(table.c.email == email)).rowcount)


def role_of(workspace: Workspace, email: str) -> str | None:
    with workspace.reading() as connection:
        return connection.scalar(sa.select(table.c.role).where(table.c.email == email))


def listed(workspace: Workspace) -> list[Grant]:
    return [Grant(**row) for row in workspace.rows(table.select().order_by(table.c.email))]
