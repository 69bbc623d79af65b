"""Stored datasets: a Parquet file as the table was read, and a row with its name and schema."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.data.parsing.origin import RowOrigin, origin_metadata, stored_origin, with_origin
from trustguard.data.schema import Schema
from trustguard.errors import InputError
from trustguard.files import replacing, stored
from trustguard.workspace import side_tables
from trustguard.workspace.database import Moment, insertion, metadata, new_id, now
from trustguard.workspace.folder import Workspace

ROW_GROUP = 65_536
GONE = "That dataset is no longer in this workspace. Choose another, or import it again."
STORED_SCHEMA = TypeAdapter(Schema)

table = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("schema", sa.JSON, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("product", sa.Text),
)


@dataclass(frozen=True)
class Dataset:
    id: str
    name: str
    schema: Schema
    rows: int
    created_at: datetime
    path: Path
    product: str | None = None
    """The product whose history it is a copy of, if it was not imported."""

    @property
    def version(self) -> str:
        """The rows never change, so this changes only when a role or a setting is corrected."""
        return version_of(self.schema)

    @property
    def origin(self) -> RowOrigin:
        return stored_origin(stored(self.path))

    def scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(stored(self.path), glob=False)

    def read(self) -> pl.DataFrame:
        return with_origin(self.scan().collect(), self.origin)


def version_of(schema: Schema) -> str:
    return hashlib.sha256(STORED_SCHEMA.dump_json(schema, exclude_defaults=True)).hexdigest()[:16]


def write(
    workspace: Workspace, name: str, frame: pl.DataFrame, schema: Schema, *, product: str | None = None
) -> Dataset:
    """Write the file. The dataset exists once `add` has committed its row."""
    key = new_id()
    dataset = Dataset(key, name, schema, frame.height, now(), _path(workspace, key), product)
    write_rows(dataset, frame)
    return dataset


def write_rows(dataset: Dataset, frame: pl.DataFrame) -> None:
    with replacing(dataset.path) as scratch:
        frame.write_parquet(
            scratch, compression="lz4", row_group_size=ROW_GROUP, metadata=origin_metadata(frame)
        )


def add(connection: sa.Connection, dataset: Dataset) -> None:
    connection.execute(insertion(table, dataset))


def update(connection: sa.Connection, dataset: Dataset) -> None:
    """Keep a corrected name or schema. The rows never change."""
    change = table.update().where(table.c.id == dataset.id).values(name=dataset.name, schema=dataset.schema)
    if not connection.execute(change).rowcount:
        raise InputError(GONE)


def remove(connection: sa.Connection, dataset: Dataset) -> None:
    """Remove the row. Call `delete_files` only after this has been committed."""
    if not connection.execute(table.delete().where(table.c.id == dataset.id)).rowcount:
        raise InputError(GONE)
    connection.execute(side_tables.table.delete().where(side_tables.table.c.dataset_id == dataset.id))


def delete_files(workspace: Workspace, dataset: Dataset) -> None:
    dataset.path.unlink(missing_ok=True)
    side_tables.sweep(workspace, forgotten=dataset.id)


def listed(workspace: Workspace) -> list[Dataset]:
    """Newest first."""
    rows = workspace.rows(table.select().order_by(table.c.created_at.desc()))
    return [_dataset(workspace, row) for row in rows]


def find(workspace: Workspace, dataset_id: str) -> Dataset | None:
    rows = workspace.rows(table.select().where(table.c.id == dataset_id))
    return _dataset(workspace, rows[0]) if rows else None


def get(workspace: Workspace, dataset_id: str) -> Dataset:
    dataset = find(workspace, dataset_id)
    if dataset is None:
        raise InputError(GONE)
    return dataset


def _path(workspace: Workspace, dataset_id: str) -> Path:
    return workspace.folder / "datasets" / f"{dataset_id}.parquet"


def _dataset(workspace: Workspace, row: dict[str, Any]) -> Dataset:
    schema = STORED_SCHEMA.validate_python(row.pop("schema"))
    return Dataset(**row, schema=schema, path=_path(workspace, row["id"]))
