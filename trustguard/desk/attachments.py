"""Files that are kept with a case, each under its SHA-256."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

import sqlalchemy as sa

from trustguard.desk.tables import attachments
from trustguard.errors import InputError, Unavailable
from trustguard.files import stored
from trustguard.workspace.folder import Workspace

MAX_MEGABYTES, MAX_PER_CASE, MAX_NAME_LENGTH = 25, 100, 150
TYPES = (
    *("pdf", "png", "jpg", "jpeg", "webp", "heic", "tif", "tiff", "txt", "log", "csv", "json", "doc", "docx"),
    *("xls", "xlsx", "eml", "msg", "mp3", "wav", "m4a", "ogg", "opus", "mp4", "zip"),
)
"""No page, script or program is among them."""


@dataclass(frozen=True)
class Attachment:
    id: str
    case_number: int
    name: str
    """To show and to download under. It is never part of a path."""
    size: int
    sha256: str
    added_by: str
    added_at: datetime
    removed_by: str | None = None
    removed_at: datetime | None = None

    def path(self, workspace: Workspace) -> Path:
        return workspace.folder / "attachments" / self.id

    @property
    def shown_size(self) -> str:
        return f"{self.size / 2**20:.1f} MB" if self.size >= 2**20 else f"{max(self.size / 2**10, 1):.0f} KB"

    def read(self, workspace: Workspace) -> bytes:
        content = stored(self.path(workspace)).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise Unavailable(f"'{self.name}' has changed since it was attached. Restore it from a backup.")
        return content


def listed(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Attachment]:
    """The oldest first, removed ones included."""
    query = attachments.select().where(*conditions).order_by(attachments.c.added_at, attachments.c.name)
    return [Attachment(**row) for row in connection.execute(query).mappings()]


def kept(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Attachment]:
    return listed(connection, attachments.c.removed_at.is_(None), *conditions)


def checked_name(given: str, size: int) -> str:
    r"""The name without folders, and without the hidden characters that could disguise its type.

    >>> checked_name("..\\..\\slip\u202e\n 2.PDF", 10)
    'slip 2.PDF'
    """
    visible = "".join(c for c in given if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    path = PurePosixPath(" ".join(re.split(r"[/\\]", visible)[-1].split()))
    name = (
        path.name if len(path.name) <= MAX_NAME_LENGTH else f"{path.stem[:MAX_NAME_LENGTH]}…{path.suffix[:9]}"
    )
    if path.suffix[1:].lower() not in TYPES:
        raise InputError(f"'{name}' cannot be attached. Use one of these types: {', '.join(TYPES)}.")
    if not size:
        raise InputError(f"'{name}' is empty, so it was not attached.")
    if size > MAX_MEGABYTES * 2**20:
        raise InputError(f"'{name}' is over {MAX_MEGABYTES} MB. Split it, or make it smaller.")
    return name
