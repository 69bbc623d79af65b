"""Stored regulations and policies: the file as it was given, and a row with its provisions."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.retrieval.provisions import Document
from trustguard.workspace.database import Moment, metadata, new_id, now
from trustguard.workspace.folder import Workspace

STORED_DOCUMENT = TypeAdapter(Document)

table = sa.Table(
    "documents",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    sa.Column("parsed", sa.JSON, nullable=False),
    sa.Column("added_at", Moment, nullable=False),
)


@dataclass(frozen=True)
class StoredDocument:
    document: Document
    path: Path


def write(workspace: Workspace, document: Document, content: bytes) -> StoredDocument:
    """Write the file under a name of its own. The document exists once `add` has committed its row."""
    stored = StoredDocument(document, _path(workspace, new_id()))
    with replacing(stored.path) as scratch:
        scratch.write_bytes(content)
    return stored


def add(connection: sa.Connection, stored: StoredDocument) -> None:
    """It takes the place of any document of the same name."""
    name = stored.document.name
    connection.execute(table.delete().where(table.c.name == name))
    connection.execute(
        table.insert().values(name=name, id=stored.path.name, parsed=stored.document, added_at=now())
    )


def remove(connection: sa.Connection, stored: StoredDocument) -> None:
    """Remove the row. Delete `stored.path` only after this has been committed."""
    if not connection.execute(table.delete().where(table.c.id == stored.path.name)).rowcount:
        raise InputError(f"{stored.document.name} was changed or removed meanwhile. Look at the list again.")


def listed(workspace: Workspace) -> tuple[StoredDocument, ...]:
    """Oldest first. A row never changes, so the provisions are read again only when the rows are others."""
    ids = tuple(row["id"] for row in workspace.rows(sa.select(table.c.id)))
    return _read(workspace, ids) if ids else ()


@lru_cache(maxsize=6)
def _read(workspace: Workspace, ids: tuple[str, ...]) -> tuple[StoredDocument, ...]:
    return tuple(
        StoredDocument(STORED_DOCUMENT.validate_python(row["parsed"]), _path(workspace, row["id"]))
        for row in workspace.rows(table.select().order_by(table.c.added_at))
    )


def _path(workspace: Workspace, document_id: str) -> Path:
    return workspace.folder / "regulations" / "files" / document_id
