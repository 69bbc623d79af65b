"""Numbered transactions as a table to pick from."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal

import polars as pl
import streamlit as st

from trustguard.data.display import BLANK, column_label, moment, readable
from trustguard.data.masking import masked
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.services.scoring.what_if import NUMBER
from trustguard.ui.components.fields import on_edit, widget_name
from trustguard.ui.components.session import session, widget_value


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
    table: pl.DataFrame,
    numbers: Sequence[int],
    *,
    name: Hashable,
    chosen: int | None,
    on_pick: Callable[[int], object],
    height: int | Literal["content"] = 400,
    row_height: int | None = None,
) -> None:
    """A table with a number for each row. The caller stores a pick, and passes it as `chosen` next time."""
    state, stem = session(), widget_name("rows", (name, tuple(numbers)))
    selected = [numbers.index(chosen)] if chosen in numbers else []
    if (held := st.session_state.get(state.key(stem))) and list(held["selection"]["rows"]) != selected:
        state.rounds[stem] += 1
    key = state.key(stem)

    def picked(event: Any) -> None:
        if (rows := event["selection"]["rows"]) and list(rows) != selected:
            selected[:] = rows
            on_pick(numbers[rows[0]])

    st.dataframe(
        table,
        key=key,
        on_select=on_edit(stem, None, picked),
        selection_mode="single-row-required" if selected else "single-row",
        selection_default={"selection": {"rows": selected}},
        hide_index=True,
        height=height,
        row_height=row_height,
        column_config=number_formats(table) | _time_formats(table),
        placeholder=BLANK,
    )


def number_formats(table: pl.DataFrame) -> dict[str, Any]:
    return {
        name: st.column_config.NumberColumn(format="%,.2f" if dtype.is_float() else "%,d")
        for name, dtype in table.schema.items()
        if dtype.is_numeric()
    }


def pick_in_dialog(
    table: pl.DataFrame, *, name: Hashable, height: int | Literal["content"] = 400
) -> int | None:
    """The number in the first column of the chosen row, or of the first row. None if there are no rows."""
    results, numbers, slot = session().results, table.to_series().to_list(), widget_name("pick", name)
    chosen = results.get(slot, next(iter(numbers), None))
    pick_from(
        table,
        numbers,
        name=name,
        chosen=chosen,
        on_pick=lambda row: results.update({slot: row}),
        height=height,
    )
    return chosen


def button_column(key: str, on_click: Callable[[int], None], **look: Any) -> Any:
    """`on_click` gets the position of the row in the list that was on screen."""
    return st.column_config.ButtonColumn(key=key, on_click=lambda: on_click(widget_value(key).row), **look)


def _time_formats(table: pl.DataFrame) -> dict[str, Any]:
    times = table.select(pl.col(pl.Datetime)).columns
    return dict.fromkeys(times, st.column_config.DatetimeColumn(format="D MMM YYYY, HH:mm"))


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
