"""How a table's rows were understood as events, for its owner to check."""

from dataclasses import dataclass

import polars as pl

from trustguard.data import events
from trustguard.data.inference.event_words import meaning_in_use
from trustguard.data.schema import Column, Meaning, Role, Schema

MAX_SHOWN_VALUES = 30


@dataclass(frozen=True)
class ValueCount:
    value: str
    rows: int
    meaning: Meaning | None


@dataclass(frozen=True)
class EventSummary:
    totals: pl.DataFrame
    """The `rows` and their `amount`, for each `incoming` and `status` that occurs."""
    values: dict[Column, list[ValueCount]]
    """The commonest values of each column whose meanings can be corrected."""


def event_summary(rows: pl.DataFrame, schema: Schema) -> EventSummary:
    """`rows` are conformed."""
    amount = pl.col(schema[Role.AMOUNT]) if schema.has(Role.AMOUNT) else pl.lit(None, pl.Float64)
    told = rows.with_columns(amount=amount, incoming=events.incoming(schema), status=events.status(schema))
    totals = told.group_by("incoming", "status").agg(pl.len().alias("rows"), pl.col("amount").sum())
    columns = [column for role in (Role.STATUS, Role.DIRECTION) if (column := schema.column(role))]
    types = schema.column(Role.TYPE)
    if types and (types.meanings or not schema.has(Role.DIRECTION)):
        columns.append(types)
    values = {column: _counts(column, rows[column.name]) for column in columns if not column.derived}
    return EventSummary(totals.sort("incoming", "status"), values)


def _counts(column: Column, cells: pl.Series) -> list[ValueCount]:
    counts = cells.drop_nulls().rename("value").value_counts().cast({"value": pl.String})
    commonest = counts.sort("count", "value", descending=[True, False]).head(MAX_SHOWN_VALUES)
    counted = [ValueCount(value, rows, meaning_in_use(column, value)) for value, rows in commonest.rows()]
    # A direction that nobody has explained cannot be read, so only the schema still has it.
    unread = [
        value for value, meaning in column.meanings if meaning is None and column.role is Role.DIRECTION
    ]
    return counted + [ValueCount(value, 0, None) for value in unread[:MAX_SHOWN_VALUES]]
