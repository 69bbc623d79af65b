"""The Queue page's list: its views and filters, the cases, and what can be done to several at once."""

from datetime import date
from functools import partial
from typing import Any

import polars as pl
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trustguard.data.display import chance, masked, money
from trustguard.desk.queue import PAGE, Page, Search, View
from trustguard.services.alerts import open_quietened
from trustguard.services.context import Context
from trustguard.services.queue import MOST_EXPORTED, Overview, export_cases, find_cases, quietened_alerts
from trustguard.ui.case_steps import offer_assignment, offer_closing, offer_escalation
from trustguard.ui.desk import (
    NO_ACCOUNT,
    age,
    choose_page,
    counted,
    due_words,
    expected_loss,
    go_to_case,
    local,
    status,
    steps_taken,
    table_height,
)

QUIETENED, SHOWN, OPENED = "Quietened", "queue_shown", "queue_opened"
ANYONE, NOBODY = "Anyone", "Nobody"
VISIBLE_ROWS = 14
NOTHING = {
    View.OPEN: "No case is open. Scoring a file on the Batch page files its alerts here.",
    View.MINE: "You have no case in hand. Take the next one.",
    View.DUE: "No customer is waiting for an answer. Record a dispute on its case to start the clock.",
    View.APPROVAL: "No recommendation to file an STR is waiting for a second person.",
}


def choose_view(overview: Overview) -> View | None:
    """None stands for the quietened alerts."""
    counts = {view.value: f" :gray[{count:,}]" for view, count in overview.counts.items() if count}
    chosen = st.segmented_control(
        "View",
        [*(view.value for view in View), QUIETENED],
        default=View.OPEN.value,
        required=True,
        format_func=lambda name: name + counts.get(name, ""),
        key="queue_view",
        persist_state="session",
        label_visibility="collapsed",
    )
    return None if chosen == QUIETENED else View(chosen)


def show_due(overview: Overview) -> None:
    if (case := overview.first_due) and case.due_on:
        words = f"{counted(overview.counts[View.DUE], 'dispute')}, the first {due_words(case.due_on)}"
        st.badge(words, icon=":material/timer:", color="red" if case.due_on <= date.today() else "orange")


def choose_search(view: View, overview: Overview) -> Search:
    kept: dict[str, Any] = {"persist_state": "session"}
    account = st.text_input(
        "Account",
        placeholder="Search by account",
        icon=":material/search:",
        label_visibility="collapsed",
        width=220,
        key="queue_account",
        persist_state="session",
    )
    with st.popover("Filter", icon=":material/filter_list:"):
        who = st.selectbox("Assigned to", [ANYONE, NOBODY, *overview.people], key="queue_who", **kept)
        loss = st.number_input("Expected loss of at least", 0.0, step=1000.0, key="queue_loss", **kept)
        percent = st.slider("Chance of fraud of at least", 0, 99, format="%d%%", key="queue_chance", **kept)
        by_rule = st.checkbox("Raised by a rule", key="queue_by_rule", **kept)
    assignee = {ANYONE: None, NOBODY: ""}.get(who, who)
    return Search(
        view=view,
        account=account,
        assignee=assignee,
        least_loss=loss,
        least_probability=percent / 100,
        by_rule=by_rule,
    )


def offer_export(context: Context, search: Search) -> None:
    st.download_button(
        "Export",
        partial(export_cases, context, search, "csv"),
        "simulated-" * context.workspace.demo + "cases.csv",
        icon=":material/download:",
        on_click="ignore",
        help=f"The cases of this view and filter, up to {MOST_EXPORTED:,}.",
    )


def show_cases(context: Context, search: Search, overview: Overview, *, actions: DeltaGenerator) -> None:
    page_key = f"queue_page_{hash(search)}"
    table_key = f"{page_key}_{st.session_state.get(page_key, 1)}_{steps_taken()}"
    ticked = st.session_state.get(table_key, {}).get("selection", {}).get("rows", [])
    clicked = st.session_state.get(OPENED)
    # Ticks and clicks are positions, so the list stands still under them while colleagues work on.
    if not (ticked or clicked) or SHOWN not in st.session_state:
        st.session_state[SHOWN] = _found(context, search, page_key)
    page: Page = st.session_state[SHOWN]
    if clicked:
        go_to_case(page.cases[clicked.row].number)
    if not page.cases:
        filtered = search != Search(view=search.view)
        st.info(
            "No case matches the search or filter."
            if filtered
            else NOTHING.get(search.view, "No case is here yet.")
        )
        return
    _show_table(page, table_key)
    with st.container(horizontal=True, vertical_alignment="center"):
        order = "the earliest due first" if search.view is View.DUE else "by expected loss"
        narrowed = " that match" * (search != Search(view=search.view))
        st.caption(f"{counted(page.total, 'case')}{narrowed}, {order}. Tick some to act on them together.")
        choose_page(page.total, PAGE, page_key)
    if chosen := [page.cases[row] for row in ticked]:
        with actions:
            st.markdown(f"**{len(chosen)} ticked**", width="content")
            offer_assignment(context, chosen, overview.people)
            offer_escalation(context, chosen)
            offer_closing(context, chosen)


def show_quietened(context: Context) -> None:
    if clicked := st.session_state.get(f"{OPENED}_quiet"):
        go_to_case(open_quietened(context, st.session_state[f"{SHOWN}_quiet"][clicked.row].number))
    alerts, total = quietened_alerts(context, st.session_state.get("quiet_page", 1))
    st.session_state[f"{SHOWN}_quiet"] = alerts
    if not alerts:
        st.info("No rule has quietened an alert. Those that one does stay listed here.")
        return
    rows = [
        {
            "Filed": local(alert.filed_at),
            "Account": masked(alert.account or NO_ACCOUNT),
            "Amount": money(alert.amount, alert.currency),
            "Chance": chance(alert.probability),
            "Quietened by": alert.quietened_by,
            "Case": "Open a case",
        }
        for alert in alerts
    ]
    button = st.column_config.ButtonColumn("", key=f"{OPENED}_quiet")
    st.dataframe(
        pl.DataFrame(rows),
        hide_index=True,
        column_config={"Case": button},
        height=table_height(len(rows), VISIBLE_ROWS),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"{counted(total, 'alert')} that a rule kept out of the queue, newest first.")
        choose_page(total, PAGE, "quiet_page")


def _found(context: Context, search: Search, page_key: str) -> Page:
    page = find_cases(context, search, st.session_state.get(page_key, 1))
    if page.total and not page.cases:
        st.session_state[page_key] = 1
        return find_cases(context, search)
    return page


def _show_table(page: Page, key: str) -> None:
    rows = [
        {
            "Case": f"Open {case.number}",
            "Dispute": due_words(case.due_on) if case.due_on else "",
            "Account": masked(case.account or NO_ACCOUNT),
            "Expected loss": expected_loss(case) if case.amount else "",
            "Chance": chance(case.probability),
            "Alerts": case.alerts,
            "Age": age(case.opened_at),
            "Status": status(case),
            "With": case.assignee or "",
            "Why": case.headline[:1].upper() + case.headline[1:],
        }
        for case in page.cases
    ]
    table = pl.DataFrame(rows)
    unused = [name for name in ("Dispute", "With") if not any(table[name])]
    unused += ["Status"] * (set(table["Status"]) == {"Open"})
    right = st.column_config.TextColumn(alignment="right")
    st.dataframe(
        table.drop(unused),
        key=key,
        on_select="rerun",
        selection_mode="multi-row",
        hide_index=True,
        height=table_height(len(rows), VISIBLE_ROWS),
        column_config={
            "Case": st.column_config.ButtonColumn(key=OPENED, pinned=True),
            "Expected loss": right,
            "Chance": right,
            "Dispute": st.column_config.TextColumn(width=100),
            "With": st.column_config.TextColumn(width=135),
        },
    )
