"""The one access check. Every page begins with `context = visit()`."""

import secrets

import streamlit as st

from trustguard.services.admin.workspaces import demo_was_last_open, enter_workspace
from trustguard.services.context import Actor, Context
from trustguard.ui.auth.modes import current_actor
from trustguard.ui.components.address import DEMO, OWN, WORKSPACE
from trustguard.ui.components.session import KEY, Memory, session
from trustguard.ui.components.widgets import TOKEN, input_errors
from trustguard.ui.server import wait_until_warm

BROWSER_COOKIE = "trustguard_browser"


def visit() -> Context:
    """Who is visiting and in which workspace. For anyone who may not enter, the page ends here."""
    with input_errors():
        actor, state = current_actor(), session()
        wait_until_warm()
        workspace = _workspace_of(actor)
        if state.visitor != (actor.name, actor.sandbox, workspace):
            _start_afresh(actor, workspace)
        state.shown[WORKSPACE] = workspace
        return enter_workspace(actor, demo=workspace == DEMO)


def _workspace_of(actor: Actor) -> str:
    """The one in the address, else the one that this tab is in, else the one that was last open."""
    state = session()
    for workspace in (DEMO, OWN):
        if state.asked.get(WORKSPACE) == workspace:
            return workspace
    for workspace in (DEMO, OWN):
        if state.visitor == (actor.name, actor.sandbox, workspace):
            return workspace
    return DEMO if demo_was_last_open(actor) else OWN


def _start_afresh(actor: Actor, workspace: str) -> None:
    """Nothing that a page held for one person or workspace is carried into another."""
    state = session()
    for key in set(st.session_state) - {KEY, TOKEN}:
        del st.session_state[key]
    known = str(st.context.cookies.get(BROWSER_COOKIE, ""))
    state.browser = state.browser or (known if known.isalnum() else secrets.token_hex(16))
    state.visitor = (actor.name, actor.sandbox, workspace)
    # A sandbox belongs to one browser already, and its host's proxy may drop cookies.
    state.memory = Memory((state.visitor, None if actor.sandbox else state.browser))
    state.presses, state.results, state.texts = {}, {}, {}
