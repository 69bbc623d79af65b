"""The Admin page's list of the scoring API's tokens, where they are made and revoked."""

from functools import partial

import streamlit as st

from trustguard.services.context import Context
from trustguard.services.tokens import create_token, list_tokens, revoke_token
from trustguard.ui.desk import local, step
from trustguard.ui.widgets import attempt, plain
from trustguard.workspace.tokens import Token

PURPOSE = "A token lets another system score transactions and send labels through `trustguard serve`."


def show_tokens(context: Context) -> None:
    with st.card("Scoring API", icon=":material/key:", height="content"):
        st.caption(PURPOSE)
        with (
            st.form("token", border=False, clear_on_submit=True),
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            name = st.text_input("Who will use it", placeholder="Payment switch", width=360)
            wanted = st.form_submit_button("Make a token")
        if wanted:
            _make(context, name)
        for token in list_tokens(context):
            _show_token(context, token)


def _make(context: Context, name: str) -> None:
    with attempt():
        secret = create_token(context, name)
        st.success("Copy the token now. It is not stored, so it cannot be shown again.")
        st.code(secret, language=None)


def _show_token(context: Context, token: Token) -> None:
    story = f"made by {token.created_by}, {local(token.created_at)}"
    story += f" · revoked {local(token.revoked_at)}" if token.revoked_at else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(token.name)}** :gray[· {plain(story)}]", width="stretch")
        if not token.revoked_at:
            revocation = step(partial(revoke_token, context, token.name), "Token revoked")
            st.button("Revoke", key=f"revoke_{token.name}", on_click=revocation)
