"""The Profile page: who an entity is, its cases, and whom and what it is seen with."""

import streamlit as st

from trustguard.data.display import clipped, money
from trustguard.data.masking import masked
from trustguard.desk.profiles import Profile
from trustguard.features.entity_names import EntityKind, kind_title
from trustguard.ledger.activity import Connection
from trustguard.services.context import Context
from trustguard.services.desk.profiles import open_profile, search_for
from trustguard.ui.components.address import show_subject, subject
from trustguard.ui.components.link_tables import Html, show_facts, show_table
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import NO_ACCOUNT, counted, local, status
from trustguard.ui.desk.details import show_cells, show_details
from trustguard.ui.desk.lists import show_entries_of
from trustguard.ui.desk.profile_links import (
    ENTITY,
    audited_once,
    case_link,
    profile_link,
    subject_of,
    token_of,
)
from trustguard.ui.desk.search import show_results, show_start

MAX_COUNTERPARTIES, MAX_LINKED = 50, 20
FIGURES = ("Transactions", "Frauds", "In", "Out", "Amount")


def chosen_profile(context: Context) -> Profile | None:
    """The one in the address, or a search's only result. Otherwise this draws the page, and gives None."""
    token = subject(ENTITY)
    about = subject_of(context, token) if token else None
    show_subject(ENTITY, token if about else None)
    if about is None:
        show_start(context)
        if token:
            st.warning("This link is incomplete, or was made in another workspace. Search again.")
        return None
    if isinstance(about, str):
        found = audited_once(search_for, context, about)
        if found.cases or len(found.hits) != 1:
            show_results(context, about, found)
            return None
        about = found.hits[0].name
        show_subject(ENTITY, token_of(context, about))
    return audited_once(open_profile, context, about)


def heading_of(profile: Profile) -> str:
    return plain(clipped(profile.name.label, 48))


def show_summary(context: Context, profile: Profile) -> None:
    totals, details = profile.activity.totals(), profile.details
    if profile.name.kind == EntityKind.REFERENCE and totals.transactions:
        if totals.transactions > 1:
            st.caption(f"{totals.transactions:,} transactions have this reference. This is the latest.")
        show_details(context, details)
    else:
        unsettled = {"Declined": totals.declined, "Reversed": totals.reversed, "Known frauds": totals.frauds}
        facts = [
            ("Transactions", f"{totals.transactions:,}"),
            ("Settled in", _sums(totals.received)),
            ("Settled out", _sums(totals.paid)),
            *((label, f"{count:,}" if count else "") for label, count in unsettled.items()),
            ("First seen", totals.first or ""),
            ("Last seen", totals.last or ""),
        ]
        with st.container(key="profile_totals"):
            show_facts([fact for fact in facts if fact[1]])
        if cells := [each for each in (*details.customer, *details.others) if each.entity != profile.name]:
            show_cells(context, cells)
        elif profile.holders > 1:
            st.caption(
                f"{profile.holders:,} customers have this {profile.name.kind}. This page adds them up."
            )


def show_list_entries(context: Context, profile: Profile) -> None:
    """Its own, and those of its holder's other identifiers."""
    known = (each.entity for each in profile.details.customer if each.entity)
    show_entries_of(context, list(dict.fromkeys([profile.name, *known])))


def show_badges(profile: Profile) -> None:
    listed, total = profile.cases
    badges = [f":gray-badge[{plain(kind_title(profile.name.kind))} ]"]
    if waiting := sum(not each.case.closed for each in listed):
        more = " or more" if waiting == len(listed) < total else ""
        badges.append(f":orange-badge[{counted(waiting, 'open case')}{more}]")
    elif total:
        badges.append(f":gray-badge[{counted(total, 'closed case')}]")
    st.markdown(" ".join(badges), width="content")


def show_cases(context: Context, profile: Profile) -> None:
    listed, total = profile.cases
    if not listed:
        st.info("No case has a transaction of theirs.")
        return
    rows = [
        {
            "Case": Html(case_link(context, each.case)),
            "Status": status(each.case),
            "As": " and ".join(side for side, was in (("payer", each.paid), ("payee", each.received)) if was),
            "Case's account": masked(each.case.account or NO_ACCOUNT),
            "Amount": money(each.case.amount, each.case.currency),
            "Opened": local(each.case.opened_at),
            "Why": clipped(each.case.why, 40),
        }
        for each in listed
    ]
    show_table(rows, figures=FIGURES)
    st.caption(f"{_part_of(len(listed), total)}Open cases come first, then the newest.")


def show_counterparties(context: Context, profile: Profile) -> None:
    found = profile.activity.counterparties(MAX_COUNTERPARTIES)
    if not found.listed:
        st.info("Transaction history has no counterparty of theirs.")
        return
    show_table([_line(context, each, "Counterparty") for each in found.listed], figures=FIGURES)
    st.caption(f"{_part_of(len(found.listed), found.total)}Known frauds come first, then the most money.")


def show_linked(context: Context, profile: Profile) -> None:
    kinds = profile.activity.linked(profile.name, MAX_LINKED)
    if not kinds:
        st.info("No device or other entity is on record with them. A payer's device is not its payee's.")
    for kind, found in kinds.items():
        show_table([_line(context, each, kind_title(kind)) for each in found.listed], figures=FIGURES)
        if found.total > len(found.listed):
            st.caption(f"The latest {len(found.listed)} of {found.total:,}.")


def _line(context: Context, connection: Connection, heading: str) -> dict[str, str]:
    return {
        heading: Html(profile_link(context, connection.name)),
        "Transactions": f"{connection.transactions:,}",
        "Frauds": f"{connection.frauds:,}" if connection.frauds else "",
        "In": money(connection.received, connection.currency) if connection.received else "",
        "Out": money(connection.paid, connection.currency) if connection.paid else "",
        "First seen": connection.first or "",
        "Last seen": connection.last or "",
    }


def _sums(amounts: dict[str | None, float]) -> str:
    return " + ".join(money(amount, currency) for currency, amount in amounts.items() if amount) or "0"


def _part_of(shown: int, total: int) -> str:
    return f"{shown} of {total:,}. " if shown < total else ""
