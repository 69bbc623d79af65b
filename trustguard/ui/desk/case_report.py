"""The Case page's Risk report tab."""

from functools import partial

import streamlit as st

from trustguard.desk.cases import Alert, Case
from trustguard.reports.results import Report
from trustguard.scoring.results import Explanation
from trustguard.services.context import Context
from trustguard.services.desk import cases
from trustguard.ui.components.actions import Action
from trustguard.ui.desk.common import local
from trustguard.ui.regulations.report import offer_downloads, offered_facts, show_report, show_ticks

UPDATED = "The report is updated."


def show_case_report(context: Context, case: Case, alert: Alert, explanation: Explanation) -> None:
    report = cases.report_on(context, case, alert)
    side, main = st.columns([3, 7], gap="medium")
    with side:
        with st.container(horizontal=True, gap="xsmall"):
            offer_downloads(context, report, about=(case.number, alert.number))
        if alert.outcome:
            st.caption(f"The report as it was when it was decided, on {local(report.created_at)}.")
        else:
            with st.container():
                _offer_ticks(context, case, report)
            _ask_for_facts(context, case)
    with main:
        show_report(report, explanation, verdict=False)


def _ask_for_facts(context: Context, case: Case) -> None:
    offered = offered_facts(case.facts)
    Action(context, on=case.number, explain=partial(cases.require_unchanged, context, [case])).choice(
        st.pills,
        "What the data cannot show",
        offered,
        list(case.facts),
        lambda facts: cases.state_facts(context, case, facts),
        UPDATED,
        format_func=offered.__getitem__,
        selection_mode="multi",
        wrap=True,
    )


def _offer_ticks(context: Context, case: Case, report: Report) -> None:
    def action(key: str) -> Action:
        return Action(
            context, on=(case.number, key), explain=partial(cases.require_unchanged, context, [case])
        )

    def answer(key: str, holds: bool) -> None:
        cases.answer_suggestion(context, case, key, holds=holds)

    show_ticks(
        report,
        lambda key, label, ticked: action(key).choice(
            st.checkbox, label, None, ticked, partial(answer, key), UPDATED
        ),
        lambda key, label, **look: action(key).button(label, partial(answer, key, False), UPDATED, **look),
    )
