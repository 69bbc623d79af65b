"""The numbers and dates that a table holds as text, for the formats that can store them as what they are."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from trustguard.data.conform import match_columns
from trustguard.data.currencies import currencies_in_cells
from trustguard.data.parsing.cells import CellReader
from trustguard.data.parsing.dates import all_at_midnight
from trustguard.data.roles import infer_schema
from trustguard.data.schema import BALANCES, Column, Kind, Role, Schema
from trustguard.errors import InputError

_INFERRED_ROWS = 5_000
_MONEY = (Role.AMOUNT, Role.CREDIT, *BALANCES)
_LIKE_AN_IDENTIFIER = r"^\s*(0\d+|\+\d{7,}|\d+[eE]\d+)\s*$|\d{16}"
_HAS_OFFSET = r":\d\d(\.\d+)?\s*(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)\s*$"


def typed_cells(frame: pl.DataFrame, schema: Schema) -> dict[str, pl.Series]:
    """Each text column of numbers or dates, read as `schema` reads it; null where a cell must stay text.

    Columns that the schema does not use are judged by their own cells.
    """
    texts = pl.DataFrame([cells for cells in frame if cells.dtype == pl.String])
    known = [column for column in schema.columns if column.role is not Role.IGNORED]
    headers = match_columns(frame.columns, [column.name for column in known])
    used = [replace(c, name=headers[c.name]) for c in known if headers.get(c.name) in texts.columns]
    spare = texts.drop(column.name for column in used).head(_INFERRED_ROWS)
    # Only the schema knows which columns are in its currency.
    others = [
        replace(column, role=Role.INPUT) if column.role in _MONEY else column
        for column in (infer_schema(spare).columns if spare.width else ())
    ]
    # Read together, the columns share their evidence on the decimal mark and the order of day and month.
    for columns in ([*used, *others], used):
        with suppress(InputError):
            return _read(texts, [c for c in columns if _may_be_typed(c, texts[c.name], schema)], schema)
    return {}


def _may_be_typed(column: Column, cells: pl.Series, schema: Schema) -> bool:
    """Not if that would lose a leading zero, a currency or a time zone."""
    if column.kind is Kind.DATETIME:
        return column.role is not Role.TIME_OF_DAY and not cells.str.contains(_HAS_OFFSET).any()
    if column.kind is not Kind.NUMBER:
        return False
    if column.role in _MONEY:
        return bool(schema.currency) or len(currencies_in_cells(cells)) <= 1
    return not cells.str.contains(_LIKE_AN_IDENTIFIER).any() and len(currencies_in_cells(cells)) <= 1


def _read(texts: pl.DataFrame, columns: list[Column], schema: Schema) -> dict[str, pl.Series]:
    read = [replace(c, role=Role.INPUT) if c.role is Role.IGNORED else c for c in columns]
    cells = {column.name: texts[column.name] for column in read}
    reader, typed = CellReader(cells, replace(schema, columns=tuple(read), strict_zone=False)), {}
    for values in (reader.read(column)[0].alias(column.name) for column in read):
        # A model reads "yes" as 1, but nobody wrote a number there.
        values = values.set(~cells[values.name].str.contains(r"\d").fill_null(False), None)
        if values.dtype == pl.Datetime and all_at_midnight(values):
            values = values.dt.date()
        if values.count():
            typed[values.name] = values
    return typed
