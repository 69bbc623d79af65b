"""The model registry: every kept bundle, which one is live, and the promotions that led there."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.workspace.database import Moment, metadata, new_id, now
from trustguard.workspace.folder import Workspace

GONE = "That model is no longer in this workspace. Choose another."

table = sa.Table(
    "models",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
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
    source: str
    """The ledger source that this model takes its account history from."""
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
    source: str,
    dataset_id: str | None = None,
    details: dict[str, Any] | None = None,
) -> StoredModel:
    """Write the bundle's file, which never changes afterwards. The model exists once `add` has committed."""
    key = new_id()
    model = StoredModel(0, key, name, source, dataset_id, details or {}, now(), _path(workspace, key))
    with replacing(model.path) as scratch:
        scratch.write_bytes(bundle)
    return model


def add(connection: sa.Connection, model: StoredModel) -> StoredModel:
    """The model with its number."""
    values = {column.name: getattr(model, column.name) for column in _DESCRIBING if not column.primary_key}
    connection.execute(table.insert().values(values))
    number = connection.execute(sa.select(table.c.number).where(table.c.id == model.id)).scalar_one()
    return replace(model, number=number)


def remove(connection: sa.Connection, model: StoredModel) -> None:
    """The row stays, for its promotions. Delete `model.path` only after this has been committed."""
    if model.id == live_id(connection):
        raise InputError("The live model cannot be deleted. Promote another model first.")
    deletion = table.update().where(table.c.id == model.id, _KEPT).values(deleted_at=now(), details={})
    if not connection.execute(deletion).rowcount:
        raise InputError(GONE)


def promote(connection: sa.Connection, model_id: str, *, actor: str) -> None:
    if not connection.scalar(sa.select(table.c.id).where(table.c.id == model_id, _KEPT)):
        raise InputError(GONE)
    if model_id == live_id(connection):
        raise InputError("That model is already live.")
    connection.execute(promotions.insert().values(model_id=model_id, promoted_at=now(), promoted_by=actor))


def roll_back(connection: sa.Connection) -> str:
    """Make the model that was live before this one live again, and return its id."""
    standing = connection.execute(_standing()).all()
    earlier = next((row for row in standing if row.model_id != standing[0].model_id), None)
    if earlier is None:
        raise InputError("No other model was live before this one. Promote the model that you want.")
    undone = promotions.c.number > earlier.number, promotions.c.rolled_back_at.is_(None)
    connection.execute(promotions.update().where(*undone).values(rolled_back_at=now()))
    return earlier.model_id


def listed(workspace: Workspace) -> list[StoredModel]:
    """Newest first."""
    return _models(workspace, sa.true())


def get(workspace: Workspace, model_id: str) -> StoredModel:
    found = _models(workspace, table.c.id == model_id)
    if not found:
        raise InputError(GONE)
    return found[0]


def live(workspace: Workspace) -> StoredModel | None:
    latest = _standing().with_only_columns(promotions.c.model_id).limit(1).correlate(None).scalar_subquery()
    return next(iter(_models(workspace, table.c.id == latest)), None)


def live_id(connection: sa.Connection) -> str | None:
    return connection.scalar(_LIVE)


def history(workspace: Workspace) -> list[Promotion]:
    """Every promotion, newest first."""
    about_model = table.c.number.label("model_number"), (~_KEPT).label("model_deleted")
    rows = workspace.rows(
        sa.select(promotions, *about_model).join(table).order_by(promotions.c.number.desc())
    )
    return [Promotion(**row) for row in rows]


def _standing() -> sa.Select:
    """The kept models' promotions that were not rolled back, the live model's first."""
    chosen = sa.select(promotions.c.model_id, promotions.c.number).join(table).where(_KEPT)
    return chosen.where(promotions.c.rolled_back_at.is_(None)).order_by(promotions.c.number.desc())


_LIVE = _standing().limit(1)


def _path(workspace: Workspace, model_id: str) -> Path:
    return workspace.folder / "models" / f"{model_id}.tgm"


def _models(workspace: Workspace, condition: sa.ColumnElement[bool]) -> list[StoredModel]:
    rows = workspace.rows(sa.select(*_DESCRIBING).where(condition, _KEPT).order_by(table.c.number.desc()))
    return [StoredModel(**row, path=_path(workspace, row["id"])) for row in rows]
