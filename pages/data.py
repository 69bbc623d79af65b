import streamlit as st

from trustguard.data.schema import Role
from trustguard.ui.access import visit
from trustguard.ui.datasets import (
    choose_dataset,
    edit_roles,
    offer_deletion,
    offer_import,
    show_findings,
    show_left_out,
    show_needs,
)
from trustguard.ui.profile import inspection_of, show_balance, show_distributions, show_patterns, show_quality
from trustguard.ui.widgets import attempt, title_bar
from trustguard.workspace import datasets

context = visit()
stored = datasets.listed(context.workspace)
with title_bar("Data"):
    dataset = choose_dataset(stored) if stored else None
    if dataset and not context.workspace.demo:
        offer_deletion(context, dataset)
    if dataset and dataset.schema.has(Role.LABEL):
        st.page_link("pages/train.py", label="Train a model on it", icon=":material/model_training:")
offer_import(context)
if dataset is None:
    show_needs(context)
    st.stop()

schema, inspection = dataset.schema, None
with attempt():
    inspection = inspection_of(context, dataset)
if inspection is None:
    edit_roles(context, dataset)
    st.stop()

profile = inspection.profile
show_balance(profile, schema)
with st.container():
    show_findings(context, dataset, inspection)
views = {
    "Patterns": lambda: show_patterns(profile, schema),
    "Roles": lambda: edit_roles(context, dataset),
    "Left out": lambda: show_left_out(dataset, inspection),
    "Distributions": lambda: show_distributions(profile, dataset),
    "Rows and quality": lambda: show_quality(profile, dataset),
}
first = "Patterns" if schema.has(Role.LABEL) else "Roles"
tabs = st.tabs(list(views), default=first, key=f"view_{dataset.id}", on_change="rerun")
for tab, show in zip(tabs, views.values(), strict=True):
    if tab.open:
        with tab:
            show()
