import streamlit as st

from trustguard.desk.queue import View
from trustguard.services.desk.queue import overview
from trustguard.services.products import product_names
from trustguard.ui.auth.access import visit
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.desk.common import enter_desk, mark_demo, offer_next
from trustguard.ui.desk.intake import offer_intake
from trustguard.ui.desk.queue import (
    RINGS,
    SUPPRESSED,
    choose_search,
    choose_view,
    offer_export,
    show_cases,
    show_due,
    show_suppressed,
)
from trustguard.ui.desk.rings import show_rings

context = visit()
enter_desk(context)
waiting = overview(context)
with title_bar("Queue"):
    mark_demo(context)
    show_due(waiting)
    st.space("stretch")
    offer_intake(context)
    offer_next(context)

view = choose_view(waiting)
if view == SUPPRESSED:
    show_suppressed(context)
elif view == RINGS:
    show_rings(context)
else:
    tools = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    with tools:
        search = choose_search(View(view), waiting, product_names(context))
        offer_export(context, search)
        st.space("stretch")
    show_cases(context, search, waiting, actions=tools)
