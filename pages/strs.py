import streamlit as st

from trustguard.services.desk.strs import is_officer
from trustguard.ui.auth.access import visit
from trustguard.ui.components.widgets import end_page, page_header
from trustguard.ui.desk.common import enter_desk
from trustguard.ui.desk.strs import chosen_str, show_draft, show_register

context = visit()
enter_desk(context)
if not is_officer(context):
    page_header("STRs")
    st.info(
        "Suspicious transaction reports are for compliance officers, whom an admin names in the desk's "
        "settings. You can recommend one on a case.",
        icon=":material/lock:",
    )
    end_page()

if number := chosen_str(context):
    show_draft(context, number)
else:
    show_register(context)
