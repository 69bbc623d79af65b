"""One transaction's direction and status, and keeping its balances in step while someone edits it."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from trustguard.data.events import Status, has_direction, incoming, status
from trustguard.data.payment_kinds import is_incoming
from trustguard.data.schema import Role, Schema
from trustguard.features.row_features import BALANCE_PAIRS
from trustguard.models.bundle import Bundle

_EVENT_ROLES = (Role.TYPE, Role.DIRECTION, Role.STATUS)
MOVES_BALANCES = (Role.AMOUNT, *_EVENT_ROLES, *BALANCE_PAIRS.values())


def event_of(row: Mapping[str, Any], schema: Schema) -> tuple[bool, Status]:
    """Whether a conformed row's money comes in, and its status. With no direction, the type decides."""
    names = [schema[role] for role in _EVENT_ROLES if schema.has(role)]
    cells = pl.DataFrame([pl.Series(name, [row.get(name)], pl.String, strict=False) for name in names])
    comes_in, code = cells.select_seq(incoming=incoming(schema), status=status(schema)).row(0)
    if not has_direction(schema):
        comes_in = is_incoming(row.get(schema.name(Role.TYPE) or ""))
    return comes_in, Status(code)


def settle(row: dict[str, Any], bundle: Bundle) -> dict[str, Any]:
    """The row with its new balances recomputed. Only settled money moves, and no balance goes below zero."""
    schema, settled = bundle.schema, dict(row)

    def value(role: Role) -> Any:
        return row.get(schema.name(role) or "")

    if schema.has(Role.CREDIT):
        settled[schema[Role.CREDIT]] = None  # The amount and the direction say it, and may have been edited.
    if value(Role.AMOUNT) is None:
        return settled
    comes_in, outcome = event_of(row, schema)
    amount = abs(value(Role.AMOUNT)) if has_direction(schema) else value(Role.AMOUNT)
    gain = 0.0 if outcome is not Status.SETTLED else amount if comes_in else -amount
    for after, before in BALANCE_PAIRS.items():
        own = after is Role.BALANCE_AFTER
        # Exports show zero on both sides for a counterparty whose balance they do not know, such as a shop.
        untracked = not own and value(before) == value(after) == 0
        if schema.has(after) and value(before) is not None and not untracked:
            balance = value(before) + (gain if own else -gain)
            settled[schema[after]] = round(max(balance, min(value(before), 0.0)), 2)
    return settled
