"""A transaction's source columns and its parties' details, on the Case and Profile pages."""

from collections.abc import Sequence
from datetime import datetime, time

import streamlit as st

from trustguard.data.display import moment
from trustguard.data.masking import masked
from trustguard.data.schema import Role, Schema
from trustguard.desk.details import Detail, Details, LastEvent
from trustguard.features.entity_names import EntityKind
from trustguard.features.history import DAY
from trustguard.services.context import Context
from trustguard.ui.components.link_tables import Html, show_facts
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.profile_links import profile_link

_IN_HEADING = (EntityKind.NAME, EntityKind.CNIC, EntityKind.CUSTOMER, EntityKind.PHONE)


def show_details(context: Context, details: Details) -> None:
    sections = {
        "Customer": details.customer,
        "Counterparty": details.counterparty if len(details.counterparty) > 1 else (),
        "The transaction, as it came": details.columns,
        "From side tables": details.others,
    }
    for title, cells in sections.items():
        if cells:
            st.markdown(f"**{title}**")
            show_cells(context, cells)
    if details.events:
        st.markdown("**The last of each event before it**")
        show_facts([_event_fact(event) for event in details.events])


def show_in_brief(context: Context, details: Details, schema: Schema) -> None:
    """What kind of transaction it was, with whom, and what happened in the day before it."""
    named = [schema.name(role) for role in (Role.TYPE, Role.COUNTERPARTY)]
    cells = [each for each in details.columns if each.column in named and each.value is not None]
    if cells:
        show_facts([(each.column, _shown(context, each)) for each in cells])
    if recent := [" ".join(_event_fact(each)) for each in reversed(details.events) if each.seconds <= DAY]:
        st.markdown(f":small[{plain(' → '.join(recent))} ]")


def show_cells(context: Context, cells: Sequence[Detail]) -> None:
    show_facts([(each.column, _shown(context, each)) for each in cells])


def show_customer(context: Context, details: Details) -> None:
    """Who the customer is, in one line."""
    named = [each.entity for each in details.customer if each.entity and each.entity.kind in _IN_HEADING]
    if named:
        kinds = ("" if name.kind == EntityKind.NAME else f"{name.kind} " for name in named)
        links = (kind + profile_link(context, name) for kind, name in zip(kinds, named, strict=True))
        st.html(f'<div class="tg-customer">{" · ".join(links)}</div>')


def _event_fact(event: LastEvent) -> tuple[str, str]:
    return event.name[:1].upper() + event.name[1:], f"{event.duration} earlier"


def _shown(context: Context, detail: Detail) -> str:
    value = detail.value
    if value is None:
        return "–"
    if entity := detail.entity:
        return entity.label if entity.kind == EntityKind.REFERENCE else Html(profile_link(context, entity))
    if isinstance(value, datetime):
        return (
            moment(value.date(), Schema(()))
            if value.time() == time()
            else f"{moment(value, Schema(()))}:{value:%S}"
        )
    return masked(str(value).removesuffix(".0") if isinstance(value, float) else value)
