"""The search box in the sidebar, and its results on the Profile page."""

import streamlit as st

from trustguard.desk.profiles import Found, case_named
from trustguard.features.entity_names import kind_title
from trustguard.services.context import Context
from trustguard.services.desk.profiles import MAX_QUERY_LENGTH
from trustguard.ui.components.address import go
from trustguard.ui.components.fields import field
from trustguard.ui.components.link_tables import Html, show_table
from trustguard.ui.components.widgets import page_header, plain
from trustguard.ui.desk.common import counted, go_to_case, status
from trustguard.ui.desk.profile_links import ENTITY, PAGE, case_link, profile_link
from trustguard.workspace.sealing import sealed

SEARCH = "search"
HINT = (
    "Search for an account, IBAN, card, CNIC, phone, e-mail, name, device, IP address, reference or case "
    "number. The last four digits of a number are enough."
)


def offer_search(context: Context, *, name: str = "sidebar", **look: object) -> None:
    def search(text: str | None) -> None:
        if number := case_named(text or "", surely=True):
            go_to_case(number)
        elif text and text.strip():
            go(PAGE, **{SEARCH: sealed(context.workspace, text.strip()), ENTITY: None}, profile_tab=None)

    field(
        st.text_input,
        "Search",
        name=(SEARCH, name),
        value="",
        on_change=search,
        max_chars=MAX_QUERY_LENGTH,
        icon=":material/search:",
        label_visibility="collapsed",
        autocomplete="off",
        **{"placeholder": "Search anyone"} | look,
    )


def show_start(context: Context) -> None:
    page_header("Profile", HINT)
    offer_search(context, name=PAGE, placeholder="A name, a number or its last digits", width=480)


def show_results(context: Context, text: str, found: Found) -> None:
    page_header("Search")
    if not (found.hits or found.case):
        st.info(f"Nothing in this workspace matches “{plain(text)}”.")
        st.caption(HINT)
        return
    count = (
        f"The first {len(found.hits)} matches"
        if found.more
        else counted(len(found.hits) + bool(found.case), "result")
    )
    st.caption(f"{count} for “{plain(text)}”." + (" Type more of it to narrow them." if found.more else ""))
    rows: list[dict[str, str]] = []
    if case := found.case:
        rows.append({"Kind": "Case", "Match": Html(case_link(context, case)), "Cases": status(case)})
    for hit in found.hits:
        still_open = f", {hit.open_cases} open" if hit.open_cases else ""
        rows.append(
            {
                "Kind": kind_title(hit.name.kind),
                "Match": Html(profile_link(context, hit.name)),
                "Cases": f"{hit.cases:,}{still_open}" if hit.cases else "",
                "Last seen": hit.last_seen or "",
                "Products": ", ".join(hit.products),
            }
        )
    show_table(rows)
