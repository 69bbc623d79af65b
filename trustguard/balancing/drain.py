"""Drain simulation: honest outgoing payments, rewritten as a takeover that empties the account."""

import polars as pl

from trustguard.data.events import Status, incoming, status
from trustguard.data.payment_kinds import PaymentKind, is_incoming, kind_of, types_where
from trustguard.data.schema import Role, Schema
from trustguard.errors import InputError

_DRAINING_KINDS = (PaymentKind.TRANSFER, PaymentKind.CASH_OUT, PaymentKind.WITHDRAWAL, PaymentKind.CASH)
SHARE = 0.05


def drained_copies(rows: pl.DataFrame, schema: Schema, *, seed: int) -> pl.DataFrame:
    """Fraudulent copies of 5% of the legitimate, settled transfers out and cash-outs, with their history."""
    if not schema.has(Role.AMOUNT, Role.BALANCE_BEFORE):
        raise InputError(
            "Drain simulation needs an amount and the sender's balance before the payment. "
            "Use SMOTE or class weights for this data."
        )
    label, before = schema[Role.LABEL], pl.col(schema[Role.BALANCE_BEFORE])
    sent = ~incoming(schema) & (status(schema) == Status.SETTLED)
    outgoing = rows.filter((pl.col(label) == 0) & before.is_not_null() & sent)
    if schema.has(Role.TYPE):
        outgoing = outgoing.filter(types_where(_can_drain, outgoing[schema[Role.TYPE]]))
    if outgoing.is_empty():
        raise InputError("Drain simulation found no transfers or cash-outs to copy. Use SMOTE instead.")
    changes = {schema[Role.AMOUNT]: before, label: pl.lit(1, rows[label].dtype)}
    if schema.has(Role.BALANCE_AFTER):
        changes[schema[Role.BALANCE_AFTER]] = pl.lit(0.0)
    return outgoing.sample(fraction=SHARE, seed=seed).with_columns(**changes)


def _can_drain(text: object) -> bool:
    return kind_of(text) in _DRAINING_KINDS and not is_incoming(text)
