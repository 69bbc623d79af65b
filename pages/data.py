import streamlit as st

from trustguard.data.parsing.dates import DayOrderNeeded
from trustguard.data.schema import Role
from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import show_tabs
from trustguard.ui.components.widgets import attempt, end_page, link_to_training, title_bar
from trustguard.ui.modelling.datasets import (
    choose_dataset,
    edit_roles,
    offer_deletion,
    offer_import,
    show_left_out,
    show_needs,
)
from trustguard.ui.modelling.events import show_events
from trustguard.ui.modelling.first_steps import offer_first_steps, show_labelling
from trustguard.ui.modelling.profile import (
    inspection_of,
    show_balance,
    show_distributions,
    show_patterns,
    show_quality,
)
from trustguard.ui.modelling.questions import ask_dataset_day_order, ask_for_label, show_findings
from trustguard.ui.modelling.side_tables import show_side_tables
from trustguard.workspace import datasets

context = visit()
stored = datasets.listed(context.workspace)
with title_bar("Data"):
    dataset = choose_dataset(stored) if stored else None
    if dataset and not context.workspace.demo:
        offer_deletion(context, dataset)
    if dataset and dataset.schema.has(Role.LABEL):
        link_to_training(context, "Train a model on it")
offer_import(context)
if dataset is None:
    show_needs(context)
    end_page()

schema, inspection = dataset.schema, None
with attempt():
    try:
        inspection = inspection_of(context, dataset)
    except DayOrderNeeded as doubt:
        ask_dataset_day_order(context, dataset, doubt)
if inspection is None:
    edit_roles(context, dataset)
    end_page()

profile = inspection.profile
show_balance(profile, schema)
with st.container():
    if not schema.has(Role.LABEL):
        ask_for_label(context, dataset, inspection)
    offer_first_steps(context, dataset, profile.balance.frauds)
    show_labelling(dataset)
    show_findings(context, dataset, inspection)
views = {
    "Patterns": lambda: show_patterns(profile, schema),
    "Roles": lambda: edit_roles(context, dataset),
    "In and out": lambda: show_events(context, dataset, inspection.events),
    "Side tables": lambda: show_side_tables(context, dataset),
    "Left out": lambda: show_left_out(dataset, inspection),
    "Distributions": lambda: show_distributions(profile, dataset),
    "Rows and quality": lambda: show_quality(profile, dataset),
}
show_tabs(views, default="Patterns" if schema.has(Role.LABEL) else "Roles")
