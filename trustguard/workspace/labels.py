"""Labels that the ledger is given after the event: analysts' decisions and chargebacks.

They are rows, so that one commits with its decision and can be withdrawn, and they are laid over the
ledger's files on reading, so that no later upload overwrites them. Times are numbers here: a date's
microseconds, or ticks.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.schema import Role, Schema
from trustguard.data.values import identifier_text
from trustguard.workspace.database import metadata
from trustguard.workspace.folder import Workspace
from trustguard.workspace.overlap import (
    ACCOUNT,
    AMOUNT,
    COUNTERPARTY,
    ENTRY,
    ID,
    IDENTITY,
    TIME,
    stored_entries,
)

ORIGIN = "label origin"
MOST_PARTIES = 400
IDENTITY_TYPES = dict(zip(IDENTITY, (pl.String, pl.String, pl.String, pl.Float64, pl.Float64), strict=True))
_READ = IDENTITY_TYPES | {"copy": pl.Int64, "label": pl.Int8, "dated": pl.Float64, "origin": pl.String}

table = sa.Table(
    "ledger_labels",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("clock", sa.Text, nullable=False),
    sa.Column(ID, sa.Text),
    sa.Column(ACCOUNT, sa.Text, index=True),
    sa.Column(COUNTERPARTY, sa.Text, index=True),
    sa.Column(TIME, sa.Double, nullable=False),
    sa.Column(AMOUNT, sa.Double),
    sa.Column("copy", sa.Integer, nullable=False),
    sa.Column("label", sa.Integer),
    sa.Column("dated", sa.Double, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("alert_number", sa.Integer, index=True),
)
_OF_SOURCE = (
    sa.select(*(table.c[name] for name in _READ))
    .where(table.c.source == sa.bindparam("source"), table.c.clock == sa.bindparam("clock"))
    .order_by(table.c.number)
)
_OF_PARTIES = _OF_SOURCE.where(
    table.c.account.in_(sa.bindparam("names")) | table.c.counterparty.in_(sa.bindparam("names"))
)


class Origin(StrEnum):
    FILE = "came with the data"
    DECISION = "analyst's decision"
    CHARGEBACK = "chargeback"
    API = "sent to the API"
    PRESUMED = "presumed legitimate"
    INCONCLUSIVE = "inconclusive"
    WAITING = "waiting in the queue"
    RECENT = "too recent to presume"


def identities(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """What tells conformed transactions apart, whatever their columns are called."""

    def cells(role: Role) -> pl.Series:
        kind = IDENTITY_TYPES[role.value]
        if not schema.has(role):
            return pl.Series(dtype=kind).extend_constant(None, rows.height)
        given = rows[schema[role]]
        return identifier_text(given) if kind is pl.String else given.to_physical().cast(kind)

    return pl.DataFrame({name: cells(Role(name)) for name in IDENTITY})


def add(connection: sa.Connection, labels: Sequence[Mapping[str, Any]]) -> None:
    """`copy` tells identical payments without an id apart. A null `label` was looked at and left open."""
    if labels:
        connection.execute(table.insert(), labels)


def withdraw(connection: sa.Connection, alert_numbers: Sequence[int] | sa.Select) -> None:
    connection.execute(table.delete().where(table.c.alert_number.in_(alert_numbers)))


def given(
    workspace: Workspace,
    source: str,
    clock: str,
    parties: pl.Series | None = None,
    *,
    origin: Origin | None = None,
) -> pl.DataFrame:
    with workspace.reading() as connection:
        told = read(connection, source, clock, None if parties is None else parties.to_list(), origin=origin)
    return pl.DataFrame(schema=_READ) if told is None else told


def read(
    connection: sa.Connection,
    source: str,
    clock: str,
    parties: list[str] | None = None,
    *,
    origin: Origin | None = None,
) -> pl.DataFrame | None:
    """One row for each transaction, at least those of `parties`: its latest label that says something."""
    query = _OF_PARTIES if parties is not None and len(parties) <= MOST_PARTIES else _OF_SOURCE
    query = query.where(table.c.origin == origin) if origin else query
    values = {"source": source, "clock": clock, "names": parties}
    found = [tuple(row) for row in connection.execute(query, values)]
    if not found:
        return None
    labels = pl.DataFrame(found, _READ, orient="row")
    if len(found) < 2:
        return labels
    ranked = labels.sort(pl.col("label").is_not_null(), maintain_order=True)
    return ranked.unique([*IDENTITY, "copy"], keep="last", maintain_order=True).sort("copy")


def laid_over(stored: pl.DataFrame, labels: pl.DataFrame | None) -> pl.DataFrame:
    """The ledger's rows with these labels, and the ORIGIN of each that was given one."""
    if labels is None:
        return stored.with_columns(pl.lit(None, pl.String).alias(ORIGIN))
    label, date, clock = Role.LABEL.value, Role.LABEL_DATE.value, stored[TIME].dtype
    labels = labels.with_columns(on_clock(labels[name], clock) for name in (TIME, "dated"))
    told = labels.select(stored_entries(labels, stored), told="label", dated="dated", **{ORIGIN: "origin"})
    says = pl.col("told").is_not_null()
    return (
        stored.join(told, on=ENTRY, how="left", maintain_order="left")
        .with_columns(
            pl.coalesce("told", label).alias(label),
            pl.when(says).then("dated").otherwise(pl.col(date).cast(clock, strict=False)).alias(date),
            pl.when(says | pl.col(label).is_null()).then(ORIGIN).alias(ORIGIN),
        )
        .drop("told", "dated")
    )


def on_clock(times: pl.Series, clock: pl.DataType) -> pl.Series:
    return times.cast(pl.Int64).cast(clock) if clock.is_temporal() else times
