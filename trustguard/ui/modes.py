"""Which mode the server is in (local, team or public demo), and so who a visitor is."""

import os
from collections.abc import Mapping
from datetime import date

import streamlit as st
from streamlit import config

from trustguard.errors import InputError
from trustguard.services.context import Actor
from trustguard.ui.local import local_owner
from trustguard.ui.sandbox import demo_visitor
from trustguard.ui.sign_in import signed_in_member
from trustguard.workspace.settings import Settings, load_settings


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


def current_actor() -> Actor:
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
