"""What a case lets an analyst do to the payment itself: release it, or put its parties on a list."""

from datetime import date

import streamlit as st

from trustguard.desk.cases import Alert, Outcome
from trustguard.desk.details import Details
from trustguard.desk.lists import ListName
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.alerts import release_payment
from trustguard.services.desk.cases import CaseFile
from trustguard.services.desk.lists import entries_of
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.case_steps import Step
from trustguard.ui.desk.common import local
from trustguard.ui.desk.lists import offer_listing, show_entries_of

_NOT_OFFERED = (EntityKind.REFERENCE, EntityKind.NAME, EntityKind.ADDRESS)
"""Many people share a name or an address, so those are listed only on the Rules page."""


def show_controls(context: Context, file: CaseFile, alert: Alert, details: Details) -> None:
    case, entities = file.case, _entities_of(details)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if alert.held and alert.outcome != Outcome.FRAUD:
            _offer_release(context, alert, list(entities), reported=alert.number in file.reported)
        if alert.released_at:
            st.badge(f"Released {local(alert.released_at)}", icon=":material/lock_open:", color="green")
        offer_listing(context, list(entities), case=case.number, titles=list(entities.values()))
        if context.actor.clearance >= Clearance.ADMIN:
            st.button(
                "Audit trail",
                icon=":material/history:",
                type="tertiary",
                on_click=go,
                args=("audit",),
                kwargs={"of_case": case.number},
            )
    show_entries_of(context, list(entities))


def _offer_release(context: Context, alert: Alert, entities: list[EntityName], *, reported: bool) -> None:
    step = Step(Action(context, on=alert.number), ("release", alert.number))
    with step.action.popover("Release", icon=":material/lock_open:"), st.container(width=360):
        st.caption("The payment is held. Releasing it cannot be undone, and leaves the case as it is.")
        if reported:
            st.warning("This payment has been reported as a confirmed fraud.")
        for entry in entries_of(context, entities):
            if entry.list_name is ListName.BLOCK and entry.in_force(date.today()):
                st.warning(f"{plain(entry.entity.title)} is blocked. A release lets this payment through.")
        reason = step.ask_text("Why it may go ahead")
        step.button("Release the payment", lambda: release_payment(context, alert, reason), "Released.")


def _entities_of(details: Details) -> dict[EntityName, str]:
    """Each with its column's name, the counterparty first."""
    found: dict[EntityName, str] = {}
    for each in (*details.counterparty, *details.columns, *details.customer, *details.others):
        if each.entity and each.entity.kind not in _NOT_OFFERED:
            found.setdefault(each.entity, f"{each.column}: {each.entity.label}")
    return found
