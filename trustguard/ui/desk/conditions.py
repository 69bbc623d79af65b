"""One condition of a rule as a row of widgets: a field, a test, and a value of the field's kind."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import streamlit as st

from trustguard.data.display import readable
from trustguard.data.masking import masked_labels
from trustguard.desk.fields import entity_fields, fields_of, is_identifier
from trustguard.desk.rules import COMPARISONS, MEMBERSHIPS, TYPED_IN, Condition, Fields
from trustguard.features.feature import Feature, Unit
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.fields import Widget, field

Edit = Callable[[Callable[[Condition], Condition]], None]
"""Stores a change to the condition as it is at that moment."""


def ask_for_condition(
    condition: Condition, scorer: Scorer, edit: Edit, *, name: object, currency: str | None
) -> None:
    fields = fields_of(scorer.bundle)

    def ask(
        widget: Widget,
        label: str,
        options: Iterable[Any] | None,
        value: Any,
        change: Callable[[Condition, Any], Condition],
        **look: Any,
    ) -> None:
        field(
            widget,
            label,
            options,
            name=(name, label, None if label == "Field" else condition.field),
            value=value,
            on_change=lambda typed: edit(lambda now: change(now, typed)),
            label_visibility="collapsed",
            **look,
        )

    _ask_for_field(condition.field, fields, entity_fields(scorer.bundle), ask)
    feature = fields.get(condition.field)
    if feature is None:
        return
    if type(condition.value) is not type(_blank(feature).value):
        st.caption("In this data the field is of another kind. Remove the condition.")
    elif isinstance(condition.value, bool):
        answer = "yes" if condition.value else "no"
        ask(
            st.selectbox,
            "Test",
            ["yes", "no"],
            answer,
            lambda now, said: replace(now, value=said == "yes"),
            width=100,
        )
    else:
        tests = MEMBERSHIPS if isinstance(condition.value, tuple) else COMPARISONS
        ask(st.selectbox, "Test", tests, condition.test, lambda now, test: replace(now, test=test), width=100)
        if isinstance(condition.value, tuple):
            _ask_for_values(feature, condition.value, scorer, ask)
        else:
            _ask_for_limit(feature, condition.value, currency, ask)


def _ask_for_field(
    chosen: str, fields: Fields, by_entity: dict[str, list[str]], ask: Callable[..., None]
) -> None:
    """An entity is one line of the list, and its dozen measures have a list of their own."""
    measures = {key: keys for keys in by_entity.values() for key in keys}
    titles = {key: feature.label for key, feature in fields.items() if key not in measures}
    titles |= {keys[0]: f"{title}: history" for title, keys in by_entity.items()}
    line = measures[chosen][0] if chosen in measures else chosen
    titles.setdefault(line, f"{readable(chosen)} (not in this data)")

    def change(now: Condition, key: str) -> Condition:
        return _blank(fields[key]) if key in fields else now

    ask(st.selectbox, "Field", titles, line, change, format_func=titles.__getitem__, width=300)
    if chosen in measures:
        labels = {key: fields[key].label.rpartition(": ")[2] for key in measures[chosen]}
        ask(st.selectbox, "Measure", labels, chosen, change, format_func=labels.__getitem__, width=230)


def _ask_for_values(
    feature: Feature, chosen: tuple[str, ...], scorer: Scorer, ask: Callable[..., None]
) -> None:
    """New values have a box of their own, because a list drops what is typed into it without Enter."""
    known = (
        ()
        if is_identifier(feature.name)
        else scorer.bundle.categories.get(feature.formula.meta.root_names()[0], ())
    )
    labels = masked_labels([*chosen, *known])

    def keep(now: Condition, kept: list[str]) -> Condition:
        return replace(now, value=tuple(kept))

    def add(now: Condition, typed: str) -> Condition:
        new = [value.strip() for value in re.split(r"[,;]", typed) if value.strip()]
        assert isinstance(now.value, tuple)
        return replace(now, value=tuple(dict.fromkeys([*now.value, *new])))

    ask(
        st.multiselect,
        "Values",
        labels,
        list(chosen),
        keep,
        format_func=labels.__getitem__,
        placeholder="No value yet",
    )
    ask(st.text_input, "Add values", None, "", add, placeholder="Add, with commas between", width=210)


def _ask_for_limit(feature: Feature, limit: float, currency: str | None, ask: Callable[..., None]) -> None:
    size, unit = TYPED_IN.get(feature.unit, (1, ""))

    def change(now: Condition, typed: float) -> Condition:
        return replace(now, value=float(typed * size))

    # Rounded, so that 7% comes back as the 7 that was typed.
    ask(st.number_input, "Limit", None, round(limit / size, 9), change, step=1.0, format="%0.2f", width=170)
    if feature.unit is Unit.MONEY:
        unit = currency or ""
    st.caption(unit, width="content")


def _blank(feature: Feature) -> Condition:
    if feature.unit is Unit.FLAG:
        return Condition(feature.name, "is", True)
    if feature.unit is Unit.CATEGORY:
        return Condition(feature.name, "is", ())
    return Condition(feature.name, ">", 0.0)
