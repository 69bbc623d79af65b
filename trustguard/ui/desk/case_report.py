"""The Case page's Risk report tab."""

from functools import partial

import streamlit as st

from trustguard.desk.cases import Alert, Case
from trustguard.reports.rulebook import circumstances
from trustguard.scoring.results import Explanation
from trustguard.services.context import Context
from trustguard.services.desk import cases
from trustguard.ui.components.actions import Action
from trustguard.ui.desk.common import (
    local,
)
from trustguard.ui.regulations.report import offer_downloads, show_report


def show_case_report(context: Context, case: Case, alert: Alert, explanation: Explanation) -> None:
    report = cases.report_on(context, case, alert)
    side, main = st.columns([3, 7], gap="medium")
    with side:
        with st.container(horizontal=True, gap="xsmall"):
            offer_downloads(context, report, about=(case.number, alert.number))
        if alert.outcome:
            st.caption(f"The report as it was when it was decided, on {local(report.created_at)}.")
        else:
            _ask_for_facts(context, case)
    with main:
        show_report(report, explanation, verdict=False)


def _ask_for_facts(context: Context, case: Case) -> None:
    offered = {
        key: entry.label for key, entry in circumstances().items() if entry.offered or key in case.facts
    }
    Action(context, on=case.number, explain=partial(cases.require_unchanged, context, [case])).choice(
        st.pills,
        "What the data cannot show",
        offered,
        list(case.facts),
        lambda facts: cases.state_facts(context, case, facts),
        "The report is updated.",
        format_func=offered.__getitem__,
        selection_mode="multi",
        wrap=True,
    )
