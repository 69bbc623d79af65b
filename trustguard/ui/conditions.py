"""One condition of a rule as a row of widgets: a field, a test, and a value of the field's kind."""

import streamlit as st

from trustguard.data.display import masked, readable
from trustguard.desk.fields import fields_of
from trustguard.desk.rules import COMPARISONS, MEMBERSHIPS, TYPED_IN, Condition
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import ENTITIES
from trustguard.services.scorers import Scorer


def ask_for_condition(slots: dict[str, Condition], key: str, scorer: Scorer) -> Condition:
    start, fields = slots[key], fields_of(scorer.bundle)
    names = list(dict.fromkeys([*fields, start.field]))
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        name = st.selectbox(
            "Field",
            names,
            names.index(start.field),
            lambda name: fields[name].label if name in fields else f"{readable(name)} (not in this data)",
            key=f"field_{key}",
            label_visibility="collapsed",
            width=300,
        )
        known = start if start.field == name and start.fits(fields) else None
        built = _test(fields[name], known, scorer, f"{key}_{name}") if name in fields else start
        st.button(
            "",
            icon=":material/close:",
            type="tertiary",
            key=f"drop_{key}",
            help="Remove",
            on_click=slots.__delitem__,
            args=(key,),
        )
    return built


def _test(field: Feature, start: Condition | None, scorer: Scorer, key: str) -> Condition:
    def pick(options: list[str], first: str | None) -> str:
        index = options.index(first) if first else 0
        return st.selectbox(
            "Test", options, index, key=f"test_{key}", label_visibility="collapsed", width=100
        )

    tested, value = (start.test, start.value) if start else (None, None)
    if field.unit is Unit.FLAG:
        return Condition(field.name, "is", pick(["yes", "no"], "no" if value is False else None) == "yes")
    if field.unit is Unit.CATEGORY:
        test, chosen = (
            pick(list(MEMBERSHIPS), tested),
            value if isinstance(value, tuple) else (),
        )
        seen = (
            ()
            if field.name in ENTITIES
            else scorer.bundle.categories.get(field.formula.meta.root_names()[0], ())
        )
        options = list(dict.fromkeys([*seen, *chosen]))
        values = st.multiselect(
            "Values",
            options,
            chosen,
            masked,
            key=f"value_{key}",
            label_visibility="collapsed",
            accept_new_options=True,
        )
        return Condition(field.name, test, tuple(str(cell).strip() for cell in values))
    test, (size, unit) = pick(list(COMPARISONS), tested), TYPED_IN.get(field.unit, (1, ""))
    first = value / size if isinstance(value, float) else 0.0
    limit = st.number_input(
        "Limit",
        value=first,
        step=1.0,
        format="%0.2f",
        key=f"value_{key}",
        label_visibility="collapsed",
        width=170,
    )
    st.caption(unit or (scorer.bundle.schema.currency or "") * (field.unit is Unit.MONEY), width="content")
    return Condition(field.name, test, float(limit * size))
