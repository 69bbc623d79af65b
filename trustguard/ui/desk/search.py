"""The search box in the sidebar, and its results on the Profile page."""

from datetime import date
from typing import Any

import streamlit as st

from trustguard.desk.search import Found, case_named
from trustguard.features.entity_names import kind_title
from trustguard.services.context import Context
from trustguard.services.desk.profiles import MAX_QUERY_LENGTH
from trustguard.services.products import has_several_products
from trustguard.ui.components.fields import field
from trustguard.ui.components.link_tables import Html, show_table
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import page_header, plain
from trustguard.ui.desk.common import counted, go_to_case, status
from trustguard.ui.desk.lists import DONE
from trustguard.ui.desk.profile_links import case_link, go_to_search, profile_link

HINT = (
    "Search for an account, IBAN, card, CNIC, phone, e-mail, name, device, IP address, reference or case "
    "number. The last four digits of a number are enough."
)


def offer_search(context: Context, label: str = "Search anyone", **look: Any) -> None:
    rounds = session().rounds

    def search(text: str | None) -> None:
        rounds[label] += 1  # The sidebar outlives a change of page, so only a new box is empty.
        if number := case_named(text or "", surely=True):
            go_to_case(number)
        elif text and text.strip():
            go_to_search(context, text.strip())

    field(
        st.text_input,
        label,
        name=(label, rounds[label]),
        value="",
        on_change=search,
        max_chars=MAX_QUERY_LENGTH,
        icon=":material/search:",
        label_visibility="collapsed",
        autocomplete="off",
        **{"placeholder": label} | look,
    )


def show_start(context: Context) -> None:
    page_header("Profile", HINT)
    offer_search(context, "Whom to look up", placeholder="A name, a number or its last digits", width=480)


def show_results(context: Context, text: str, found: Found) -> None:
    page_header("Search")
    if not found.count:
        st.info(f"Nothing in this workspace matches “{plain(text)}”.")
        st.caption(HINT)
        return
    count = f"The first {len(found.hits)} matches" if found.more else counted(found.count, "result")
    st.caption(f"{count} for “{plain(text)}”." + (" Type more of it to narrow them." if found.more else ""))
    rows: list[dict[str, str]] = [
        {"Kind": "Case", "Match": Html(case_link(context, case)), "Cases": status(case)}
        for case in found.cases
    ]
    several = has_several_products(context)
    for hit in found.hits:
        cases = {"open": hit.open_cases, "closed": hit.cases - hit.open_cases}
        rows.append(
            {
                "Kind": kind_title(hit.name.kind),
                "Match": Html(profile_link(context, hit.name)),
                "Cases": ", ".join(f"{count:,} {state}" for state, count in cases.items() if count),
                "Lists": ", ".join(DONE[e.list_name] for e in hit.entries if e.in_force(date.today())),
                "Last seen": hit.last_seen or "",
                "Products": ", ".join(hit.products) if several else "",
            }
        )
    show_table(rows)
