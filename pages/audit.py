import streamlit as st

from trustguard.services.context import Clearance
from trustguard.ui.admin.audit import choose_search, offer_export, offer_verification, show_entries
from trustguard.ui.auth.access import visit
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.desk.common import mark_demo

context = visit()
with title_bar("Audit log"):
    mark_demo(context)
context.require(Clearance.ADMIN)
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    search = choose_search()
    offer_export(context, search)
    offer_verification(context)
show_entries(context, search)
