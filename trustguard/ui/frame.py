"""What surrounds every page: the logo, the workspace switch, and the start and end of each run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import streamlit as st
from streamlit.runtime.scriptrunner import RerunException

from trustguard.errors import InputError
from trustguard.services.admin.workspaces import remember_workspace
from trustguard.services.context import Context
from trustguard.ui.auth.access import BROWSER_COOKIE, visit
from trustguard.ui.auth.sandbox import show_banner
from trustguard.ui.auth.sign_in import show_member
from trustguard.ui.components.actions import refuse_stale_presses, show_outcome
from trustguard.ui.components.address import DEMO, OWN, arrive, go, write_address
from trustguard.ui.components.fields import field
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import EndOfPage, input_errors
from trustguard.ui.desk.search import offer_search
from trustguard.ui.guide import show_guide
from trustguard.ui.navigation import admit_to

HERE = Path(__file__).parent
ICON = str(HERE / "icon.svg")
WORKSPACES = {DEMO: "Demo", OWN: "My data"}
_SCRIPT = (HERE / "browser.js").read_text(encoding="utf-8")


@contextmanager
def framed(page: str) -> Iterator[Context]:
    """One run of the page with this name."""
    state = session()
    try:
        arrive(page)
        context = visit()
        _show_frame(context)
        with input_errors():
            admit_to(context, page)
        outcome = st.container(key="outcome")
        with input_errors(), suppress(EndOfPage):
            show_guide(context)
            yield context
    except RerunException:
        raise  # The next run takes up this one's presses.
    except BaseException:
        state.presses.clear()  # A click on a page that then failed must not take effect later.
        state.displaced = None
        raise
    if refuse_stale_presses() or state.destination:
        st.rerun()
    state.refusal, state.displaced = state.refusal or state.displaced, None
    if not state.dialog:
        with outcome:
            show_outcome()
    write_address()


def where_kept(context: Context) -> str:
    if context.actor.sandbox:
        return "in your sandbox"
    return "on the team's server" if context.actor.member else "on this machine"


def switch_workspace(context: Context, workspace: str, **subjects: object) -> None:
    """For an action or a callback."""
    go(workspace=workspace, **subjects)
    with suppress(InputError):  # A sandbox may have expired meanwhile.
        remember_workspace(context.actor, demo=workspace == DEMO)


def _show_frame(context: Context) -> None:
    st.logo(str(HERE / "logo.svg"), size="large", icon_image=ICON)
    st.html(HERE / "style.css")
    with st.container(key="script"):
        script = st.components.v2.component("trustguard_browser", js=_SCRIPT)
        script(key="browser_script", data={"cookie": BROWSER_COOKIE, "browser": session().browser})
    with st.sidebar.container(key="search_box", gap="xsmall"):
        offer_search(context)
        field(
            st.segmented_control,
            "Workspace",
            WORKSPACES,
            name="workspace",
            value=DEMO if context.workspace.demo else OWN,
            on_change=lambda workspace: switch_workspace(context, workspace),
            format_func=WORKSPACES.__getitem__,
            required=True,
            width="stretch",
            label_visibility="collapsed",
        )
    if context.actor.member:
        show_member(context.actor)
    if context.actor.sandbox:
        show_banner(context)
