"""Numbered transactions as a table to pick from."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from trustguard.data.display import BLANK, column_label, masked, moment, money, readable
from trustguard.data.schema import BALANCES, Column, Kind, Role, Schema
from trustguard.services.scoring import NUMBER


def row_table(rows: pl.DataFrame, schema: Schema, columns: Sequence[Column]) -> pl.DataFrame:
    """The row's number, its label where there are any, then `columns` as a reader wants them."""
    table = {"Row": rows[NUMBER]}
    if (label := rows[schema[Role.LABEL]]).count():
        table["Label"] = label.replace_strict({1: "Fraud", 0: "Legitimate"}, default="")
    for column in columns:
        heading = column_label(column)
        cells = pl.Series([_cell(value, column, schema) for value in rows[column.name]], dtype=pl.String)
        table[f"{heading} ({column.name})" if heading in table else heading] = cells
    return pl.DataFrame(table)


def _cell(value: Any, column: Column, schema: Schema) -> str:
    if value is None:
        return BLANK
    if column.role in (Role.AMOUNT, *BALANCES):
        return money(value, schema.currency)
    if column.role is Role.TIME or column.kind is Kind.DATETIME:
        return moment(value.date() if column.role is Role.BIRTH_DATE else value, schema)
    if column.kind is Kind.NUMBER:
        return f"{value:,.6g}"
    return readable(value) if column.kind is Kind.CATEGORY else masked(value)
