"""The ledger's newest transactions, which arrive one at a time and wait in a table to become a segment."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.schema import Role
from trustguard.workspace.database import Moment, metadata, now
from trustguard.workspace.labels import MOST_PARTIES
from trustguard.workspace.overlap import ACCOUNT, AMOUNT, COUNTERPARTY, ENTRY, ID, TIME

LABEL, LABEL_DATE = LABELS = (Role.LABEL.value, Role.LABEL_DATE.value)
DATES = "dates"
FIRST_ENTRY = 2**62
"""Above every entry of a segment."""

table = sa.Table(
    "ledger_recent",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("clock", sa.Text, nullable=False),
    sa.Column(ID, sa.Text),
    sa.Column(ACCOUNT, sa.Text, index=True),
    sa.Column(COUNTERPARTY, sa.Text, index=True),
    sa.Column(TIME, sa.Double, nullable=False),
    sa.Column(AMOUNT, sa.Double),
    sa.Column(LABEL, sa.Integer),
    sa.Column(LABEL_DATE, sa.Double),
    # The remaining columns by name. A date is its microseconds, and no other cell is a whole number.
    sa.Column("others", sa.JSON, nullable=False),
    sa.Column("written_at", Moment, nullable=False),
)

_FACTS = (ID, ACCOUNT, COUNTERPARTY, TIME, AMOUNT, *LABELS)
_ALL = sa.select(table.c.number + FIRST_ENTRY, *(table.c[name] for name in _FACTS)).where(
    table.c.source == sa.bindparam("source"), table.c.clock == sa.bindparam("clock")
)
_NEARBY = _ALL.where(
    table.c.account.in_(sa.bindparam("payers")) | table.c.counterparty.in_(sa.bindparam("payees"))
)
_INSERT = sa.insert(table)


def fact_types(clock: str) -> dict[str, pl.DataType]:
    """The columns that account history reads."""
    time, text = pl.Datetime("us") if clock == DATES else pl.Float64(), pl.String()
    kinds = (text, text, text, time, pl.Float64(), pl.Int8(), time)
    return {ENTRY: pl.Int64(), **dict(zip(_FACTS, kinds, strict=True))}


def records(stored: pl.DataFrame, source: str, clock: str) -> list[dict[str, Any]]:
    """Rows in the ledger's form, as this table holds them."""
    common = {"source": source, "clock": clock, "written_at": now()}
    dates = [cells.to_physical() for cells in stored if cells.dtype.is_temporal()]
    rows = (stored.with_columns(dates) if dates else stored).to_dicts()
    return [common | {name: row.pop(name) for name in _FACTS} | {"others": row} for row in rows]


def add(connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(_INSERT, rows)


def read(
    connection: sa.Connection,
    source: str,
    clock: str,
    parties: tuple[list[str], list[str]] | None = None,
    *,
    whole: bool = True,
) -> pl.DataFrame | None:
    """At least the rows of `parties`: payers, then payees. Unless `whole`, only what history reads."""
    query, values = _ALL, dict[str, object](source=source, clock=clock)
    if parties and len(parties[1]) <= MOST_PARTIES:
        query, values = _NEARBY, values | {"payers": parties[0], "payees": parties[1]}
    query = query.add_columns(table.c.others).order_by(table.c.number) if whole else query
    found = connection.execute(query, values).all()
    if not found:
        return None
    columns = list(zip(*found, strict=True))
    facts = [
        _series(name, cells, kind)
        for (name, kind), cells in zip(fact_types(clock).items(), columns, strict=False)
    ]
    if not whole:
        return pl.DataFrame(facts)
    others = pl.DataFrame(columns[-1], infer_schema_length=None).cast({pl.Int64: pl.Datetime("us")})
    return pl.DataFrame([*facts, *others])


def removal(source: str, clock: str, last_entry: int) -> sa.Delete:
    kept = table.c.source == source, table.c.clock == clock
    return table.delete().where(*kept, table.c.number <= last_entry - FIRST_ENTRY)


def waiting(connection: sa.Connection) -> dict[tuple[str, str], int]:
    """How many rows each source and clock has here."""
    query = sa.select(table.c.source, table.c.clock, sa.func.count()).group_by(table.c.source, table.c.clock)
    return {(source, clock): rows for source, clock, rows in connection.execute(query)}


def _series(name: str, cells: Sequence[Any], kind: pl.DataType) -> pl.Series:
    if kind.is_temporal():
        return pl.Series(name, cells, pl.Float64).cast(pl.Int64).cast(kind)
    return pl.Series(name, cells, kind)
