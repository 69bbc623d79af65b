from functools import partial

import streamlit as st

from trustguard.features.entity_names import EntityKind
from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import show_tabs
from trustguard.ui.components.widgets import end_page, title_bar
from trustguard.ui.desk import profile as parts
from trustguard.ui.desk.common import enter_desk, mark_demo
from trustguard.ui.desk.lists import offer_listing
from trustguard.ui.desk.rings import NETWORK, show_entity_network
from trustguard.ui.desk.statement import show_statement

context = visit()
enter_desk(context)
profile = parts.chosen_profile(context)
if profile is None:
    end_page()

with title_bar(parts.heading_of(profile)):
    parts.show_badges(profile)
    mark_demo(context)
    if profile.name.kind != EntityKind.REFERENCE:
        with st.container(horizontal=True, horizontal_alignment="right"):
            offer_listing(context, [profile.name])
parts.show_list_entries(context, profile)
parts.show_summary(context, profile)

show_tabs(
    {
        "Statement": partial(show_statement, context, profile),
        "Counterparties": partial(parts.show_counterparties, context, profile),
        "Devices and links": partial(parts.show_linked, context, profile),
        NETWORK: partial(show_entity_network, context, profile.name),
        "Cases": partial(parts.show_cases, context, profile),
    },
    default="Devices and links" if profile.holders > 1 else None,
)
