"""The model registry: every kept bundle, each product's live one, and the promotions that led there."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.workspace import products
from trustguard.workspace.database import Moment, metadata, new_id, now
from trustguard.workspace.folder import Workspace

GONE = "That model is no longer in this workspace. Choose another."

table = sa.Table(
    "models",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("product", sa.Text, nullable=False),
    sa.Column("dataset_id", sa.String(32)),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("deleted_at", Moment),
    sqlite_autoincrement=True,
)
promotions = sa.Table(
    "promotions",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("model_id", sa.String(32), sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False),
    sa.Column("promoted_at", Moment, nullable=False),
    sa.Column("promoted_by", sa.Text, nullable=False),
    sa.Column("rolled_back_at", Moment),
)
_KEPT = table.c.deleted_at.is_(None)
_DESCRIBING = [column for column in table.columns if column is not table.c.deleted_at]


@dataclass(frozen=True)
class StoredModel:
    number: int
    """Counts up from 1 and is never used twice; 0 until `add`."""
    id: str
    name: str
    product: str
    """The traffic that it is for, and whose history it reads."""
    dataset_id: str | None
    """What it was trained on, which may have been deleted since."""
    details: dict[str, Any]
    """Whatever a list of models shows without opening each bundle."""
    created_at: datetime
    path: Path


@dataclass(frozen=True)
class Promotion:
    number: int
    model_id: str
    model_number: int
    model_deleted: bool
    promoted_at: datetime
    promoted_by: str
    rolled_back_at: datetime | None


def write(
    workspace: Workspace,
    name: str,
    bundle: bytes,
    *,
    product: str,
    dataset_id: str | None = None,
    details: dict[str, Any] | None = None,
) -> StoredModel:
    """Write the bundle's file, which never changes afterwards. The model exists once `add` has committed."""
    key = new_id()
    model = StoredModel(0, key, name, product, dataset_id, details or {}, now(), _path(workspace, key))
    with replacing(model.path) as scratch:
        scratch.write_bytes(bundle)
    return model


def add(connection: sa.Connection, model: StoredModel) -> StoredModel:
    """The model with its number."""
    values = {column.name: getattr(model, column.name) for column in _DESCRIBING if not column.primary_key}
    connection.execute(table.insert().values(values))
    product = products.get(connection, model.product)
    products.change(connection, product, conventions=product.conventions)
    number = connection.execute(sa.select(table.c.number).where(table.c.id == model.id)).scalar_one()
    return replace(model, number=number)


def remove(connection: sa.Connection, model: StoredModel) -> None:
    """The row stays, for its promotions. Delete `model.path` only after this has been committed."""
    if model.id == products.get(connection, model.product).live_model:
        raise InputError("The live model cannot be deleted. Promote another model first.")
    deletion = table.update().where(table.c.id == model.id, _KEPT).values(deleted_at=now(), details={})
    if not connection.execute(deletion).rowcount:
        raise InputError(GONE)


def promote(connection: sa.Connection, model_id: str, *, actor: str) -> None:
    """Other products keep their live models."""
    name = connection.scalar(sa.select(table.c.product).where(table.c.id == model_id, _KEPT))
    if name is None:
        raise InputError(GONE)
    product = products.get(connection, name)
    if model_id == product.live_model:
        raise InputError("That model is already live.")
    connection.execute(promotions.insert().values(model_id=model_id, promoted_at=now(), promoted_by=actor))
    products.change(connection, product, live_model=model_id, live_since=product.live_since or now())


def roll_back(connection: sa.Connection, name: str) -> str:
    """Make the model that was live for a product before this one live again, and return its id."""
    product, own = products.get(connection, name), sa.select(table.c.id).where(table.c.product == name)
    standing = promotions.c.rolled_back_at.is_(None), promotions.c.model_id.in_(own)
    others = promotions.select().join(table).where(*standing, _KEPT, table.c.id != product.live_model)
    earlier = connection.execute(others.order_by(promotions.c.number.desc())).first()
    if earlier is None or product.live_model is None:
        raise InputError("No other model was live before this one. Promote the model that you want.")
    undone = promotions.update().where(*standing, promotions.c.number > earlier.number)
    connection.execute(undone.values(rolled_back_at=now()))
    products.change(connection, product, live_model=earlier.model_id)
    return earlier.model_id


def listed(workspace: Workspace) -> list[StoredModel]:
    """Newest first."""
    return _models(workspace, sa.true())


def get(workspace: Workspace, model_id: str) -> StoredModel:
    found = _models(workspace, table.c.id == model_id)
    if not found:
        raise InputError(GONE)
    return found[0]


def live(workspace: Workspace) -> list[StoredModel]:
    """Each product's live model, in the order in which the products went live."""
    with workspace.reading() as connection:
        ids = [product.live_model for product in products.listed(connection) if product.live_model]
    return sorted(_models(workspace, table.c.id.in_(ids)), key=lambda model: ids.index(model.id))


def history(workspace: Workspace, product: str) -> list[Promotion]:
    """A product's promotions, newest first."""
    about_model = table.c.number.label("model_number"), (~_KEPT).label("model_deleted")
    rows = workspace.rows(
        sa.select(promotions, *about_model)
        .join(table)
        .where(table.c.product == product)
        .order_by(promotions.c.number.desc())
    )
    return [Promotion(**row) for row in rows]


def _path(workspace: Workspace, model_id: str) -> Path:
    return workspace.folder / "models" / f"{model_id}.tgm"


def _models(workspace: Workspace, condition: sa.ColumnElement[bool]) -> list[StoredModel]:
    rows = workspace.rows(sa.select(*_DESCRIBING).where(condition, _KEPT).order_by(table.c.number.desc()))
    return [StoredModel(**row, path=_path(workspace, row["id"])) for row in rows]
