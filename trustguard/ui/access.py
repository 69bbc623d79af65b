"""The one access check. Every page begins with `context = visit()`."""

from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

import streamlit as st

from trustguard.services.context import OWNER, Context
from trustguard.services.workspaces import demo_was_last_open, enter_workspace
from trustguard.ui.server import route_through_app, wait_until_warm
from trustguard.ui.widgets import input_errors

IN_DEMO = "in_demo"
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


def visit() -> Context:
    """Who is visiting and in which workspace. For anyone but the owner, the page ends here."""
    # Streamlit reports no address for a peer on 127.0.0.1 or ::1.
    if reason := refusal(st.context.ip_address or "127.0.0.1", st.context.headers):
        _refuse(reason)
    if route_through_app():
        st.rerun()
    wait_until_warm()
    with input_errors():
        if IN_DEMO not in st.session_state:
            st.session_state[IN_DEMO] = demo_was_last_open()
        return enter_workspace(OWNER, demo=st.session_state[IN_DEMO])


def refusal(peer: str, headers: Mapping[str, str]) -> str | None:
    """Why this connection is not a browser on this machine, connected directly; None if it is."""
    sent = {name.lower(): value for name, value in headers.items()}
    host, origin = sent.get("host", ""), sent.get("origin", "")
    if any(name.startswith(FORWARDING) for name in sent):
        return "Your request was forwarded by a proxy or a tunnel, so it could have come from anyone."
    if not _is_loopback(peer):
        return "Your browser is on another machine."
    if not _is_loopback(_host_name(host)):
        return "The address in your browser is not localhost, so another site could be behind it."
    if origin not in (f"http://{host}", f"https://{host}"):
        return "The request did not come from TrustGuard's own page."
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
    st.stop()
