"""The one access check. Every page begins with `context = visit()`."""

import os
from collections.abc import Mapping
from datetime import date

import streamlit as st
from streamlit import config

from trustguard.errors import InputError
from trustguard.services.context import Actor, Context
from trustguard.services.workspaces import demo_was_last_open, enter_workspace
from trustguard.ui.local import local_owner
from trustguard.ui.sandbox import demo_visitor
from trustguard.ui.server import route_through_app, wait_until_warm
from trustguard.ui.sign_in import signed_in_member
from trustguard.ui.widgets import TOKEN, input_errors
from trustguard.workspace.settings import Settings, load_settings

IN_DEMO, WHO = "in_demo", "who"


def visit() -> Context:
    """Who is visiting and in which workspace. For anyone who may not enter, the page ends here."""
    if route_through_app():
        st.rerun()
    with input_errors():
        actor = _actor()
        wait_until_warm()
        if st.session_state.get(WHO) != (actor.name, actor.sandbox):
            start_afresh(actor, demo=demo_was_last_open(actor))
        return enter_workspace(actor, demo=st.session_state[IN_DEMO])


def start_afresh(actor: Actor, *, demo: bool) -> None:
    """Nothing that a page held for one person or workspace is carried into another."""
    kept = {TOKEN: st.session_state.get(TOKEN), WHO: (actor.name, actor.sandbox), IN_DEMO: demo}
    st.session_state.clear()
    st.session_state.update(kept)


def is_team(settings: Settings, secrets: Mapping[str, object]) -> bool:
    """Settings that contradict one another let nobody in."""
    team = "auth" in secrets
    if team and settings.demo:
        raise InputError(
            "TRUSTGUARD_DEMO and sign-in exclude one another. Unset it, or remove [auth] from the secrets."
        )
    if team and not settings.admin:
        raise InputError("Sign-in needs a first admin. Set TRUSTGUARD_ADMIN to their e-mail address.")
    return team


def _actor() -> Actor:
    secrets = _secrets()
    settings = load_settings()
    if is_team(settings, secrets):
        return signed_in_member()
    if settings.demo:
        return demo_visitor(settings)
    owner = local_owner()
    config.set_option("client.showErrorDetails", "full")  # Only the owner is shown a traceback.
    return owner


def _secrets() -> Mapping[str, object]:
    """Streamlit puts text and numbers into the environment, where workers find them too, but not the rest."""
    secrets = st.secrets.to_dict() if st.secrets.load_if_toml_exists() else {}
    for name, value in secrets.items():
        if name.upper().startswith("TRUSTGUARD_") and isinstance(value, bool | date):
            os.environ[name] = str(value)
    return secrets
