"""The Audit page's parts: searching the log, its entries, and verifying it."""

import json
from datetime import datetime, time, timedelta

import streamlit as st

from trustguard.data.writing import table_bytes
from trustguard.services.admin.audit import log_table, search_log, verify_log
from trustguard.services.context import Clearance, Context
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go, show_subject, subject_number
from trustguard.ui.components.fields import field
from trustguard.ui.components.link_tables import show_table
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import attempt, show_error
from trustguard.ui.desk.common import choose_page
from trustguard.workspace.audit import LogSearch

PAGE = 25
OF_CASE, _WORDS = "of_case", ("audit", "words")


def choose_search() -> LogSearch:
    """A link from a case names it in the address, until something else is searched for."""
    case, memory = subject_number(OF_CASE), session().memory
    show_subject(OF_CASE, case)
    words = f"Case {case}" if case else memory.get(_WORDS, "")

    def search_for(typed: str) -> None:
        memory.put(_WORDS, typed)
        go(**{OF_CASE: None})

    field(
        st.text_input,
        "Search the log",
        name=_WORDS,
        value=words,
        on_change=search_for,
        placeholder="Search who, what or details, or Case 12",
        icon=":material/search:",
        label_visibility="collapsed",
    )
    days = st.date_input(
        "Period", [], key="audit_period", persist_state="session", label_visibility="collapsed", width=230
    )
    starts = [datetime.combine(day, time.min).astimezone() for day in days]
    return (
        LogSearch(words=words, since=starts[0], before=starts[-1] + timedelta(1))
        if starts
        else LogSearch(words=words)
    )


def offer_export(context: Context, search: LogSearch) -> None:
    Action(context, Clearance.ADMIN).download(
        "Export",
        "simulated-audit.csv" if context.workspace.demo else "audit.csv",
        lambda: table_bytes(log_table(context, search), "csv"),
        help="The entries that match. Keep a whole export elsewhere: its last row is the head.",
    )


def offer_verification(context: Context) -> None:
    with st.popover("Verify", icon=":material/verified:", type="primary"), st.container(width=440):
        head = st.text_input("An earlier head (optional)", help="With it, a cut-off end is found too.")
        if st.button("Verify the chain"):
            with attempt():
                found = verify_log(context, head)
                if found.fault:
                    show_error(found.fault)
                else:
                    st.success("No entry was edited or removed. Keep this head somewhere else:")
                    st.code(found.head, language=None, wrap_lines=True)


def show_entries(context: Context, search: LogSearch) -> None:
    key = f"audit_page_{hash(search)}"
    entries, total = search_log(context, search, page=st.session_state.get(key, 1), size=PAGE)
    if not entries:
        st.info("No entry matches. Decisions, rules, models and documents are logged as they change.")
        return
    rows = [
        {
            "Entry": str(entry.number),
            "When": f"{entry.at.astimezone():%Y-%m-%d %H:%M:%S}",
            "Who": entry.actor,
            "What": entry.action[:1].upper() + entry.action[1:],
            "Subject": entry.subject,
            "Details": _told(entry.details),
        }
        for entry in entries
    ]
    with st.container(key="audit_entries"):
        show_table(rows)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Entries: {total:,}, newest first. Each one's hash covers the one before it.")
        choose_page(total, PAGE, key)


def _told(details: str) -> str:
    try:
        facts = json.loads(details, parse_float=lambda digits: round(float(digits), 6)).items()
        return " · ".join(f"{name.replace('_', ' ')}: {value}" for name, value in facts if value is not None)
    except (ValueError, AttributeError):  # An entry that was tampered with must still be shown.
        return details
