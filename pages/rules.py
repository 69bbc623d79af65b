import streamlit as st

from trustguard.services.desk.rules import list_rules
from trustguard.ui.auth.access import visit
from trustguard.ui.components.address import show_tabs
from trustguard.ui.components.current import choose_scorer
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.desk.common import enter_desk, mark_demo
from trustguard.ui.desk.list_editor import LISTS, show_lists
from trustguard.ui.desk.rules import build_rule, choose_rule, offer_steps, show_versions
from trustguard.ui.desk.starter_rules import STARTERS, show_starters

context = visit()
enter_desk(context)
with title_bar("Rules"):
    scorer = choose_scorer(context)
    mark_demo(context)


def show_own_rules() -> None:
    listing, form = st.columns([3, 7], gap="medium")
    with listing.container(gap="xsmall"):
        editor = choose_rule(context, scorer)
    with form:
        rule = build_rule(editor, scorer)
        offer_steps(context, scorer, editor, rule)
        show_versions(context, scorer, rule)


is_starting = not (scorer.bundle.card.recipe.needs_labels or list_rules(context, scorer.product))
views = {
    "Your rules": show_own_rules,
    STARTERS: lambda: show_starters(context, scorer),
    LISTS: lambda: show_lists(context),
}
show_tabs(views, default=STARTERS if is_starting else None)
