"""What surrounds every page: the logo, the style sheet and the workspace switch."""

from pathlib import Path

import streamlit as st

from trustguard.services.context import Context
from trustguard.services.workspaces import remember_workspace
from trustguard.ui.access import IN_DEMO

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
        on_change=lambda: switch_workspace(demo=st.session_state[SWITCH] == DEMO),
    )
    st.sidebar.caption(
        "A place to try things, with simulated transactions. Nothing done here reaches your own data."
        if demo
        else "Your own datasets, models and history, kept on this machine."
    )


def switch_workspace(*, demo: bool) -> None:
    """For a widget's callback. Nothing that a page held for one workspace is carried into the other."""
    st.session_state.clear()
    st.session_state[IN_DEMO] = demo
    remember_workspace(demo=demo)
