"""The rules and lists that a process holds in memory, and the revision that says when to read them again."""

import threading
from dataclasses import dataclass
from datetime import date
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from trustguard.desk import lists, rules
from trustguard.desk.lists import ListIndex
from trustguard.desk.rules import Rule
from trustguard.workspace import products
from trustguard.workspace.folder import Workspace
from trustguard.workspace.products import Product

Revision = tuple[int, int]
"""That of the rules, then that of the lists. Neither ever falls."""
_REVISION = sa.select(
    rules.REVISION.scalar_subquery().label("rules"), lists.REVISION.scalar_subquery().label("lists")
)
_WITH_PRODUCTS = (
    sa.select(_ROW := _REVISION.subquery(), products.table)
    .select_from(_ROW.outerjoin(products.table, sa.true()))
    .order_by(*products.ORDER)
)


@dataclass(frozen=True)
class Controls:
    revision: Revision
    rules: tuple[Rule, ...]
    """The latest version of each, by name."""
    lists: ListIndex

    def in_force(self, product: str, today: date) -> list[Rule]:
        return [rule for rule in self.rules if rule.covers(product) and rule.in_force(today)]


_held = WeakKeyDictionary[sa.Engine, Controls]()
_lock = threading.Lock()


def products_and_revision(connection: sa.Connection) -> tuple[list[Product], Revision]:
    """In one query, which the API makes for each round of calls."""
    rows = connection.execute(_WITH_PRODUCTS).all()
    return [Product(*row[2:]) for row in rows if row.name is not None], (rows[0].rules, rows[0].lists)


def current(workspace: Workspace, revision: Revision | None = None) -> Controls:
    """Given a `revision` that was just read, it makes no query unless something has changed."""
    held = _held.get(workspace.engine)
    if held and held.revision == revision:
        return held
    with workspace.reading() as connection:
        return at_revision(workspace, connection, tuple(connection.execute(_REVISION).one()))


def at_revision(workspace: Workspace, connection: sa.Connection, revision: Revision) -> Controls:
    """`revision` was read through `connection`. Another thread may have got further already."""
    held = _held.get(workspace.engine)
    if held and held.revision == revision:
        return held
    with _lock:
        held = _held.get(workspace.engine) or Controls((0, 0), (), ListIndex())
        if held.lists.revision < revision[1]:
            held.lists.catch_up(connection)
        saved = tuple(rules.latest(connection)) if held.revision[0] < revision[0] else held.rules
        latest = max(held.revision[0], revision[0]), held.lists.revision
        _held[workspace.engine] = held = Controls(latest, saved, held.lists)
        return held
