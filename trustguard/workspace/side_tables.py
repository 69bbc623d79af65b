"""Stored side tables: a product's in tidy form, and a dataset's as it was read.

A file never changes. A refresh writes a new one, so a reader can keep what it read while the id stands.
"""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl
import sqlalchemy as sa
from filelock import FileLock
from pydantic import TypeAdapter

from trustguard.data.schema import Join
from trustguard.errors import Unavailable
from trustguard.files import replacing, stored
from trustguard.workspace.contents import sweep_indexes
from trustguard.workspace.database import Moment, insertion, metadata, new_id, now
from trustguard.workspace.folder import Workspace

SECONDS_FOR_READERS = 600
_LAYOUT = TypeAdapter(Join)

table = sa.Table(
    "side_tables",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("product", sa.Text),
    sa.Column("dataset_id", sa.String(32)),
    sa.Column("layout", sa.JSON, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("latest", sa.Double),
    sa.Column("stored_at", Moment, nullable=False),
)
_IDS = sa.select(table.c.id).where(table.c.product == sa.bindparam("wanted")).order_by(table.c.id)


@dataclass(frozen=True)
class StoredTable:
    id: str
    product: str | None
    dataset_id: str | None
    layout: Join
    """Its columns are those that the file holds."""
    rows: int
    latest: float | None
    """The time of its last event or version, in the product's seconds."""
    stored_at: datetime
    path: Path

    def read(self) -> pl.DataFrame:
        try:
            return pl.read_parquet(stored(self.path), glob=False)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise Unavailable(
                f"The stored side table '{self.layout.name}' is damaged. Restore a backup, or remove "
                "the table and give it again."
            ) from error


def write(
    workspace: Workspace,
    frame: pl.DataFrame,
    layout: Join,
    *,
    product: str | None = None,
    dataset_id: str | None = None,
    latest: float | None = None,
) -> StoredTable:
    """Write the file. The table exists once `add` has committed its row."""
    key = new_id()
    path = _path(workspace, key, product or dataset_id)
    with replacing(path) as scratch:
        frame.write_parquet(scratch, compression="lz4")
    return StoredTable(key, product, dataset_id, layout, frame.height, latest, now(), path)


def add(connection: sa.Connection, new: StoredTable) -> None:
    connection.execute(insertion(table, new))


def remove(connection: sa.Connection, old: StoredTable) -> None:
    """Its file stays until a later `sweep`, for whoever is about to read it or back it up."""
    connection.execute(table.delete().where(table.c.id == old.id))
    with suppress(FileNotFoundError):
        os.utime(old.path)


def listed(workspace: Workspace, *where: sa.ColumnElement[bool]) -> list[StoredTable]:
    rows = workspace.rows(table.select().where(*where).order_by(table.c.stored_at))
    for row in rows:
        row["layout"] = _LAYOUT.validate_python(row["layout"])
        row["path"] = _path(workspace, row["id"], row["product"] or row["dataset_id"])
    return [StoredTable(**row) for row in rows]


def of_product(workspace: Workspace, product: str) -> list[StoredTable]:
    return listed(workspace, table.c.product == product)


def of_dataset(workspace: Workspace, dataset_id: str) -> list[StoredTable]:
    return listed(workspace, table.c.dataset_id == dataset_id)


def state_of(connection: sa.Connection, product: str) -> tuple[str, ...]:
    """Changes whenever one of the product's tables does."""
    return tuple(connection.scalars(_IDS, {"wanted": product}))


def sole_writer(workspace: Workspace) -> FileLock:
    return FileLock(workspace.folder / "side-tables.lock")


def sweep(workspace: Workspace, forgotten: str | None = None) -> None:
    """Delete the files that no row points to. Those of a `forgotten` product or dataset go at once."""
    kept = {each.path for each in listed(workspace)}
    for path in {*(workspace.folder / "side-tables").glob("*.parquet")} - kept:
        with suppress(FileNotFoundError):
            is_forgotten = forgotten and path.name.startswith(_mark(forgotten))
            if is_forgotten or time.time() - path.stat().st_mtime >= SECONDS_FOR_READERS:
                path.unlink()
    sweep_indexes(workspace.folder)


def _path(workspace: Workspace, key: str, owner: str | None) -> Path:
    return workspace.folder / "side-tables" / f"{_mark(owner or '')}-{key}.parquet"


def _mark(owner: str) -> str:
    return hashlib.sha256(owner.encode()).hexdigest()[:12]
