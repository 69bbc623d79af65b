"""A product is one stream of traffic, such as Cards or Wallet. It owns a history, rules and a live model."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from trustguard.workspace.database import Moment, insertion, metadata

table = sa.Table(
    "products",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("live_model", sa.String(32)),
    sa.Column("live_since", Moment),
    sa.Column("conventions", sa.JSON, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("rewrites", sa.Integer, nullable=False),
)
ORDER = table.c.live_since.nulls_last(), table.c.name
_ALL = table.select().order_by(*ORDER)
_ONE = table.select().where(table.c.name == sa.bindparam("wanted"))
_UPDATE = table.update().where(table.c.name == sa.bindparam("wanted"))
_ADVANCE = _UPDATE.values(
    revision=table.c.revision + 1, rewrites=table.c.rewrites + sa.bindparam("rewritten")
).returning(table)


@dataclass(frozen=True)
class Product:
    name: str
    live_model: str | None = None
    live_since: datetime | None = None
    """When it first had a live model."""
    conventions: dict[str, Any] = field(default_factory=dict)
    """How its files are read where the user has said so: fields of a schema, which overrule its models'."""
    revision: int = 0
    """Rises with every transaction or label that its history is given."""
    rewrites: int = 0
    """Rises whenever something is taken out of its history."""


def listed(connection: sa.Connection) -> list[Product]:
    """Those with a live model first, in the order in which they went live."""
    return [Product(*row) for row in connection.execute(_ALL)]


def get(connection: sa.Connection, name: str) -> Product:
    """A product exists from the first time that it is named."""
    row = connection.execute(_ONE, {"wanted": name}).first()
    return Product(*row) if row else Product(name)


def change(connection: sa.Connection, product: Product, **values: Any) -> Product:
    """`product` must have been read in the same transaction."""
    changed = replace(product, **values)
    if not connection.execute(_UPDATE, {"wanted": product.name, **values}).rowcount:
        connection.execute(insertion(table, changed))
    return changed


def advance(connection: sa.Connection, name: str, *, rewritten: bool = False) -> Product:
    """Begin the next revision of its history."""
    if row := connection.execute(_ADVANCE, {"wanted": name, "rewritten": int(rewritten)}).first():
        return Product(*row)
    return change(connection, Product(name), revision=1, rewrites=int(rewritten))
