"""How far a repeated run has come: the files that it has taken, a query's last row, the last retraining."""

import hashlib
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from trustguard.workspace.database import metadata
from trustguard.workspace.folder import Workspace

table = sa.Table(
    "bookmarks",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)


def named(*parts: str | None) -> str:
    """A bookmark's id. It is a hash, so no path, address or query is stored."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def get(workspace: Workspace, bookmark: str) -> Any:
    with workspace.reading() as connection:
        return connection.scalar(sa.select(table.c.value).where(table.c.id == bookmark))


def put(connection: sa.Connection, bookmark: str, value: Any) -> None:
    """Call it in the transaction that records the work."""
    connection.execute(table.delete().where(table.c.id == bookmark))
    connection.execute(table.insert().values(id=bookmark, value=value))


def sole_run(workspace: Workspace, bookmark: str) -> FileLock:
    """A run that overlaps another waits for it, and then finds its work done."""
    return FileLock(workspace.folder / f"run-{bookmark[:16]}.lock")
