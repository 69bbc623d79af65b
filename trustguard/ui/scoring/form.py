"""The Score page's inputs: where a transaction comes from, and a field for each of the model's columns."""

from datetime import date, datetime
from functools import partial
from itertools import groupby
from typing import Any

import streamlit as st

from trustguard.data.display import column_label, moment, readable
from trustguard.data.events import types_tell_direction
from trustguard.data.inference.event_words import meaning_of
from trustguard.data.masking import masked
from trustguard.data.schema import BALANCES, COORDINATES, DIRECTIONS, Column, Kind, Role, Schema
from trustguard.features.places import HOME, PLACE
from trustguard.scoring.batch import own_inputs
from trustguard.services.context import Context
from trustguard.services.scoring.what_if import browse, dataset_row, fitting_datasets
from trustguard.ui.components.actions import Action, close_dialog, dialog
from trustguard.ui.components.current import Draft, begin, examples_for
from trustguard.ui.components.rows import pick_in_dialog, row_table
from trustguard.ui.components.session import widget_value
from trustguard.ui.components.widgets import attempt, plain, simulated_badge

EARLIEST, LATEST = datetime(1900, 1, 1), datetime(2200, 1, 1)
FIELDS_IN_VIEW = 14
HALF_WIDTH_LETTERS = 14
MAIN_ROLES = (
    *(Role.AMOUNT, Role.TYPE, Role.DIRECTION, Role.STATUS, Role.BALANCE_BEFORE, Role.BALANCE_AFTER),
    *(Role.COUNTERPARTY_BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_AFTER, Role.ACCOUNT, Role.COUNTERPARTY),
    Role.TIME,
)
"""What a long form shows without being opened."""
ORDER = (*MAIN_ROLES, Role.BIRTH_DATE, Role.ENTITY, *COORDINATES)
POINTS: dict[Role, object] = {role: point for point in (PLACE, HOME) for role in point}
"""A latitude stands beside its longitude."""
SHORT_LABELS = {
    Role.COUNTERPARTY_BALANCE_BEFORE: "Their balance before",
    Role.COUNTERPARTY_BALANCE_AFTER: "Their balance after",
}


def choose_start(context: Context, draft: Draft) -> None:
    """One button for each example, and any row of a dataset."""
    for example in examples_for(context, draft.scorer):
        chosen = example.reference == draft.start.reference and not draft.edits
        kind: Any = "primary" if chosen else "secondary"
        st.button(example.name, key=example.name, type=kind, on_click=begin, args=(draft.scorer, example))
    Action(context).opens("Pick a row", lambda: _pick_row(context, draft), icon=":material/table_rows:")


def show_form(draft: Draft) -> None:
    inputs = _ordered(own_inputs(draft.scorer.bundle))
    with st.container(border=True, key="form", gap="xsmall"):
        st.caption(plain(draft.start.origin) + (", **edited**" if draft.edits else ""))
        main = inputs
        if len(inputs) > FIELDS_IN_VIEW:
            main = [column for column in inputs if column.role in MAIN_ROLES] or inputs[:FIELDS_IN_VIEW]
        _show_fields(draft, main)
        if rest := inputs[len(main) :]:
            with st.expander(f"{len(rest)} more fields" if len(rest) > 1 else "1 more field", type="compact"):
                _show_fields(draft, rest)


def _show_fields(draft: Draft, inputs: list[Column]) -> None:
    grid = st.grid(2, min_column_width=120, gap="xsmall", dense=True)
    for _, together in groupby(inputs, lambda column: POINTS.get(column.role, column.name)):
        columns = list(together)
        with grid.cell(column_span=2 if _is_wide(draft, columns[0]) else len(columns)):
            places = st.columns(2, gap="xsmall") if len(columns) > 1 else [st.container()]
            for place, column in zip(places, columns, strict=True):
                with place:
                    _field(draft, column)


def _is_wide(draft: Draft, column: Column) -> bool:
    """Judged by the value before any edit, so that a field does not move while it is being used."""
    schema, parties = draft.scorer.bundle.schema, (Role.ACCOUNT, Role.COUNTERPARTY)
    alike = [schema.name(role) or "" for role in parties] if column.role in parties else [column.name]
    texts = (value for value in map(draft.start.row.get, alike) if isinstance(value, str))
    return column.kind is Kind.DATETIME or any(len(text) > HALF_WIDTH_LETTERS for text in texts)


@dialog("Pick a row", width="large")
def _pick_row(context: Context, draft: Draft) -> None:
    bundle = draft.scorer.bundle
    stored = {dataset.id: dataset for dataset in fitting_datasets(context, draft.scorer)}
    if not stored:
        st.info("No dataset here has this model's columns. Import one on the Data page.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        dataset = stored[st.selectbox("Dataset", stored, format_func=lambda key: stored[key].name)]
        first = st.number_input("From row", 1, dataset.rows, step=100, key=f"from_{dataset.id}", width=180)
        frauds_only = st.toggle("Frauds only", disabled=not dataset.schema.has(Role.LABEL))
    if dataset.schema.simulated:
        simulated_badge()
    with attempt():
        rows = browse(dataset, bundle, first=first, frauds_only=frauds_only)
        table = row_table(rows, bundle.schema, _ordered(own_inputs(bundle)))
        number = pick_in_dialog(table, name=(dataset.id, first, frauds_only))

        def score_row(number: int) -> None:
            begin(draft.scorer, dataset_row(dataset, number, bundle))
            close_dialog()

        if number:
            Action(context).button(f"Score row {number:,}", partial(score_row, number), type="primary")


def _ordered(inputs: tuple[Column, ...]) -> list[Column]:
    # Conforming has folded a time of day into the time.
    shown = [column for column in inputs if column.role is not Role.TIME_OF_DAY]
    return sorted(shown, key=lambda column: ORDER.index(column.role) if column.role in ORDER else len(ORDER))


def _field(draft: Draft, column: Column) -> None:
    bundle = draft.scorer.bundle
    value, key = draft.row.get(column.name), f"field_{draft.scorer.key}_{column.name}"
    shown = _shown(value, column)
    # Setting a field that already agrees would wipe what is being typed into it.
    if key not in st.session_state or st.session_state[key] != shown:
        st.session_state[key] = shown
    label = plain(SHORT_LABELS.get(column.role) or column_label(column))
    common: dict[str, Any] = {"key": key, "on_change": _edited, "args": (draft, column, key)}
    if column.kind is Kind.NUMBER:
        _number_field(label, shown, column, bundle.schema, common)
    elif column.kind is Kind.CATEGORY:
        known = bundle.categories.get(column.name) or _event_values(column)
        options = [*known, *([] if shown is None or shown in known else [shown])]
        st.selectbox(label, options, None, readable, placeholder="blank", accept_new_options=True, **common)
    elif column.role is Role.BIRTH_DATE:
        st.date_input(label, None, EARLIEST, LATEST, **common)
    elif column.kind is Kind.DATETIME:
        st.datetime_input(label, None, EARLIEST, LATEST, step=60, **common)
    else:
        st.text_input(label, None, placeholder="blank", **common)


def _event_values(column: Column) -> tuple[str, ...]:
    """What a direction or status column can hold, in the source's own words where it has any."""
    if column.derived:
        return tuple(way.value for way in DIRECTIONS)
    return tuple(value for value, _ in column.meanings)


def _number_field(
    label: str, value: float | None, column: Column, schema: Schema, common: dict[str, Any]
) -> None:
    step, form = 0.5, "%g"
    if column.role in (Role.AMOUNT, *BALANCES):
        step, form = 10.0 ** max(len(f"{abs(value or 0):.0f}") - 2, 0), "%.2f"
        label += f" ({plain(schema.currency)})" if schema.currency and column.role is Role.AMOUNT else ""
    elif column.role is Role.TIME:
        step, form = max(3600 / schema.seconds_per_tick, 1.0), "%.0f"
        label += f" ({moment(value, schema)})".replace(":", "\\:")
    elif column.role in COORDINATES:
        step, form = 0.1, "%.4f"
    elif value is not None and value % 1:
        form = "%.4f"
    st.number_input(label, value=None, step=step, format=form, placeholder="blank", **common)


def _shown(value: Any, column: Column) -> Any:
    """The value as its widget holds it. The draft keeps the exact one until the field is edited."""
    if value is None:
        return None
    if column.kind is Kind.NUMBER:
        return float(value)
    if column.kind is not Kind.DATETIME:
        return masked(value) if column.kind is Kind.TEXT else str(value)
    if not EARLIEST <= value <= LATEST:
        return None
    return value.date() if column.role is Role.BIRTH_DATE else value.replace(second=0, microsecond=0)


def _edited(draft: Draft, column: Column, key: str) -> None:
    value = widget_value(key)
    if type(value) is date:
        value = datetime.combine(value, datetime.min.time())
    schema = draft.scorer.bundle.schema
    direction = schema.column(Role.DIRECTION)
    if column.role is Role.TYPE and value and direction and types_tell_direction(schema):
        # In this source each type has one direction, so a salary does not stay a debit.
        way = meaning_of(column, value)
        spellings = (text for text in _event_values(direction) if meaning_of(direction, text) is way)
        draft.edit(direction, next(spellings, None))
    draft.edit(column, None if value == "" else value)
