"""The one access check. Every page begins with `context = visit()`."""

import streamlit as st

from trustguard.services.context import Actor, Context
from trustguard.services.workspaces import demo_was_last_open, enter_workspace
from trustguard.ui.modes import current_actor
from trustguard.ui.server import route_through_app, wait_until_warm
from trustguard.ui.widgets import TOKEN, input_errors

IN_DEMO, WHO = "in_demo", "who"


def visit() -> Context:
    """Who is visiting and in which workspace. For anyone who may not enter, the page ends here."""
    if route_through_app():
        st.rerun()
    with input_errors():
        actor = current_actor()
        wait_until_warm()
        if st.session_state.get(WHO) != (actor.name, actor.sandbox):
            start_afresh(actor, demo=demo_was_last_open(actor))
        return enter_workspace(actor, demo=st.session_state[IN_DEMO])


def start_afresh(actor: Actor, *, demo: bool) -> None:
    """Nothing that a page held for one person or workspace is carried into another."""
    kept = {TOKEN: st.session_state.get(TOKEN), WHO: (actor.name, actor.sandbox), IN_DEMO: demo}
    st.session_state.clear()
    st.session_state.update(kept)
