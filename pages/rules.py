import streamlit as st

from trustguard.ui.access import visit
from trustguard.ui.current import choose_scorer
from trustguard.ui.desk import enter_desk, mark_demo, show_refusal
from trustguard.ui.rules import build_rule, choose_rule, offer_trial, show_versions
from trustguard.ui.widgets import title_bar

context = visit()
enter_desk(context)
with title_bar("Rules"):
    scorer = choose_scorer(context)
    mark_demo(context)
show_refusal()

listing, editor = st.columns([3, 7], gap="medium")
with listing.container(gap="xsmall"):
    chosen = choose_rule(context, scorer)
with editor:
    rule = build_rule(chosen, scorer)
    offer_trial(context, scorer, rule)
    show_versions(context, scorer, rule)
