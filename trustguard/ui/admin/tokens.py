"""The Admin page's list of the scoring API's tokens, where they are made and revoked."""

import streamlit as st

from trustguard.services.admin.tokens import create_token, list_tokens, revoke_token
from trustguard.services.context import Clearance, Context
from trustguard.ui.components.actions import Action
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import local
from trustguard.workspace.tokens import Token

SECRETS = "secrets"
PURPOSE = "A token lets another system score transactions and send labels through `trustguard serve`."


def show_tokens(context: Context) -> None:
    with st.card("Scoring API", icon=":material/key:", height="content"):
        st.caption(PURPOSE)
        _offer_token(context)
        for name, secret in session().results.get(SECRETS, {}).items():
            st.success(
                f"Copy the token now. It is not stored, and cannot be shown again. For **{plain(name)}**:"
            )
            st.code(secret, language=None)
        for token in list_tokens(context):
            _show_token(context, token)


def _offer_token(context: Context) -> None:
    state = session()

    def make() -> None:
        secret = create_token(context, name)
        state.results.setdefault(SECRETS, {})[" ".join(name.split())] = secret
        state.rounds["token"] += 1

    with (
        st.form(state.key("token"), border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input("Who will use it", placeholder="Payment switch", width=360)
        Action(context, Clearance.ADMIN).button("Make a token", make, submits=True)


def _show_token(context: Context, token: Token) -> None:
    def revoke() -> None:
        revoke_token(context, token.name)
        session().results.get(SECRETS, {}).pop(token.name, None)

    story = f"made by {token.created_by}, {local(token.created_at)}"
    story += f" · revoked {local(token.revoked_at)}" if token.revoked_at else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(token.name)}** :gray[· {plain(story)}]", width="stretch")
        if not token.revoked_at:
            Action(context, Clearance.ADMIN, on=token.name).confirmed(
                "Revoke",
                f"Revoke **{plain(token.name)}**? The system that uses it is refused from then on.",
                "Revoke it",
                revoke,
                "Token revoked",
            )
