"""A row is an event: money that goes out or comes in, and that was settled, declined or reversed.

The expressions here read conformed rows. The amount column holds the amount of a credit too. Cells keep the
user's own words, and each column's `meanings` say what those mean, so a correction applies to stored rows.
"""

from enum import IntEnum
from functools import lru_cache, partial

import polars as pl

from trustguard.data.event_words import meaning_of
from trustguard.data.schema import Column, Meaning, Role, Schema
from trustguard.data.values import FEW_CELLS


class Status(IntEnum):
    SETTLED = 0
    DECLINED = 1
    REVERSED = 2


_CODES = {
    Meaning.OUT: 0,
    Meaning.IN: 1,
    Meaning.SETTLED: Status.SETTLED.value,
    Meaning.DECLINED: Status.DECLINED.value,
    Meaning.REVERSED: Status.REVERSED.value,
    None: None,
}


def has_direction(schema: Schema) -> bool:
    """False where every row is taken for money going out."""
    return schema.has(Role.DIRECTION) or types_tell_direction(schema)


def has_status(schema: Schema) -> bool:
    """False where every row is taken for settled."""
    return schema.has(Role.STATUS)


def incoming(schema: Schema) -> pl.Expr:
    """True where the account receives the money. Never null."""
    roles = (Role.DIRECTION, Role.TYPE) if types_tell_direction(schema) else (Role.DIRECTION,)
    told = [_coded(column) for role in roles if (column := schema.column(role))]
    return pl.coalesce(*told, 0) == 1 if told else pl.lit(False)


def status(schema: Schema) -> pl.Expr:
    """A `Status`, as Int8. Never null: a blank, or a value that nobody has explained, is settled."""
    settled, column = pl.lit(Status.SETTLED.value, pl.Int8), schema.column(Role.STATUS)
    return _coded(column).fill_null(settled) if column else settled


def types_tell_direction(schema: Schema) -> bool:
    types = schema.column(Role.TYPE)
    return types is not None and any(meaning is Meaning.IN for _, meaning in types.meanings)


def unexplained(column: Column, cells: pl.Series) -> pl.Series:
    """Which filled cells of a conformed direction or status column have no known meaning."""
    return meaning_codes(column, cells).is_null() & cells.is_not_null()


def meaning_codes(column: Column, cells: pl.Series) -> pl.Series:
    """A `Status` for each cell, or 1 for money in and 0 for money out. Each spelling is read once."""

    def coded(spellings: pl.Series) -> pl.Series:
        meanings = (None if cell is None else meaning_of(column, cell) for cell in spellings.to_list())
        return pl.Series(cells.name, [_CODES[meaning] for meaning in meanings], pl.Int8)

    if len(cells) <= FEW_CELLS:
        return coded(cells.cast(pl.String))
    if cells.dtype != pl.Categorical:
        cells = cells.cast(pl.String)
    spellings = cells.unique()
    return cells.replace_strict(spellings, coded(spellings.cast(pl.String)), return_dtype=pl.Int8)


@lru_cache(maxsize=64)
def _coded(column: Column) -> pl.Expr:
    return pl.col(column.name).map_batches(partial(meaning_codes, column), pl.Int8, is_elementwise=True)
