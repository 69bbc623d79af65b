import streamlit as st

from trustguard.services.modelling.registry import list_models
from trustguard.services.products import has_several_products
from trustguard.services.scoring.scorers import list_scorers
from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import show_tabs
from trustguard.ui.components.measures import show_warnings
from trustguard.ui.components.products import offer_history_fill
from trustguard.ui.components.widgets import end_page, title_bar
from trustguard.ui.modelling.leaderboard import choose_model, show_comparisons
from trustguard.ui.modelling.model_results import (
    follow_measuring,
    show_ablation,
    show_breakdown,
    show_features,
    show_mistakes,
    show_performance,
)
from trustguard.ui.modelling.registry import (
    offer_validation_document,
    show_live_models,
    show_no_model,
    show_registry,
    show_standing,
)
from trustguard.ui.modelling.shadow import show_shadow
from trustguard.ui.modelling.threshold import show_threshold

context = visit()
entries, several = list_models(context), has_several_products(context)
with title_bar("Models"):
    if entries:
        entry = choose_model(entries, with_product=several)
        scorer = next(scorer for scorer in list_scorers(context) if scorer.path == entry.model.path)
        show_standing(context, entry, scorer)
        offer_validation_document(context, entry)
        if several:
            show_live_models(entries)
if not entries:
    show_no_model(context)
    end_page()

with st.container():
    show_warnings(entry.card)
    offer_history_fill(context, scorer)
    follow_measuring(context, entry)
entries = [other for other in entries if other.model.product == entry.model.product]
views = {
    "Leaderboard": lambda: show_comparisons(context, entries, entry),
    "Performance": lambda: show_performance(context, entry),
    "Breakdown": lambda: show_breakdown(context, entry, scorer),
    "Features": lambda: show_features(context, entry),
    "Mistakes": lambda: show_mistakes(context, entry),
    "Threshold": lambda: show_threshold(context, entry),
    "Ablation": lambda: show_ablation(context, entry),
    "Shadow": lambda: show_shadow(context, entries, entry),
    "Registry": lambda: show_registry(context, entries, entry),
}
show_tabs(views)
