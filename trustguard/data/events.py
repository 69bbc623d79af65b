"""A row is an event: money that goes out or comes in, and that was settled, declined or reversed.

The expressions here read conformed rows. The amount column holds the amount of a credit too. Cells keep the
user's own words, and each column's `meanings` say what those mean, so a correction applies to stored rows.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.inference.event_words import meaning_of
from trustguard.data.payment_kinds import is_incoming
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
    types = schema.column(Role.TYPE)
    return schema.has(Role.STATUS) or (types is not None and types.says(Meaning.REVERSED))


def incoming_of(rows: pl.DataFrame, schema: Schema) -> pl.Series:
    """True where the account receives the money. Never null."""
    codes = np.zeros(rows.height)
    for column in reversed(_direction_columns(schema)):
        told = meaning_numbers(column, rows[column.name])
        codes = np.where(np.isnan(told), codes, told)
    return pl.Series(codes == 1)


def status_of(rows: pl.DataFrame, schema: Schema) -> pl.Series:
    """A `Status`, as Int8. Never null: a blank, or a value that nobody has explained, is settled."""
    codes = np.zeros(rows.height, np.int8)
    for column in _status_columns(schema):
        told = meaning_numbers(column, rows[column.name], outcome=column.role is Role.TYPE)
        # An approved row whose type is "IBFT Reversal" is a reversal.
        codes = np.where((codes != Status.SETTLED) | np.isnan(told), codes, told).astype(np.int8)
    return pl.Series(codes)


def incoming(schema: Schema) -> pl.Expr:
    """`incoming_of`, for use in a formula."""
    return _formula(incoming_of, _direction_columns(schema), schema, pl.lit(False), pl.Boolean())


def status(schema: Schema) -> pl.Expr:
    """`status_of`, for use in a formula."""
    settled = pl.lit(Status.SETTLED.value, pl.Int8)
    return _formula(status_of, _status_columns(schema), schema, settled, pl.Int8())


def types_tell_direction(schema: Schema) -> bool:
    types = schema.column(Role.TYPE)
    return types is not None and types.says(Meaning.IN)


def unexplained(column: Column, cells: pl.Series) -> pl.Series:
    """Which filled cells of a conformed direction or status column have no known meaning."""
    unknown = pl.Series(cells.name, np.isnan(meaning_numbers(column, cells)))
    return unknown & cells.is_not_null() if cells.has_nulls() else unknown


def meaning_codes(column: Column, cells: pl.Series, *, outcome: bool = False) -> pl.Series:
    """A `Status` for each cell, or 1 for money in and 0 for money out. Each spelling is read once.

    A type gives its direction, unless its `outcome` is asked for.
    """

    def coded(spellings: pl.Series) -> pl.Series:
        return pl.Series(cells.name, [_code(column, cell, outcome) for cell in spellings.to_list()], pl.Int8)

    if cells.dtype not in (pl.String, pl.Categorical):
        cells = cells.cast(pl.String)
    if len(cells) <= FEW_CELLS:
        return coded(cells)
    spellings = cells.unique()
    return cells.replace_strict(spellings, coded(spellings), return_dtype=pl.Int8)


def meaning_numbers(column: Column, cells: pl.Series, *, outcome: bool = False) -> NDArray[np.floating]:
    """`meaning_codes`, with NaN for null."""
    if len(cells) <= FEW_CELLS and cells.dtype == pl.String:
        return np.array([_code(column, cell, outcome) for cell in cells.to_list()], np.float32)
    return meaning_codes(column, cells, outcome=outcome).to_numpy()


@lru_cache(maxsize=4096)
def _code(column: Column, cell: str | None, outcome: bool) -> int | None:
    meaning = None if cell is None else meaning_of(column, cell)
    if outcome:
        return _CODES[Meaning.REVERSED if meaning is Meaning.REVERSED else Meaning.SETTLED]
    if column.role is Role.TYPE and meaning is Meaning.REVERSED:
        return _CODES[Meaning.OUT if is_incoming(cell) else Meaning.IN]  # The money goes back.
    return _CODES[meaning]


def _direction_columns(schema: Schema) -> list[Column]:
    """The surest first."""
    roles = (Role.DIRECTION, Role.TYPE) if types_tell_direction(schema) else (Role.DIRECTION,)
    return [column for role in roles if (column := schema.column(role))]


def _status_columns(schema: Schema) -> list[Column]:
    roles = (Role.STATUS, Role.TYPE) if has_status(schema) else ()
    return [column for role in roles if (column := schema.column(role))]


def _formula(
    read: Callable[[pl.DataFrame, Schema], pl.Series],
    columns: list[Column],
    schema: Schema,
    constant: pl.Expr,
    kind: pl.DataType,
) -> pl.Expr:
    if not columns:
        return constant
    names = [column.name for column in columns]
    return pl.map_batches(
        names, lambda cells: read(pl.DataFrame(list(cells)), schema), kind, is_elementwise=True
    )
