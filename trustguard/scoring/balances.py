"""Keeping a transaction's balances in step with its amount while someone edits it."""

from typing import Any

from trustguard.data.payment_kinds import is_incoming
from trustguard.data.schema import Role
from trustguard.models.bundle import Bundle


def settle(row: dict[str, Any], bundle: Bundle) -> dict[str, Any]:
    """The row with the balances after the payment recomputed. No balance goes below zero."""
    schema, settled = bundle.schema, dict(row)

    def value(role: Role) -> Any:
        return row.get(schema.name(role) or "")

    if value(Role.AMOUNT) is None:
        return settled
    outflow = value(Role.AMOUNT) * (-1 if is_incoming(value(Role.TYPE)) else 1)
    sides = (
        (Role.BALANCE_BEFORE, Role.BALANCE_AFTER, -outflow),
        (Role.COUNTERPARTY_BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_AFTER, outflow),
    )
    for before, after, change in sides:
        # Exports show zero on both sides for a recipient whose balance they do not know, such as a merchant.
        untracked = before is Role.COUNTERPARTY_BALANCE_BEFORE and value(before) == value(after) == 0
        if schema.has(after) and value(before) is not None and not untracked:
            settled[schema[after]] = round(max(value(before) + change, min(value(before), 0.0)), 2)
    return settled
