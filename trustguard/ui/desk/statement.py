"""An entity's statement, on its profile and in its case."""

from collections.abc import Collection
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.display import money, readable
from trustguard.data.events import Status
from trustguard.data.facts import ACCOUNT, AMOUNT, COUNTERPARTY, ID, INCOMING, LABEL, STATUS, TIME, TYPE
from trustguard.desk.profiles import Profile
from trustguard.features.entity_names import EntityName
from trustguard.ledger.activity import PART, when
from trustguard.ledger.records import KEY
from trustguard.services.context import Context
from trustguard.services.desk.cases import CaseFile
from trustguard.services.desk.profiles import MAX_EXPORTED, export_statement, open_profile
from trustguard.ui.components.actions import Action
from trustguard.ui.components.fields import remembered, widget_name
from trustguard.ui.components.link_tables import Html, show_table
from trustguard.ui.desk.common import choose_page, counted
from trustguard.ui.desk.profile_links import audited_once, profile_link

PAGE = 25
VIEWS = {
    "All": pl.lit(True),
    "In": pl.col(INCOMING),
    "Out": ~pl.col(INCOMING),
    "Declined or reversed": pl.col(STATUS) != Status.SETTLED.value,
    "Frauds": pl.col(LABEL).eq_missing(1),
}


def show_case_statement(context: Context, file: CaseFile) -> None:
    if name := EntityName.of(ACCOUNT, file.case.account):
        profile = audited_once(open_profile, context, name)
        show_statement(context, profile, {alert.key for alert in file.alerts})
    else:
        st.info("This case has no account, so it has no statement.")


def show_statement(context: Context, profile: Profile, in_case: Collection[int] = ()) -> None:
    """The transactions with the keys `in_case` stand out."""
    activity, name = profile.activity, profile.name
    if activity.rows.is_empty():
        st.info("Transaction history has no transaction of theirs.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        views = VIEWS | ({"In this case": pl.col(KEY).is_in(list(in_case))} if in_case else {})
        look: dict[str, Any] = {"required": True, "label_visibility": "collapsed", "default": "All"}
        view = remembered(
            st.segmented_control, "Show", views, name=("statement", name, bool(in_case)), **look
        )
        st.space("stretch")
        Action(context, on=(name, view)).download(
            "Export",
            "simulated-statement.csv" if context.workspace.demo else "statement.csv",
            partial(export_statement, context, profile, "csv", views[view]),
            help=f"The latest {MAX_EXPORTED:,} of this view.",
        )
    total = activity.rows.select(KEY, INCOMING, STATUS, LABEL).filter(views[view]).height
    key = widget_name("statement", (name, view, -(-total // PAGE)))
    rows = activity.statement((st.session_state.get(key, 1) - 1) * PAGE, PAGE, views[view]).to_dicts()
    if not rows:
        st.caption("No transaction is in this view.")
        return
    products, currencies = (
        len({part.product for part in activity.lookup.parts}),
        {r["currency"] for r in rows},
    )
    lines = [
        _line(context, profile, row, row[KEY] in in_case, products > 1, len(currencies) > 1) for row in rows
    ]
    show_table(lines, figures=("In", "Out"), classes=[_style(row, in_case) for row in rows])
    with st.container(horizontal=True, vertical_alignment="center"):
        currency = f", in {only}" if len(currencies) == 1 and (only := currencies.pop()) else ""
        st.caption(f"{counted(total, 'transaction')}, newest first{currency}.")
        choose_page(total, PAGE, key)


def _line(
    context: Context,
    profile: Profile,
    row: dict[str, Any],
    in_case: bool,
    with_product: bool,
    with_currency: bool,
) -> dict[str, str]:
    def link(fact: str) -> str:
        name = row[fact] and EntityName(row[f"{fact} kind"], row[f"{fact} value"], row[fact])
        return Html(profile_link(context, name)) if name and name != profile.name else ""

    amount = "" if row[AMOUNT] is None else money(row[AMOUNT], row["currency"] if with_currency else None)
    notes = {
        Status(row[STATUS]).name.capitalize(): row[STATUS] != Status.SETTLED,
        "Fraud": row[LABEL] == 1,
        "In this case": in_case,
    }
    return {
        "Time": when(row[TIME], profile.activity.schema_of(row[PART])) or "",
        "Product": row["product"] if with_product else "",
        "Type": readable(row[TYPE] or ""),
        "In": amount if row[INCOMING] else "",
        "Out": "" if row[INCOMING] else amount,
        "Account": link(ACCOUNT),
        "Counterparty": link(COUNTERPARTY),
        "Note": ", ".join(note for note, holds in notes.items() if holds),
        "Reference": link(ID),
    }


def _style(row: dict[str, Any], in_case: Collection[int]) -> str:
    styles = {
        "tg-unsettled": row[STATUS] != Status.SETTLED,
        "tg-fraud": row[LABEL] == 1,
        "tg-marked": row[KEY] in in_case,
    }
    return " ".join(style for style, holds in styles.items() if holds)
