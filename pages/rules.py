import streamlit as st

from trustguard.ui.auth.access import visit
from trustguard.ui.components.current import choose_scorer
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.desk.common import enter_desk, mark_demo
from trustguard.ui.desk.rules import build_rule, choose_rule, offer_steps, show_versions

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
