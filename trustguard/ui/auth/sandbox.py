"""Demo mode: the token by which a browser finds its sandbox, and the banner that tells of it."""

import re
from functools import partial

import streamlit as st
from streamlit import config

from trustguard.services.context import Actor, Context
from trustguard.services.demo.quotas import stated_caps
from trustguard.services.demo.sandboxes import (
    acknowledge_loss,
    has_lost_sandbox,
    keep_sweeping,
    start_again,
    visitor,
)
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go
from trustguard.ui.components.widgets import TOKEN
from trustguard.ui.server import wait_until_warm
from trustguard.workspace.settings import Settings, load_settings

# Not in the address, which people share, nor in a cookie, which a host's proxy may drop.
_KEEPER = """
export default function ({ setStateValue }) {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  let token = window.sandboxToken ??= Array.from(bytes, (b) => b.toString(16).padStart(2, "0")).join("");
  try {
    const kept = localStorage.getItem("trustguard-sandbox");
    if (/^[0-9a-f]{64}$/.test(kept)) token = kept;
    else localStorage.setItem("trustguard-sandbox", token);
  } catch {
    // Storage is blocked, so the sandbox lasts as long as the page.
  }
  setStateValue("token", token === window.sandboxToken ? `${token} new` : token);
}
"""


def demo_visitor(settings: Settings) -> Actor:
    config.set_option("server.maxUploadSize", settings.demo_upload_mb)
    config.set_option("client.showErrorDetails", "none")
    keep_sweeping()
    returning = True
    if not st.session_state.get(TOKEN):
        keeper = st.components.v2.component("sandbox_keeper", js=_KEEPER)
        sent = keeper(key="sandbox_keeper", on_token_change=lambda: None).get("token")
        if not (found := re.fullmatch("([0-9a-f]{64})( new)?", str(sent))):
            st.caption("Opening your sandbox…")
            st.stop()
        st.session_state[TOKEN], returning = found[1], not found[2]
    wait_until_warm()
    return visitor(st.session_state[TOKEN], returning=returning)


def show_banner(context: Context) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="banner"):
        st.markdown(
            "**Public demo.** This sandbox is private to your browser, and is deleted after "
            f"{load_settings().demo_minutes:g} idle minutes. Upload no real customer's data.",
            width="stretch",
        )
        with st.popover("Limits", type="tertiary"):
            st.markdown("\n".join(f"- {cap}" for cap in stated_caps()))
        Action(context, on=context.actor.sandbox).confirmed(
            "Start again",
            "Delete **your sandbox**, with every file, model and case in it?",
            "Delete it and start again",
            partial(_start_again, context),
            "You have a new sandbox",
            type="tertiary",
        )
    if has_lost_sandbox(context.actor):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(
                "**Your earlier sandbox has expired**, and its files, models and decisions were deleted. "
                "This is a new one.",
                icon=":material/hourglass_bottom:",
            )
            st.button("Dismiss", on_click=acknowledge_loss, args=(context.actor,))


def _start_again(context: Context) -> None:
    start_again(context)
    go("home")
