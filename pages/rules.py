import streamlit as st

from trustguard.ui.access import visit
from trustguard.ui.current import choose_scorer
from trustguard.ui.desk import enter_desk, mark_demo
from trustguard.ui.rules import build_rule, choose_rule, offer_steps, show_versions
from trustguard.ui.widgets import title_bar

context = visit()
enter_desk(context)
with title_bar("Rules"):
    scorer = choose_scorer(context)
    mark_demo(context)

listing, form = st.columns([3, 7], gap="medium")
with listing.container(gap="xsmall"):
    editor = choose_rule(context, scorer)
with form:
    rule = build_rule(editor, scorer)
    offer_steps(context, scorer, editor, rule)
    show_versions(context, scorer, rule)
