"""Shadow runs: which challenger is tried on each product's live traffic, since when, and how it did."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from trustguard.workspace import products
from trustguard.workspace.database import Moment, insertion, metadata, new_id, now
from trustguard.workspace.folder import Workspace

table = sa.Table(
    "shadows",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("product", sa.Text, nullable=False),
    sa.Column("model_id", sa.String(32), nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("started_at", Moment, nullable=False),
    sa.Column("started_by", sa.Text, nullable=False),
    sa.Column("ended_at", Moment),
    sa.Column("result", sa.JSON),
)
_RUNNING = table.c.ended_at.is_(None)


@dataclass(frozen=True)
class Shadow:
    id: str
    product: str
    model_id: str
    revision: int
    """That of the product's history at the start. The shadow scores what came later."""
    started_at: datetime
    started_by: str
    ended_at: datetime | None = None
    result: dict[str, Any] | None = None
    """The latest comparison with the live model."""

    def folder(self, workspace: Workspace) -> Path:
        """For its scores, which can be worked out again and so are in no backup."""
        return workspace.folder / "shadow" / self.id


def start(connection: sa.Connection, product: str, model_id: str, actor: str) -> Shadow:
    shadow = Shadow(new_id(), product, model_id, products.get(connection, product).revision, now(), actor)
    connection.execute(insertion(table, shadow))
    return shadow


def running(connection: sa.Connection, product: str) -> Shadow | None:
    row = connection.execute(table.select().where(table.c.product == product, _RUNNING)).first()
    return Shadow(*row) if row else None


def end(connection: sa.Connection, model_id: str) -> bool:
    """Whether the model was in shadow."""
    ending = table.update().where(table.c.model_id == model_id, _RUNNING).values(ended_at=now())
    return connection.execute(ending).rowcount > 0


def keep_result(connection: sa.Connection, shadow: Shadow, result: dict[str, Any]) -> None:
    connection.execute(table.update().where(table.c.id == shadow.id, _RUNNING).values(result=result))


def listed(workspace: Workspace, product: str) -> list[Shadow]:
    """Newest first."""
    query = table.select().where(table.c.product == product).order_by(table.c.started_at.desc())
    return [Shadow(**row) for row in workspace.rows(query)]
