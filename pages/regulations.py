import streamlit as st

from trustguard.services.regulations import shelf
from trustguard.ui.access import visit
from trustguard.ui.documents import show_documents
from trustguard.ui.regulations import show_search
from trustguard.ui.widgets import page_header

context = visit()
page_header("Regulations")
with st.spinner("Reading the library"):
    current = shelf(context)
search, documents = st.tabs(["Search", "Documents"], key="regulations_view", on_change="rerun")
if documents.open:
    with documents:
        show_documents(context, current)
else:
    with search:
        show_search(current)
