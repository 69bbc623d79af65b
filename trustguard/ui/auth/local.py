"""Local mode: the owner is whoever connects directly from this machine, and nobody else may enter."""

from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

import streamlit as st

from trustguard.services.context import OWNER, Actor
from trustguard.ui.auth.secrets_file import EXAMPLE_COOKIE_SECRET

TEAM_SECRETS = f"""\
TRUSTGUARD_ADMIN = "you@bank.example"

[auth]
redirect_uri = "https://THIS-SITE/oauth2callback"
cookie_secret = "{EXAMPLE_COOKIE_SECRET}"
client_id = "from your provider"
client_secret = "from your provider"
server_metadata_url = "https://PROVIDER/.well-known/openid-configuration"
"""
FORWARDING = (
    "forwarded",
    "x-forwarded-",
    "x-original-",
    "x-real-ip",
    "x-client-ip",
    "true-client-ip",
    "cf-",
    "via",
)


def local_owner() -> Actor:
    # Streamlit reports no address for a peer on 127.0.0.1 or ::1.
    if reason := refusal(st.context.ip_address or "127.0.0.1", st.context.headers):
        _refuse(reason)
    return OWNER


def refusal(peer: str, headers: Mapping[str, str]) -> str | None:
    """Why this connection is not a browser on this machine, connected directly; None if it is."""
    sent = {name.lower(): value for name, value in headers.items()}
    host = sent.get("host", "")
    if reason := connection_refusal(peer, sent):
        return reason
    if sent.get("origin") not in (f"http://{host}", f"https://{host}"):
        return "The request did not come from TrustGuard's own page."
    return None


def connection_refusal(peer: str, headers: Mapping[str, str]) -> str | None:
    """The checks that also fit a download, which names no origin. The headers' names are in lower case."""
    if any(name.startswith(FORWARDING) for name in headers):
        return "Your request was forwarded by a proxy or a tunnel, so it could have come from anyone."
    if not _is_loopback(peer):
        return "Your browser is on another machine."
    if not _is_loopback(_host_name(headers.get("host", ""))):
        return "The address in your browser is not localhost, so another site could be behind it."
    return None


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ip_address(name.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return name == "localhost"


def _refuse(reason: str) -> None:
    st.title("TrustGuard is open to its owner only")
    st.error(reason, icon=":material/lock:")
    st.write(
        "It holds customers' transactions and asks for no sign-in, so it serves only a browser on the "
        "machine where it runs. On that machine, open the address that `trustguard app` printed."
    )
    st.write("To open it to others, its host adds one of these to `.streamlit/secrets.toml` and restarts it.")
    demo, team = st.columns(2)
    with demo.card("A public demo", icon=":material/science:"):
        st.write("Each visitor gets a private, temporary sandbox, and nobody sees the real workspace.")
        st.code("TRUSTGUARD_DEMO = true", "toml")
        st.caption("On Streamlit Community Cloud, put it under the app's Settings, Secrets.")
    with team.card("A signed-in team", icon=":material/group:"):
        st.write("Everyone signs in through your OpenID Connect provider, and an admin grants roles.")
        st.code(TEAM_SECRETS, "toml")
    st.stop()
