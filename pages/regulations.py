import streamlit as st

from trustguard.services.regulations.library import stored_library
from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import show_tabs
from trustguard.ui.components.widgets import page_header
from trustguard.ui.regulations.documents import show_documents
from trustguard.ui.regulations.search import show_search

context = visit()
page_header("Regulations")
with st.spinner("Reading the library"):
    current = stored_library(context)
show_tabs(
    {"Search": lambda: show_search(context, current), "Documents": lambda: show_documents(context, current)}
)
