"""The Train page's formulas: each is checked and tried on the dataset as it is typed."""

import secrets
from dataclasses import replace
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.masking import masked_text
from trustguard.data.schema import Schema
from trustguard.data.values import name_key
from trustguard.errors import InputError
from trustguard.features.feature import Feature, Unit
from trustguard.features.formula_language import FormulaError, ValueType
from trustguard.features.formulas import MAX_FORMULAS, MAX_NAME_LENGTH, Field, pointer
from trustguard.scoring.words import shown
from trustguard.services.context import Context
from trustguard.services.modelling.formulas import FormulaBench, Preview, formula_bench, live_formulas
from trustguard.ui.components.fields import remembered, widget_name
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain, show_error
from trustguard.ui.modelling.recipe_form import TrainingRequest
from trustguard.workspace.datasets import Dataset

Slot = tuple[str, str]
"""A live model's formula by name and text, or a new one by no name and a random mark."""
_SYNTAX = (
    "Use `+ - * / // % **`, comparisons, `and`, `or`, `not`, `in`, `if(test, a, b)`, `abs`, `log`, `sqrt`, "
    "`floor`, `round`, `min`, `max`, `coalesce` and `is_blank`. Put text in quotes, as in `type == 'ATM'`. "
    "A blank or a division by zero gives a blank."
)
_LABELS = {1: "fraud", 0: "legitimate"}
_UNITS = {Unit.SECONDS: "seconds", Unit.SHARE: "share, 1 is all", Unit.KM: "km", Unit.SPEED: "km/h"}


def with_formulas(context: Context, dataset: Dataset, request: TrainingRequest) -> TrainingRequest:
    """Whatever is typed here is trained with, so a formula with a fault stops the run from starting."""
    memory, listed = session().memory, ("formulas", dataset.id)
    inherited = live_formulas(context, request.product)
    slots: tuple[Slot, ...] = memory.get(listed, tuple(inherited.items()))
    formulas: dict[str, str] = {}
    faults, bench = [], None
    if slots and request.recipes:
        bench = formula_bench(context, dataset, request.recipes[0].features)
    start = " The live model's are filled in." if inherited and slots == tuple(inherited.items()) else ""
    st.caption(f"Add features of your own, as formulas over the columns and the history.{start}")
    for slot in slots:
        with st.container(border=True):
            name, text = _ask(listed, slot, slots)
            if bench and (name or text):
                if _is_sound(bench, name, text, taken=list(formulas)):
                    formulas[name] = text
                else:
                    faults.append(f"'{name}'" if name else "with no name")
    st.button(
        "Add a formula",
        icon=":material/add:",
        on_click=memory.put,
        args=(listed, (*slots, ("", secrets.token_hex(8)))),
        disabled=len(slots) >= MAX_FORMULAS,
    )
    if bench:
        _show_fields(bench, listed)
    return replace(
        request,
        recipes=[recipe.changed(formulas=formulas) for recipe in request.recipes],
        obstacle=f"The formula {faults[0]} has a fault. Correct it, or remove it." if faults else "",
    )


def _ask(listed: tuple[str, str], slot: Slot, slots: tuple[Slot, ...]) -> tuple[str, str]:
    def ask(label: str, start: str, **look: Any) -> str:
        name = (*listed, slot, label)
        return remembered(
            st.text_input, label, name=name, default=start if slot[0] else "", live="400ms", **look
        ).strip()

    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = ask(
            "Feature name", slot[0], max_chars=MAX_NAME_LENGTH, placeholder="Share of the week", width=220
        )
        text = ask("Formula", slot[1], placeholder="amount / account_amount_week", help=_SYNTAX)
        st.button(
            "Remove",
            key=widget_name("remove", slot),
            icon=":material/delete:",
            type="tertiary",
            on_click=session().memory.put,
            args=(listed, tuple(other for other in slots if other != slot)),
        )
    return name, text


def _is_sound(bench: FormulaBench, name: str, text: str, taken: list[str]) -> bool:
    """Shows the preview, or else the fault."""
    if not text:
        st.caption("Now type its formula.")
        return False
    try:
        if name_key(name) in map(name_key, taken):
            raise InputError(f"Two formulas are called '{name}'. Give one another name.")
        _show_preview(bench.preview(name, text), bench.schema)
    except InputError as error:
        show_error(error)
        if isinstance(error, FormulaError):
            st.code(masked_text(pointer(text, error)), language=None)
        return False
    return True


def _show_preview(preview: Preview, schema: Schema) -> None:
    result = preview.features[-1]
    is_flag = result.unit is Unit.FLAG
    summary = replace(result, unit=Unit.SHARE) if is_flag else result
    usual = [
        f"**{plain(shown(summary, preview.usual[label], schema))}** {'of' if is_flag else 'for'} {rows}"
        for label, rows in ((1, "frauds"), (0, "legitimate rows"))
        if label in preview.usual
    ]
    middle = f"{'yes for' if is_flag else 'median'} {' and '.join(usual)}; " if usual else ""
    st.markdown(
        f":green[:material/check_circle:] On the first {preview.rows:,} rows: "
        f"{middle}blank in {preview.blank_share:.1%}."
    )
    examples = preview.examples
    table = {"Row": examples["row"], "Label": [_LABELS.get(label, "none") for label in examples["fraud"]]}
    for position, feature in enumerate(preview.features):
        title = f"= {feature.label}" if feature is result else feature.label
        table[title] = [_cell(feature, value, schema) for value in examples[str(position)]]
    st.dataframe(pl.DataFrame(table), hide_index=True, row_height=28, height="content")


def _cell(feature: Feature, value: Any, schema: Schema) -> str:
    """As the formula reads it, so a time is in seconds and a share is no percentage."""
    keeps_unit = feature.unit in (Unit.FLAG, Unit.CATEGORY, Unit.MONEY)
    return shown(
        replace(feature, unit=feature.unit if keeps_unit else Unit.NUMBER, otherwise=""), value, schema
    )


def _show_fields(bench: FormulaBench, listed: tuple[str, str]) -> None:
    fields = list(bench.vocabulary.fields.values())
    sought = remembered(
        st.text_input,
        f"The {len(fields)} fields that a formula can read",
        name=(*listed, "search"),
        default="",
        placeholder="Search, as in: device first seen",
        icon=":material/search:",
        live=True,
    )
    rows = [
        {"Write": field.spelling, "Meaning": field.feature.label, "Holds": _holds(field)}
        for field in fields
        if all(word in f"{field.spelling} {field.feature.label}".lower() for word in sought.lower().split())
    ]
    if rows:
        st.dataframe(pl.DataFrame(rows), hide_index=True, row_height=28, height=min(240, 38 + 28 * len(rows)))
    else:
        st.caption("No field has all of these words.")


def _holds(field: Field) -> str:
    return _UNITS.get(field.feature.unit, "number") if field.type is ValueType.NUMBER else field.type.value
