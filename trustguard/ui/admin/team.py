"""The Admin page's list of members, where roles are granted, changed and removed."""

from functools import partial

import streamlit as st

from trustguard.services.admin.team import ROLES, grant_role, remove_role
from trustguard.services.context import Clearance, Context
from trustguard.ui.components.actions import Action
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import local
from trustguard.workspace.roles import Grant
from trustguard.workspace.settings import load_settings

POWERS = (
    "An **analyst** scores, writes reports and works cases. A **scientist** also imports data, trains, "
    "promotes models, and edits rules and documents. An **admin** also grants roles, sets the desk's policy "
    "and reads the audit log. Someone with no role sees nothing."
)


def show_team(context: Context, members: list[Grant]) -> None:
    with st.card("Team", icon=":material/group:", height="content"):
        st.caption(POWERS)
        if context.actor.sandbox:
            st.info("Nobody signs in to this demo, so a role granted here lets nobody in.")
        elif not context.actor.member:
            st.info("Nobody signs in yet. Roles take effect once sign-in is set up: see docs/deployment.md.")
        _offer_grant(context)
        if context.actor.member:
            st.markdown(f"**{plain(load_settings().admin)}** :gray[· admin, named in the settings]")
        for grant in members:
            _show_member(context, grant)


def _offer_grant(context: Context) -> None:
    """Each person starts from an empty form and the least role."""
    state = session()

    def grant() -> None:
        grant_role(context, email, role)
        state.rounds["grant"] += 1

    with (
        st.form(state.key("grant"), border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        email = st.text_input("E-mail address", width=360)
        role = st.selectbox("Role", ROLES, format_func=_title, width=160)
        Action(context, Clearance.ADMIN).button("Grant", grant, "Role granted", submits=True, type="primary")


def _show_member(context: Context, grant: Grant) -> None:
    held, own = Clearance[grant.role.upper()], grant.email == context.actor.name
    action, name = Action(context, Clearance.ADMIN, on=grant.email), plain(grant.email)
    with st.container(horizontal=True, vertical_alignment="center"):
        origin = plain(f"granted by {grant.granted_by}, {local(grant.granted_at)}")
        st.markdown(f"**{name}** :gray[· {origin}]", width="stretch")
        action.choice(
            st.segmented_control,
            f"Role of {name}",
            ROLES,
            held,
            lambda role: grant_role(context, grant.email, role, held=held),
            "Role changed",
            format_func=_title,
            required=True,
            disabled=own,
            label_visibility="collapsed",
        )
        action.confirmed(
            "Remove",
            f"Remove **{name}** from the team? They lose access at once, and their open cases are freed.",
            "Remove them",
            partial(remove_role, context, grant.email),
            "Role removed",
            disabled=own,
        )


def _title(role: Clearance) -> str:
    return role.name.capitalize()
