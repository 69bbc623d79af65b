import streamlit as st

from trustguard.services.regulations import stored_library
from trustguard.ui.access import visit
from trustguard.ui.address import show_tabs
from trustguard.ui.documents import show_documents
from trustguard.ui.regulations import show_search
from trustguard.ui.widgets import page_header

context = visit()
page_header("Regulations")
with st.spinner("Reading the library"):
    current = stored_library(context)
show_tabs(
    {"Search": lambda: show_search(context, current), "Documents": lambda: show_documents(context, current)}
)
