"""Rings and the graph: around a case, around an entity, and for a whole product."""

from datetime import datetime, timedelta
from functools import partial

import polars as pl
import streamlit as st

from trustguard.data.display import moment, money
from trustguard.data.masking import masked, masked_values
from trustguard.data.schema import Schema
from trustguard.desk.cases import Case
from trustguard.desk.rings.cache import StillSurveying
from trustguard.desk.rings.finding import Ring
from trustguard.desk.rings.linked_cases import MAX_LINKED, LinkedCase
from trustguard.desk.rings.network import Network, network_around, network_of
from trustguard.desk.rings.survey import SURVEYED_DAYS, Survey
from trustguard.features.entity_names import EntityName, kind_title
from trustguard.services.context import Context
from trustguard.services.desk import cases, rings
from trustguard.services.desk.cases import CaseFile
from trustguard.services.desk.queue import colleagues
from trustguard.services.products import product_names
from trustguard.ui.components.address import choose_subject, go, show_subject, subject
from trustguard.ui.components.fields import widget_name
from trustguard.ui.components.rows import button_column, pick_from
from trustguard.ui.components.session import session, widget_value
from trustguard.ui.components.theme import show_chart
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.case_steps import TICKS, offer_assignment, offer_closing, offer_escalation
from trustguard.ui.desk.common import NO_ACCOUNT, counted, go_to_case, status, table_height
from trustguard.ui.desk.lists import offer_listing
from trustguard.ui.desk.network_chart import network_chart
from trustguard.ui.desk.profile_links import go_to_profile, subject_of, token_of

NETWORK = "Network"
_SEARCHING = "Following the money"
_NO_FLOWS = "There is no graph: it needs an account, a time and an amount in transaction history."
_MAX_RINGS_LISTED, _MAX_RINGS_TOLD = 200, 3


def show_links_in_brief(context: Context, file: CaseFile) -> None:
    try:
        links = rings.links_of_case(context, file, wait=False)
    except StillSurveying:
        st.caption(f"The history is being searched for rings. The {NETWORK} tab will show them.")
        return
    if links is None or not (links.network.rings or links.cases):
        return
    with st.container(border=True, gap="xsmall"):
        for ring in links.network.rings[:1]:
            st.markdown(f":red[:material/hub:] **Linked to a ring.** {_described(ring, links.survey.schema)}")
        if links.cases:
            st.markdown(
                f"**{counted(len(links.cases), 'open case')}** with a payee, device or ring in common."
            )
        st.button("See the network", icon=":material/hub:", on_click=partial(go, case_tab=NETWORK))


def show_case_network(context: Context, file: CaseFile) -> None:
    with st.spinner(_SEARCHING):
        links = rings.links_of_case(context, file)
    if links is None:
        st.caption(_NO_FLOWS)
        return
    _show_network(context, links.survey, links.network, file.case)
    _show_linked_cases(context, file.case, links.cases)


def show_entity_network(context: Context, name: EntityName) -> None:
    """A graph for each product in which it has moved money."""
    with st.spinner(_SEARCHING):
        surveys = {product: rings.survey_of_product(context, product) for product in product_names(context)}
    known = {product: survey for product, survey in surveys.items() if survey and survey.number_of(name)}
    if not known:
        st.caption(
            f"There is no graph. It draws the accounts, devices and phones of the last {SURVEYED_DAYS} days' "
            "settled payments."
        )
    for product, survey in known.items():
        if len(known) > 1:
            st.markdown(f"**{plain(product)}**")
        _show_network(context, survey, network_around(survey, name))


def show_rings(context: Context) -> None:
    names = product_names(context)
    product = next(iter(names), "")
    if len(names) > 1:
        product = choose_subject(
            "product", "Product", dict(zip(names, names, strict=True)), width=220, resets=["ring"]
        )
    with st.spinner(_SEARCHING):
        survey = rings.survey_of_product(context, product)
    if not (survey and survey.rings):
        st.info(
            f"No ring was found in the last {SURVEYED_DAYS} days of transaction history."
            if survey
            else _NO_FLOWS
        )
        return
    listed = sorted(survey.rings, key=lambda ring: -ring.end)[:_MAX_RINGS_LISTED]
    # Rings have no numbers, as they grow and merge. The address names one of a ring's accounts instead.
    asked = subject_of(context, subject("ring") or "")
    number = survey.number_of(asked) if isinstance(asked, EntityName) else None
    chosen = next((row for row, ring in enumerate(listed) if number in ring.nodes), 0)

    def token(row: int) -> str:
        (name,) = survey.named([min(listed[row].nodes)]).values()
        return token_of(context, name)

    show_subject("ring", token(chosen) if chosen else None)
    table = pl.DataFrame(_ring_row(ring, survey.schema) for ring in listed)
    pick_from(
        table,
        range(len(listed)),
        name=("rings", product),
        chosen=chosen,
        on_pick=lambda row: go(ring=token(row)),
        height=table_height(len(listed), 4),
    )
    st.caption(f"{counted(len(survey.rings), 'ring')} in the last {SURVEYED_DAYS} days, the latest first.")
    _show_network(context, survey, network_of(survey, listed[chosen]))


def _show_network(context: Context, survey: Survey, network: Network, case: Case | None = None) -> None:
    for ring in network.rings[:_MAX_RINGS_TOLD]:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(
                f":red[:material/hub:] **A suspected ring.** {_described(ring, survey.schema)}",
                width="stretch",
            )
            members = survey.members_of([ring])
            offer_listing(
                context,
                [member.name for member in members],
                case=case.number if case else None,
                label="Block the ring",
                together=True,
                titles=[f"{member.name.label} ({member.what})" for member in members],
            )
    key = session().key(stem := widget_name("network", [node.number for node in network.nodes]))

    def open_profile() -> None:
        if points := [point for point in widget_value(key).selection.points if "customdata" in point]:
            session().rounds[stem] += 1
            go_to_profile(context, network.nodes[points[0]["customdata"]].name)

    if len(network.nodes) > 1:
        figure = network_chart(network, survey.schema.currency)
        show_chart(figure, key=key, height=460 if len(network.nodes) > 6 else 300, on_click=open_profile)
    else:
        st.info("It has no counterparty to draw.")
    notes = ["Money runs from left to right. Click an account or a device to open its profile."]
    if network.hubs:
        notes.append(f"Left out as billers, shops or employers: {network.hubs:,}.")
    if network.left_out:
        notes.append(f"Smaller parties not drawn: {network.left_out:,}.")
    st.caption(" ".join(notes))
    if network.rings:
        _show_members(context, survey, network.rings, key)


def _show_members(context: Context, survey: Survey, found: list[Ring], key: str) -> None:
    members = survey.members_of(found)
    table = pl.DataFrame(
        {
            "In the ring": member.name.label,
            "What": kind_title(member.what),
            "Received": member.received,
            "Paid out": member.paid,
            "Known frauds": member.frauds,
        }
        for member in members
    )
    opens = button_column(f"{key}_member", lambda row: go_to_profile(context, members[row].name))
    figures = dict.fromkeys(("Received", "Paid out"), st.column_config.NumberColumn(format="%,.0f"))
    st.dataframe(
        table,
        hide_index=True,
        height=table_height(len(members), 8),
        column_config={"In the ring": opens, **figures},
        placeholder="",
    )


def _show_linked_cases(context: Context, case: Case, linked: list[LinkedCase]) -> None:
    st.markdown("**Linked cases**")
    key = f"{widget_name('linked', case.number)}_{session().rounds[TICKS]}"
    ticked = st.session_state.get(key, {}).get("selection", {}).get("rows", [])
    # Ticks are positions, so the list keeps its order under them while colleagues work on.
    if ticked and (held := st.session_state.get("linked_shown")):
        now = cases.current(context, [each.case for each in held])
        linked = [LinkedCase(latest, each.link) for latest, each in zip(now, held, strict=True)]
    st.session_state["linked_shown"] = linked
    if not linked:
        st.caption("No other open case has a payee, a device or a ring in common with this one.")
        return
    rows = [
        {
            "Case": f"Case {each.case.number}",
            "Account": masked(each.case.account or NO_ACCOUNT),
            "In common": each.link,
            "Amount": each.case.amount,
            "Status": status(each.case),
            "Assignee": each.case.assignee or "",
        }
        for each in linked
    ]
    st.dataframe(
        pl.DataFrame(masked_values(rows)),
        key=key,
        on_select="rerun",
        selection_mode="multi-row",
        hide_index=True,
        height=table_height(len(rows), 8),
        column_config={
            "Case": button_column("linked_opened", lambda row: go_to_case(linked[row].case.number)),
            "Amount": st.column_config.NumberColumn(format="%,.0f"),
        },
    )
    chosen = [each for each in (case, *(linked[row].case for row in ticked)) if not each.closed]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if not ticked or chosen in ([], [case]):
            closest = f"The {MAX_LINKED} closest. " if len(linked) == MAX_LINKED else ""
            st.caption(f"{closest}Tick some to assign, escalate or close them together with this case.")
            return
        st.markdown(
            f"**{counted(len(chosen), 'case')}**{'' if case.closed else ', with this one'}", width="content"
        )
        offer_assignment(context, chosen, colleagues(context))
        offer_escalation(context, chosen)
        offer_closing(context, chosen)


def _described(ring: Ring, schema: Schema) -> str:
    size = [counted(len(ring.members), "account")] if ring.members else []
    size += [counted(len(ring.ties), "shared device")] if ring.ties else []
    payers = f" from {counted(len(ring.payers), 'payer')}" if ring.payers else ""
    frauds = f", with {counted(ring.frauds, 'known fraud')}" if ring.frauds else ""
    return plain(
        f"{' and '.join(size)} took in {money(round(ring.amount), schema.currency)}{payers}{frauds}, from "
        f"{_day(ring.start, schema)} to {_day(ring.end, schema)}. Signs: {', '.join(ring.signs)}."
    )


def _ring_row(ring: Ring, schema: Schema) -> dict[str, object]:
    return {
        "Last active": moment(_clock(ring.end, schema), schema),
        "Signs": ", ".join(ring.signs).capitalize(),
        "Accounts": len(ring.members),
        "Payers": len(ring.payers),
        "Taken in": round(ring.amount),
        "Known frauds": ring.frauds,
    }


def _clock(seconds: float, schema: Schema) -> datetime | float:
    return (
        datetime(1970, 1, 1) + timedelta(seconds=seconds)
        if schema.dated
        else seconds / schema.seconds_per_tick
    )


def _day(seconds: float, schema: Schema) -> str:
    return moment(_clock(seconds, schema), schema).partition(",")[0]
