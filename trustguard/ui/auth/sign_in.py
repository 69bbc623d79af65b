"""Team mode: everyone signs in through the OpenID Connect provider in Streamlit's secrets."""

from functools import partial
from typing import NoReturn

import streamlit as st
from streamlit.url_util import make_url_path

from trustguard.services.admin.sign_ins import is_signed_in, sign_out, signed_in
from trustguard.services.context import Actor, Clearance, NotAllowed
from trustguard.ui.auth.secrets_file import providers
from trustguard.ui.components.widgets import attempt, plain

RETURN_COOKIE = "trustguard_return"
CALLBACK = "oauth2callback"
# Only the browser knows its whole address. The gate reads this cookie when the provider sends it back.
_ADDRESS_KEEPER = """
export default function ({ data, setTriggerValue }) {
  const address = encodeURIComponent(location.pathname + location.search + location.hash);
  document.cookie = `${data.cookie}=${address}; path=${data.path}; max-age=3600; samesite=lax`;
  setTriggerValue("kept", true);
}
"""


def signed_in_member() -> Actor:
    claims = st.user.to_dict()
    if not is_signed_in(claims):
        _offer_sign_in()
    try:
        actor = signed_in(claims)
    except NotAllowed as error:
        _turn_away(str(error))
    if actor.clearance is Clearance.NONE:
        _turn_away(f"{actor.name} has no role here. Ask an admin for one, then reload this page.")
    return actor


def show_member(actor: Actor) -> None:
    with st.sidebar.container(gap="xsmall"):
        st.caption(plain(f"{actor.name} · {actor.clearance.name.lower()}"))
        _offer_sign_out()


def site_path(path: str) -> str:
    """Where the server has `path`, which is below `server.baseUrlPath` if that is set."""
    return make_url_path(st.get_option("server.baseUrlPath"), path)


def _offer_sign_in() -> NoReturn:
    st.title("Sign in to TrustGuard", anchor=False)
    st.write("It holds customers' transactions, and is open to the members of one team.")
    for provider in providers(st.secrets["auth"]):
        label = f"Sign in with {plain(provider.capitalize())}" if provider else "Sign in"
        if st.button(label, type="primary", icon=":material/login:"):
            keeper = st.components.v2.component("address_keeper", js=_ADDRESS_KEEPER)
            cookie = {"cookie": RETURN_COOKIE, "path": site_path(CALLBACK)}
            keeper(key="address_keeper", data=cookie, on_kept_change=partial(st.login, provider))
    st.stop()


def _turn_away(reason: str) -> NoReturn:
    st.title("You have no access", anchor=False)
    st.error(plain(reason), icon=":material/lock:")
    _offer_sign_out()
    st.stop()


def _offer_sign_out() -> None:
    st.button("Sign out", icon=":material/logout:", on_click=_sign_out)


def _sign_out() -> None:
    with attempt():
        sign_out(st.user.to_dict())
        st.logout()
