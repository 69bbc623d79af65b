"""The Admin page's list of members, where roles are granted, changed and removed."""

from functools import partial

import streamlit as st

from trustguard.services.context import Clearance, Context
from trustguard.services.team import ROLES, grant_role, remove_role
from trustguard.ui.desk import local, show_refusal, step, steps_taken
from trustguard.ui.widgets import plain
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
        show_refusal()
        if context.actor.member:
            st.markdown(f"**{plain(load_settings().admin)}** :gray[· admin, named in the settings]")
        for grant in members:
            _show_member(context, grant)


def _offer_grant(context: Context) -> None:
    email, role, state = f"new_member_{steps_taken()}", "new_role", st.session_state
    with st.form("grant", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("E-mail address", key=email, width=360)
        st.selectbox("Role", ROLES, format_func=_title, key=role, width=160)
        grant = step(lambda: grant_role(context, state[email], state[role]), "Role granted")
        st.form_submit_button("Grant", type="primary", on_click=grant)


def _show_member(context: Context, grant: Grant) -> None:
    key, own = f"role_{grant.email}_{grant.role}_{steps_taken()}", grant.email == context.actor.name
    with st.container(horizontal=True, vertical_alignment="center"):
        origin = plain(f"granted by {grant.granted_by}, {local(grant.granted_at)}")
        st.markdown(f"**{plain(grant.email)}** :gray[· {origin}]", width="stretch")
        st.segmented_control(
            f"Role of {plain(grant.email)}",
            ROLES,
            default=Clearance[grant.role.upper()],
            format_func=_title,
            required=True,
            key=key,
            disabled=own,
            label_visibility="collapsed",
            on_change=step(lambda: grant_role(context, grant.email, st.session_state[key]), "Role changed"),
        )
        removal = step(partial(remove_role, context, grant.email), "Role removed")
        st.button("Remove", key=f"remove_{grant.email}", disabled=own, on_click=removal)


def _title(role: Clearance) -> str:
    return role.name.capitalize()
