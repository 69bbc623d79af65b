"""What surrounds every page: the logo, the style sheet and the workspace switch."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from trustguard.errors import InputError
from trustguard.services.context import Context
from trustguard.services.workspaces import remember_workspace
from trustguard.ui.access import start_afresh
from trustguard.ui.sandbox import show_banner
from trustguard.ui.sign_in import show_member

HERE = Path(__file__).parent
SWITCH = "workspace_switch"
DEMO, OWN = "Demo", "My data"


def show_frame(context: Context) -> None:
    st.logo(str(HERE / "logo.svg"), size="large", icon_image=":material/verified_user:")
    st.html(HERE / "style.css")
    demo = context.workspace.demo
    st.session_state[SWITCH] = DEMO if demo else OWN
    st.sidebar.segmented_control(
        "Workspace",
        [DEMO, OWN],
        key=SWITCH,
        required=True,
        width="stretch",
        on_change=lambda: switch_workspace(context, demo=st.session_state[SWITCH] == DEMO),
        help=f"**{DEMO}** is a place to try things, with simulated transactions. Nothing done there reaches "
        f"**{OWN}**: your own datasets, models and history, kept {where_kept(context)}.",
    )
    if context.actor.member:
        show_member(context.actor)
    if context.actor.sandbox:
        show_banner(context)


def where_kept(context: Context) -> str:
    if context.actor.sandbox:
        return "in your sandbox"
    return "on the team's server" if context.actor.member else "on this machine"


def switch_workspace(context: Context, *, demo: bool) -> None:
    """For a widget's callback."""
    start_afresh(context.actor, demo=demo)
    with suppress(InputError):  # A sandbox may have expired meanwhile.
        remember_workspace(context.actor, demo=demo)
