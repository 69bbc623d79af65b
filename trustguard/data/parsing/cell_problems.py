"""What a message says about a cell that could not be read. It quotes little, and no card number or CNIC."""

from dataclasses import dataclass

import polars as pl

from trustguard.data.masking import masked
from trustguard.data.parsing.origin import QUOTED_LENGTH, excerpt
from trustguard.data.schema import BALANCES, Column, Kind, Role, Schema
from trustguard.data.values import nulls, spreadsheet_errors, stripped_text

MAX_QUOTED_VALUES = 2_000
"""Masking is too slow for a column of a million different bad cells."""


@dataclass(frozen=True)
class CellFault:
    """Some cells of one column, and what is wrong with them."""

    column: Column
    cells: pl.Series
    rows: pl.Series
    complaint: str
    lost: bool = False
    """The cells are taken as unknown, and training goes on."""


def quoted(cells: pl.Series) -> pl.Series:
    """Each cell as a message shows it.

    >>> quoted(pl.Series(["card 4111 1111 1111 1111", " lots "])).to_list()
    ["'card •••• 1111'", "'lots'"]
    """
    text = stripped_text(cells).str.head(10 * QUOTED_LENGTH)
    values = text.drop_nulls().unique(maintain_order=True).head(MAX_QUOTED_VALUES)
    # A row's problems are joined by "; ", which must not occur inside one.
    shown = pl.Series([f"'{excerpt(masked(value))}'".replace("; ", ";") for value in values], dtype=pl.String)
    return text.replace_strict(values, shown, default="a value", return_dtype=pl.String)


def cell_problems(fault: CellFault) -> pl.Series:
    """A phrase for each bad cell of a column, and null for the others."""
    column, cells, rows = fault.column, fault.cells, fault.rows.arg_true()
    values = cells.gather(rows)
    complaints = spreadsheet_errors(values).replace_strict(
        {True: "a spreadsheet's error", False: fault.complaint}
    )
    told = _opening(column) + quoted(values) + ", which is " + complaints
    return nulls(pl.String(), len(cells)).scatter(rows, told)


def is_misread(column: Column, problems: pl.Series) -> pl.Series:
    """Which rows' problems speak of this column. Its cell is null in them, but was not blank."""
    return problems.str.contains(_opening(column), literal=True).fill_null(False)


def joined(problems: list[pl.Series]) -> pl.Series:
    told = pl.concat_str([pl.lit(series) for series in problems], separator="; ", ignore_nulls=True)
    return pl.select(pl.when(told != "").then(told)).to_series()


def _opening(column: Column) -> str:
    return f"column '{column.name}' holds "


def unreadable_as(column: Column, schema: Schema) -> str:
    """What a cell is that cannot be read as this column's."""
    if column.role is Role.DIRECTION:
        return "not a direction such as Dr or Cr (--meaning VALUE=in or VALUE=out explains your own)"
    if column.role is Role.TIME_OF_DAY:
        return "not a time such as 14:05"
    if column.role in (Role.AMOUNT, Role.CREDIT, *BALANCES) and schema.currency:
        return f"not a number in {schema.currency}"
    if column.role is Role.LABEL and (own := schema.label_values):
        return f"not a label such as {' or '.join([*own.fraud[:1], *own.legitimate[:1]])}"
    return {
        Kind.NUMBER: "not a number",
        Kind.DATETIME: "not a date such as 2024-03-31 14:05",
        Kind.LABEL: "not a label such as 1 or 0, yes or no, fraud or legit",
        Kind.TEXT: "an identifier that a spreadsheet has rounded (export the column as text)",
    }[column.kind]
