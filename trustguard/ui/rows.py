"""Numbered transactions as a table to pick from."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.display import BLANK, column_label, masked, moment, readable
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.services.scoring import NUMBER


def row_table(rows: pl.DataFrame, schema: Schema, columns: Sequence[Column]) -> pl.DataFrame:
    """The row's number, its label where there are any, then `columns` as a reader wants them."""
    table = {"Row": rows[NUMBER]}
    if (label := rows[schema[Role.LABEL]]).count():
        table["Label"] = label.replace_strict({1: "Fraud", 0: "Legitimate"}, default="")
    for column in columns:
        heading = column_label(column)
        table[f"{heading} ({column.name})" if heading in table else heading] = _cells(rows, column, schema)
    return pl.DataFrame(table)


def pick_from(
    table: pl.DataFrame, *, key: str, on_pick: Callable[[], None] | None = None, height: int = 400
) -> int | None:
    """The number of the chosen row, which is the first to begin with; None if there are no rows."""
    formats: dict[str, Any] = {
        name: st.column_config.NumberColumn(format="%,.2f" if dtype.is_float() else "%,d")
        for name, dtype in table.schema.items()
        if dtype.is_numeric()
    }
    picked = st.dataframe(
        table,
        key=key,
        on_select=on_pick or "rerun",
        selection_mode="single-row-required",
        hide_index=True,
        height=height,
        column_config=formats,
        placeholder=BLANK,
    )
    return table["Row"][(picked.selection.rows or [0])[0]] if table.height else None


def _cells(rows: pl.DataFrame, column: Column, schema: Schema) -> pl.Series:
    """Numbers and dates keep their type, so that a click on a heading sorts them rightly."""
    cells = rows[column.name]
    if column.role is Role.BIRTH_DATE:
        return cells.cast(pl.Date)
    if column.role is Role.TIME and column.kind is Kind.NUMBER:
        return pl.Series([moment(value, schema) for value in cells], dtype=pl.String)
    if column.kind in (Kind.NUMBER, Kind.DATETIME):
        return cells
    spell = readable if column.kind is Kind.CATEGORY else masked
    return pl.Series([None if value is None else spell(value) for value in cells], dtype=pl.String)
