"""The Data page's view of money in and out: how the rows were understood, and the means to correct it."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.display import clipped, money
from trustguard.data.events import Status
from trustguard.data.inference.assumptions import direction, outcome
from trustguard.data.profiling.event_summary import EventSummary, ValueCount
from trustguard.data.schema import MEANINGS, Column, Meaning, Role, Schema
from trustguard.services.context import Context
from trustguard.services.modelling.datasets import correct_dataset
from trustguard.ui.components.fields import Widget, remembered
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.modelling.questions import correcting
from trustguard.workspace.datasets import Dataset

_TITLES = {
    None: "Not understood",
    Meaning.OUT: "Money out",
    Meaning.IN: "Money in",
    Meaning.SETTLED: "Settled",
    Meaning.DECLINED: "Declined",
    Meaning.REVERSED: "Reversed",
}
_FIELDS_IN_A_ROW = 5


def show_events(context: Context, dataset: Dataset, summary: EventSummary) -> None:
    schema, action = dataset.schema, correcting(context, dataset)
    left, right = st.columns([2, 3])
    ways = direction(schema) or "Every row is taken for money going out."
    outcomes = outcome(schema) or "Every row is taken for settled."
    left.markdown(f"{plain(ways)}\n\n{plain(outcomes)}")
    left.caption("Choose the columns of credits, direction and status under Roles.")
    right.dataframe(_totals(summary, schema), hide_index=True)

    def ask(widget: Widget, label: str, options: Iterable[Any], name: object, default: Any) -> Any:
        key = ("events", dataset.id, dataset.version, name)
        look = action.allowed({"default": default, "format_func": _TITLES.__getitem__})
        return remembered(widget, label, options, name=key, **look)

    def save() -> None:
        correct_dataset(context, dataset.id, meanings=meanings, negative=negative)
        session().memory.forget("events", dataset.id)

    if not (summary.values or schema.negative):
        return
    with st.container(border=True):
        meanings: dict[str, Meaning] = {}
        negative = schema.negative
        if negative:
            place = st.columns(_FIELDS_IN_A_ROW)[0]
            negative = ask(place.selectbox, "A negative amount", MEANINGS[Role.DIRECTION], "sign", negative)
        for column, counts in summary.values.items():
            meanings |= _changed_meanings(column, counts, ask)
        action.button("Save meanings", save, "Saved.", type="primary")


def _changed_meanings(
    column: Column, counts: list[ValueCount], ask: Callable[..., Any]
) -> dict[str, Meaning]:
    st.markdown(f"**{plain(column.name)}**")
    places = [
        place for _ in range(0, len(counts), _FIELDS_IN_A_ROW) for place in st.columns(_FIELDS_IN_A_ROW)
    ]
    changed = {}
    for count, place in zip(counts, places, strict=False):
        options = dict.fromkeys([*MEANINGS[column.role], count.meaning])
        label = plain(clipped(count.value, 24)) + (f" ({count.rows:,})" if count.rows else "")
        chosen = ask(place.selectbox, label, options, (column.name, count.value), count.meaning)
        if chosen != count.meaning:
            changed[count.value] = chosen
    return changed


def _totals(summary: EventSummary, schema: Schema) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "Direction": _TITLES[Meaning.IN if incoming else Meaning.OUT],
            "Outcome": Status(status).name.capitalize(),
            "Rows": f"{rows:,}",
            "Amount": money(amount if schema.has(Role.AMOUNT) else None, schema.currency),
        }
        for incoming, status, rows, amount in summary.totals.rows()
    )
