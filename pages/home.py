import streamlit as st

from trustguard.ui.access import visit
from trustguard.ui.widgets import page_header
from trustguard.workspace import datasets, registry

context = visit()
page_header("TrustGuard", "Score a transaction, see why, and get a report that cites regulation.")
st.metric("Datasets", len(datasets.listed(context.workspace)))
st.metric("Models", len(registry.listed(context.workspace)))
