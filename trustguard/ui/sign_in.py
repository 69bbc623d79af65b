"""Team mode: everyone signs in through the OpenID Connect provider in Streamlit's secrets."""

from collections.abc import Mapping
from typing import NoReturn

import streamlit as st

from trustguard.services.context import Actor, Clearance, NotAllowed
from trustguard.services.team import member
from trustguard.ui.widgets import plain


def signed_in_member() -> Actor:
    if not st.user.get("is_logged_in"):
        _offer_sign_in()
    try:
        actor = member(st.user.to_dict())
    except NotAllowed as error:
        _turn_away(str(error))
    if actor.clearance is Clearance.NONE:
        _turn_away(f"{actor.name} has no role here. Ask an admin for one, then reload this page.")
    return actor


def show_member(actor: Actor) -> None:
    with st.sidebar.container(gap="xsmall"):
        st.caption(plain(f"{actor.name} · {actor.clearance.name.lower()}"))
        _offer_sign_out()


def _offer_sign_in() -> NoReturn:
    auth = st.secrets["auth"]
    providers: dict[str | None, str] = {None: "Sign in"} if "client_id" in auth else {}
    for name, section in auth.items():
        if isinstance(section, Mapping) and "client_id" in section:
            providers[name] = f"Sign in with {plain(name.capitalize())}"
    st.title("Sign in to TrustGuard", anchor=False)
    st.write("It holds customers' transactions, and is open to the members of one team.")
    if not providers:
        st.error("No provider is set up. Give client_id, client_secret and server_metadata_url under [auth].")
    for provider, label in providers.items():
        st.button(label, type="primary", icon=":material/login:", on_click=st.login, args=(provider,))
    st.stop()


def _turn_away(reason: str) -> NoReturn:
    st.title("You have no access", anchor=False)
    st.error(plain(reason), icon=":material/lock:")
    _offer_sign_out()
    st.stop()


def _offer_sign_out() -> None:
    st.button("Sign out", icon=":material/logout:", on_click=st.logout)
